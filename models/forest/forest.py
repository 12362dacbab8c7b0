"""The frequent itemsets of a table and their border, kept while the table changes."""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.bitmap import Bitmap
from ...gpu_kernels.columns import HostColumns
from ...gpu_kernels.jit import kernel
from ..lattice.alphabet import Alphabet
from ..lattice.harvest import Harvest, limits_of, listing_of
from ..lattice.levels import ALL, Finds, Limits, insert
from ..lattice.query import Listing, Query
from ..lattice.table import Table
from .catalogue import Catalogue
from .growth import room_to_grow, settle, sprout
from .stand import CODES, GROUPS, NODES, TRUNK, WAITING, Stand, bare_stand, memory_of, with_room
from .supersets import LINK_BYTES, Supersets
from .upkeep import Roots, plant, review, survey

_FEW = 4096  # Nodes that are never worth the trouble of shedding.
_MOST_REPEATS = 16  # Frequent nodes for each closed itemset.
_MOST_WAYS = 4  # Past so many itemsets for each node, spelling them out again beats keeping them.
_SHORT_LIST = 2**17  # Itemsets that stay in cache, and are always worth keeping.


class OvergrownError(Exception):
    """The forest would be larger than a search from nothing is worth, and is no longer whole."""


class Forest:
    """A node stays when it turns infrequent, so one that wavers at the threshold grows only once.

    The first `required` names of the alphabet are in every row, and the rest are the table's slots.
    Queries may differ in their thresholds alone.
    """

    def __init__(self, table: Table, alphabet: Alphabet, required: int, query: Query) -> None:
        self._table, self._alphabet, self._required = table, alphabet, required
        self._stand = bare_stand()
        self._stand.ways[TRUNK] = 0 < required <= query.max_size
        self._roots = np.zeros(table.shape.slots, np.int32)
        self._ceilings = np.full(table.shape.slots, 2**62)
        self._planted = 0
        self._ranks = alphabet.ranks
        self._supersets = None if query.kind == "all" else Supersets(table.shape.slots)
        self._catalogue = Catalogue()
        self.mostly_dead = False
        """Whether a new forest would soon repay its growing."""

    @property
    def memory(self) -> int:
        links = self._supersets.memory if self._supersets else 0
        return memory_of(self._stand.used.tolist()) + links + self._catalogue.memory

    def follow(self, change: Bitmap, gains: Int64s) -> None:
        """Count in a change of the table. `gains` is the weight that entered, by slot."""
        shoots = self._stand.shoots
        if groups := int(self._stand.used[GROUPS]):
            HostColumns(change).count(shoots.between(0, groups), shoots.counts)
        ceilings = self._ceilings[: len(gains)]
        np.minimum(ceilings + gains, 2**62, out=ceilings)

    def search(self, query: Query, counts: Int64s, total: int) -> Listing:
        """Grow as far as the threshold needs, given the count of each slot and of all rows."""
        limits = limits_of(query)
        limits = limits._replace(max_size=limits.max_size - self._required)
        self._stand.counts[TRUNK] = total
        self._grow(Roots(self._roots, counts, self._ceilings), limits, query)
        return self._list(query, limits)

    def _grow(self, roots: Roots, limits: Limits, query: Query) -> None:
        pairs, used, threshold = self._table.pairs, self._stand.used, limits.threshold
        if self._planted < len(roots.counts):
            first, more = int(used[NODES]), len(roots.counts) - self._planted
            plant(self._reserve(more, 0), roots, self._planted)
            self._planted += more
            self._sprout(first, int(used[GROUPS]), limits, query)
        nodes, groups, shoots, waiting = used[: WAITING + 1].tolist()
        due = survey(self._stand, roots, pairs, threshold)
        self._check(query, nodes + due, (due, 0, 0, 0, 2 * due, 0))
        review(self._reserve(due + nodes + shoots, waiting), roots, pairs, threshold)
        while used[NODES] > nodes or used[GROUPS] > groups:
            nodes, groups = self._sprout(nodes, groups, limits, query)

    def _sprout(self, first: int, group: int, limits: Limits, query: Query) -> tuple[int, int]:
        """One round, for the buds and the groups from these on. Gives where the next begins."""
        used = self._stand.used
        wanted = (used + room_to_grow(self._stand, first, group, limits)).tolist()
        self._check(query, used[NODES], wanted)
        stand = self._stand = with_room(self._stand, wanted)
        sprout(stand, first, self._table.pairs, limits)
        nodes, groups = stand.used[: GROUPS + 1].tolist()
        if groups > group:
            self._table.columns.count(stand.shoots.between(group, groups), stand.shoots.counts)
        settle(stand, first, stand.shoots.starts[group], limits)
        return nodes, groups

    def _check(self, query: Query, nodes: int, used: Sequence[int]) -> None:
        links = LINK_BYTES * used[CODES] if self._supersets else 0
        if nodes > 2 * query.budget + _FEW or memory_of(used) + links > query.table_bytes:
            raise OvergrownError

    def _reserve(self, nodes: int, shoots: int) -> Stand:
        """Make room for more nodes, and for more shoots in groups of their own."""
        wanted = self._stand.used + np.array((nodes, shoots, shoots, 0, 0, 0))
        self._stand = with_room(self._stand, wanted.tolist())
        return self._stand

    def _list(self, query: Query, limits: Limits) -> Listing:
        stand, alphabet, catalogue = self._stand, self._alphabet, self._catalogue
        counts = stand.counts[: stand.used[NODES]]
        best = self._supersets.best(stand) if self._supersets else np.zeros(len(counts), np.int64)
        maximal = query.kind == "maximal"
        listed, frequent, ways = _choose(counts, stand.ways, best, query.threshold, maximal)
        self.mostly_dead = len(counts) - self._planted > 2 * frequent + _FEW
        if frequent > _MOST_REPEATS * ways + _FEW:
            raise OvergrownError
        if ways > min(query.budget, _MOST_WAYS * frequent + _SHORT_LIST):
            harvest, closed = (
                Harvest(query),
                _choose(counts, stand.ways, best, query.threshold, False),
            )
            harvest.add(self._finds(closed[0].nonzero()[0], best, limits))
            return harvest.listing(alphabet.names)

        if self._ranks is not alphabet.ranks:
            moved = np.empty(len(self._ranks), np.int32)
            moved[self._ranks], self._ranks = alphabet.ranks[: len(moved)], alphabet.ranks
            catalogue.rerank(moved)
        if len(new := catalogue.lacking(listed)):
            catalogue.add(new, self._finds(new, best, limits), query, len(alphabet.names))
        found = catalogue.listing(listed, query.sort_keys(counts))
        return listing_of(found, alphabet.names, query, query.threshold)

    def _finds(self, nodes: Int64s, best: Int64s, limits: Limits) -> Finds:
        codes = 2 * self._alphabet.ranks
        common, codes = np.sort(codes[: self._required]), codes[self._required :]
        return _as_finds(self._stand, nodes, best, common, codes, limits)


@kernel
def _choose(
    counts: Int64s, ways: Int64s, best: Int64s, threshold: int, maximal: bool
) -> tuple[Bools, int, int]:
    """The nodes to list, how many are frequent, and how many itemsets count against the budget."""
    listed, frequent, itemsets = np.empty(len(counts), np.bool_), 0, 0
    for each in range(len(counts)):
        kept = (counts[each] >= threshold) & (best[each] < counts[each]) & (ways[each] > 0)
        listed[each] = kept & ((best[each] < threshold) | (not maximal))
        frequent, itemsets = frequent + (counts[each] >= threshold), itemsets + kept * ways[each]
    return listed, frequent, itemsets


@kernel
def _as_finds(
    stand: Stand, chosen: Int64s, best: Int64s, common: Int32s, codes: Int32s, limits: Limits
) -> Finds:
    """`common` are the sorted codes that every find has, and `codes` those of the slots."""
    offsets, ways = np.zeros(len(chosen) + 1, np.int64), np.empty(len(chosen))
    counts, bests = np.empty(len(chosen), np.int64), np.empty(len(chosen), np.int64)
    for find, each in enumerate(chosen):
        offsets[find + 1] = offsets[find] + len(common) + stand.nodes[each].size
        counts[find], bests[find], ways[find] = stand.counts[each], best[each], stand.ways[each]
    items = np.empty(offsets[-1], np.int32)
    for find, each in enumerate(chosen):
        node, start = stand.nodes[each], offsets[find]
        for place, code in enumerate(common):
            items[start + place] = code
        stop = start + len(common)
        for place in range(np.uint64(node.start), np.uint64(node.start + node.size)):
            code = codes[np.uint32(stand.codes[place] >> 1)] + (
                stand.codes[place] & (limits.kind == ALL)
            )
            stop = insert(items, (start, stop), np.int32(code), items, start)
    return Finds(offsets, items, counts, bests, ways)
