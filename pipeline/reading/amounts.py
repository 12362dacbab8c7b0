"""Dividing records into lines, each with its amount."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...gpu_kernels.arrays import Bools, Int64s
from ...models.data.ragged import gathered, offsets_of
from ...models.data.transactions import Transactions
from .records import Column, concatenated

LARGEST_AMOUNT = 10**15


class LineLayout:
    """A record has a line for each of its amounts, of which it has one at least."""

    def __init__(self, amounts: Column, records: int) -> None:
        """The values of `amounts` are their `amount_item`s."""
        self._amounts, self._records = amounts, records
        self._lengths = self._sizes(amounts)
        self._starts = offsets_of(self._lengths)

    def misfits(self, column: Column) -> Bools:
        """The records that have several lines, and another number of these values."""
        misfits: Bools = (self._lengths > 1) & (self._sizes(column) != self._lengths)
        return misfits

    def spread(self, column: Column, is_of_lines: bool) -> Column:
        """The column with lines in place of records.

        If it `is_of_lines` and has as many values, each goes to one line. Else each goes to all.
        """
        order = np.argsort(column.rows, kind="stable")
        codes, rows, sizes = column.codes[order], column.rows[order], self._sizes(column)
        own = (sizes == self._lengths)[rows] & is_of_lines
        firsts = self._starts[rows] + own * (np.arange(len(rows)) - offsets_of(sizes)[rows])
        copies = np.where(own, 1, self._lengths[rows])
        _, lines = gathered(firsts, copies)
        return Column(column.values, codes.repeat(copies), lines)

    def arrange(
        self, rows: Transactions, items: Sequence[Column], kept: Sequence[Column]
    ) -> Transactions:
        """The rows with these `spread` items, line by line. Kept fields go on the last line."""
        last = [each._replace(rows=self._starts[each.rows + 1] - 1) for each in kept]
        names, codes, lines = concatenated([*items, *last, self.spread(self._amounts, True)])
        offsets = offsets_of(np.bincount(lines, minlength=self._starts[-1]))[self._starts]
        order = np.argsort(lines, kind="stable")
        return replace(rows, names=names, offsets=offsets, items=codes[order])

    def _sizes(self, column: Column) -> Int64s:
        return np.bincount(column.rows, minlength=self._records)
