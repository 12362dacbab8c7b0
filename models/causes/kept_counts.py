"""The counts of a search, kept for the next report, whose search mostly asks for the same."""

from collections.abc import Collection
from itertools import repeat
from typing import Any

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.cpu.columns import HostColumns
from ..data.rows import join_rows
from ..index.index import Index
from .parts import Parts
from .search import CandidateCauses, Count, count_in
from .subgroups import Sample

_LEAST_ROWS = 2**17  # In fewer, an itemset is sooner counted than looked up.
_WEIGHTED_ROW = 4  # Takes as long to count as so many others.
_MOST_CHANGED = 1 / 2  # Of the panes.
_ENTRY_BYTES = 150
_UNKNOWN = -1


class KeptCounts:
    """Adds the entering panes to the counts that it has, and subtracts the leaving."""

    def __init__(self) -> None:
        self._panes: set[Any] = set()
        self._ids = np.zeros(0, np.int32)
        self._counts: dict[bytes, int] = {}
        """By the itemset's ids."""

    @staticmethod
    def serves(index: Index, pool: Sample) -> bool:
        """Whether the pool is all of the index's rows, and those are worth the keeping."""
        rows = sum(pool.parts.sizes) * (1 if pool.parts.weights is None else _WEIGHTED_ROW)
        return index.incremental and not index.large and pool.is_whole and rows >= _LEAST_ROWS

    @property
    def memory(self) -> int:
        return _ENTRY_BYTES * len(self._counts)

    def mark_used(self, used: Bools) -> None:
        used[self._ids] = True

    def counter(self, index: Index, ids: Int32s, count_in_all: Count) -> Count:
        """A faster `count_in_all`, which counts in all of the index's rows. `ids` is by code."""
        before, panes = self._counts, set(index.panes)
        entering, leaving = panes - self._panes, self._panes - panes
        if len(entering) + len(leaving) > _MOST_CHANGED * len(panes):
            before, entering, leaving = {}, set(), set()
        gained, lost = (_counter_of(each, index, ids) for each in (entering, leaving))
        self._panes, self._ids, self._counts = panes, ids, {}

        def count(candidates: CandidateCauses) -> Int64s:
            itemsets = ids[candidates.itemsets()]
            keys = itemsets.view(f"V{4 * itemsets.shape[1]}").ravel().tolist()
            counts = np.fromiter(map(before.get, keys, repeat(_UNKNOWN)), np.int64, len(keys))
            new = counts == _UNKNOWN
            counts[new] = count_in_all(candidates.take(new))
            counts[~new] += gained(known := candidates.take(~new)) - lost(known)
            self._counts.update(zip(keys, counts.tolist(), strict=True))
            return counts

        return count


def _counter_of(panes: Collection[Any], index: Index, ids: Int32s) -> Count:
    if not panes:
        return lambda candidates: np.zeros(len(candidates.added), np.int64)
    rows = join_rows(list(map(index.read, panes)))
    sample = Sample(Parts(lambda: [rows]), np.ones(rows.size, np.bool_), index.vocabulary.universe)
    sample.hold(ids, ())
    return count_in(HostColumns(sample.bitmap))
