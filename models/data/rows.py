"""Transactions as a miner keeps them: item ids, each at most once in a row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import LINE_ITEMS, load, store

DROPPED = -1
_RUN = 2**10


class Rows(NamedTuple):
    """Row `r` holds `items[offsets[r]:offsets[r + 1]]`, and offsets start at zero.

    Weights are positive integers, so two itemsets, one inside the other, have equal counts exactly
    when the same rows hold them.
    """

    offsets: Int64s
    items: Int32s
    weights: Int64s | None = None

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def total(self) -> int:
        return self.size if self.weights is None else int(self.weights.sum())

    def between(self, start: int, end: int) -> "Rows":
        """A run of rows, which keeps no larger array alive."""
        if end - start == self.size:
            return self
        offsets = self.offsets[start : end + 1]
        weights = None if self.weights is None else self.weights[start:end].copy()
        return Rows(offsets - offsets[0], self.items[offsets[0] : offsets[-1]].copy(), weights)

    def take(self, chosen: Int64s) -> "Rows":
        weights = None if self.weights is None else self.weights[chosen]
        return Rows(*take_runs(self.offsets, self.items, chosen), weights)

    def renumbered(self, numbers: Int32s) -> "Rows":
        """With `numbers[item]` in place of each item, and without the `DROPPED`."""
        return Rows(*_renumber(self.offsets, self.items, numbers), self.weights)

    def merged_on(self, items: Int32s) -> "Rows":
        """One row, with their whole weight, for those that hold the same of at most 64 items."""
        assert self.weights is not None
        bits = np.zeros(items.max(initial=0) + 2, np.uint64)
        bits[items] = np.uint64(1) << np.arange(len(items), dtype=np.uint64)
        masks = _masks(self.offsets, self.items, bits)
        _, kept, owners = np.unique(masks, return_index=True, return_inverse=True)
        weights = np.zeros(len(kept), np.int64)
        np.add.at(weights, owners, self.weights)
        return self.take(kept)._replace(weights=weights)

    def holding_all(self, items: Int32s) -> "Rows":
        """The rows that hold every one of these distinct items."""
        holders = np.searchsorted(self.offsets, np.flatnonzero(np.isin(self.items, items)), "right")
        return self.take(np.flatnonzero(np.bincount(holders - 1) == len(items)))


NO_ROWS = Rows(np.zeros(1, np.int64), np.zeros(0, np.int32))


def join_rows(parts: Sequence[Rows]) -> Rows:
    if len(parts) < 2:
        return parts[0] if parts else NO_ROWS
    offsets, items, weights = zip(*parts, strict=True)
    given = [each for each in weights if each is not None]
    joined = _run_on(np.concatenate(offsets), np.fromiter(map(len, offsets), np.int64))
    return Rows(joined, np.concatenate(items), np.concatenate(given) if given else None)


class ItemCounts(NamedTuple):
    """The support of each item in some rows."""

    rows: Rows
    counts: Int64s
    """By the items' numbers in `rows`."""
    ids: Int32s | None
    """The id behind each number, where they differ."""

    def ids_of(self, numbers: Int64s) -> Int32s:
        return numbers.astype(np.int32) if self.ids is None else self.ids[numbers]


def count_items(rows: Rows, universe: int) -> ItemCounts:
    """Count items whose ids are below `universe`, in time that follows the rows and not that."""
    ids = None
    if universe > 16 * len(rows.items):
        ids, numbers = np.unique(rows.items, return_inverse=True)
        rows, universe = rows._replace(items=numbers.astype(np.int32)), len(ids)
    return ItemCounts(rows, item_counts(rows, universe), ids)


def item_counts(rows: Rows, universe: int) -> Int64s:
    counts = np.zeros(universe, np.int64)
    add_counts(rows, 1, counts)
    return counts


def numbering(items: Int32s | Int64s, universe: int) -> Int32s:
    """Each item's place in `items`, or `DROPPED`."""
    numbers = np.full(universe, DROPPED, np.int32)
    numbers[items] = np.arange(len(items), dtype=np.int32)
    return numbers


@helper
def weight_of(weights: Int64s | None, row: int) -> int:
    return 1 if weights is None else weights[row]


@kernel
def add_counts(rows: Rows, sign: int, counts: Int64s) -> None:
    """Add each row's weight, times `sign`, to the count of each of its items."""
    _add_counts(rows.offsets, rows.items, rows.weights, sign, counts)


@helper
def _add_counts(
    offsets: Int64s, items: Int32s, weights: Int64s | None, sign: int, counts: Int64s
) -> None:
    if weights is None:
        for item in items:
            counts[np.uint32(item)] += sign
    else:
        for row in range(len(weights)):
            weight = sign * weights[row]
            for place in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                counts[np.uint32(items[place])] += weight


@kernel
def take_runs(offsets: Int64s, items: Int32s, chosen: Int64s) -> tuple[Int64s, Int32s]:
    """The chosen runs of a ragged array, as offsets and items."""
    new_offsets = np.empty(len(chosen) + 1, np.int64)
    new_offsets[0] = 0
    for each, run in enumerate(chosen):
        new_offsets[each + 1] = new_offsets[each] + offsets[run + 1] - offsets[run]
    new_items = np.empty(new_offsets[-1], np.int32)
    for each, run in enumerate(chosen):
        copy_run(items, offsets[run], offsets[run + 1], new_items, new_offsets[each])
    return new_offsets, new_items


@helper
def copy_run(source: Int32s, start: int, end: int, target: Int32s, at: int) -> None:
    """Copy to the end of what `target` holds so far: what comes after may be overwritten."""
    if end + LINE_ITEMS <= len(source) and at + end - start + LINE_ITEMS <= len(target):
        store(target, at, load(source, start))
        for step in range(LINE_ITEMS, end - start, LINE_ITEMS):
            store(target, at + step, load(source, start + step))
    else:
        for step in range(end - start):
            target[at + step] = source[start + step]


@kernel
def _run_on(offsets: Int64s, lengths: Int64s) -> Int64s:
    """Several arrays of offsets, of these lengths and each from zero, made one in their place."""
    source = target = 0
    for length in lengths:
        start = offsets[target]
        for step in range(1, length):
            offsets[target + step] = start + offsets[source + step]
        source, target = source + length, target + length - 1
    return offsets[: target + 1]


@kernel
def _masks(offsets: Int64s, items: Int32s, bits: Words) -> Words:
    """The bits of each row's items. Those past the end of `bits` have its last."""
    masks = np.zeros(len(offsets) - 1, np.uint64)
    for row in range(len(masks)):
        mask = np.uint64(0)
        for place in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            mask |= bits[np.uint32(min(items[place], len(bits) - 1))]
        masks[row] = mask
    return masks


@kernel
def _renumber(offsets: Int64s, items: Int32s, numbers: Int32s) -> tuple[Int64s, Int32s]:
    """A row's end is hard to predict, so items are taken in runs, and then the rows that ended."""
    new_offsets, new_items = np.zeros(len(offsets), np.int64), np.empty(len(items) + 1, np.int32)
    after, kept, row = np.empty(_RUN, np.int64), 0, 0
    while row < len(offsets) and not offsets[row]:
        row += 1
    for start in range(0, offsets[-1], _RUN):
        for place, item in enumerate(items[start : min(start + _RUN, offsets[-1])]):
            number = new_items[np.uint64(kept)] = numbers[np.uint32(item)]
            after[place] = kept = kept + (number != DROPPED)
        while row < len(offsets) and offsets[np.uint64(row)] <= start + _RUN:
            new_offsets[np.uint64(row)] = after[np.uint64(offsets[np.uint64(row)] - start - 1)]
            row += 1
    return new_offsets, new_items[:kept].copy()
