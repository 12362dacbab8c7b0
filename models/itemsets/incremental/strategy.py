"""The choice, for each search of a changing table, between a forest and starting from nothing."""

import math

from ....gpu_kernels.arrays import Int64s
from ....gpu_kernels.bitmap import Bitmap
from ...index.table import Table
from ..collector import Harvest
from ..eclat import Branches, explore
from ..item_order import Alphabet
from ..query import Listing, Query
from .tree import Forest, OvergrownError

_UNDER_BUDGET = 0.9  # Of the threshold to which the budget was last raised.
_LONGEST_FALLOW = 64


class Searcher:
    """The first `required` names of an alphabet are in every row, and the rest are the slots."""

    def __init__(self, required: int) -> None:
        self._required = required
        self._forest: Forest | None = None
        self._raised = 0.0  # The share to which the budget raised the last threshold, if it did.
        self._failures = self._fallow = 0  # Of forests in a row, and searches until the next.

    @property
    def memory(self) -> int:
        return self._forest.memory if self._forest else 0

    def forget_table(self) -> None:
        self._forest = None

    def follow(self, change: Bitmap, gains: Int64s) -> None:
        if self._forest:
            self._forest.follow(change, gains)

    def search(
        self, table: Table, alphabet: Alphabet, counts: Int64s, total: int, query: Query
    ) -> Listing:
        """Given the count of each slot, and that of all rows."""

        def from_nothing(threshold: int) -> Listing:
            harvest, codes = Harvest(query._replace(threshold=threshold)), 2 * alphabet.ranks
            common, codes = codes[: self._required], codes[self._required :]
            harvest.add_common(common, total, counts.max(initial=0))
            explore(table, Branches(counts, codes, range(len(counts)), common), harvest)
            return harvest.listing(alphabet.names)

        # A search from just below where the budget last stopped serves if it stops there again.
        listing, guess = None, math.ceil(_UNDER_BUDGET * self._raised * total) - 1
        if guess > query.threshold and not self._forest:
            listing = from_nothing(guess)
            listing = listing if listing.threshold > guess else None
        listing = listing or self._in_forest(table, alphabet, counts, total, query)
        listing = listing or from_nothing(query.threshold)
        self._raised = listing.threshold / total if listing.threshold > query.threshold else 0
        return listing

    def _in_forest(
        self, table: Table, alphabet: Alphabet, counts: Int64s, total: int, query: Query
    ) -> Listing | None:
        """Each forest that does not pay doubles the wait before the next is tried."""
        if self._fallow:
            self._fallow -= 1
            return None
        forest, self._forest = self._forest or Forest(table, alphabet, self._required, query), None
        try:
            listing = forest.search(query, counts, total)
        except OvergrownError:
            listing = None
        if listing and not forest.crowded:
            self._forest, self._failures = None if forest.mostly_dead else forest, 0
        else:
            self._failures += 1
            self._fallow = min(2**self._failures - 2, _LONGEST_FALLOW)
        return listing
