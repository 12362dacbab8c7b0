"""A slice of the vertical bitmap: a few items' tidsets over a few periods, side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s, Words
from ...gpu_kernels.bitmap import LINE, NO_ITEM, WORD
from ...gpu_kernels.cpu.tidsets import intersect, overlap
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import total
from .contrast import chi_squared, sides
from .periods import Period, locate, write_column

MOST_PERIODS = 8
COMMONEST = 24
_MOST_CHANGED = 32
_MOST_SEARCHED = 72  # The rest of these are for the items of the seeds.


class BitmapSlice(NamedTuple):
    """The newest period comes first, and each has whole lines."""

    ids: Int32s
    """By slot: the commonest items, the most changed, those of seeds, and those of incidents."""
    searched: int
    """The slots before those of incidents."""
    tried: int
    """How many items they were chosen from."""
    columns: Words
    starts: Int64s
    """Each period's first word, and then the end."""
    all_rows: Words
    """A bit for each transaction."""
    sizes: Int64s


def slice_bitmap(
    periods: Sequence[Period], hashes: Words, known: Int32s, seeds: Int32s
) -> BitmapSlice:
    """`known` and `seeds` are padded itemsets. Ties go by hashes, as ids must decide nothing."""
    filled = (*periods, *[periods[0]] * (MOST_PERIODS - len(periods)))  # Compiled only once.
    frequent = np.concatenate([each.frequent for each in (filled[0], filled[1], periods[-1])])
    frequent.sort()
    return _slice_bitmap(filled, len(periods), frequent, hashes, known, seeds)


def count_within(bitmap: BitmapSlice, one: Words, other: Words) -> Int64s:
    """By period, how many transactions are in both tidsets."""
    return np.add.reduceat(np.bitwise_count(one & other), bitmap.starts[:-1], dtype=np.int64)


@kernel
def count_known(bitmap: BitmapSlice, itemsets: Int32s) -> tuple[Words, Int64s]:
    """For each padded itemset of ids, the transactions that hold it, and its counts by period."""
    tidsets = np.empty((len(itemsets), len(bitmap.all_rows)), np.uint64)
    counts = np.empty((len(itemsets), len(bitmap.sizes)), np.int64)
    slots = np.empty(itemsets.shape[1], np.int32)
    for each in range(len(itemsets)):
        size = slots_of(bitmap.ids, itemsets[each], slots)
        intersect(bitmap.columns, slots[:size], tidsets[each], 0)
        count_by_period(bitmap.starts, tidsets[each], tidsets[each], counts[each])
    return tidsets, counts


@helper
def slots_of(ids: Int32s, itemset: Int32s, slots: Int32s) -> int:
    """Translate a padded itemset. Gives its size, or zero if it lacks a slot or is too long."""
    size = 0
    for item in itemset:
        if item != NO_ITEM:
            slot = _slot_of(ids, len(ids), item)
            if slot == len(ids) or size == len(slots):
                return 0
            slots[size] = slot
            size += 1
    return size


@helper
def count_in(period: int, starts: Int64s, one: Words, other: Words) -> int:
    """How many of a period's transactions are in both tidsets."""
    count: int = total(overlap(one, 0, other, 0, starts[period], starts[period + 1]))
    return count


@helper
def count_by_period(starts: Int64s, one: Words, other: Words, counts: Int64s) -> None:
    for period in range(len(counts)):
        counts[period] = count_in(period, starts, one, other)


@kernel
def _slice_bitmap(
    periods: tuple[Period, ...],
    used: int,
    frequent: Int32s,
    hashes: Words,
    known: Int32s,
    seeds: Int32s,
) -> BitmapSlice:
    """`frequent` is sorted, with repeats, and is used up."""
    tried = 0
    for item in frequent:
        frequent[tried] = item
        tried += not tried or frequent[tried - 1] != item
    ids = np.empty(_MOST_SEARCHED + known.size, np.int32)
    places = np.empty(tried + len(ids), np.int32)
    sizes, starts = np.empty(used, np.int64), np.zeros(used + 1, np.int64)
    counts = np.empty((tried, used), np.int64)
    for each in range(used):
        period = periods[each]
        sizes[each] = period.size
        starts[each + 1] = starts[each] - (-period.size // (WORD * LINE)) * LINE
        locate(period, frequent[:tried], places)
        for item in range(tried):
            counts[item, each] = 0 if places[item] == NO_ITEM else period.counts[places[item]]

    merits, best = np.empty(tried), np.empty(COMMONEST + _MOST_CHANGED, np.int64)
    slots = 0
    for most in COMMONEST, _MOST_CHANGED:
        for item in range(tried):
            new, new_size, old, old_size = sides(counts[item], sizes, 1)
            merits[item] = chi_squared(new, new_size, old, old_size) if slots else new + old
        for place in best[: _choose(merits, frequent, hashes, best, most)]:
            slots = _add(ids, slots, frequent[place])
    for seed in seeds:
        for item in seed[: len(seed) * (slots + len(seed) <= _MOST_SEARCHED)]:
            slots = _add(ids, slots, item)
    searched = slots
    for cell in range(known.size):
        slots = _add(ids, slots, known.ravel()[cell])

    columns, all_rows = (
        np.zeros((slots, starts[used]), np.uint64),
        np.zeros(starts[used], np.uint64),
    )
    for each in range(used):
        period = periods[each]
        for row in range(0, period.size, WORD):
            spare = max(row + WORD - period.size, 0)
            all_rows[starts[each] + row // WORD] = ~np.uint64(0) >> np.uint64(spare)
        locate(period, ids[:slots], places)
        for slot in range(slots):
            if places[slot] != NO_ITEM:
                write_column(period, places[slot], columns[slot], starts[each])
    return BitmapSlice(ids[:slots], searched, tried, columns, starts, all_rows, sizes)


@helper
def _choose(merits: Floats, items: Int32s, hashes: Words, best: Int64s, most: int) -> int:
    """Put the places of the highest merits in `best`, and give their number."""
    size = 0
    for each in range(len(merits)):
        place = size
        while place and merits[each] >= merits[best[place - 1]]:
            other = best[place - 1]
            if merits[each] == merits[other] and hashes[items[each]] < hashes[items[other]]:
                break
            best[place] = other
            place -= 1
        best[place], size = each, min(size + 1, most)
    return size


@helper
def _slot_of(ids: Int32s, slots: int, item: int) -> int:
    slot = 0
    while slot < slots and ids[slot] != item:
        slot += 1
    return slot


@helper
def _add(ids: Int32s, slots: int, item: int) -> int:
    if item == NO_ITEM or _slot_of(ids, slots, item) < slots:
        return slots
    ids[slots] = item
    return slots + 1
