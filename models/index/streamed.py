"""A table whose bitmap is too large to keep, and is made again piece by piece."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.bitmap import LINE, NO_ITEM, WORD, Bitmap, Extensions, blank_columns, words_for
from ...gpu_kernels.cpu.columns import HostColumns
from ..data.rows import Rows, join_rows, numbering
from ..store.spill import bundles
from .columnar import AnyRows, length_of
from .pairs import NO_PAIRS, PairCounts, pair_row
from .table import MakeColumns, PairTable, PaneRows, Shape

ReadRows = Callable[[], Iterable[Rows]]
"""Gives all the rows, each time that it is called."""

_JOINED = 2**20  # Bytes. Smaller parts are worth joining.


class StreamedTable(PairTable):
    """It keeps the pair counts alone, so to count any longer itemsets takes a pass over the rows.

    A piece of the bitmap takes about `room` bytes.
    """

    streamed = True

    def __init__(
        self,
        read: ReadRows,
        items: Int32s,
        universe: int,
        shape: Shape,
        room: int,
        make_columns: MakeColumns = HostColumns,
    ) -> None:
        shape.words = 0
        super().__init__(items[:0], universe, shape)
        self._read, self._room, self._make_columns = read, room, make_columns
        self.admit(items, ())

    def count(self, extensions: Extensions, counts: Int64s) -> None:
        """Only the slots that these itemsets have get a column."""
        prefixes, starts, items = extensions
        span = slice(starts[0], starts[-1])
        used = np.union1d(prefixes[prefixes != NO_ITEM], items[span])
        places = numbering(used, len(self.items) + 1)  # The last is for the padding.
        own = Extensions(places[prefixes], starts - starts[0], places[items[span]])
        slots = places[self.slots]
        for rows in self._pieces(self._read(), len(used)) if len(own.items) else ():
            bitmap = self._bitmap(rows, 1, slots, len(used), NO_PAIRS)
            self._make_columns(bitmap).count(own, counts[span])

    def exchange(
        self, entering: Mapping[Any, Rows], leaving: Mapping[Any, Rows]
    ) -> Iterator[Bitmap]:
        yield from self._changes(entering.values(), 1)
        yield from self._changes(leaving.values(), -1)

    def admit(self, items: Int32s, panes: PaneRows) -> None:
        self._add_slots(items)
        self.pairs[: pair_row(len(self.items))] = 0
        for _ in self._changes(self._read(), 1) if self.shape.paired else ():
            pass

    def _changes(self, parts: Iterable[Rows], sign: int) -> Iterator[Bitmap]:
        for rows in self._pieces(parts, len(self.items)):
            row_pairs = self._row_pairs(words_for(rows.size))
            change = self._bitmap(rows, sign, self.slots, len(self.items), row_pairs)
            if self.shape.paired and not len(row_pairs):
                self._add_pairs(change)
            yield change

    def _pieces(self, parts: Iterable[Rows], slots: int) -> Iterator[Rows]:
        most = WORD * max(self._room // (8 * slots + 1), LINE)
        for rows in joined_within(parts, _JOINED):
            for start in range(0, rows.size, most):
                yield rows.between(start, min(start + most, rows.size))

    def _bitmap(self, rows: Rows, sign: int, slots: Int32s, size: int, pairs: PairCounts) -> Bitmap:
        columns = blank_columns(size, words_for(rows.size))
        width = columns.shape[1]
        bitmap = Bitmap(columns, width if sign > 0 else 0, self._blank_weights(width))
        self._set_all_bits([rows], sign, slots, bitmap, pairs)
        return bitmap


def joined_within(parts: Iterable[Rows], room: int) -> Iterator[Rows]:
    """The same rows, with small parts joined up to so many bytes."""
    return map(join_rows, bundles(parts, bytes_of, room))


def bytes_of(rows: AnyRows) -> int:
    """As rows."""
    return 4 * length_of(rows) + 8 * (rows.size + 1) * (1 if rows.weights is None else 2)
