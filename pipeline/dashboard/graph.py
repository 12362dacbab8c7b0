"""Which pairs of items go together, as a small graph."""

import math
from collections import Counter
from itertools import combinations, islice
from typing import NamedTuple

from msgspec import Struct

from ..writing.schema import ItemsetsEvent

MOST_NODES = 22
MOST_EDGES = 32
READ_ITEMSETS = 2000
LONGEST_ITEMSET = 16  # Longer ones have too many pairs, and their subsets come first anyway.
LEAST_LIFT = 1.2
LEAST_DEVIATIONS = 3  # Among hundreds of pairs, a smaller excess is often luck.
CROWDED = 3  # An edge between two items that each have this many adds only clutter.


class Edge(Struct):
    items: tuple[str, str]
    support: float
    exact: bool
    """False where only a larger itemset is listed: the pair's support is at least that one's."""
    lift: float | None
    """Null unless the list gives all three supports."""


class _Known(NamedTuple):
    support: float
    exact: bool


def strongest_pairs(report: ItemsetsEvent, search: str) -> list[Edge]:
    """The pairs that most exceed chance, among those with an item that holds `search`."""
    itemsets = report.itemsets
    singles = {each.items[0]: each.support for each in itemsets if len(each.items) == 1}
    pairs: dict[tuple[str, str], _Known] = {}
    fitting = (each for each in itemsets if 1 < len(each.items) <= LONGEST_ITEMSET)
    for itemset in islice((each for each in fitting if holds(each.items, search)), READ_ITEMSETS):
        for pair in combinations(itemset.items, 2):
            if len(itemset.items) == 2 or pair not in pairs:
                pairs[pair] = _Known(itemset.support, exact=len(itemset.items) == 2)

    ranked = []
    for pair, (support, exact) in pairs.items():
        by_chance = singles.get(pair[0], support) * singles.get(pair[1], support)
        known = exact and by_chance > 0 and all(item in singles for item in pair)
        noise = LEAST_DEVIATIONS * math.sqrt(by_chance / (report.total or 1))
        if support >= max(LEAST_LIFT * by_chance, by_chance + noise) and holds(pair, search):
            edge = Edge(pair, support, exact, support / by_chance if known else None)
            ranked.append((support - by_chance, edge))

    edges: list[Edge] = []
    degrees: Counter[str] = Counter()
    for _, edge in sorted(ranked, key=lambda entry: -entry[0]):
        fits = len(degrees.keys() | edge.items) <= MOST_NODES
        if fits and min(degrees[item] for item in edge.items) < CROWDED:
            degrees.update(edge.items)
            edges.append(edge)
    return edges[:MOST_EDGES]


def holds(items: list[str] | tuple[str, ...], search: str) -> bool:
    """`search` is already case-folded."""
    return not search or any(search in item.casefold() for item in items)
