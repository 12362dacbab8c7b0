"""An FP-tree as a sorted array of bitsets, in which the commonest item is the highest bit.

Rows that agree on the commoner items are neighbours, and merge once the rarer are dealt with. As in
LCM, a merged row keeps the items that all of its rows had. The order only makes rows merge: any
other gives the same counts.
"""

from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int64s, Words
from ...gpu_kernels.bitmap import LINE, WORD, Bitmap
from ...gpu_kernels.cpu.bitsets import BITS, FIELD, Bitset, full_if, has_any, read, write
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import chosen, load, store
from .ordering import by_falling_count

ROW = np.dtype([("held", *FIELD), ("weight", "i8")])


class Projection(NamedTuple):
    """Of the rows that hold an item."""

    end: int
    weight: int
    closure: Bitset
    """The items that all of them hold."""
    union: Bitset


def fill_rows(rows: Any, bitmap: Bitmap, slots: Int64s) -> int:
    """Write the bitmap's distinct rows, given its slots by falling count. Gives how many."""
    words = _transpose(bitmap.columns, slots)
    size = words.shape[1]
    # As many items as leave room for a row's number, so that one sort will do.
    keys = words[1] >> np.uint64(max(WORD - len(slots), size.bit_length() + 1))
    weights = np.ones(size, np.int64) if bitmap.weights is None else bitmap.weights
    return _fill(rows, words, weights, by_falling_count(keys.view(np.int64)))


@kernel
def _transpose(columns: Words, slots: Int64s) -> Words:
    """The low words of all rows, and their high words."""
    size = WORD * columns.shape[1]
    words, bits = np.zeros((2, size), np.uint64), np.empty(LINE, np.uint64)
    for place, slot in enumerate(slots):
        half, shift = divmod(BITS - 1 - place, WORD)
        for each in range(LINE):
            bits[each] = np.uint64(1) << np.uint64(shift)
        at, line = half * size, load(bits, 0)
        for byte in columns[slot].view(np.uint8):
            store(words, at, load(words, at) + chosen(line, np.uint64(byte)))
            at += LINE
    return words


@kernel
def _fill(rows: Any, words: Words, weights: Int64s, order: Int64s) -> int:
    size, before, weight = 0, full_if(False), 0
    for each in order:
        held = Bitset(words[0, np.uint64(each)], words[1, np.uint64(each)])
        if has_any(held):
            new, before = has_any(held ^ before), held
            size, weight = size + new, weights[np.uint64(each)] + weight * (not new)
            _write_row(rows, size - 1, held, weight)
    return size


@helper
def merge(rows: Any, start: int, end: int, items: Bitset) -> int:
    """Make one of the neighbours that hold the same of these items. Gives their new end."""
    last, before = start - 1, ~read(rows[np.uint64(start)].held)
    merged, weight = before, 0
    for each in range(np.uint64(start), np.uint64(end)):
        held = read(rows[each].held)
        new, before = has_any((held ^ before) & items), held
        last, merged = last + new, held & (merged | full_if(new))
        weight = rows[each].weight + (weight & new - 1)
        _write_row(rows, last, merged, weight)
    return last + 1


@helper
def project(rows: Any, start: int, end: int, item: Bitset, free: int) -> Projection:
    """Copy the rows that hold the item to the place `free`."""
    total, closure, union = 0, full_if(True), full_if(False)
    for each in range(np.uint64(start), np.uint64(end)):
        held, weight = read(rows[each].held), rows[each].weight
        holds = has_any(held & item)
        _write_row(rows, free, held, weight)
        free, total = free + holds, total + (weight & -holds)
        closure, union = closure & (held | ~full_if(holds)), union | held & full_if(holds)
    return Projection(free, total, closure, union)


@helper
def _write_row(rows: Any, place: int, held: Bitset, weight: int) -> None:
    row = rows[np.uint64(place)]
    write(row.held, held)
    row.weight = weight
