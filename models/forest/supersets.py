"""The highest count of any superset of each node, which tells the closed and the maximal.

Each node is linked to its itemset less each slot of its path. That is enough: of the items that
extend an itemset to some count, take the one whose node parts from the itemset's path last, and is
the oldest there. Any further item in that node's itemset would be a later or an older one.

Itemsets are known by the sum of their slots' random 128-bit marks.
"""

from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ...gpu_kernels.jit import helper, kernel
from .stand import NODES, Stand, lengthened

LINK_BYTES = 32  # With its subset's mark and cell, if no other link has that.
_KNOWN, _LINKS = range(2)  # The places in `_Links.used`.


class _Links(NamedTuple):
    marks: Words
    """Two words for each slot."""
    known: Words
    """The mark of each itemset that has a number. The empty one is number zero."""
    cells: Int32s
    """A hash table of those numbers, at most half full."""
    numbers: Int32s
    """By node."""
    ends: Int32s
    """A row for each link: a node, and the number of a subset."""
    used: Int64s


class Supersets:
    def __init__(self, slots: int) -> None:
        marks = np.random.default_rng().integers(2**64, size=(slots, 2), dtype=np.uint64)
        known, cells, numbers = np.zeros((1, 2), np.uint64), np.zeros(2, "i4"), np.zeros(1, "i4")
        self._links = _Links(marks, known, cells, numbers, np.zeros((0, 2), "i4"), np.array([1, 0]))
        self._linked = 1

    @property
    def memory(self) -> int:
        known, links = self._links.used.tolist()
        return int(20 * known + 8 * links + self._links.cells.nbytes + 4 * self._linked)

    def best(self, stand: Stand) -> Int64s:
        """By node. Right wherever it reaches the threshold."""
        if (size := int(stand.used[NODES])) > self._linked:
            self._make_room(size, int(stand.nodes["depth"][self._linked : size].sum()))
            _link(self._links, stand.nodes[:size], stand.codes, self._linked)
            self._linked = size
        return _best(self._links, stand.counts[:size])

    def _make_room(self, nodes: int, more_links: int) -> None:
        marks, known, cells, numbers, ends, used = self._links
        known_now, links_now = used.tolist()
        most = known_now + more_links + nodes - self._linked
        if 3 * most > 2 * len(cells):
            cells = _hash_table(known[:known_now], 2 ** (2 * most).bit_length())
        self._links = _Links(
            marks,
            lengthened(known, known_now, most),
            cells,
            lengthened(numbers, self._linked, nodes),
            lengthened(ends, links_now, links_now + more_links),
            used,
        )


@kernel
def _link(links: _Links, nodes: Any, codes: Int32s, first: int) -> None:
    marks, used = links.marks, links.used
    for each in range(first, len(nodes)):
        start, end = np.uint64(nodes[each].start), np.uint64(nodes[each].start + nodes[each].size)
        low = high = np.uint64(0)
        for place in range(start, end):
            slot = np.uint32(codes[place] >> 1)
            low, high = low + marks[slot, 0], high + marks[slot, 1]
        links.numbers[each] = _number(links, low, high)
        for place in range(start, end):
            if not codes[place] & 1:
                slot, link = np.uint32(codes[place] >> 1), np.uint64(used[_LINKS])
                subset = _number(links, low - marks[slot, 0], high - marks[slot, 1])
                links.ends[link, 0], links.ends[link, 1] = each, subset
                used[_LINKS] += 1


@helper
def _number(links: _Links, low: np.uint64, high: np.uint64) -> int:
    if not low | high:
        return 0
    known, cells, last = links.known, links.cells, np.uint64(len(links.cells) - 1)
    cell = low & last
    while cells[cell]:
        number = np.uint32(cells[cell])
        if (known[number, 0] == low) & (known[number, 1] == high):
            return int(cells[cell])
        cell = cell + np.uint64(1) & last
    new: int = links.used[_KNOWN]
    cells[cell] = new
    known[new, 0], known[new, 1], links.used[_KNOWN] = low, high, new + 1
    return new


@kernel
def _hash_table(known: Words, size: int) -> Int32s:
    cells, last = np.zeros(size, np.int32), np.uint64(size - 1)
    for number in range(1, len(known)):
        cell = known[number, 0] & last
        while cells[cell]:
            cell = cell + np.uint64(1) & last
        cells[cell] = number
    return cells


@kernel
def _best(links: _Links, counts: Int64s) -> Int64s:
    by_number, best = np.zeros(links.used[_KNOWN], np.int64), np.empty(len(counts), np.int64)
    for link in range(links.used[_LINKS]):
        node, subset = np.uint32(links.ends[link, 0]), np.uint32(links.ends[link, 1])
        by_number[subset] = max(by_number[subset], counts[node])
    for each in range(len(counts)):
        best[each] = by_number[np.uint32(links.numbers[each])]
    return best
