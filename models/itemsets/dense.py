"""The choice of FP-growth for dense data with few frequent items.

There a deep node has a handful of distinct rows, however many transactions there are and whatever
they weigh. Where rows do not merge, bitmaps are far faster. So FP-growth is given up once it has
taken longer than counting its candidates would have, and also before the budget could cut its list.
"""

import math
from typing import NamedTuple, TypeGuard

import numpy as np

from ...gpu_kernels.arrays import Floats
from ...gpu_kernels.bitmap import WORD, whole_lines
from ...gpu_kernels.cpu.bitsets import BITS
from ...gpu_kernels.jit import kernel
from ..index.table import PairTable, VerticalTable
from .collector import Collector
from .eclat import SearchSpace
from .fp_growth import Allowance, fp_growth
from .fp_tree import ROW, fill_rows
from .ordering import by_falling_count

_DEEP = 6  # Items that would be frequent together even if they were independent.
_BINS = 64
_MOST_ROWS = 2**20
_BYTES_PER_ROW = 3 * ROW.itemsize  # With what sorting it takes.

# In the work of FP-growth: sorting a transaction, and then what the searches on bitmaps take.
_SORTING = 4
_ANY_SEARCH, _ECLAT_CANDIDATE, _WORD, _WEIGHTED_WORD = 2**16, 48, 1 / 8, 2.0


class Rival(NamedTuple):
    """What another search would take for each candidate: work, and words to count over."""

    overhead: int
    words: int


def found_by_fp_growth(
    table: PairTable, space: SearchSpace, total: int, collector: Collector
) -> bool:
    """Whether FP-growth has added all of a search's patterns, sooner than Eclat would have."""
    bitmaps = Rival(_ECLAT_CANDIDATE, table.shape.words)
    return is_dense(table, space, total, collector) and (
        search_dense(table, space, total, collector, bitmaps) < math.inf
    )


def is_dense(
    table: PairTable, space: SearchSpace, total: int, collector: Collector
) -> TypeGuard[VerticalTable]:
    """Whether FP-growth may be tried. It neither stops at a size nor raises its threshold."""
    threshold, query = collector.limits.threshold, collector.query
    counts = space.counts[space.counts >= threshold]
    if not 0 < len(counts) <= min(BITS - len(space.common), collector.spare(space.common)):
        return False
    together = (np.sort(counts)[::-1] / total).cumprod() * total
    fits = _BYTES_PER_ROW * WORD * table.shape.words <= query.table_bytes
    deep = int(np.count_nonzero(together >= threshold)) >= _DEEP
    return isinstance(table, VerticalTable) and fits and deep and not query.top_k


def search_dense(
    table: VerticalTable, space: SearchSpace, total: int, collector: Collector, rival: Rival
) -> float:
    """Gives its work as a share of the rival's, or infinity if it gave up and added nothing."""
    limits, transactions = collector.limits, WORD * whole_lines(table.shape.words)
    slots = by_falling_count(space.counts)[: np.count_nonzero(space.counts >= limits.threshold)]
    each = rival.overhead + rival.words * (_WEIGHTED_WORD if table.shape.weighted else _WORD)
    itemsets = _by_chance(space.counts[slots] / total, limits.threshold / total)
    if _SORTING * transactions > (expected := _ANY_SEARCH + each * itemsets):
        return math.inf
    room = min(_MOST_ROWS, collector.query.table_bytes // _BYTES_PER_ROW)
    size = fill_rows(rows := np.empty(transactions + room, ROW), table.bitmap(), slots)
    if (first_level := len(slots) * size / 2) > expected:
        return math.inf
    allowance = Allowance(_ANY_SEARCH + min(4 * first_level, expected), each, *collector.room())
    found, work, candidates = fp_growth(
        rows, size, space.codes[slots], space.common, limits, allowance
    )
    if found is None:
        return math.inf
    collector.add(found)
    collector.steps += candidates
    return (work + _SORTING * transactions) / (_ANY_SEARCH + each * candidates)


@kernel
def _by_chance(shares: Floats, least: float) -> float:
    """About how many itemsets would be frequent if items were independent."""
    itemsets = np.zeros(_BINS + 1)  # By the logarithm of their support.
    itemsets[0], found = 1, 0.0
    for share in shares:
        step = round(_BINS * math.log(share) / math.log(least)) if share < 1 else _BINS + 1
        for place in range(_BINS - step, -1, -1):
            found += itemsets[place]
            itemsets[place + step] += itemsets[place]
    return found
