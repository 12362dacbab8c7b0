"""The itemsets that a forest has listed so far, kept in the order of their items.

A report is then a stable sort by count, and only new itemsets are ever compared by their items.
"""

from typing import Any

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import LINE_ITEMS
from ..lattice.levels import Finds
from ..lattice.ordering import by_falling_count, in_order
from ..lattice.query import Query
from ..lattice.spelling import Labelled
from ..rows import copy_run
from .stand import lengthened

_ENTRY = np.dtype([("start", "i4"), ("size", "i4"), ("node", "i4")])


class Catalogue:
    def __init__(self) -> None:
        self._entries = np.zeros(0, _ENTRY)  # In order.
        self._ranks = np.zeros(0, np.int32)  # In the order of their itemsets' coming.
        self._length = 0
        self._held = np.zeros(0, np.bool_)  # By node.

    @property
    def memory(self) -> int:
        return self._entries.nbytes + 4 * self._length + len(self._held)

    def rerank(self, ranks: Int32s) -> None:
        """Follow an alphabet that has grown, given the new rank for each old one."""
        self._ranks[: self._length] = ranks.take(self._ranks[: self._length])

    def lacking(self, listed: Bools) -> Int64s:
        """Those of the marked nodes that have not been added."""
        if (more := len(listed) - len(self._held)) > 0:
            self._held = np.concatenate((self._held, np.zeros(more, np.bool_)))
        return (listed > self._held).nonzero()[0]

    def add(self, nodes: Int64s, finds: Finds, query: Query, alphabet: int) -> None:
        """Add the nodes, each of which is one of the finds."""
        self._held[nodes] = True
        order, alike = np.arange(len(nodes)), np.zeros(len(nodes), np.int64)
        new = in_order(finds, nodes, order, alike, query._replace(top=None), alphabet)
        start, self._length = self._length, self._length + len(new.ranks)
        self._ranks = lengthened(self._ranks, start, self._length + LINE_ITEMS)
        self._ranks[start : self._length] = new.ranks
        self._entries = _merge(self._entries, self._ranks, start + new.offsets, new.labels)

    def listing(self, listed: Bools, counts: Int64s, top: int | None) -> Labelled:
        """The marked nodes' itemsets with their counts, in a report's order."""
        chosen, counts, length = _select(self._entries, listed, counts)
        order = by_falling_count(counts)[:top]
        offsets, ranks, counts = _gather(chosen, counts, self._ranks, order, length)
        return Labelled(offsets, ranks if top is None else ranks.copy(), counts)


@kernel
def _select(entries: Any, listed: Bools, by_node: Int64s) -> tuple[Int64s, Int64s, int]:
    """Each listed entry's start and size as one integer, its count, and the sum of the sizes."""
    chosen, counts = np.empty((2, len(entries)), np.int64)
    found = length = 0
    for entry in entries:
        node, at = np.uint32(entry.node), np.uint64(found)
        chosen[at], counts[at] = entry.start << 32 | entry.size, by_node[node]
        found, length = found + listed[node], length + listed[node] * entry.size
    return chosen[:found], counts[:found], length


@kernel
def _gather(
    chosen: Int64s, counts: Int64s, ranks: Int32s, order: Int64s, room: int
) -> tuple[Int64s, Int32s, Int64s]:
    offsets, items = np.empty(len(order) + 1, np.int64), np.empty(room + LINE_ITEMS, np.int32)
    ordered = np.empty(len(order), np.int64)
    offsets[0] = end = 0
    for each, place in enumerate(order):
        start, size = divmod(chosen[np.uint64(place)], 2**32)
        copy_run(ranks, start, start + size, items, end)
        end += size
        offsets[np.uint64(each + 1)], ordered[each] = end, counts[np.uint64(place)]
    return offsets, items[:end], ordered


@kernel
def _merge(entries: Any, ranks: Int32s, offsets: Int64s, nodes: Int64s) -> Any:
    """With entries for more itemsets, which are in order. Each is sought from the last's place."""
    merged, done = np.empty(len(entries) + len(nodes), entries.dtype), 0
    for each, node in enumerate(nodes):
        new, low, step = (offsets[each], offsets[each + 1] - offsets[each]), done, 1
        while low + step <= len(entries) and _before(ranks, entries[low + step - 1], new):
            low, step = low + step, 4 * step
        high = min(low + step - 1, len(entries))
        while low < high:
            middle = (low + high) >> 1
            low, high = (
                (middle + 1, high) if _before(ranks, entries[middle], new) else (low, middle)
            )
        _shift(entries, done, low, merged, each)
        entry, done = merged[low + each], low
        entry.start, entry.size, entry.node = new[0], new[1], node
    _shift(entries, done, len(entries), merged, len(nodes))
    return merged


@helper
def _shift(entries: Any, first: int, end: int, merged: Any, by: int) -> None:
    for each in range(np.uint64(first), np.uint64(end)):
        merged[each + np.uint64(by)] = entries[each]


@helper
def _before(ranks: Int32s, entry: Any, other: tuple[int, int]) -> bool:
    start, size = other
    for step in range(min(entry.size, size)):
        own, theirs = ranks[np.uint64(entry.start + step)], ranks[np.uint64(start + step)]
        if own != theirs:
            return bool(own < theirs)
    return bool(entry.size < size)
