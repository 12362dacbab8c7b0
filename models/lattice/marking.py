"""From rows to what the search reads: a bitmap, and the counts of pairs.

The items that the search follows have slots, and `slots[item]` is `DROPPED` for the others.
"""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ...gpu_kernels.bitmap import WORD
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import LINE_ITEMS, higher, load, lower, repeated, store
from ..rows import DROPPED, Rows, batch_end, batch_room, find_owners, weight_of
from .pairs import PairCounts, pair_row

_PLACES = 2**10  # Pairs that are listed before they are added to.


class Marks(NamedTuple):
    """Where to write. Row `r` has its bits in word `words[r // 64]` of the columns."""

    columns: Words
    words: Int64s
    pairs: PairCounts
    """Empty if pairs are not wanted."""


class _Batch(NamedTuple):
    """The slots that some rows hold, each with its row, and room for listing their pairs."""

    held: Int32s
    owners: Int32s
    starts: Int32s
    """By row."""
    pair_rows: Int32s
    places: Int32s
    payers: Int32s


@kernel
def mark(rows: Rows, sign: int, slots: Int32s, marks: Marks) -> None:
    """Set the rows' bits, and add `sign` times their weights to their pairs."""
    offsets, items, weights = rows
    columns, words, pairs = marks
    room = batch_room(offsets)
    held, owners, before, starts, pair_rows = np.empty((5, room), np.int32)
    places, payers = np.empty((2, 2 * room if len(pairs) else 0), np.int32)
    first = 0
    while first < len(offsets) - 1:
        end, start, size = batch_end(offsets, first, room), offsets[first], 0
        for place, item in enumerate(items[start : offsets[end]]):
            slot = slots[np.uint32(item)]
            held[np.uint64(size)], before[place] = slot, size
            size += slot != DROPPED
        before[offsets[end] - start] = size
        for row in range(end - first + 1):
            starts[row] = before[np.uint64(offsets[np.uint64(first + row)] - start)]
        find_owners(starts, 0, end - first, owners)
        for each in range(size):
            _set_bit(columns, held[each], words, first + owners[each])
        if len(pairs):
            batch = _Batch(held[:size], owners, starts, pair_rows, places, payers)
            _add_pairs(batch, weights, first, sign, pairs)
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


@helper
def _add_pairs(
    batch: _Batch, weights: Int64s | None, first: int, sign: int, pairs: PairCounts
) -> None:
    """Places are listed a line at a time and added to afterwards, so that cache misses overlap."""
    held, owners, starts, pair_rows, places, payers = batch
    for each in range(len(held)):
        pair_rows[each] = pair_row(held[each])
    size = 0
    for each in range(len(held)):
        slot, own_row = repeated(held[each]), repeated(pair_rows[each])
        other = np.int64(starts[np.uint32(owners[each])])
        while True:
            rows = higher(own_row, load(pair_rows, other))
            store(places, size, rows + lower(slot, load(held, other)))
            if weights is not None:
                store(payers, size, repeated(owners[each]))
            size += min(each - other, LINE_ITEMS)
            other += LINE_ITEMS
            if other >= each:
                break
        if size >= _PLACES or each == len(held) - 1:
            for place in range(size):
                weight = weight_of(weights, np.uint64(first + payers[place]))
                pairs[np.uint32(places[place])] += sign * weight
            size = 0


@helper
def _set_bit(columns: Words, column: int, words: Int64s, row: int) -> None:
    word, bit = np.uint64(row) // np.uint64(WORD), np.uint64(row) % np.uint64(WORD)
    columns[np.uint64(column), np.uint64(words[word])] |= np.uint64(1) << bit
