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
        listed, frequent, itemsets, items = _choose(
            tree, best, query.threshold, query.kind == "maximal"
        )
        most = min(query.budget.entries, _SHORT_LIST + _KEPT_PER_NODE * frequent, _LONGEST_KEPT)
        items = (items + self._required * itemsets) * self._item_order.costliest
        if itemsets > most or items > query.budget.items:
            closed, *_ = _choose(tree, best, query.threshold, False)
            collector = Collector(query, self._item_order)
            collector.add(self._patterns(tree, closed.nonzero()[0], best))
            return collector.listing(), frequent, itemsets

        if len(new := self._sorted.lacking(listed)):
            self._sorted.add(new, self._patterns(tree, new, best), query)
        found = self._sorted.listing(listed, query.sort_keys(counts))
        listing = listing_of(found, names, query, query.threshold)
        if len(self._sorted) > 4 * len(found.labels) + _FEW:
            self._sorted = SortedItemsets(self._item_order)
        return listing, frequent, itemsets

    def _patterns(self, tree: TreeArrays, nodes: Int64s, best: Int64s) -> Patterns:
        common, codes = self._item_order.codes(self._required)
        return _as_patterns(tree, nodes, best, np.sort(common), codes, not self._supersets)


@kernel
def _choose(
    tree: TreeArrays, best: Int64s, threshold: int, maximal: bool
) -> tuple[Bools, int, int, int]:
    """The nodes to list, how many are frequent, and the budget's itemsets and at most its items."""
    counts, multiplicities, nodes = tree.counts, tree.multiplicities, tree.nodes
    listed, frequent, itemsets, items = np.empty(len(best), np.bool_), 0, 0, 0
    for each in range(len(best)):
        own = multiplicities[each] * ((counts[each] >= threshold) & (best[each] < counts[each]))
        listed[each] = (own > 0) & ((best[each] < threshold) | (not maximal))
        frequent += counts[each] >= threshold
        itemsets, items = itemsets + own, items + own * nodes[each].size
    return listed, frequent, itemsets, items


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
        counts[pattern], bests[pattern] = tree.counts[each], best[each]
        multiplicities[pattern] = tree.multiplicities[each]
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
