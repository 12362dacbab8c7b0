"""Occurrence lists: the rows that hold each item."""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.jit import kernel
from .rows import Rows


class Occurrences(NamedTuple):
    """Item `i` is in `rows[starts[i]:starts[i + 1]]`, which rise."""

    starts: Int64s
    rows: Int32s


def occurrences_of(rows: Rows, universe: int) -> Occurrences:
    return Occurrences(*transposed(rows.offsets, rows.items, universe))


@kernel
def transposed(offsets: Int64s, items: Int32s, universe: int) -> tuple[Int64s, Int32s]:
    """Of a ragged array with items below `universe`: for each item, the runs that have it."""
    ends, owners = np.zeros(universe + 2, np.int64), np.zeros(len(items) + 1, np.int32)
    for item in items:
        ends[np.uint32(item + 2)] += 1
    for item in range(universe):
        ends[item + 2] += ends[item + 1]
    for offset in offsets[1:]:  # A run's end is hard to predict, so ends are marked and summed.
        owners[np.uint64(offset)] += 1
    runs, run = np.empty(len(items), np.int32), 0
    for place, item in enumerate(items):
        run += owners[place]
        runs[np.uint64(ends[np.uint32(item + 1)])] = run
        ends[np.uint32(item + 1)] += 1
    return ends[:-1], runs
