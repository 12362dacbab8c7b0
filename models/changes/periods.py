"""Runs of transactions, indexed once by item, and laid side by side for comparison."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s, Words
from ...gpu_kernels.bitmap import NO_ITEM, WORD
from ...gpu_kernels.jit import helper, kernel
from ..rows import Rows, take_census
from .contrast import COMMONEST, Panel, contrast

MOST_PERIODS = 8
_MOST_CHANGED = 32
_MOST_FOUND = 32  # Further items, for the genetic search's finds.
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
    census = take_census(rows, universe)
    period = _index(rows.offsets, census.rows.items, census.counts, least)
    if census.ids is None:
        return period
    return period._replace(ids=census.ids[period.ids], frequent=census.ids[period.frequent])


def lay_out(periods: Sequence[Period], hashes: Words, known: Int32s, finds: Int32s) -> Panel:
    """A column for the commonest items, the most changed, the `known` and those of some finds.

    The newest period comes first. Ties go by the hashes of names, since ids must decide nothing.
    """
    padded = (*periods, *periods[:1] * (MOST_PERIODS - len(periods)))  # One type, compiled once.
    frequent = np.sort(np.concatenate([period.frequent for period in periods]))
    return _lay_out(padded, len(periods), frequent, hashes, known, finds)


@kernel
def _index(offsets: Int64s, items: Int32s, counts: Int64s, least: int) -> Period:
    size = len(offsets) - 1
    words = -(-size // WORD)
    most = min(len(counts), len(items)) + 1
    ids, kept = np.empty(most, np.int32), np.empty(most, np.int32)
    starts, frequent = np.empty(most, np.int32), np.empty(most, np.int32)
    cursors = np.empty(len(counts), np.int32)  # Twice the next cell, plus one for a list.
    present = common = length = 0
    for item in range(len(counts)):
        count, at = counts[item], np.uint64(present)
        ids[at], kept[at], starts[at], frequent[np.uint64(common)] = item, count, length, item
        cursors[item] = 2 * length + (count < words)
        present += count > 0
        common += count >= least
        length += min(count, words)
    cells = np.zeros(length, np.uint64)
    for row in range(size):
        word, bit = row // WORD, _ONE << np.uint64(row % WORD)
        for place in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            cursor = cursors[np.uint32(items[place])]
            listed = cursor & 1  # Both kinds of item take one path: a branch would be a guess.
            cursors[np.uint32(items[place])] = cursor + 2 * listed
            cell = np.uint64((cursor >> 1) + (word & (listed - 1)))
            cells[cell] |= bit ^ ((bit ^ np.uint64(row)) & np.uint64(-listed))
    return Period(size, ids[:present], kept[:present], starts[:present], cells, frequent[:common])


@kernel
def _lay_out(
    periods: tuple[Period, ...],
    used: int,
    frequent: Int32s,
    hashes: Words,
    known: Int32s,
    finds: Int32s,
) -> Panel:
    """`frequent` is sorted, with repeats. It is used up."""
    tried = 0
    for item in frequent:
        if not tried or frequent[tried - 1] != item:
            frequent[tried] = item
            tried += 1
    sizes, starts = np.empty(used, np.int64), np.zeros(used + 1, np.int64)
    counts = np.zeros((tried, used), np.int64)
    for each in range(used):
        period = periods[each]
        sizes[each], starts[each + 1] = period.size, starts[each] - (-period.size // WORD)
        for item in range(tried):
            place = _place(period.ids, frequent[item])
            counts[item, each] = 0 if place == NO_ITEM else period.counts[place]

    ids = np.empty(COMMONEST + _MOST_CHANGED + _MOST_FOUND + len(known), np.int32)
    merits, best = np.empty(tried), np.empty(max(COMMONEST, _MOST_CHANGED) + 1, np.int64)
    for item in range(tried):
        merits[item] = counts[item, 0] + counts[item, used - 1]
    slots = _add_best(ids, 0, COMMONEST, frequent, merits, hashes, best)
    for item in range(tried):
        merits[item] = abs(contrast(counts[item], sizes)[0])
    slots = _add_best(ids, slots, _MOST_CHANGED, frequent, merits, hashes, best)
    for item in known:
        slots = _add(ids, slots, item)
    for find in finds:
        if len(find) > 1 and find[1] != NO_ITEM and slots + len(find) <= len(ids):
            for item in find:
                slots = slots if item == NO_ITEM else _add(ids, slots, item)

    columns, everyone = (
        np.zeros((slots, starts[used]), np.uint64),
        np.zeros(starts[used], np.uint64),
    )
    for each in range(used):
        period = periods[each]
        for row in range(0, period.size, WORD):
            spare = max(row + WORD - period.size, 0)
            everyone[starts[each] + row // WORD] = ~np.uint64(0) >> np.uint64(spare)
        for slot in range(slots):
            _fill(columns[slot, starts[each] : starts[each + 1]], period, ids[slot])
    return Panel(ids[:slots], columns, starts, everyone, sizes, tried)


@helper
def _place(ids: Int32s, item: int) -> int:
    first, size = 0, len(ids)
    while size > 1:
        half = size >> 1
        first += half if ids[np.uint64(first + half)] <= item else 0
        size -= half
    return first if size and ids[first] == item else NO_ITEM


@helper
def _add(ids: Int32s, slots: int, item: int) -> int:
    for slot in range(slots):
        if ids[slot] == item:
            return slots
    ids[slots] = item
    return slots + 1


@helper
def _add_best(
    ids: Int32s, slots: int, most: int, items: Int32s, merits: Floats, hashes: Words, best: Int64s
) -> int:
    size = 0
    for each in range(len(merits)):
        place = size
        while place and (merits[each], hashes[items[each]]) > (
            merits[best[place - 1]],
            hashes[items[best[place - 1]]],
        ):
            best[place] = best[place - 1]
            place -= 1
        best[place], size = each, min(size + 1, most)
    for each in best[:size]:
        slots = _add(ids, slots, items[each])
    return slots


@helper
def _fill(column: Words, period: Period, item: int) -> None:
    place = _place(period.ids, item)
    if place == NO_ITEM:
        return
    start, count = period.starts[place], period.counts[place]
    if count >= len(column):
        for word in range(len(column)):
            column[word] = period.cells[np.uint64(start + word)]
    else:
        for row in period.cells[start : start + count]:
            column[row // np.uint64(WORD)] |= _ONE << row % np.uint64(WORD)
