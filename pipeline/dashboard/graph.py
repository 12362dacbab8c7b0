"""Which pairs of items go together, as a small graph."""

import math
from collections import Counter
from itertools import combinations, islice

from msgspec import Struct

from ..writing.schema import ItemsetsEvent
from .filters import RowFilter
from .supports import by_falling_count, entries_for, implies_supports

MOST_NODES = 22
MOST_EDGES = 32
READ_ITEMSETS = 2000
LONGEST_ITEMSET = 16  # Longer ones have too many pairs, and their subsets come first anyway.
LEAST_LIFT = 1.2
FALSE_ALARM = 0.05
"""At most the chance that any pair is shown where all items are independent."""
CROWDED = 3  # An edge between two items that each have this many adds only clutter.


class Pair(Struct):
    items: tuple[str, str]
    support: float
    lift: float


def pairs_beyond_chance(report: ItemsetsEvent, wanted: RowFilter) -> list[Pair]:
    """Those that most exceed chance come first."""
    longest = LONGEST_ITEMSET if implies_supports(report) else 2
    listed = by_falling_count(report)
    fitting = (each for each in listed if 1 < len(each.items) <= longest)
    supports: dict[tuple[str, str], float] = {}
    for itemset in islice((e for e in fitting if wanted.has_wanted(e.items)), READ_ITEMSETS):
        for pair in combinations(itemset.items, 2):
            supports.setdefault(pair, itemset.support)
    singles = entries_for(report, ([item] for pair in supports for item in pair))
    names = {item for each in listed[:READ_ITEMSETS] for item in each.items}
    needed = math.log(max(math.comb(len(names), 2), 1) / FALSE_ALARM)

    found = []
    for pair, support in supports.items():
        one, other = (singles.get(frozenset([item])) for item in pair)
        if one and other and (by_chance := one.support * other.support) and wanted.passes(pair):
            lift = support / by_chance
            if lift >= LEAST_LIFT and _surprise(support * report.total, lift) >= needed:
                found.append(Pair(pair, support, lift))
    return sorted(found, key=lambda pair: pair.support / pair.lift - pair.support)


def _surprise(count: float, lift: float) -> float:
    """Chernoff's bound: chance gives so many with a probability of at most exp(-surprise)."""
    return count * (math.log(lift) - 1 + 1 / lift)


def edges_among(pairs: list[Pair]) -> list[Pair]:
    """As many of the first pairs as a graph can show clearly."""
    edges: list[Pair] = []
    degrees: Counter[str] = Counter()
    for pair in pairs:
        fits = len(degrees.keys() | pair.items) <= MOST_NODES
        if fits and min(degrees[item] for item in pair.items) < CROWDED:
            degrees.update(pair.items)
            edges.append(pair)
    return edges[:MOST_EDGES]
