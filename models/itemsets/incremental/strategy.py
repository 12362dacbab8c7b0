"""Incremental or batch mining for each search of a changing table, with exponential back-off."""

import math
from functools import partial

from ....gpu_kernels.arrays import Int64s
from ....gpu_kernels.bitmap import Bitmap
from ...index.table import PairTable
from ..collector import Collector
from ..descent import answer_from, collect
from ..eclat import SearchSpace, eclat
from ..item_order import ItemOrder
from ..query import Listing, Query
from .tree import ItemsetTree, TreeOverBudgetError

_JUST_BELOW = 0.9  # Of the support at which the last list ended.
_LONGEST_BACK_OFF = 64


class SearchStrategy:
    """The first `required` names of an item order are in every row; the rest are slots."""

    def __init__(self, required: int) -> None:
        self._required = required
        self._tree: ItemsetTree | None = None
        self._ended_at: float | None = None
        """The support at which the budget or `top` ended the last list, or zero if neither did."""
        self._failures = self._back_off = 0  # Of trees in a row, and searches until the next.

    @property
    def memory(self) -> int:
        return self._tree.memory if self._tree else 0

    def forget_table(self) -> None:
        self._tree = None

    def follow(self, change: Bitmap, gains: Int64s) -> None:
        if self._tree:
            self._tree.follow(change, gains)

    def search(
        self, table: PairTable, item_order: ItemOrder, counts: Int64s, total: int, query: Query
    ) -> Listing:
        """Given the count of each slot, and that of all rows."""

        def search_table(collector: Collector) -> None:
            common, codes = item_order.codes(self._required)
            collector.add_common(common, total, counts.max(initial=0))
            eclat(table, SearchSpace(counts, codes, range(len(counts)), common), collector)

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
        listing = listing or in_tree(query) or in_batch(query)

        if 0 < query.top_k == len(listing.counts):
            self._ended_at = float(listing.counts[-1]) * (query.unit or 1) / total
        else:
            self._ended_at = listing.threshold / total if listing.threshold > query.threshold else 0
        return listing

    def _in_tree(
        self, table: PairTable, item_order: ItemOrder, counts: Int64s, total: int, query: Query
    ) -> Listing | None:
        """Each tree that does not pay doubles the wait before the next is tried."""
        if self._back_off:
            self._back_off -= 1
            return None
        tree, self._tree = self._tree or ItemsetTree(table, item_order, self._required, query), None
        try:
            listing = tree.search(query, counts, total)
        except TreeOverBudgetError:
            listing = None
        if listing and not tree.wasteful:
            self._tree, self._failures = None if tree.mostly_infrequent else tree, 0
        else:
            self._failures += 1
            self._back_off = min(2**self._failures - 2, _LONGEST_BACK_OFF)
        return listing
