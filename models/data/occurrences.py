"""Occurrence lists: the rows that hold each item."""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.jit import kernel


class Occurrences(NamedTuple):
    """Number `n` is in `rows[starts[n]:starts[n + 1]]`, which rise."""

    starts: Int64s
    rows: Int32s


@kernel
def list_occurrences(offsets: Int64s, items: Int32s, numbers: Int32s, sizes: Int64s) -> Occurrences:
    """Given a number for each item, and how many rows hold each number."""
    ends, rows = np.zeros(len(sizes) + 2, np.int64), np.empty(len(items), np.int32)
    for number, size in enumerate(sizes):
        ends[number + 2] = ends[number + 1] + size
    for row in range(len(offsets) - 1):
        for each in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            place = np.uint32(numbers[np.uint32(items[each])] + 1)
            rows[np.uint64(ends[place])] = row
            ends[place] += 1
    return Occurrences(ends[:-1], rows)
