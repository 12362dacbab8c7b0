"""How long a report's lists may be. It depends on the settings and the data, and on no cache."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int64s
from ..question import DEFAULT_COUNT, DEFAULT_ITEMSETS, Question

_UNLIMITED = 2**31
_NAME_LENGTH = 16  # A longer name counts as several items, since it costs as much to write.
_BYTES_PER_ITEM = 128  # Of `max-memory`: an item is copied a few times, as a code and as text.
_FEWEST_ITEMS, _MOST_ITEMS = 2**21, 2**24

# For lists in proportion to their data.
_ITEMSETS_PER_COUNT, _ITEMS_PER_ENTRY, _FEWEST_TRANSACTIONS = 10, 8, 60
_UNCOUNTED = 30  # Transactions that earn nothing, so that a quiet topic's lists are shortest.
_ITEMSETS_PER_RULE = 4  # A rule's measures take as much room as so many itemsets.


class ListBudget(NamedTuple):
    """The most entries in a list, and the most items in all of them, as `item_costs` has it."""

    entries: int = _UNLIMITED
    items: int = _UNLIMITED

    @classmethod
    def at_most(cls, settings: Question) -> "ListBudget":
        items = min(max(settings.max_memory // _BYTES_PER_ITEM, _FEWEST_ITEMS), _MOST_ITEMS)
        items = items * max(settings.max_itemsets, DEFAULT_ITEMSETS) // DEFAULT_ITEMSETS
        return cls(settings.max_itemsets, min(items, _UNLIMITED))

    @classmethod
    def of(cls, settings: Question, total: float, rules: bool = False) -> "ListBudget":
        """For the itemsets, or the rules, of so many transactions.

        A high threshold earns a longer list, since many transactions then back each entry. A low
        one on wide data mostly lists chance.
        """
        most = cls.at_most(settings)
        if not settings.proportional:
            return most
        size = max(math.ceil(total), _FEWEST_TRANSACTIONS)
        count = max(min(settings.threshold(size), size // 10), DEFAULT_COUNT)
        entries = _ITEMSETS_PER_COUNT * (size - _UNCOUNTED) * count
        entries //= _ITEMSETS_PER_RULE if rules else 1
        return cls(min(entries, most.entries), min(_ITEMS_PER_ENTRY * entries, most.items))

    def fitting(self, items: Floats | Int64s, entries: Floats | None = None) -> int:
        """How many of the first of some things fit, given the items and the entries of each."""
        by_items = int(items.cumsum().searchsorted(self.items, "right"))
        if entries is None:
            return min(by_items, self.entries)
        return min(by_items, int(entries.cumsum().searchsorted(self.entries, "right")))


def item_costs(names: Sequence[str]) -> Int64s:
    return -(np.fromiter(map(len, names), np.int64, len(names)) // -_NAME_LENGTH)
