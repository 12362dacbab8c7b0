"""From a grown forest to a report's list."""

import numpy as np

from ....gpu_kernels.arrays import Bools, Int32s, Int64s
from ....gpu_kernels.jit import kernel
from ..collector import Harvest, listing_of
from ..item_order import Alphabet
from ..levels import Finds, insert
from ..query import Listing, Query
from .catalogue import Catalogue
from .nodes import NODES, Stand
from .supersets import Supersets

# Up to so many itemsets, and so many more for each node, keeping them beats spelling them out.
_SHORT_LIST, _KEPT_WAYS = 2**17, 4
_FEW = 4096  # Itemsets that are never worth the trouble of shedding.
_LONGEST_KEPT = 2**22  # So that a place in the catalogue fits in 32 bits.


class Reaper:
    """The first `required` names of the alphabet are in every itemset, and the rest are slots."""

    def __init__(self, alphabet: Alphabet, required: int, supersets: Supersets | None) -> None:
        self._alphabet, self._required, self._supersets = alphabet, required, supersets
        self._catalogue = Catalogue(alphabet)

    @property
    def memory(self) -> int:
        return self._catalogue.memory + (self._supersets.memory if self._supersets else 0)

    def reap(self, stand: Stand, query: Query) -> tuple[Listing, int, int]:
        """Also gives how many nodes are frequent, and how many itemsets the budget counts."""
        counts, names = stand.counts[: stand.used[NODES]], self._alphabet.names
        best = self._supersets.best(stand) if self._supersets else np.zeros(len(counts), np.int64)
        maximal = query.kind == "maximal"
        listed, frequent, ways = _choose(counts, stand.ways, best, query.threshold, maximal)
        if ways > min(query.budget, _SHORT_LIST + _KEPT_WAYS * frequent, _LONGEST_KEPT):
            closed, _, _ = _choose(counts, stand.ways, best, query.threshold, False)
            harvest = Harvest(query)
            harvest.add(self._finds(stand, closed.nonzero()[0], best))
            return harvest.listing(names), frequent, ways

        if len(new := self._catalogue.lacking(listed)):
            self._catalogue.add(new, self._finds(stand, new, best), query)
        found = self._catalogue.listing(listed, query.sort_keys(counts))
        if len(self._catalogue) > 4 * len(found.labels) + _FEW:
            self._catalogue = Catalogue(self._alphabet)
        return listing_of(found, names, query, query.threshold), frequent, ways

    def _finds(self, stand: Stand, nodes: Int64s, best: Int64s) -> Finds:
        codes = 2 * self._alphabet.ranks
        common, codes = np.sort(codes[: self._required]), codes[self._required :]
        return _as_finds(stand, nodes, best, common, codes, not self._supersets)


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
    stand: Stand, chosen: Int64s, best: Int64s, common: Int32s, codes: Int32s, optional: bool
) -> Finds:
    """`common` are the sorted codes that every find has, and `codes` those of the slots.

    Perfect slots are `optional` where all itemsets are wanted.
    """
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
            slot, perfect = divmod(stand.members[place], 2)
            code = codes[np.uint32(slot)] + (perfect & optional)
            stop = insert(items, (start, stop), np.int32(code), items, start)
    return Finds(offsets, items, counts, bests, ways)
