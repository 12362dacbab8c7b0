"""The counts of a search, kept for the next report, whose search mostly asks for the same."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.cpu.columns import HostColumns
from ...gpu_kernels.jit import kernel
from ..data.rows import join_rows, numbering
from ..index.index import Index
from .parts import Parts
from .search import CandidateCauses, Count, count_in
from .subgroups import Sample

_LEAST_ROWS = 2**17  # In fewer, an itemset is sooner counted than looked up.
_WEIGHTED_ROW = 4  # Takes as long to count as so many others.
_MOST_CHANGED = 1 / 2  # Of the panes.
_UNKNOWN = -1


class _Counted(NamedTuple):
    """Itemsets of one size, in the order of their codes, and so of their names."""

    itemsets: Int32s
    counts: Int64s


class KeptCounts:
    """Adds the entering panes to the counts that it has, and subtracts the leaving."""

    def __init__(self) -> None:
        self._panes: set[Any] = set()
        self._ids = np.zeros(0, np.int32)
        self._counted: list[_Counted] = []

    @staticmethod
    def serves(index: Index, pool: Sample) -> bool:
        """Whether the pool is all of the index's rows, and those are worth the keeping."""
        rows = sum(pool.parts.sizes) * (_WEIGHTED_ROW if pool.parts.weighted else 1)
        return index.incremental and not index.large and pool.is_whole and rows >= _LEAST_ROWS

    @property
    def memory(self) -> int:
        return sum(array.nbytes for each in self._counted for array in each)

    def mark_used(self, used: Bools) -> None:
        used[self._ids] = True

    def counter(self, index: Index, ids: Int32s, count_in_all: Count) -> Count:
        """A faster `count_in_all`, which counts in all of the index's rows. `ids` is by code."""
        before, panes = self._counted, set(index.panes)
        entering, leaving = panes - self._panes, self._panes - panes
        if len(entering) + len(leaving) > _MOST_CHANGED * len(panes):
            before, entering, leaving = [], set(), set()
        gained, lost = (_counter_of(each, index, ids) for each in (entering, leaving))
        codes = numbering(ids, index.vocabulary.universe)[self._ids]
        self._panes, self._ids, self._counted = panes, ids, []

        def count(candidates: CandidateCauses) -> Int64s:
            itemsets = candidates.itemsets()
            counts = np.full(len(itemsets), _UNKNOWN)
            for each in before:
                if each.itemsets.shape[1] == itemsets.shape[1]:
                    _look_up(each, codes, _Counted(itemsets, counts))
            new = counts == _UNKNOWN
            counts[new] = count_in_all(candidates.take(new))
            counts[~new] += gained(known := candidates.take(~new)) - lost(known)
            self._counted.append(_Counted(itemsets, counts))
            return counts

        return count


def _counter_of(panes: Collection[Any], index: Index, ids: Int32s) -> Count:
    if not panes:
        return lambda candidates: np.zeros(len(candidates.added), np.int64)
    rows = join_rows(list(map(index.read, panes)))
    sample = Sample(Parts(lambda: [rows]), np.ones(rows.size, np.bool_), index.vocabulary.universe)
    sample.hold(ids, ())
    return count_in(HostColumns(sample.bitmap))


@kernel
def _look_up(old: _Counted, codes: Int32s, new: _Counted) -> None:
    """Merge the two lists. An old item that has no new code sorts first, and so is passed over."""
    one = other = 0
    while one < len(old.counts) and other < len(new.counts):
        place = order = 0
        while place < new.itemsets.shape[1] and not order:
            order = codes[np.uint32(old.itemsets[one, place])] - new.itemsets[other, place]
            place += 1
        if not order:
            new.counts[other] = old.counts[one]
        one, other = one + (order <= 0), other + (order >= 0)
