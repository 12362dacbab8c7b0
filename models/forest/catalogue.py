"""The itemsets that a forest has listed so far, kept in the order of their items.

A report is then a stable sort by count, and only new itemsets are ever compared by their items.
"""

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ...gpu_kernels.jit import helper, kernel
from ..lattice.harvest import in_order
from ..lattice.levels import Finds
from ..lattice.ordering import by_falling_count
from ..lattice.query import Query
from ..rows import NO_ROWS, Rows, join_rows, take_runs


class Catalogue:
    def __init__(self) -> None:
        self._itemsets = NO_ROWS  # As ranks, in the order of their coming.
        self._entries = np.zeros((0, 2), np.int32)  # In order: an itemset, and its node.
        self._held = np.zeros(0, np.bool_)  # By node.

    @property
    def memory(self) -> int:
        return 16 * len(self._entries) + self._itemsets.items.nbytes + len(self._held)

    def rerank(self, ranks: Int32s) -> None:
        """Follow an alphabet that has grown, given the new rank for each old one."""
        self._itemsets = self._itemsets._replace(items=ranks.take(self._itemsets.items))

    def lacking(self, listed: Bools) -> Int64s:
        """Those of the marked nodes that have not been added."""
        if (more := len(listed) - len(self._held)) > 0:
            self._held = np.concatenate((self._held, np.zeros(more, np.bool_)))
        return (listed > self._held).nonzero()[0]

    def add(self, nodes: Int64s, finds: Finds, query: Query, alphabet: int) -> None:
        """Add the nodes, each of which is one of the finds."""
        self._held[nodes] = True
        order, alike = np.arange(len(nodes)), np.zeros(len(nodes), np.int64)
        new, origins = in_order(finds, order, alike, query._replace(top=None), alphabet)
        self._itemsets = join_rows([self._itemsets, new])
        self._entries = _merge(self._entries, self._itemsets, nodes[origins])

    def listing(
        self, listed: Bools, counts: Int64s | Floats, top: int | None
    ) -> tuple[Int64s, Int32s, Int64s | Floats]:
        """The marked nodes' itemsets in a report's order: offsets, ranks and counts."""
        itemsets, counts = _select(self._entries, listed, counts)
        order = by_falling_count(counts)[:top]
        offsets, ranks, _ = self._itemsets
        return *take_runs(offsets, ranks, itemsets[order]), counts[order]


@kernel
def _select(entries: Int32s, listed: Bools, by_node: Int64s) -> tuple[Int64s, Int64s]:
    itemsets, counts = np.empty(len(entries), np.int64), np.empty(len(entries), by_node.dtype)
    size = 0
    for each in range(len(entries)):
        node = np.uint32(entries[each, 1])
        itemsets[np.uint64(size)], counts[np.uint64(size)] = entries[each, 0], by_node[node]
        size += listed[node]
    return itemsets[:size], counts[:size]


@kernel
def _merge(entries: Int32s, itemsets: Rows, nodes: Int64s) -> Int32s:
    """With entries for the last of the itemsets, which are in order and belong to these nodes."""
    merged, done = np.empty((len(entries) + len(nodes), 2), np.int32), 0
    stride = len(entries) // (len(nodes) + 1) + 1
    for each, node in enumerate(nodes):
        new, low, step = len(entries) + each, done, stride
        while low + step <= len(entries) and _before(itemsets, entries[low + step - 1, 0], new):
            low, step = low + step, 2 * step
        high = min(low + step - 1, len(entries))
        while low < high:
            middle = (low + high) >> 1
            if _before(itemsets, entries[middle, 0], new):
                low = middle + 1
            else:
                high = middle
        _shift(entries, done, low, merged, each)
        merged[low + each, 0], merged[low + each, 1], done = new, node, low
    _shift(entries, done, len(entries), merged, len(nodes))
    return merged


@helper
def _shift(entries: Int32s, first: int, end: int, merged: Int32s, by: int) -> None:
    for each in range(np.uint64(first), np.uint64(end)):
        place = each + np.uint64(by)
        merged[place, 0], merged[place, 1] = entries[each, 0], entries[each, 1]


@helper
def _before(itemsets: Rows, one: int, other: int) -> bool:
    offsets, ranks, _ = itemsets
    place, end, other_place, other_end = (
        offsets[one],
        offsets[one + 1],
        offsets[other],
        offsets[other + 1],
    )
    while place < end and other_place < other_end:
        if ranks[np.uint64(place)] != ranks[np.uint64(other_place)]:
            return bool(ranks[np.uint64(place)] < ranks[np.uint64(other_place)])
        place, other_place = place + 1, other_place + 1
    return bool(other_place < other_end)
