"""The itemsets that a tree has listed so far, kept in lexicographic order by galloping merges.

A report is then a stable sort by count, and only new itemsets are ever compared by their items.
"""

from typing import Any

import numpy as np

from ....gpu_kernels.arrays import Bools, Int32s, Int64s
from ....gpu_kernels.jit import helper, kernel
from ...data.rows import copy_run
from ..expansion import Labelled
from ..item_order import ItemOrder
from ..levels import Patterns
from ..ordering import by_falling_count, in_order
from ..query import Query
from .nodes import lengthened

_ENTRY = np.dtype([("start", "i4"), ("size", "i4"), ("node", "i4")])
_ENTRY_WIDTH = _ENTRY.itemsize // 4


class SortedItemsets:
    def __init__(self, item_order: ItemOrder) -> None:
        self._item_order, self._ranked_by = item_order, item_order.ranks
        self._entries = np.zeros(0, _ENTRY)  # In order.
        self._ranks = np.zeros(0, np.int32)  # Reports share them, so they are only added to.
        self._length = 0
        self._added = np.zeros(0, np.bool_)  # By node.

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def memory(self) -> int:
        return self._entries.nbytes + 4 * self._length + len(self._added)

    def lacking(self, listed: Bools) -> Int64s:
        """Those of the marked nodes that have not been added."""
        if (more := len(listed) - len(self._added)) > 0:
            self._added = np.concatenate((self._added, np.zeros(more, np.bool_)))
        return (listed > self._added).nonzero()[0]

    def add(self, nodes: Int64s, patterns: Patterns, query: Query) -> None:
        """Add the nodes, each of which is one of the patterns."""
        self._added[nodes] = True
        self._follow_item_order()
        order, alike = np.arange(len(nodes)), np.zeros(len(nodes), np.int64)
        new = in_order(patterns, nodes, order, alike, query, len(self._item_order.names))
        start, self._length = self._length, self._length + len(new.ranks)
        self._ranks = lengthened(self._ranks, start, self._length)
        self._ranks[start : self._length] = new.ranks
        self._entries = _merge(self._entries, new._replace(ranks=self._ranks), start)

    def listing(self, listed: Bools, counts: Int64s) -> Labelled:
        """The marked nodes' itemsets with their counts, in a report's order."""
        self._follow_item_order()
        runs, counts = _select(self._entries, listed, counts)
        starts, ends, counts = _gather(runs, counts, by_falling_count(counts))
        return Labelled(starts, ends, self._ranks[: self._length], counts)

    def _follow_item_order(self) -> None:
        """New names move the old ones' ranks, and leave their order as it was."""
        if (ranks := self._item_order.ranks) is not self._ranked_by:
            moved = np.empty(len(self._ranked_by), np.int32)
            moved[self._ranked_by] = ranks[: len(moved)]
            self._ranks, self._ranked_by = moved.take(self._ranks[: self._length]), ranks


@kernel
def _select(entries: Any, listed: Bools, by_node: Int64s) -> tuple[Int64s, Int64s]:
    """Each listed entry's start and size as one integer, and its count."""
    runs, counts = np.empty((2, len(entries)), np.int64)
    found = 0
    for entry in entries:
        node, at = np.uint32(entry.node), np.uint64(found)
        runs[at], counts[at] = entry.start << 32 | entry.size, by_node[node]
        found += listed[node]
    return runs[:found], counts[:found]


@kernel
def _gather(runs: Int64s, counts: Int64s, order: Int64s) -> tuple[Int64s, Int64s, Int64s]:
    starts, ends, ordered = np.empty((3, len(order)), np.int64)
    for each, place in enumerate(order):
        starts[each], size = divmod(runs[np.uint64(place)], 2**32)
        ends[each], ordered[each] = starts[each] + size, counts[np.uint64(place)]
    return starts, ends, ordered


@kernel
def _merge(entries: Any, more: Labelled, moved: int) -> Any:
    """With entries for more itemsets, which are in order and have moved so far along the ranks."""
    starts, ends, ranks, nodes = more
    merged, done = np.empty(len(entries) + len(nodes), entries.dtype), 0
    source, target, width = entries.view(np.int32), merged.view(np.int32), _ENTRY_WIDTH
    stride = len(entries) // (len(nodes) + 1) + 1
    for each, node in enumerate(nodes):
        new, low, step = (moved + starts[each], ends[each] - starts[each]), done, stride
        while low + step <= len(entries) and _before(ranks, entries[low + step - 1], new):
            low, step = low + step, 2 * step
        high = min(low + step - 1, len(entries))
        while low < high:
            middle = (low + high) >> 1
            low, high = (
                (middle + 1, high) if _before(ranks, entries[middle], new) else (low, middle)
            )
        copy_run(source, width * done, width * low, target, width * (done + each))
        entry, done = merged[low + each], low
        entry.start, entry.size, entry.node = new[0], new[1], node
    copy_run(source, width * done, len(source), target, width * (done + len(nodes)))
    return merged


@helper
def _before(ranks: Int32s, entry: Any, other: tuple[int, int]) -> bool:
    start, size = other
    for step in range(min(entry.size, size)):
        own, theirs = ranks[np.uint64(entry.start + step)], ranks[np.uint64(start + step)]
        if own != theirs:
            return bool(own < theirs)
    return bool(entry.size < size)
