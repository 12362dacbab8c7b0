"""A few items' columns over a few periods, side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s, Words
from ...gpu_kernels.bitmap import LINE, NO_ITEM, WORD
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import load, popcounts, store, total, zeros
from .contrast import chi_squared, sides
from .periods import Period, locate, write_column

MOST_PERIODS = 8
COMMONEST = 24
_MOST_CHANGED = 32
_MOST_SEARCHED = 72  # The rest of these are for the items of the genetic search's finds.


class Panel(NamedTuple):
    """The newest period comes first, and each has whole lines."""

    ids: Int32s
    """By slot: the commonest items, the most changed, those of finds, and those of incidents."""
    searched: int
    """The slots before those of incidents."""
    tried: int
    """How many items they were chosen from."""
    columns: Words
    starts: Int64s
    """Each period's first word, and then the end."""
    everyone: Words
    """A bit for each transaction."""
    sizes: Int64s


def lay_out(periods: Sequence[Period], hashes: Words, known: Int32s, finds: Int32s) -> Panel:
    """`known` and `finds` are padded itemsets. Ties go by hashes, as ids must decide nothing."""
    padded = (*periods, *[periods[0]] * (MOST_PERIODS - len(periods)))  # Compiled only once.
    frequent = np.concatenate([each.frequent for each in (periods[0], periods[1], periods[-1])])
    frequent.sort()
    return _lay_out(padded, len(periods), frequent, hashes, known, finds)


@kernel
def count_known(panel: Panel, itemsets: Int32s) -> tuple[Words, Int64s]:
    """For each padded itemset of ids, the transactions that hold it, and its counts by period."""
    holders = np.empty((len(itemsets), len(panel.everyone)), np.uint64)
    counts = np.empty((len(itemsets), len(panel.sizes)), np.int64)
    slots = np.empty(itemsets.shape[1], np.int32)
    for each in range(len(itemsets)):
        size = slots_of(panel.ids, itemsets[each], slots)
        narrow(panel.columns, panel.everyone, slots[:size], holders[each])
        tally(panel.starts, holders[each], holders[each], counts[each])
    return holders, counts


@kernel
def share_left_out(panel: Panel, among: Words) -> float:
    """In the period that has lost most."""
    share = 0.0
    for period in range(len(panel.sizes)):
        kept = overlap(among, among, panel.starts[period], panel.starts[period + 1])
        share = max(share, 1 - kept / panel.sizes[period])
    return share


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
def narrow(columns: Words, among: Words, slots: Int32s, holders: Words) -> None:
    """Find those of some transactions that hold an itemset."""
    for word in range(0, len(among), LINE):
        line = load(among, word)
        for slot in slots:
            line = line & load(columns, slot * len(among) + word)
        store(holders, word, line)


@helper
def overlap(one: Words, other: Words, start: int, end: int) -> int:
    counts = zeros()
    for word in range(start, end, LINE):
        counts = counts + popcounts(load(one, word) & load(other, word))
    count: int = total(counts)
    return count


@helper
def tally(starts: Int64s, one: Words, other: Words, counts: Int64s) -> None:
    """Count in each period the transactions that are in both."""
    for period in range(len(counts)):
        counts[period] = overlap(one, other, starts[period], starts[period + 1])


@kernel
def _lay_out(
    periods: tuple[Period, ...],
    used: int,
    frequent: Int32s,
    hashes: Words,
    known: Int32s,
    finds: Int32s,
) -> Panel:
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
    for find in finds:
        for item in find[: len(find) * (slots + len(find) <= _MOST_SEARCHED)]:
            slots = _add(ids, slots, item)
    searched = slots
    for cell in range(known.size):
        slots = _add(ids, slots, known.ravel()[cell])

    columns, everyone = (
        np.zeros((slots, starts[used]), np.uint64),
        np.zeros(starts[used], np.uint64),
    )
    for each in range(used):
        period = periods[each]
        for row in range(0, period.size, WORD):
            spare = max(row + WORD - period.size, 0)
            everyone[starts[each] + row // WORD] = ~np.uint64(0) >> np.uint64(spare)
        locate(period, ids[:slots], places)
        for slot in range(slots):
            if places[slot] != NO_ITEM:
                write_column(period, places[slot], columns[slot], starts[each])
    return Panel(ids[:slots], searched, tried, columns, starts, everyone, sizes)


@helper
def _choose(merits: Floats, items: Int32s, hashes: Words, best: Int64s, most: int) -> int:
    """Put the places of the highest merits in `best`, and give their number."""
    size = 0
    for each in range(len(merits)):
        place = size
        while place and merits[each] >= merits[best[place - 1]]:
            rival = best[place - 1]
            if merits[each] == merits[rival] and hashes[items[each]] < hashes[items[rival]]:
                break
            best[place] = rival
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
