"""Recommendations for a consumer, which has only the events."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from ...models.data.names import normal_name
from ...models.recommendations.baskets import Catalogue, Recommendation, Suggestions, recommend
from .schema import ItemsetEntry, ItemsetsEvent, RulesEvent, SuggestionEntry


class Recommender(NamedTuple):
    list_of: Callable[[str], list[SuggestionEntry]]
    counts: Mapping[str, float]
    total: int | float

    def recommend(self, basket: Iterable[str], n: int = 5) -> list[Recommendation]:
        lists = {item: self.list_of(item) for item in sorted(set(map(normal_name, basket)))}
        entries = [entry for each in lists.values() for entry in each]
        names = sorted({*lists, *(each.item for each in entries)})
        codes = {name: code for code, name in enumerate(names)}
        given = np.array([codes[item] for item in lists], np.int64)
        found = Suggestions(
            given.repeat([len(each) for each in lists.values()]),
            np.array([codes[each.item] for each in entries], np.int64),
            np.array([each.score for each in entries], np.float64),
            np.array([each.count for each in entries], np.float64),
        )
        counts = np.array([self.counts.get(name, 0) for name in names], np.float64)
        # While a report's events are coming in, an item's count may be that of the report before.
        np.maximum.at(counts, found.items, found.counts)
        total = max(self.total, type(self.total)(counts.max(initial=0)))
        return recommend(given, found, Catalogue(names, counts, total, total), n)


def recommender_of(report: ItemsetsEvent, rules: RulesEvent | None) -> Recommender | None:
    """For a view without a topic of suggestions: its frequent pairs, scored by confidence.

    They come from the itemsets if those give every frequent count, else from the rules.
    """
    if report.is_gapless and not report.filtered and report.kind != "maximal":
        return _from_itemsets(report)
    if rules and rules.target is None:
        return _from_rules(rules, report.total)
    return None


def _from_itemsets(report: ItemsetsEvent) -> Recommender:
    holders: defaultdict[str, list[ItemsetEntry]] = defaultdict(list)
    for itemset in sorted(report.itemsets, key=lambda each: each.count):
        for item in itemset.items:
            holders[item].append(itemset)
    counts = {item: itemsets[-1].count for item, itemsets in holders.items()}

    @cache
    def frequent_with(item: str) -> list[SuggestionEntry]:
        joint = {other: each.count for each in holders[item] for other in each.items}
        return [
            SuggestionEntry(other, count / counts[item], count)
            for other, count in joint.items()
            if count * report.total >= counts[item] * counts[other]
        ]

    return Recommender(
        lambda item: frequent_with(item) if item in counts else [], counts, report.total
    )


def _from_rules(event: RulesEvent, total: int | float) -> Recommender:
    lists: defaultdict[str, list[SuggestionEntry]] = defaultdict(list)
    counts = {}
    for rule in (each for each in event.rules if len(each.antecedent) == 1):
        (source,), (item,) = rule.antecedent, rule.consequent
        lists[source].append(SuggestionEntry(item, rule.confidence, rule.count))
        # The two events may be of different reports.
        total = (
            rule.count / rule.support
            if event.miner == "fading"
            else round(rule.count / rule.support)
        )
        counts[source] = rule.count / rule.confidence
        counts[item] = total * rule.confidence / rule.lift
    return Recommender(lambda item: lists.get(item, []), counts, total)
