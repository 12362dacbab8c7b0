"""From rows to what the search reads: a bitmap, and the counts of pairs.

The items that the search follows have slots, and `slots[item]` is `DROPPED` for the others.
"""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ...gpu_kernels.bitmap import WORD
from ...gpu_kernels.jit import helper, kernel
from ..rows import DROPPED, Rows, weight_of
from .pairs import PairCounts, pair_row

_BATCH = 2**13  # Items at a time, so that the working arrays stay in the nearest cache.


class Marks(NamedTuple):
    """Where to write. Row `r` has its bits in word `words[r // 64]` of the columns."""

    columns: Words
    words: Int64s
    pairs: PairCounts
    """Empty if pairs are not wanted."""


@kernel
def mark(rows: Rows, sign: int, slots: Int32s, marks: Marks) -> None:
    """Set the rows' bits, and add `sign` times their weights to their pairs.

    Rows are short and uneven, and a loop over each would mostly wait on mispredicted branches. So
    all loops but those over pairs run over a whole batch.
    """
    offsets, items, weights = rows
    columns, words, pairs = marks
    room = _BATCH
    for row in range(len(offsets) - 1):
        room = max(room, offsets[row + 1] - offsets[row])
    held, owners, before, row_starts = np.empty((4, room + 1), np.int32)
    first = 0
    while first < len(offsets) - 1:
        end, start = first + 1, offsets[first]
        while end < min(len(offsets) - 1, first + room) and offsets[end + 1] - start <= room:
            end += 1
        size = 0
        for place, item in enumerate(items[start : offsets[end]]):
            slot = slots[np.uint32(item)]
            held[np.uint64(size)], owners[place], before[place] = slot, 0, size
            size += slot != DROPPED
        before[offsets[end] - start] = size
        for row in range(first, end):  # Of the rows that start at one place, the last has it.
            owners[np.uint32(before[np.uint64(offsets[row] - start)])] = row
        owner = first
        for each in range(size):
            owner = owners[each] = max(owner, owners[each])
            _set_bit(columns, held[each], words, owner)

        if len(pairs):
            for row in range(first, end + 1):
                row_starts[row - first] = before[offsets[row] - start]
            _add_pairs(held, row_starts[: end - first + 1], weights, first, sign, pairs)
        first = end


@kernel
def mark_new(rows: Rows, first: int, slots: Int32s, marks: Marks) -> None:
    """As `mark`, for the slots from `first` on alone, which few of the rows hold."""
    offsets, items, weights = rows
    columns, words, pairs = marks
    row = 0
    for place, item in enumerate(items):
        slot = slots[np.uint32(item)]
        if slot >= first:
            while offsets[np.uint64(row + 1)] <= place:
                row += 1
            _set_bit(columns, slot - first, words, row)
            for each in range(offsets[row], offsets[row + 1] if len(pairs) else 0):
                other = slots[np.uint32(items[np.uint64(each)])]
                lower = np.uint32(other) < slot
                pairs[np.uint64(pair_row(slot) + other * lower)] += lower * weight_of(weights, row)


@kernel
def _add_pairs(
    held: Int32s, starts: Int32s, weights: Int64s | None, first: int, sign: int, pairs: PairCounts
) -> None:
    """Places are listed first and added to afterwards, so that many cache misses overlap."""
    pair_rows = np.empty(len(held), np.int32)
    places, amounts = (
        np.empty(_BATCH + len(held), np.uint32),
        np.empty(_BATCH + len(held), np.int64),
    )
    size = 0
    for row in range(len(starts) - 1):
        start = np.uint64(starts[row])
        for one in range(start, np.uint64(starts[row + 1])):
            slot = held[one]
            own = pair_rows[one] = np.int32(pair_row(slot))
            for other in range(start, one):
                places[np.uint64(size)] = max(own, pair_rows[other]) + min(slot, held[other])
                if weights is not None:
                    amounts[np.uint64(size)] = weights[first + row]
                size += 1
            if size >= _BATCH or one == starts[-1] - 1:
                for each in range(size):
                    pairs[places[each]] += sign * (1 if weights is None else amounts[each])
                size = 0


@helper
def _set_bit(columns: Words, column: int, words: Int64s, row: int) -> None:
    word, bit = np.uint64(row) // np.uint64(WORD), np.uint64(row) % np.uint64(WORD)
    columns[np.uint64(column), np.uint64(words[word])] |= np.uint64(1) << bit
