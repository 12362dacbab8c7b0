"""Incremental or batch mining for each search of a changing table, with exponential back-off."""

import math
from collections.abc import Callable
from functools import partial

from ....gpu_kernels.arrays import Int64s
from ....gpu_kernels.bitmap import Bitmap
from ...data.rows import Rows
from ...index.table import PairTable
from ..batch import is_sparse, search_projections
from ..collector import Collector
from ..dense import Rival, found_by_fp_growth, is_dense, search_dense
from ..descent import answer_from, collect
from ..eclat import SearchSpace, eclat
from ..item_order import ItemOrder
from ..query import Listing, Query
from .tree import ItemsetTree, TreeOverBudgetError

_JUST_BELOW = 0.9  # Of the support at which the last list ended.
_LONGEST_BACK_OFF = 64
_TREE_CANDIDATE = 20  # What keeping one takes beside its count, in the work of FP-growth.
_NEW_CANDIDATES = 16  # About one in so many is new, and is counted over the whole window.


class _BackOff:
    """Each failure in a row doubles the wait before the next try."""

    def __init__(self, first_wait: int) -> None:
        self._first_wait = self._next_wait = first_wait
        self._wait = 0

    def is_due(self) -> bool:
        self._wait -= 1
        return self._wait < 0

    def record(self, paid: bool) -> None:
        self._wait = 0 if paid else self._next_wait
        self._next_wait = self._first_wait if paid else min(2 * self._wait + 2, _LONGEST_BACK_OFF)


class SearchStrategy:
    """The first `required` names of an item order are in every row; the rest are slots."""

    def __init__(self, required: int) -> None:
        self._required = required
        self._tree: ItemsetTree | None = None
        self._ended_at: float | None = None
        """The support at which the budget or `top` ended the last list, or zero if neither did."""
        self._trees, self._fp_growths = _BackOff(0), _BackOff(16)
        self._changed = 0  # Words of the bitmap, since the last search.

    @property
    def memory(self) -> int:
        return self._tree.memory if self._tree else 0

    def forget_table(self) -> None:
        self._tree = None

    def follow(self, change: Bitmap, gains: Int64s) -> None:
        self._changed += change.columns.shape[1]
        if self._tree:
            self._tree.follow(change, gains)

    def search(
        self,
        table: PairTable,
        item_order: ItemOrder,
        counts: Int64s,
        total: int,
        query: Query,
        read: Callable[[], Rows] | None,
    ) -> Listing:
        """Given the count of each slot and of all rows. `read` gives those by slot, if they fit."""
        common, codes = item_order.codes(self._required)
        space = SearchSpace(counts, codes, range(len(counts)), common)

        def search_table(collector: Collector) -> None:
            collector.add_common(common, total, counts.max(initial=0))
            if found_by_fp_growth(table, space, total, collector):
                return
            # A list of the best few soon raises its threshold, and the table has its pairs.
            sparse = not query.top_k and is_sparse(table.shape, space, total, collector.limits)
            if not read:
                eclat(table, space, collector)
            elif sparse or not eclat(table, space, collector, total):
                search_projections(read(), space, collector)

        in_batch = partial(collect, search_table, item_order=item_order, highest=total)
        in_tree = partial(self._in_tree, table, item_order, counts, total)
        # A search from just below where the last list ended serves if this one ends there too.
        listing, guess = None, math.ceil(_JUST_BELOW * (self._ended_at or 0) * total) - 1
        if guess > query.threshold and (query.top_k or not self._tree):
            near = query._replace(threshold=guess)
            listing = (in_tree(near) if query.top_k else None) or in_batch(near)
            listing = answer_from(listing, guess, query)
        if not listing and query.top_k and self._ended_at != 0:
            listing = in_batch(query)  # Unlike a tree, it raises its threshold as it goes.
        if not listing and (table.shape.weighted or query.kind == "maximal"):
            listing = self._by_fp_growth(table, space, total, Collector(query, item_order))
        listing, self._changed = listing or in_tree(query) or in_batch(query), 0

        if 0 < query.top_k == len(listing.counts):
            self._ended_at = float(listing.counts[-1]) * (query.unit or 1) / total
        else:
            self._ended_at = listing.threshold / total if listing.threshold > query.threshold else 0
        return listing

    def _by_fp_growth(
        self, table: PairTable, space: SearchSpace, total: int, collector: Collector
    ) -> Listing | None:
        """It can beat a tree where it skips most itemsets, or where counts have weights."""
        if not (self._fp_growths.is_due() and is_dense(table, space, total, collector)):
            return None
        collector.add_common(space.common, total, space.counts.max())
        tree = Rival(_TREE_CANDIDATE, self._changed + table.shape.words // _NEW_CANDIDATES)
        share = search_dense(table, space, total, collector, tree)
        self._fp_growths.record(paid=share <= 1)
        self._tree = None if share <= 1 else self._tree
        return None if share == math.inf else collector.listing()

    def _in_tree(
        self, table: PairTable, item_order: ItemOrder, counts: Int64s, total: int, query: Query
    ) -> Listing | None:
        if not self._trees.is_due():
            return None
        tree, self._tree = self._tree or ItemsetTree(table, item_order, self._required, query), None
        try:
            listing = tree.search(query, counts, total)
        except TreeOverBudgetError:
            listing = None
        self._trees.record(paid := bool(listing) and not tree.wasteful)
        self._tree = tree if paid and not tree.mostly_infrequent else None
        return listing
