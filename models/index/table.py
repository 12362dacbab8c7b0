"""The vertical database of a window of panes: a tidset bitmap for each item, and pair counts."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.bitmap import (
    LINE,
    WORD,
    Bitmap,
    Extensions,
    blank_columns,
    whole_lines,
    words_for,
)
from ...gpu_kernels.cpu.columns import BitmapColumns, HostColumns
from ..data.arrays import padded
from ..data.rows import DROPPED, Rows, numbering
from .columnar import AnyRows, set_any_bits
from .pairs import PairCounts, pair_row
from .vertical import BitTarget, set_bits, set_new_bits

MakeColumns = Callable[[Bitmap], BitmapColumns]
PaneRows = Iterable[tuple[Hashable, Rows]]

MOST_SLOTS = 16_000  # Past this, most of the pair counts would never be touched.
SMALL_TABLE = 2**23  # Bytes that are never worth dividing.

# What pair counting costs, in the time that it takes to count over one line of the bitmap.
_PAIR_IN_BITMAP, _WEIGHTED_LINE, _PAIR_IN_ROW, _ROW = 8, 24, 1.5, 25
_CACHED_PAIRS, _MISSED_PAIR = 2**20, 8  # In a larger triangle, each pair costs a cache miss.


class Shape:
    """How large a table is to be, and how it counts pairs."""

    def __init__(self, counts: Int64s, total: int, words: int, weighted: bool) -> None:
        self._length = float(counts.sum(dtype=np.float64)) / max(total, 1)  # Of a row, in slots.
        self.slots = len(counts)
        self.words = words
        self.weighted = weighted
        self.paired = True
        self.merged = False
        """Whether rows that hold the same slots enter as one."""

    def by_row(self, slots: int, words: int) -> bool:
        """Whether the pairs in so many words are to be counted row by row, not from the bitmap."""
        lines = words / LINE * (_WEIGHTED_LINE if self.weighted else 1)
        pair = _PAIR_IN_ROW + min(pair_row(slots) / _CACHED_PAIRS, _MISSED_PAIR)
        from_rows = words * WORD * (_ROW + pair * self._length**2 / 2)
        from_bitmap = pair_row(slots) * (_PAIR_IN_BITMAP + lines)
        return self.paired and not self.merged and from_rows < from_bitmap

    @property
    def pairs(self) -> int:
        return pair_row(self.slots) if self.paired else 0

    @property
    def memory(self) -> int:
        return self.memory_for(self.slots)

    @property
    def pair_bytes(self) -> int:
        return self.pairs * (8 if self.weighted else 4)

    def memory_for(self, slots: int) -> int:
        pair_bytes = self.paired * (8 if self.weighted else 4)
        return pair_bytes * pair_row(slots) + 8 * self.words * (slots + WORD * self.weighted)

    def widen(self, slots: int, memory: int) -> None:
        """Make room for up to so many slots, as far as they fit in that memory."""
        self.slots += bisect_right(range(self.slots + 1, slots + 1), memory, key=self.memory_for)


class PairTable(ABC):
    """Slot `s` follows `items[s]`. Slots are only ever added, and `pairs` counts every two."""

    streamed = False
    """Whether to count takes a pass over all the rows."""

    def __init__(self, items: Int32s, universe: int, shape: Shape) -> None:
        self.shape = shape
        self.items = items
        self.slots = numbering(items, universe)
        self.pairs: PairCounts = np.zeros(shape.pairs + 1, np.int64 if shape.weighted else "i4")
        self._all_pairs: Extensions | None = None

    @property
    def memory(self) -> int:
        """Slots that were never written to take none."""
        return self.shape.memory_for(len(self.items))

    def cover(self, universe: int) -> None:
        """Get ready for rows with any ids below `universe`."""
        if universe > len(self.slots):
            self.slots = padded(self.slots, universe + universe // 8, DROPPED)

    @abstractmethod
    def count(self, extensions: Extensions, counts: Int64s) -> None:
        """Add the count of each itemset of slots to its place in `counts`."""

    @abstractmethod
    def exchange(
        self, entering: Mapping[Any, Rows], leaving: Mapping[Any, Rows]
    ) -> Iterable[Bitmap] | None:
        """Swap panes, and give the bitmaps whose counts are the change. None if out of room."""

    @abstractmethod
    def admit(self, items: Int32s, panes: PaneRows) -> None:
        """Give slots to more items, which takes a pass over all the panes."""

    def _add_slots(self, items: Int32s) -> None:
        self.slots[items] = np.arange(len(self.items), len(self.items) + len(items))
        self.items, self._all_pairs = np.concatenate((self.items, items)), None

    def _row_pairs(self, words: int) -> PairCounts:
        """What setting the bits of so many words is to add to: the pair counts, or nothing."""
        slots = len(self.items)
        return self.pairs[: pair_row(slots) + 1 if self.shape.by_row(slots, words) else 0]

    def _blank_weights(self, words: int) -> Int64s | None:
        return blank_columns(1, words * WORD)[0].view(np.int64) if self.shape.weighted else None

    def _set_all_bits(
        self, panes: Iterable[Rows], sign: int, slots: Int32s, change: Bitmap, pairs: PairCounts
    ) -> None:
        start = 0 if sign > 0 else change.added
        for rows in panes:
            words = np.arange(start, start + words_for(rows.size))
            set_bits(rows, sign, slots, BitTarget(change.columns, words, pairs))
            _spread(rows, sign, words, change.weights)
            start += len(words)

    def _add_pairs(self, change: Bitmap) -> None:
        self._all_pairs = self._all_pairs or self._pairs_from(0)
        changes = np.zeros(len(self._all_pairs.items), np.int64)
        HostColumns(change).count(self._all_pairs, changes)
        self.pairs[: len(changes)] += changes

    def _pairs_from(self, first: int) -> Extensions:
        """The pairs of the slots from `first` on, in the order of `pairs`."""
        slots = np.arange(first, len(self.items))
        starts = np.concatenate(([0], np.cumsum(slots)))
        lower = np.arange(len(self.items), dtype=np.int32)
        others = np.concatenate([lower[:slot] for slot in (0, *slots.tolist())])
        prefixes = slots.astype(np.int32).reshape(-1, 1)
        return Extensions(prefixes, starts, others)


class VerticalTable(PairTable):
    """It holds the bitmap. Each pane has whole words of it to itself, wherever some are free."""

    def __init__(
        self,
        panes: Iterable[tuple[Hashable, AnyRows]],
        items: Int32s,
        universe: int,
        shape: Shape,
        make_columns: MakeColumns = HostColumns,
    ) -> None:
        super().__init__(items, universe, shape)
        row_pairs = self._row_pairs(shape.words)
        self._width = whole_lines(shape.words)
        self._weights = self._blank_weights(self._width)
        self._free = np.arange(self._width)
        self._words: dict[Hashable, Int64s] = {}

        columns = blank_columns(shape.slots, self._width)
        in_use = columns[: len(items)]
        for pane, rows in panes:
            set_any_bits(rows, self.slots, BitTarget(in_use, self._place(pane, rows), row_pairs))
        self.columns = make_columns(Bitmap(columns, self._width, self._weights))
        if shape.paired and not len(row_pairs):
            self._count_new_pairs(0)

    def count(self, extensions: Extensions, counts: Int64s) -> None:
        self.columns.count(extensions, counts)

    def bitmap(self) -> Bitmap:
        """A copy in main memory, of the slots in use."""
        columns = blank_columns(len(self.items), self._width)
        self.columns.read(np.arange(self._width), columns, 0)
        return Bitmap(columns, self._width, self._weights)

    def exchange(
        self, entering: Mapping[Any, Rows], leaving: Mapping[Any, Rows]
    ) -> list[Bitmap] | None:
        freed = [self._words[pane] for pane in leaving]
        gained, lost = sum(words_for(rows.size) for rows in entering.values()), sum(map(len, freed))
        if gained > len(self._free) + lost:
            return None
        added = whole_lines(gained)
        columns = blank_columns(len(self.items), added + lost)
        change = Bitmap(columns, added, self._blank_weights(columns.shape[1]))
        row_pairs = self._row_pairs(gained + lost)
        self._set_all_bits(entering.values(), 1, self.slots, change, row_pairs)
        if len(row_pairs):
            self._set_all_bits(leaving.values(), -1, self.slots, change, row_pairs)
        elif lost:
            self._read_back(np.concatenate(freed), change)

        for pane in leaving:
            del self._words[pane]
        self._free = np.concatenate((*freed, self._free))
        self.columns.write(0, self._free[:gained], change.columns)
        if lost > gained:
            blank = blank_columns(len(self.items), lost - gained)
            self.columns.write(0, self._free[gained:lost], blank)
        for pane, rows in entering.items():
            self._place(pane, rows)
        if self.shape.paired and not len(row_pairs):
            self._add_pairs(change)
        return [change]

    def admit(self, items: Int32s, panes: PaneRows) -> None:
        first = len(self.items)
        self._add_slots(items)
        columns, row_pairs = blank_columns(len(items), self._width), self._row_pairs(self._width)
        new_slots = numbering(items, len(self.slots))
        for pane, rows in panes:
            target = BitTarget(columns, self._words[pane], row_pairs)
            if len(row_pairs):
                set_new_bits(rows, first, self.slots, target)
            else:
                set_bits(rows, 1, new_slots, target)
        self.columns.write(first, np.arange(self._width), columns)
        if self.shape.paired and not len(row_pairs):
            self._count_new_pairs(first)

    def _place(self, pane: Hashable, rows: AnyRows) -> Int64s:
        needed = words_for(rows.size)
        words, self._free = self._free[:needed].copy(), self._free[needed:]
        self._words[pane] = words
        _spread(rows, 1, words, self._weights)
        return words

    def _read_back(self, words: Int64s, change: Bitmap) -> None:
        """Where no pairs are counted row by row, leaving rows need not be read again."""
        self.columns.read(words, change.columns, change.added)
        if self._weights is not None and change.weights is not None:
            lost = self._weights.reshape(-1, WORD)[words]
            change.weights.reshape(-1, WORD)[change.added :][: len(words)] = -lost

    def _count_new_pairs(self, first: int) -> None:
        new = self._pairs_from(first)
        counts = np.zeros(len(new.items), np.int64)
        self.columns.count(new, counts)
        self.pairs[pair_row(first) : pair_row(len(self.items))] = counts


def _spread(rows: AnyRows, sign: int, words: Int64s, weights: Int64s | None) -> None:
    """Give each bit in the rows' words its row's weight."""
    if weights is not None and rows.weights is not None:
        padded = np.zeros(len(words) * WORD, np.int64)
        padded[: rows.size] = sign * rows.weights
        weights.reshape(-1, WORD)[words] = padded.reshape(-1, WORD)
