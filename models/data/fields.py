"""From a column for each field to rows of items."""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from .ragged import offsets_of


def with_fields(offsets: Int64s, items: Int32s, columns: Sequence[Int32s]) -> tuple[Int64s, Int32s]:
    """Each row gets its item in each column after its own. A negative one is none."""
    if not columns:
        return offsets, items
    table, size = np.array(columns), len(offsets) - 1
    if (held := table >= 0).all():
        added, lengths = table.T.ravel(), np.full(size, len(table))
    else:
        added, lengths = table.T[held.T], held.sum(axis=0)
    if not len(items):
        return offsets_of(lengths), added
    runs = np.column_stack([np.diff(offsets), lengths]).ravel()
    is_added = np.tile([False, True], size).repeat(runs)
    joined = np.empty(len(is_added), np.int32)
    joined[is_added], joined[~is_added] = added, items
    return offsets + offsets_of(lengths), joined
