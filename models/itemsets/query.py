"""What a search is asked for, and what it gives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ..question import Kind, Question
from .list_budget import ListBudget
from .listing import Itemsets

UNLIMITED = 2**31
_LARGEST_TABLE = 2**32  # So that a place among the pairs fits in 32 bits.


class Query(NamedTuple):
    threshold: int
    """The least frequent count, in the units of the rows' weights."""
    kind: Kind = "all"
    min_size: int = 1
    max_size: int = UNLIMITED
    budget: ListBudget = ListBudget()
    top: int | None = None
    unit: float | None = None
    """The weight of one transaction, if counts are to be given as densities."""
    table_bytes: int = 2**29
    """The most that a bitmap and its pair counts may take."""
    tree_bytes: int = 2**29
    """The most that the itemsets which are kept for the next search may take."""

    @classmethod
    def of(cls, settings: Question, total: int, kept: int, unit: float | None = None) -> "Query":
        """`kept` is how many bytes the miner's other groups keep from search to search."""
        share = min(settings.max_memory // 3, _LARGEST_TABLE)
        return cls(
            settings.threshold(total, unit or 1),
            settings.kind,
            settings.min_size or 1,
            settings.max_size or UNLIMITED,
            ListBudget.of(settings, total / (unit or 1)),
            settings.top,
            unit,
            share,
            share - kept,
        )

    @property
    def top_k(self) -> int:
        """`top`, if the threshold may rise to leave so many. What is maximal depends on it."""
        return 0 if self.kind == "maximal" else self.top or 0

    def sort_keys(self, counts: Int64s) -> Int64s:
        """What a list is sorted by: the counts, or the bits of the densities, which sort alike."""
        return counts if self.unit is None else (counts / self.unit).view(np.int64)

    def shown(self, keys: Int64s) -> Int64s | Floats:
        return keys if self.unit is None else keys.view(np.float64)


class Listing(NamedTuple):
    """Itemsets in a report's order, laid out as in `Itemsets`."""

    names: Sequence[str]
    starts: Int64s
    ends: Int64s
    items: Int32s
    counts: Int64s | Floats
    threshold: int
    """Above the query's if the budget left out itemsets that were asked for."""

    def itemsets(self, total: int | float) -> Itemsets:
        return Itemsets(self.names, self.starts, self.ends, self.items, self.counts, total)
