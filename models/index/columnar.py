"""Rows in a column store's layout, from which tidset bitmaps come 64 rows to an instruction.

The functions take either layout, so what only counts items and sets bits need not know which.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...gpu_kernels.arrays import Bytes, Floats, Int32s, Int64s, Words
from ...gpu_kernels.bitmap import WORD
from ...gpu_kernels.jit import kernel
from ...gpu_kernels.lines import load, nonzero
from ..data.fields import with_fields
from ..data.rows import DROPPED, Rows, add_counts, weight_of
from .vertical import BitTarget, set_bits

_CODES = 255  # In a byte, beside zero.
_REPEATED = np.arange(_CODES + 1, dtype=np.uint8).repeat(WORD)
_BLOCK = 256  # Words whose codes stay in the nearest cache.


class FieldColumn(NamedTuple):
    """Row `r` holds the item `ids[codes[r]]`, unless that is `DROPPED`. No two ids are equal."""

    codes: NDArray[Any]
    ids: Int32s
    counts: Int64s
    """How many rows have each code."""

    @classmethod
    def of(cls, codes: NDArray[Any], ids: Int32s) -> "FieldColumn":
        return cls(codes, ids, _histogram(codes, len(ids)))

    def look_up(self, by_id: Int32s) -> Int32s:
        """Each row's entry, or zero if it has no item here."""
        return _look_up(self.codes, by_id[self.ids] * (self.ids != DROPPED))


class ColumnRows(NamedTuple):
    """No item is in two fields, or in one of them and in `others`."""

    size: int
    fields: Sequence[FieldColumn]
    others: Rows | None
    weights: Int64s | None

    @property
    def total(self) -> int:
        return self.size if self.weights is None else int(self.weights.sum())

    def take(self, chosen: Int64s) -> "ColumnRows":
        return ColumnRows(
            len(chosen),
            [FieldColumn.of(each.codes.take(chosen), each.ids) for each in self.fields],
            self.others and self.others.take(chosen),
            None if self.weights is None else self.weights[chosen],
        )

    def clustered(self) -> "ColumnRows":
        """Sorted by the fields with the fewest values, so that tidsets leave whole lines empty."""
        keys, cells = np.zeros(self.size, np.uint16), 1
        for codes, ids, _ in sorted(self.fields, key=lambda each: len(each.ids)):
            if (cells := cells * len(ids)) < 2**16:
                keys *= len(ids)
                keys += codes
        order = np.argsort(keys, kind="stable")
        fields = [each._replace(codes=each.codes.take(order)) for each in self.fields]
        return self._replace(fields=[]).take(order)._replace(fields=fields)


AnyRows = Rows | ColumnRows
ReadAnyRows = Callable[[], Iterable[AnyRows]]


def horizontal(rows: AnyRows) -> Rows:
    if isinstance(rows, Rows):
        return rows
    others = rows.others or Rows(np.zeros(rows.size + 1, np.int64), np.zeros(0, np.int32))
    columns = [_look_up(each.codes, each.ids) for each in rows.fields]
    return Rows(*with_fields(others.offsets, others.items, columns), rows.weights)


def length_of(rows: AnyRows) -> int:
    """The items in all rows."""
    if isinstance(rows, Rows):
        return len(rows.items)
    others = length_of(rows.others) if rows.others else 0
    return others + sum(int(each.counts[each.ids != DROPPED].sum()) for each in rows.fields)


def count_into(rows: AnyRows, counts: Int64s) -> None:
    """Add each row's weight to the count of each of its items."""
    if isinstance(rows, Rows):
        add_counts(rows, 1, counts)
        return
    if rows.others:
        add_counts(rows.others._replace(weights=rows.weights), 1, counts)
    for codes, ids, own in rows.fields:
        weights = own if rows.weights is None else np.bincount(codes, rows.weights, len(ids))
        counts[ids[ids != DROPPED]] += weights[ids != DROPPED].astype(np.int64)


def weights_by_length(rows: AnyRows) -> Floats | Int64s:
    if isinstance(rows, Rows):
        return _weights_by_length(rows.offsets, rows.weights)
    gappy = [each for each in rows.fields if each.counts[each.ids == DROPPED].any()]
    lengths = [(each.ids != DROPPED)[each.codes] for each in gappy]
    lengths += [np.diff(rows.others.offsets)] if rows.others else []
    weights = np.bincount(np.sum(lengths, axis=0), rows.weights) if lengths else [rows.total]
    return np.pad(weights, (len(rows.fields) - len(gappy), 0))


def set_any_bits(rows: AnyRows, slots: Int32s, target: BitTarget) -> None:
    """As `set_bits`, for words that are in a row."""
    if isinstance(rows, Rows) or len(target.pairs):
        set_bits(horizontal(rows), 1, slots, target)
        return
    if rows.others:
        set_bits(rows.others, 1, slots, target)
    for codes, ids, counts in rows.fields if rows.size else ():
        wanted = np.flatnonzero((ids != DROPPED) & (slots[ids] != DROPPED) & (counts > 0))
        for start in range(0, len(wanted), _CODES):
            own, values = codes, (some := wanted[start : start + _CODES])
            if codes.itemsize > 1:
                table, values = np.zeros(len(ids), np.uint8), np.arange(1, len(some) + 1)
                table[some] = values
                own = _look_up(codes, table)
            _set_equal_bits(own, values, slots[ids[some]], target.columns, target.words[0])


@kernel
def _set_equal_bits(
    codes: Bytes, values: Int64s, slots: Int32s, columns: Words, first: int
) -> None:
    """Give column `slots[i]`, from the word `first`, the rows whose code is `values[i]`."""
    whole = len(codes) // WORD
    for start in range(0, whole, _BLOCK):
        for each in range(len(values)):
            column, value = columns[slots[each]], load(_REPEATED, values[each] * WORD)
            for word in range(start, min(start + _BLOCK, whole)):
                column[np.uint64(first + word)] = ~nonzero(load(codes, word * WORD) - value)
    for each in range(len(values)):
        for row in range(whole * WORD, len(codes)):
            bit = np.uint64(codes[row] == values[each]) << np.uint64(row % WORD)
            columns[slots[each], first + whole] |= bit


@kernel
def _weights_by_length(offsets: Int64s, weights: Int64s | None) -> Floats:
    """Records mostly have one length, whose sum then stays in a register."""
    longest = 0
    for row in range(len(offsets) - 1):
        longest = max(longest, offsets[row + 1] - offsets[row])
    sums, length, own = np.zeros(longest + 1), 0, 0.0
    for row in range(len(offsets) - 1):
        if offsets[row + 1] - offsets[row] != length:
            sums[length], length = own, offsets[row + 1] - offsets[row]
            own = sums[length]
        own += weight_of(weights, row)
    sums[length] = own
    return sums


@kernel
def _look_up(codes: NDArray[Any], table: NDArray[Any]) -> NDArray[Any]:
    """Numpy would first widen each code to 64 bits."""
    found = np.empty(len(codes), table.dtype)
    for row in range(len(codes)):
        found[row] = table[codes[row]]
    return found


@kernel
def _histogram(codes: NDArray[Any], size: int) -> Int64s:
    """In four tallies, so that a run of one code does not wait for each addition."""
    tallies = np.zeros((4, size), np.int64)
    for row in range(len(codes)):
        tallies[row & 3, codes[row]] += 1
    counts: Int64s = tallies[0] + tallies[1] + tallies[2] + tallies[3]
    return counts
