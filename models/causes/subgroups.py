"""Counting subgroups, which are the rows that meet some conditions: items, and ranges of numbers.

The pool is the rows that could meet the target, and the hits are those that do. Each is a kind of
count, and a baseline adds two more kinds: its own hits and pool. A row is in play unless it has
been set aside, as those of an earlier explanation are.
"""

from collections.abc import Sequence
from itertools import pairwise, zip_longest

import numpy as np
from numpy.typing import NDArray

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s, Words
from ...gpu_kernels.bitmap import NO_ITEM, WORD, Bitmap, Extensions, blank_columns, words_for
from ...gpu_kernels.cpu.columns import HostColumns
from ...gpu_kernels.jit import kernel
from ...gpu_kernels.lines import lowest_bit
from ..data.names import field_of
from ..data.ragged import offsets_of
from ..data.rows import numbering, weight_of
from ..index.columnar import count_into, set_any_bits, weights_by_length
from ..index.vertical import BitTarget
from .parts import Parts
from .ranges import NumericField, Range

Subgroup = tuple[int, ...]
"""The codes of its conditions, rising."""

HITS, POOL = 0, 1
_SPARE = 32  # Columns for ranges that are added at a time.


class Sample:
    """The rows of one kind of count. After the conditions' columns comes one for those in play.

    Each part of the rows starts at a word of its own.
    """

    def __init__(self, parts: Parts, chosen: Bools, universe: int) -> None:
        self._chosen, self.is_whole = chosen, bool(chosen.all())
        self.parts = parts = parts if self.is_whole else parts.choose(chosen)
        self.total = parts.total
        self.item_counts = np.zeros(universe, np.int64)
        for rows in parts:
            count_into(rows, self.item_counts)
        self._columns = blank_columns(0, 0)
        self._weights: Int64s | None = None
        self._bins = np.zeros((0, 0), np.uint16)

    def lengths(self) -> Floats | Int64s:
        """The weight of the rows of each length."""
        own = (weights_by_length(each).tolist() for each in self.parts)
        return np.array(list(map(sum, zip_longest(*own, fillvalue=0))))

    def hold(self, ids: Int32s, fields: Sequence[NumericField]) -> None:
        """Make the columns of these items, in this order, and be ready for ranges."""
        starts = np.cumsum([0, *map(words_for, self.parts.sizes)])
        self._columns = columns = blank_columns(len(ids) + 1, max(starts[-1], 1))
        slots, no_pairs = numbering(ids, len(self.item_counts)), np.zeros(0, np.int32)
        held = np.zeros(columns.shape[1] * WORD, np.bool_)
        self._weights = np.zeros(len(held), np.int64) if self.parts.weighted else None
        for rows, (start, end) in zip(self.parts, pairwise(starts), strict=True):
            set_any_bits(rows, slots, BitTarget(columns[:-1], np.arange(start, end), no_pairs))
            own = slice(start * WORD, start * WORD + rows.size)
            held[own] = True
            if self._weights is not None:
                self._weights[own] = 1 if rows.weights is None else rows.weights
        columns[-1] = self._everything = tidset_of(held)
        self._bins = np.zeros((len(fields), len(held)), np.uint16)
        for bins, field in zip(self._bins, fields, strict=True):
            bins[held] = field.bins[self._chosen]

    @property
    def bitmap(self) -> Bitmap:
        return Bitmap(self._columns, self._columns.shape[1], self._weights)

    def add(self, code: int, added: Range) -> None:
        if code == len(self._columns) - 1:
            before = self._columns
            self._columns = blank_columns(code + _SPARE, before.shape[1])
            self._columns[:code], self._columns[-1] = before[:-1], before[-1]
        bins = self._bins[added.field]
        self._columns[code] = tidset_of((bins > added.low) & (bins <= added.high))

    def set_aside(self, subgroups: Sequence[Subgroup]) -> None:
        self._columns[-1] = self._everything
        for each in subgroups:
            self._columns[-1] &= ~self._meeting(each)

    def count(self, subgroups: Int32s) -> Int64s:
        size = len(subgroups)
        in_play = np.full(size, len(self._columns) - 1, np.int32)
        return self._count(Extensions(subgroups, np.arange(size + 1), in_play))

    def count_in_all(self, subgroup: Subgroup) -> Int64s:
        first, *rest = subgroup
        prefix = np.array([[*rest, NO_ITEM]], np.int32)
        return self._count(Extensions(prefix, np.arange(2), np.array([first], np.int32)))

    def count_longer(self, extensions: Extensions) -> Int64s:
        in_play = np.full((len(extensions.prefixes), 1), len(self._columns) - 1, np.int32)
        prefixes = np.concatenate((in_play, extensions.prefixes), axis=1)
        return self._count(extensions._replace(prefixes=prefixes))

    def histograms(self, subgroup: Subgroup, bins: int) -> Floats:
        return _histograms(self._meeting(subgroup), self._bins, self._weights, bins)

    def _count(self, extensions: Extensions) -> Int64s:
        counts = np.zeros(len(extensions.items), np.int64)
        HostColumns(self.bitmap).count(extensions, counts)
        return counts

    def _meeting(self, subgroup: Subgroup) -> Words:
        words: Words = np.bitwise_and.reduce(self._columns[[*subgroup, -1]])
        return words


class Subgroups:
    """Codes number the items by name, and then the ranges as they are added.

    Counts have a row for each kind. They are of the rows that are not set aside, and `worth` is
    what a weight of one counts for in them.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        items: dict[str, int],
        fields: Sequence[NumericField],
        worth: float,
    ) -> None:
        self.samples, self.fields, self.worth = samples, fields, worth
        self.bins = max((len(each.edges) for each in fields), default=0) + 1
        self.names = sorted(items)
        self.ids = np.array([items[name] for name in self.names], np.int32)
        self.ranges: dict[int, Range] = {}
        self._codes = {name: code for code, name in enumerate(self.names)}
        for each in samples:
            each.hold(self.ids, fields)
        self.totals: Floats = worth * np.array([each.total for each in samples], np.float64)

    def code_of(self, wanted: Range) -> int:
        name = self.fields[wanted.field].item(wanted.low, wanted.high)
        if name not in self._codes:
            code = self._codes[name] = len(self.names)
            self.names.append(name)
            self.ranges[code] = wanted
            for each in self.samples:
                each.add(code, wanted)
        return self._codes[name]

    def items(self, subgroup: Subgroup) -> tuple[str, ...]:
        return tuple(sorted(self.names[code] for code in subgroup))

    def field_of(self, code: int) -> str:
        if code in self.ranges:
            return self.fields[self.ranges[code].field].name
        return field_of(self.names[code])

    def set_aside(self, subgroups: Sequence[Subgroup]) -> None:
        """Count without the rows of these, and with all others."""
        for each in self.samples:
            each.set_aside(subgroups)
        self.totals = self.count(padded([()]))[:, 0]

    def count(self, subgroups: Int32s, kinds: slice = slice(None)) -> Floats:
        return self._scaled([each.count(subgroups) for each in self.samples[kinds]])

    def count_in_all(self, subgroup: Subgroup) -> Floats:
        """Also among the rows that are set aside."""
        return self._scaled([each.count_in_all(subgroup) for each in self.samples])

    def count_longer(self, subgroups: Int32s, wanted: Bools, kinds: slice = slice(None)) -> Floats:
        """Of each subgroup with each item added that its row of `wanted` marks, row by row."""
        starts = offsets_of(np.count_nonzero(wanted, axis=1))
        extensions = Extensions(subgroups, starts, wanted.nonzero()[1].astype(np.int32))
        return self._scaled([each.count_longer(extensions) for each in self.samples[kinds]])

    def histograms(self, subgroup: Subgroup) -> Floats:
        """By kind of count, numeric field and bin."""
        return self._scaled([each.histograms(subgroup, self.bins) for each in self.samples])

    def _scaled(self, weights: Sequence[object]) -> Floats:
        return np.array(weights, np.float64) * self.worth


def tidset_of(chosen: Bools) -> Words:
    """A bit for each chosen row, in whole lines."""
    tidset: Words = blank_columns(1, words_for(len(chosen)))[0]
    bits = np.packbits(chosen, bitorder="little")
    tidset.view(np.uint8)[: len(bits)] = bits
    return tidset


@kernel
def _histograms(
    tidset: Words, bins: NDArray[np.uint16], weights: Int64s | None, size: int
) -> Floats:
    """`bins` has each field's bin for each bit."""
    histograms = np.zeros((len(bins), size))
    for word, bits in enumerate(tidset):
        while bits:
            row = word * WORD + lowest_bit(bits)
            for field in range(len(bins)):
                histograms[field, bins[field, row]] += weight_of(weights, row)
            bits &= bits - np.uint64(1)
    return histograms


def padded(subgroups: Sequence[Sequence[int]], width: int = 1) -> Int32s:
    width = max([width, *map(len, subgroups)])
    rows = [(*each, *[NO_ITEM] * (width - len(each))) for each in subgroups]
    return np.array(rows, np.int32).reshape(len(rows), width)


def unpadded(subgroups: Int32s) -> list[Subgroup]:
    sizes = (subgroups != NO_ITEM).sum(axis=1).tolist()
    return [tuple(each[:size]) for each, size in zip(subgroups.tolist(), sizes, strict=True)]


def widened(subgroups: Int32s, width: int) -> Int32s:
    """Padded further."""
    wider = np.full((len(subgroups), width), NO_ITEM, np.int32)
    wider[:, : subgroups.shape[1]] = subgroups
    return wider
