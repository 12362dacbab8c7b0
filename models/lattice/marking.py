"""From rows to what the search reads: a bitmap, and the counts of pairs.

The items that the search follows have slots, and `slots[item]` is `DROPPED` for the others. The
pair of slots `a > b` is counted at `pair_row(a) + b`, so a new slot only lengthens the array.
"""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ...gpu_kernels.bitmap import WORD, Bitmap, blank_columns, words_for
from ...gpu_kernels.jit import helper, kernel
from ..rows import DROPPED, Rows, weight_of


class Marks(NamedTuple):
    """Where `mark` writes, for the slots from `first` on."""

    first: int
    columns: Words
    """A column for each of those slots."""
    pairs: Int64s
    """Empty if pairs are not wanted."""


NO_PAIRS = np.zeros(0, np.int64)


def bitmap_of(rows: Rows, slots: Int32s, size: int) -> Bitmap:
    """The rows' bitmap, with a column for each of `size` slots."""
    columns = blank_columns(size, words_for(rows.size))
    width = columns.shape[1]
    mark(rows, 1, np.arange(width), slots, Marks(0, columns, NO_PAIRS))
    if rows.weights is None:
        return Bitmap(columns, width)
    return Bitmap(columns, width, np.pad(rows.weights, (0, width * WORD - rows.size)))


@helper
def pair_row(slot: int) -> int:
    return slot * (slot - 1) >> 1


@helper
def pair_place(one: int, other: int) -> np.uint64:
    return np.uint64(pair_row(max(one, other)) + min(one, other))


@kernel
def mark(rows: Rows, sign: int, words: Int64s, slots: Int32s, marks: Marks) -> None:
    """Set the bits of row `r` in word `words[r // 64]`, and add `sign` times it to its pairs."""
    offsets, items, weights = rows
    first, columns, pairs = marks
    held = np.empty(min(len(items), len(slots)) + 1, np.int32)
    row = place = 0
    while True:
        # When a few slots are new, nearly all of the time goes into this search.
        while place < len(items) and slots[np.uint32(items[np.uint64(place)])] < first:
            place += 1
        if place == len(items):
            return
        while offsets[row + 1] <= place:
            row += 1
        size = 0
        for each in range(offsets[row], offsets[row + 1]):
            slot = slots[np.uint32(items[np.uint64(each)])]
            held[np.uint64(size)] = slot
            size += slot != DROPPED
        word, bit = np.uint64(words[row // WORD]), np.uint64(1) << np.uint64(row % WORD)
        for each in range(size):
            if held[each] >= first:
                columns[np.uint64(held[each] - first), word] |= bit
        if len(pairs):
            _add_pairs(held, size, first, sign * weight_of(weights, row), pairs)
        place = offsets[row + 1]


@helper
def _add_pairs(held: Int32s, size: int, first: int, weight: int, pairs: Int64s) -> None:
    for one in range(size):
        for other in range(one):
            if max(held[one], held[other]) >= first:
                pairs[pair_place(held[one], held[other])] += weight
