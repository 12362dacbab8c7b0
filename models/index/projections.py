"""Projected databases as small bitmaps, made by LCM's occurrence deliver.

A root's projection is the rows that hold it. On sparse data they fill a few words and few items are
frequent in them, where one bitmap of all rows and items would be nearly empty.
"""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ...gpu_kernels.bitmap import WORD
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import LINE_ITEMS, load, repeated, store
from ...gpu_kernels.primitives import KEYED, shell_sort
from ..data.occurrences import Occurrences, list_occurrences
from ..data.rows import Rows, item_counts, weight_of
from .pairs import at_least

_ENTRIES, _WORDS = 2**15, 2**17  # That are made at a time, and stay in the cache while searched.
_MOST_WORDS = 2**32 // WORD  # So that a bit's place fits in 32 bits.


class Projections(NamedTuple):
    """For each of some roots, an entry for each slot that is frequent with it, by rising slot."""

    slots: Int32s
    counts: Int64s
    spans: Int64s
    """By root: its first entry, its own, the one after that, and the end of its entries."""
    starts: Int64s
    """Entry `e` has `columns[starts[e]:starts[e + 1]]`, with a bit for each of its root's rows."""
    columns: Words


class DeliveredRows(NamedTuple):
    items: Int32s
    """Those of a root's rows, one after another."""
    owners: Int32s
    """For each of those, its row's place among the root's."""
    tallies: Int64s
    """By slot, and zero between roots."""


class Projector:
    """Of rows whose items are slots. It holds the projections of a few roots at a time."""

    def __init__(self, rows: Rows, slots: int) -> None:
        sizes = item_counts(rows._replace(weights=None), slots)
        numbers = np.arange(slots, dtype=np.int32)
        self.occurrences = list_occurrences(rows.offsets, rows.items, numbers, sizes)
        self.rows = rows._replace(items=np.append(rows.items, np.zeros(LINE_ITEMS, np.int32)))
        self.weights = None if rows.weights is None else rows.weights[self.occurrences.rows]
        items, owners = np.empty((2, len(rows.items) + LINE_ITEMS), np.int32)
        self.delivery = DeliveredRows(items, owners, np.zeros(slots, np.int64))
        counts, starts = np.zeros((2, (entries := _ENTRIES + slots) + 1), np.int64)
        spans, columns = np.empty((slots, 4), np.int64), np.empty(_WORDS, np.uint64)
        self.made = Projections(np.empty(entries + 1, np.int32), counts, spans, starts, columns)

    def project(self, roots: range, threshold: int, higher: bool, room: int) -> Projections:
        """Of the first few roots, or of none if the first would take more than `room` bytes.

        Slots above a root get entries only if `higher`. A root gets columns only if an itemset of
        three could be asked of it.
        """
        most = min(room // 8, _MOST_WORDS)
        task, words = (roots.start, threshold, higher), min(_WORDS, most)
        while True:
            if words > len(self.made.columns):
                self.made = self.made._replace(columns=np.empty(words, np.uint64))
            slots, counts, spans, starts, columns = self.made
            made = Projections(slots, counts, spans[: len(roots)], starts, columns[:words])
            done, words = _project(
                self.rows, self.occurrences, self.weights, self.delivery, task, made
            )
            if done or words > most:
                return made._replace(spans=spans[:done])


@kernel
def _project(
    rows: Rows,
    occurrences: Occurrences,
    weights: Int64s | None,
    delivery: DeliveredRows,
    task: tuple[int, int, bool],
    made: Projections,
) -> tuple[int, int]:
    """Gives how many roots there was room for, and the words that the next would need."""
    first_root, threshold, higher = task
    slots, counts, spans, starts, columns = made
    items, owners, tallies = delivery
    first = 0
    for done in range(len(spans)):
        if first > _ENTRIES:
            return done, 0
        root = first_root + done
        low, high = occurrences.starts[root], occurrences.starts[root + 1]
        size = 0
        for owner, row in enumerate(occurrences.rows[low:high]):
            size = deliver_row(rows, row, owner, delivery, size)
        slots[first], end = root, first + 1
        for each in range(size):
            slot, weight = np.uint32(items[each]), weight_of(weights, low + owners[each])
            tallies[slot] += weight
            if just_reached(tallies[slot], weight, threshold):
                slots[np.uint64(end)] = slot
                end += int(items[each] < root or (higher and items[each] > root))
        shell_sort(slots.view(KEYED), first, end, 1)
        own = end - at_least(slots[first:end], root)
        width = -((low - high) // WORD) if own > first + (not higher) else 0
        for entry in range(first, end):
            counts[entry], starts[entry + 1] = tallies[slots[entry]], starts[entry] + width
        fits = starts[end] <= len(columns)
        if width and fits:
            _set_bits(delivery, size, made, first, end)
        if len(tallies) < 4 * size:
            tallies[:] = 0
        else:
            for each in range(size):
                tallies[np.uint32(items[each])] = 0
        if not fits:
            return done, starts[end]
        spans[done, 0], spans[done, 1], spans[done, 2], spans[done, 3] = first, own, own + 1, end
        first = end
    return len(spans), 0


@helper
def just_reached(tally: int, added: int, threshold: int) -> bool:
    return bool(np.uint64(tally - threshold) < np.uint64(added))


@helper
def deliver_row(rows: Rows, row: int, owner: int, delivery: DeliveredRows, size: int) -> int:
    """Gives the new size. A row's end is hard to predict, so it is copied a line at a time."""
    start, end = rows.offsets[np.uint32(row)], rows.offsets[np.uint32(row + 1)]
    for step in range(0, end - start, LINE_ITEMS):
        store(delivery.items, size + step, load(rows.items, start + step))
        store(delivery.owners, size + step, repeated(np.int32(owner)))
    return int(size + end - start)


@helper
def _set_bits(delivery: DeliveredRows, size: int, made: Projections, first: int, end: int) -> None:
    """Fill the columns of a root's entries, whose tallies it overwrites."""
    items, owners, tallies = delivery
    slots, _, _, starts, columns = made
    for word in range(np.uint64(starts[first]), np.uint64(starts[end])):
        columns[word] = 0
    for entry in range(first, end):
        tallies[slots[entry]] = ~starts[entry]
    kept = 0
    for each in range(size):
        start = ~tallies[np.uint32(items[each])]
        owners[np.uint64(kept)] = start * WORD + owners[each]
        kept += start >= 0
    for bit in owners[:kept]:
        place = np.uint64(np.uint32(bit))
        columns[place // np.uint64(WORD)] |= np.uint64(1) << place % np.uint64(WORD)
