"""Database reduction for a sparse table that is searched once.

Pairs have their own counts, so the bitmap needs only the rows with three items or more. Sorted by
their rarest item, similar rows share its lines, and an itemset occupies fewer.
"""

from typing import Any

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ...gpu_kernels.bitmap import words_for
from ..data.rows import Rows, item_counts
from ..index.pairs import pair_row
from ..index.table import Shape, VerticalTable
from .ordering import by_falling_count

_MANY_SLOTS, _SHORT_ROW, _FAR_ABOVE = 256, 4, 8


def worth_reducing(counts: Int64s, total: int, threshold: int) -> bool:
    """Whether many rows will go, or the items are common enough for a long search."""
    if len(counts) <= _MANY_SLOTS:
        return False
    occurrences = counts.sum(dtype=np.float64)
    return bool(
        occurrences < _SHORT_ROW * total or occurrences / len(counts) > _FAR_ABOVE * threshold
    )


def reduced_table(rows: Rows, slots: int) -> VerticalTable:
    """Of rows whose items are slots. Its bitmap is right only for three items or more."""
    starts, lengths = rows.offsets[:-1], np.diff(rows.offsets)
    long, twos = (lengths > 2).nonzero()[0], (lengths == 2).nonzero()[0]
    rarest = np.maximum.reduceat(np.append(rows.items, np.int32(0)), starts)[long]
    kept = rows.take(long[by_falling_count(rarest.astype(np.int64))])
    shape = Shape(
        item_counts(kept, slots), kept.total, words_for(kept.size), rows.weights is not None
    )
    table = VerticalTable([(None, kept)], np.arange(slots, dtype=np.int32), slots, shape)
    one, other = rows.items[starts[twos]], rows.items[starts[twos] + 1]
    higher: Any = np.maximum(one, other).astype(np.int64)
    weights = np.int32(1) if rows.weights is None else rows.weights[twos]
    np.add.at(table.pairs, pair_row(higher) + np.minimum(one, other), weights)
    return table
