"""Top-N recommendation from association rules, through an inverted index."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.bitmap import NO_ITEM
from ...gpu_kernels.jit import kernel
from ..data.transactions import item_texts, plain_baskets
from ..errors import SettingsError
from .listing import Rule, Rules


class Recommendation(NamedTuple):
    item: str
    rule: Rule
    """The most confident of the rules for the item that the basket fulfils."""


class Recommender:
    """Each rule is filed under one item of its antecedent, so a basket reads few of them."""

    def __init__(self, rules: Rules) -> None:
        antecedents, consequents, *_ = rules.supports
        self.rules = rules
        self._codes = {name: code for code, name in enumerate(rules.names)}
        uses = np.bincount(antecedents[antecedents != NO_ITEM], minlength=len(rules.names))
        rarest = np.append(uses, len(rules) + 1)[antecedents].argmin(axis=1)
        keys = antecedents[np.arange(len(rules)), rarest]
        self._by_rank = np.argsort(-rules.supports.confidence, kind="stable")
        ranks = np.argsort(keys[self._by_rank], kind="stable")
        filed = self._by_rank[ranks]
        starts = np.searchsorted(keys[filed], np.arange(len(rules.names) + 1))
        self._index = _RuleIndex(starts, ranks, antecedents[filed], consequents[filed])

    def recommend(self, basket: Iterable[object], n: int = 5) -> list[Recommendation]:
        """At most `n` items that are not in the basket, by falling confidence."""
        if not isinstance(n, int | np.integer) or n < 0:
            raise SettingsError(f"n must be a whole number from 0, not {n!r}")
        names = item_texts(list(plain_baskets([basket])[0]))
        in_basket = np.zeros(len(self._codes) + 1, np.bool_)
        in_basket[[NO_ITEM, *(self._codes.get(name, NO_ITEM) for name in names)]] = True
        ranks = _best_ranks(self._index, in_basket, min(int(n), len(self._codes)))
        rules = self.rules.take(self._by_rank[ranks])
        return [Recommendation(rule.consequent[0], rule) for rule in rules]


class _RuleIndex(NamedTuple):
    """Item `i` files the rules from `starts[i]` up to `starts[i + 1]`, by rising rank."""

    starts: Int64s
    ranks: Int64s
    antecedents: Int32s
    consequents: Int32s


@kernel
def _best_ranks(index: _RuleIndex, in_basket: Bools, most: int) -> Int64s:
    """The best rules that fit, each for another item. The last of `in_basket` is padding."""
    starts, ranks, antecedents, consequents = index
    best, offered = np.empty(most, np.int64), np.empty(most, np.int32)
    size = 0
    for key in range(len(in_basket) - 1 if most else 0):
        for rule in range(starts[key], starts[key + 1] if in_basket[key] else 0):
            if size == most and ranks[rule] > best[size - 1]:
                break
            if in_basket[consequents[rule]]:
                continue
            fits = True
            for place in range(antecedents.shape[1]):
                fits &= in_basket[antecedents[rule, place]]
            if not fits:
                continue
            place = 0
            while place < size and offered[place] != consequents[rule]:
                place += 1
            if place == size:
                size = min(size + 1, most)
                place = size - 1
            elif best[place] < ranks[rule]:
                continue
            while place and best[place - 1] > ranks[rule]:
                best[place], offered[place] = best[place - 1], offered[place - 1]
                place -= 1
            best[place], offered[place] = ranks[rule], consequents[rule]
    return best[:size]
