"""Recommendations for a consumer, which has only the events."""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.bitmap import NO_ITEM
from ...models.data.transactions import offsets_of
from ...models.itemsets.analysis import FrequentItemsets
from ...models.itemsets.listing import Itemsets
from ...models.question import Question
from ...models.rules.evidence import Evidence
from ...models.rules.listing import Rules, RuleSupports
from ...models.rules.recommender import Recommender
from .schema import ItemsetsEvent, RulesEvent


def recommender_of(report: ItemsetsEvent, rules: RulesEvent | None) -> Recommender | None:
    """From the itemsets if they give every frequent count, else from the rules, else None."""
    # The genetic search alone leaves gaps in a list, and thinning does not.
    gapless = report.complete or report.miner == "fading"
    if gapless and not report.filtered and report.kind != "maximal":
        return _from_itemsets(report)
    if rules and rules.target is None:
        return Recommender(_rules(rules, report.total))
    return None


def _from_itemsets(report: ItemsetsEvent) -> Recommender:
    entries = report.itemsets
    codes = _codes([each.items for each in entries])
    offsets = offsets_of([len(each.items) for each in entries])
    itemsets = Itemsets(
        list(codes),
        offsets[:-1],
        offsets[1:],
        np.array([codes[item] for each in entries for item in each.items], np.int32),
        np.array([each.count for each in entries]),
        report.total,
    )
    whole = FrequentItemsets(itemsets, report.min_support, report.complete)
    return Evidence(Question(), whole, report.total).recommender()


def _rules(event: RulesEvent, total: int | float) -> Rules:
    entries = event.rules
    codes = _codes([each.antecedent + each.consequent for each in entries])
    width = max((len(each.antecedent) for each in entries), default=1)
    antecedents = np.full((len(entries), width), NO_ITEM, np.int32)
    for row, each in zip(antecedents, entries, strict=True):
        row[: len(each.antecedent)] = [codes[item] for item in each.antecedent]
    joint, confidence, lift, support, p_value = (
        np.array([getattr(each, name) for each in entries], np.float64)
        for name in ("count", "confidence", "lift", "support", "p_value")
    )
    if entries:  # The two events may be of different reports.
        total = joint[0] / support[0] if event.miner == "fading" else round(joint[0] / support[0])
    sides = joint / confidence, total * confidence / lift
    consequents = np.array([codes[each.consequent[0]] for each in entries], np.int32)
    with np.errstate(divide="ignore"):
        return Rules(
            names=list(codes),
            supports=RuleSupports(antecedents, consequents, joint, *sides),
            log_p=np.log(p_value),
            total=total,
            min_support=event.min_support,
            complete=event.complete,
        )


def _codes(itemsets: Sequence[list[str]]) -> dict[str, int]:
    return {name: code for code, name in enumerate(sorted(set().union(*itemsets)))}
