"""The answer for a basket, which every interface works out from its items' lists."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ...gpu_kernels.arrays import Floats, Int64s
from ..errors import SettingsError
from ..rules.listing import Rule, Rules, RuleSupports
from ..rules.significance import log_fisher


class _ItemAndRule(NamedTuple):
    item: str
    rule: Rule
    """The most confident rule for the item, from one of the basket's items that suggest it."""


class Recommendation(_ItemAndRule):
    """It unpacks as `item, rule`."""

    score: float
    """The sum of the item's scores in the lists of the basket's items."""

    def __new__(cls, item: str, rule: Rule, score: float = 0.0) -> Self:
        self = super().__new__(cls, item, rule)
        self.score = score
        return self


class Catalogue(NamedTuple):
    """Items by code. Names are sorted."""

    names: Sequence[str]
    counts: Floats
    total: int | float
    observations: float
    """How many transactions the total is worth in a test of significance."""


class Suggestions(NamedTuple):
    """The lists of some items, one after another. Sources rise, and in each list scores fall."""

    sources: Int64s
    items: Int64s
    scores: Floats
    counts: Floats
    """Of the two together."""


def recommend(
    basket: Int64s, lists: Suggestions, catalogue: Catalogue, n: int
) -> list[Recommendation]:
    """At most `n` items that the basket lacks, by falling sum of scores and then by name."""
    if not isinstance(n, int | np.integer) or n < 0:
        raise SettingsError(f"n must be a whole number from 0, not {n!r}")
    sums = np.bincount(lists.items, lists.scores, len(catalogue.names))
    sums[basket] = 0
    best = (sums > 0).nonzero()[0]
    if not (n := min(n, len(best))):
        return []
    best = best[sums[best] >= np.partition(sums[best], -n)[-n]]
    best = best[np.argsort(-sums[best], kind="stable")[:n]]
    found = (sums[lists.items] >= sums[best[-1]]).nonzero()[0]
    confidence = lists.counts[found] / catalogue.counts[lists.sources[found]]
    found = found[np.lexsort((-confidence, lists.items[found]))]
    rules = _rules_of(lists, found[lists.items[found].searchsorted(best)], catalogue)
    scored = zip(rules, sums[best].tolist(), strict=True)
    return [Recommendation(rule.consequent[0], rule, score) for rule, score in scored]


def _rules_of(lists: Suggestions, chosen: Int64s, catalogue: Catalogue) -> Rules:
    """The rule from the source to the suggestion, at each of these places."""
    names, counts, total, observations = catalogue
    sources, items = lists.sources[chosen], lists.items[chosen]
    sides = lists.counts[chosen], counts[sources], counts[items]
    return Rules(
        names=names,
        supports=RuleSupports(sources[:, None].astype(np.int32), items.astype(np.int32), *sides),
        log_p=log_fisher(*sides, total, observations / (total or 1)),
        total=total,
        min_support=0.0,
        complete=False,
    )
