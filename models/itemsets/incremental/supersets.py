"""Subsumption checking by hashing: the highest count of any superset of each node.

That count tells the closed and the maximal. Each node is linked to its itemset less each slot of
its path, which is enough: of the items that extend an itemset to some count, take the one whose
node parts from the itemset's path last, and is the oldest there. Any further item in that node's
itemset would be a later or an older one.

An itemset's hash is the sum of its slots' random 128-bit hashes, as in Zobrist hashing.
"""

from typing import Any, NamedTuple

import numpy as np

from ....gpu_kernels.arrays import Int32s, Int64s, Words
from ....gpu_kernels.jit import helper, kernel
from .nodes import NODES, TreeArrays, lengthened

LINK_BYTES = 32  # With its subset's hash and cell, if no other link has that.
_BATCH = 2**11
_KNOWN, _LINKS = range(2)  # The places in `_SubsetLinks.used`.


class _SubsetLinks(NamedTuple):
    hashes: Words
    """Two words for each slot."""
    known: Words
    """The hash of each itemset that has a number. The empty one is number zero."""
    cells: Int32s
    """A hash table of those numbers, at most two thirds full."""
    numbers: Int32s
    """By node."""
    ends: Int32s
    """A row for each link: a node, and the number of a subset."""
    used: Int64s


class Supersets:
    def __init__(self, slots: int) -> None:
        hashes = np.random.default_rng().integers(2**64, size=(slots, 2), dtype=np.uint64)
        known, cells, numbers = np.zeros((1, 2), np.uint64), np.zeros(2, "i4"), np.zeros(1, "i4")
        self._links = _SubsetLinks(
            hashes, known, cells, numbers, np.zeros((0, 2), "i4"), np.array([1, 0])
        )
        self._linked = 1

    @property
    def memory(self) -> int:
        known, links = self._links.used.tolist()
        return int(20 * known + 8 * links + self._links.cells.nbytes + 4 * self._linked)

    def best(self, tree: TreeArrays) -> Int64s:
        """By node. Right wherever it reaches the threshold."""
        if (size := int(tree.used[NODES])) > self._linked:
            self._make_room(size, int(tree.nodes["depth"][self._linked : size].sum()))
            for first in range(self._linked, size, _BATCH):
                _link(self._links, tree.nodes, tree.members, first, min(first + _BATCH, size))
            self._linked = size
        return _best(self._links, tree.counts[:size])

    def _make_room(self, nodes: int, more_links: int) -> None:
        hashes, known, cells, numbers, ends, used = self._links
        known_now, links_now = used.tolist()
        most = known_now + more_links + nodes - self._linked
        if 3 * most > 2 * len(cells):
            cells = _hash_table(known[:known_now], 2 ** (2 * most).bit_length())
        self._links = _SubsetLinks(
            hashes,
            lengthened(known, known_now, most),
            cells,
            lengthened(numbers, self._linked, nodes),
            lengthened(ends, links_now, links_now + more_links),
            used,
        )


@kernel
def _link(links: _SubsetLinks, nodes: Any, members: Int32s, first: int, end: int) -> None:
    """Hashes are listed and their cells fetched before any is sought, so that misses overlap."""
    hashes, used, last = links.hashes, links.used, np.uint64(len(links.cells) - 1)
    room = 1
    for node in nodes[first:end]:
        room += node.size + 1
    sought, size = np.empty((room, 2), np.uint64), 0
    for node in nodes[first:end]:
        low = high = np.uint64(0)
        for member in members[node.start : node.start + node.size]:
            low, high = (
                low + hashes[np.uint32(member >> 1), 0],
                high + hashes[np.uint32(member >> 1), 1],
            )
        sought[size, 0], sought[size, 1] = low, high
        size += 1
        for member in members[node.start : node.start + node.size]:
            slot, at = np.uint32(member >> 1), np.uint64(size)
            sought[at, 0], sought[at, 1] = low - hashes[slot, 0], high - hashes[slot, 1]
            size += 1 - (member & 1)
    numbers = np.empty(size, np.int32)
    for each in range(size):
        number = np.uint32(links.cells[sought[each, 0] & last])
        same = (links.known[number, 0] == sought[each, 0]) & (
            links.known[number, 1] == sought[each, 1]
        )
        numbers[each] = number if same else -1
    for each in range(size):
        if numbers[each] < 0:
            numbers[each] = _number(links, sought[each, 0], sought[each, 1])
    size = 0
    for each in range(first, end):
        links.numbers[each] = numbers[size]
        for subset in numbers[size + 1 : size + 1 + nodes[each].depth]:
            links.ends[np.uint64(used[_LINKS]), 0], links.ends[np.uint64(used[_LINKS]), 1] = (
                each,
                subset,
            )
            used[_LINKS] += 1
        size += 1 + nodes[each].depth


@helper
def _number(links: _SubsetLinks, low: np.uint64, high: np.uint64) -> int:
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
def _best(links: _SubsetLinks, counts: Int64s) -> Int64s:
    by_number, best = np.zeros(links.used[_KNOWN], np.int64), np.empty(len(counts), np.int64)
    for link in range(links.used[_LINKS]):
        node, subset = np.uint32(links.ends[link, 0]), np.uint32(links.ends[link, 1])
        by_number[subset] = max(by_number[subset], counts[node])
    for each in range(len(counts)):
        best[each] = by_number[np.uint32(links.numbers[each])]
    return best
