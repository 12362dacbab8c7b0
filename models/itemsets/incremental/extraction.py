"""Result extraction: from an itemset tree to a report's list."""

import numpy as np

from ....gpu_kernels.arrays import Bools, Int32s, Int64s
from ....gpu_kernels.jit import kernel
from ..collector import Collector, listing_of
from ..item_order import ItemOrder
from ..levels import Patterns, insert
from ..query import Listing, Query
from .nodes import NODES, TreeArrays
from .sorted_itemsets import SortedItemsets
from .supersets import Supersets

# Up to so many itemsets, and so many more for each node, keeping them beats expanding them.
_SHORT_LIST, _KEPT_PER_NODE = 2**17, 4
_FEW = 4096  # Itemsets that are never worth the trouble of shedding.
_LONGEST_KEPT = 2**22  # So that a place among the sorted itemsets fits in 32 bits.


class Extractor:
    """The first `required` names of the item order are in every itemset; the rest are slots."""

    def __init__(self, item_order: ItemOrder, required: int, supersets: Supersets | None) -> None:
        self._item_order, self._required, self._supersets = item_order, required, supersets
        self._sorted = SortedItemsets(item_order)

    @property
    def memory(self) -> int:
        return self._sorted.memory + (self._supersets.memory if self._supersets else 0)

    def extract(self, tree: TreeArrays, query: Query) -> tuple[Listing, int, int]:
        """Also gives how many nodes are frequent, and how many itemsets the budget counts."""
        counts, names = tree.counts[: tree.used[NODES]], self._item_order.names
        best = self._supersets.best(tree) if self._supersets else np.zeros(len(counts), np.int64)
        maximal = query.kind == "maximal"
        listed, frequent, itemsets = _choose(
            counts, tree.multiplicities, best, query.threshold, maximal
        )
        if itemsets > min(query.budget, _SHORT_LIST + _KEPT_PER_NODE * frequent, _LONGEST_KEPT):
            closed, _, _ = _choose(counts, tree.multiplicities, best, query.threshold, False)
            collector = Collector(query)
            collector.add(self._patterns(tree, closed.nonzero()[0], best))
            return collector.listing(names), frequent, itemsets

        if len(new := self._sorted.lacking(listed)):
            self._sorted.add(new, self._patterns(tree, new, best), query)
        found = self._sorted.listing(listed, query.sort_keys(counts))
        if len(self._sorted) > 4 * len(found.labels) + _FEW:
            self._sorted = SortedItemsets(self._item_order)
        return listing_of(found, names, query, query.threshold), frequent, itemsets

    def _patterns(self, tree: TreeArrays, nodes: Int64s, best: Int64s) -> Patterns:
        codes = 2 * self._item_order.ranks
        common, codes = np.sort(codes[: self._required]), codes[self._required :]
        return _as_patterns(tree, nodes, best, common, codes, not self._supersets)


@kernel
def _choose(
    counts: Int64s, multiplicities: Int64s, best: Int64s, threshold: int, maximal: bool
) -> tuple[Bools, int, int]:
    """The nodes to list, how many are frequent, and how many itemsets count against the budget."""
    listed, frequent, itemsets = np.empty(len(counts), np.bool_), 0, 0
    for each in range(len(counts)):
        kept = (
            (counts[each] >= threshold) & (best[each] < counts[each]) & (multiplicities[each] > 0)
        )
        listed[each] = kept & ((best[each] < threshold) | (not maximal))
        frequent, itemsets = (
            frequent + (counts[each] >= threshold),
            itemsets + kept * multiplicities[each],
        )
    return listed, frequent, itemsets


@kernel
def _as_patterns(
    tree: TreeArrays, chosen: Int64s, best: Int64s, common: Int32s, codes: Int32s, optional: bool
) -> Patterns:
    """`common` are the sorted codes that every pattern has, and `codes` those of the slots.

    Perfect slots are `optional` where all itemsets are wanted.
    """
    offsets, multiplicities = np.zeros(len(chosen) + 1, np.int64), np.empty(len(chosen))
    counts, bests = np.empty(len(chosen), np.int64), np.empty(len(chosen), np.int64)
    for pattern, each in enumerate(chosen):
        offsets[pattern + 1] = offsets[pattern] + len(common) + tree.nodes[each].size
        counts[pattern], bests[pattern], multiplicities[pattern] = (
            tree.counts[each],
            best[each],
            tree.multiplicities[each],
        )
    items = np.empty(offsets[-1], np.int32)
    for pattern, each in enumerate(chosen):
        node, start = tree.nodes[each], offsets[pattern]
        for place, code in enumerate(common):
            items[start + place] = code
        stop = start + len(common)
        for place in range(np.uint64(node.start), np.uint64(node.start + node.size)):
            slot, perfect = divmod(tree.members[place], 2)
            code = codes[np.uint32(slot)] + (perfect & optional)
            stop = insert(items, (start, stop), np.int32(code), items, start)
    return Patterns(offsets, items, counts, bests, multiplicities)
