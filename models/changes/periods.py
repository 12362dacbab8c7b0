"""A period's inverted index, with a tid-list for each rare item and a bitmap for the others."""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ...gpu_kernels.bitmap import NO_ITEM, WORD
from ...gpu_kernels.jit import helper, kernel
from ..data.rows import Rows, count_items

LEAST_COUNT = 7  # In a period. A change in something rarer is hardly ever significant.
_ONE = np.uint64(1)


class Period(NamedTuple):
    """Item `ids[i]` has the cells from `starts[i]`: its column if that is no longer than the list
    of its rows, and else that list."""

    size: int
    ids: Int32s
    """Rising."""
    counts: Int32s
    starts: Int32s
    cells: Words
    frequent: Int32s

    @property
    def memory(self) -> int:
        return 600 + 12 * len(self.ids) + self.cells.nbytes + self.frequent.nbytes


def index_period(rows: Rows, universe: int, least: int) -> Period:
    """Items are frequent from the count `least`."""
    counted = count_items(rows, universe)
    period = _index(rows.offsets, counted.rows.items, counted.counts, least)
    if counted.ids is None:
        return period
    return period._replace(ids=counted.ids[period.ids], frequent=counted.ids[period.frequent])


@kernel
def _index(offsets: Int64s, items: Int32s, counts: Int64s, least: int) -> Period:
    size = len(offsets) - 1
    words = -(-size // WORD)
    seen, present = np.empty(min(len(counts), len(items)) + 1, np.int32), 0
    for item in range(len(counts)):
        seen[np.uint64(present)] = item
        present += counts[item] > 0
    ids, kept = np.empty(present, np.int32), np.empty(present, np.int32)
    starts, frequent = np.empty(present, np.int32), np.empty(len(items) // least + 1, np.int32)
    cursors = np.empty(len(counts), np.int32)  # Twice the next cell, plus one for a list.
    common = length = 0
    for place in range(present):
        item = seen[place]
        count = counts[item]
        ids[place], kept[place], starts[place] = item, count, length
        cursors[item], frequent[np.uint64(common)] = 2 * length + (count < words), item
        common += count >= least
        length += min(count, words)
    cells = np.zeros(length, np.uint64)
    # One loop with no branch, since neither a row's length nor an item's kind can be guessed.
    endings, row = np.zeros(len(items) + 1, np.int32), 0
    for end in offsets[1:]:
        endings[np.uint64(end)] += 1
    for place in range(len(items)):
        row += endings[place]
        cursor, bit = cursors[np.uint32(items[place])], _ONE << np.uint64(row & (WORD - 1))
        listed = cursor & 1
        cursors[np.uint32(items[place])] = cursor + 2 * listed
        cell = np.uint64((cursor >> 1) + (row >> 6 & (listed - 1)))
        cells[cell] |= bit ^ ((bit ^ np.uint64(row)) & np.uint64(-listed))
    return Period(size, ids, kept, starts, cells, frequent[:common])


@helper
def locate(period: Period, items: Int32s, places: Int32s) -> None:
    """Each item's place in the period, or `NO_ITEM`. The binary searches run side by side."""
    ids, size = period.ids, len(period.ids)
    for each in range(len(items)):
        places[each] = 0
    while size > 1:
        half = size >> 1
        for each in range(len(items)):
            places[each] += half * (ids[np.uint32(places[each] + half)] <= items[each])
        size -= half
    for each in range(len(items)):
        if not size or ids[np.uint32(places[each])] != items[each]:
            places[each] = NO_ITEM


@helper
def write_column(period: Period, place: int, column: Words, first_word: int) -> None:
    """Set the bits of the item at a place."""
    start, count, words = period.starts[place], period.counts[place], -(-period.size // WORD)
    if count >= words:
        for word in range(words):
            column[np.uint64(first_word + word)] = period.cells[np.uint64(start + word)]
    else:
        for cell in range(start, start + count):
            row = np.int64(period.cells[np.uint64(cell)])
            column[np.uint64(first_word + (row >> 6))] |= _ONE << np.uint64(row & (WORD - 1))
