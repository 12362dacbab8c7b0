"""The first step of batch mining: the frequent items, and the search spaces that they span."""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ..data.rows import ItemCounts
from .collector import Collector
from .eclat import SearchSpace
from .item_order import ItemOrder
from .levels import ALL, Limits
from .ordering import by_falling_count


class FrequentItems:
    """Slots by falling count, for the frequent items that are not required."""

    def __init__(
        self, counted: ItemCounts, names: Sequence[str], threshold: int, required: Int32s
    ) -> None:
        counts = counted.counts
        frequent = np.flatnonzero(counts >= threshold)
        if len(required):
            frequent = frequent[~np.isin(counted.ids_of(frequent), required)]
        self.numbers = frequent[by_falling_count(counts[frequent])]
        self.counts, self.item_order = counts[self.numbers], ItemOrder()
        self.item_order.extend(np.concatenate((required, counted.ids_of(self.numbers))), names)
        self.common, self.codes = self.item_order.codes(len(required))

    def merge_into(self, firsts: Int64s) -> Int64s:
        """Let slot `firsts[s]` stand for each slot `s`. Gives the same mapping by rank."""
        merged_into, kept = np.arange(len(self.item_order.names)), np.unique(firsts)
        merged_into[self.codes >> 1] = self.codes[firsts] >> 1
        self.numbers, self.counts, self.codes = (
            self.numbers[kept],
            self.counts[kept],
            self.codes[kept],
        )
        return merged_into

    def begin(self, total: int, collector: Collector) -> tuple[Int64s, SearchSpace]:
        """Add the required items, and give the slots that reach the collector's threshold."""
        collector.add_common(self.common, total, self.counts.max(initial=0))
        size = int(np.count_nonzero(self.counts >= collector.limits.threshold))
        space = SearchSpace(self.counts[:size], self.codes[:size], range(size), self.common)
        return self.numbers[:size], space


def below_root(space: SearchSpace, counts: Int64s, total: int, collector: Collector) -> SearchSpace:
    """Given the counts in the rows that hold the only root, clear its own and what it implies."""
    root = space.roots.start
    implied = np.flatnonzero(counts[:root] == total)
    implied_codes = space.codes[implied] + (collector.limits.kind == ALL)
    common = np.concatenate((space.common, space.codes[root : root + 1], implied_codes))
    counts[root] = counts[implied] = 0
    collector.add_common(common, total, counts.max())
    return space._replace(roots=range(root), common=common)


def narrowed(
    space: SearchSpace, counts: Int64s, total: int, limits: Limits
) -> tuple[Int64s, SearchSpace] | None:
    """The slots that are frequent in some of the rows, given their counts there, as a space."""
    roots = space.roots
    if limits.kind == ALL:
        counts = counts[: roots.stop]
    elif counts[roots.stop :].max(initial=0) == total:
        return None  # A higher slot is perfect for everything here.
    kept = np.flatnonzero(counts >= limits.threshold)
    low, high = np.searchsorted(kept, (roots.start, roots.stop))
    return kept, SearchSpace(counts[kept], space.codes[kept], range(low, high), space.common)
