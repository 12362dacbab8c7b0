"""From the horizontal layout to the vertical: tidset bitmaps, and the counts of pairs.

The items that the search follows have slots, and `slots[item]` is `DROPPED` for the others.
"""

from functools import partial
from threading import Lock
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ...gpu_kernels.bitmap import LINE, WORD, aligned, blank_columns, words_for
from ...gpu_kernels.cpu.threads import share_out, worth_sharing
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import LINE_ITEMS, higher, load, lower, nonzero, repeated, store, zeros
from ..data.rows import DROPPED, ItemCounts, Rows, numbering, weight_of
from .pairs import PairCounts, pair_row

_CHUNK = 2**11  # Items at a time, so that the working arrays stay in the nearest cache.
_WORK_OF_AN_ITEM = 16  # Setting one's bit takes at least as long as counting over so many words.
_PLACES = 2**10  # Pairs that are listed before they are added to.


class BitTarget(NamedTuple):
    """Where to write. Row `r` has its bits in word `words[r // 64]`, which must be clear."""

    columns: Words
    words: Int64s
    pairs: PairCounts
    """Empty if pairs are not wanted."""


class _Chunk(NamedTuple):
    """The slots that the rows from `first` on hold, and room for listing their pairs."""

    first: int
    starts: Int32s
    picked: Int32s
    pair_rows: Int32s
    places: Int32s
    owners: Int32s


def columns_of(counted: ItemCounts, items: Int64s) -> Words:
    """The bitmap of some items, by their numbers in the counted rows."""
    rows, slots = counted.rows, numbering(items, len(counted.counts))
    words = words_for(rows.size)
    columns = blank_columns(len(items), words)
    set_bits(rows, 1, slots, BitTarget(columns, np.arange(words), np.zeros(0, np.int32)))
    return columns


def set_bits(rows: Rows, sign: int, slots: Int32s, target: BitTarget) -> None:
    """Set the rows' bits, and add `sign` times their weights to their pairs.

    Many rows are shared among the cores, if a triangle for each is small beside them.
    """
    work, words = _WORK_OF_AN_ITEM * len(rows.items), words_for(rows.size)
    if worth_sharing(work) and len(target.pairs) < len(rows.items):
        share_out(partial(_set_words, rows, sign, slots, target, Lock()), words, work // words)
    else:
        _set_bits(rows, sign, slots, target)


def _set_words(
    rows: Rows, sign: int, slots: Int32s, target: BitTarget, lock: Lock, first: int, end: int
) -> None:
    span = slice(first * WORD, end * WORD)
    weights = None if rows.weights is None else rows.weights[span]
    own = BitTarget(target.columns, target.words[first:end], np.zeros_like(target.pairs))
    _set_bits(Rows(rows.offsets[span.start : span.stop + 1], rows.items, weights), sign, slots, own)
    with lock:
        np.add(target.pairs, own.pairs, out=target.pairs)


def _set_bits(rows: Rows, sign: int, slots: Int32s, target: BitTarget) -> None:
    if len(target.pairs):
        _set_by_chunk(rows, sign, slots, target)
    else:
        _set_by_word(rows.offsets, rows.items, slots, target.columns, target.words)


@kernel
def _set_by_word(
    offsets: Int64s, items: Int32s, slots: Int32s, columns: Words, words: Int64s
) -> None:
    """Each bit is first a byte, so that no row waits for the one before to change a word.

    The bytes of `DROPPED` come first, and are never read.
    """
    lines = aligned(np.zeros((len(columns) + 2) * LINE, np.uint64))
    flags, size = lines.view(np.uint8), len(offsets) - 1
    for first in range(0, size, WORD):
        for row in range(np.uint64(first), np.uint64(min(first + WORD, size))):
            own = WORD + np.int64(row) - first
            for place in range(np.uint64(offsets[row]), np.uint64(offsets[row + np.uint64(1)])):
                flags[np.uint64(slots[np.uint32(items[place])] * WORD + own)] = 1
        word = np.uint64(words[first // WORD])
        for slot in range(len(columns)):
            columns[slot, word] = nonzero(load(flags, (slot + 1) * WORD))
            store(lines, (slot + 1) * LINE, zeros())


@kernel
def _set_by_chunk(rows: Rows, sign: int, slots: Int32s, target: BitTarget) -> None:
    """Which items have slots is hard to predict, so a chunk's are first picked without a branch."""
    offsets, items, weights = rows
    room = _CHUNK
    for row in range(len(offsets) - 1):
        room = max(room, offsets[row + 1] - offsets[row])
    picked, before, starts, pair_rows = np.empty((4, room + LINE_ITEMS), np.int32)
    places, owners = np.empty((2, _PLACES + 2 * LINE_ITEMS), np.int32)
    first = 0
    while first < len(offsets) - 1:
        end, start, size = first + 1, offsets[first], 0
        while end < min(len(offsets) - 1, first + room) and offsets[end + 1] - start <= room:
            end += 1
        for place, item in enumerate(items[start : offsets[end]]):
            slot = slots[np.uint32(item)]
            picked[np.uint64(size)], before[place] = slot, size
            size += slot != DROPPED
        before[offsets[end] - start] = size
        for row in range(end - first + 1):
            starts[row] = before[np.uint64(offsets[np.uint64(first + row)] - start)]
        chunk = _Chunk(first, starts[: end - first + 1], picked, pair_rows, places, owners)
        _set_with_pairs(chunk, weights, sign, target)
        first = end


@kernel
def set_new_bits(rows: Rows, first: int, slots: Int32s, target: BitTarget) -> None:
    """As `set_bits` with pairs, for the slots from `first` on alone, which few of the rows hold."""
    offsets, items, weights = rows
    columns, words, pairs = target
    row = 0
    for place, item in enumerate(items):
        slot = slots[np.uint32(item)]
        if slot >= first:
            while offsets[np.uint64(row + 1)] <= place:
                row += 1
            _set_bit(columns, slot - first, words, row)
            for each in range(offsets[row], offsets[row + 1]):
                other = slots[np.uint32(items[np.uint64(each)])]
                below = np.uint32(other) < slot
                pairs[np.uint64(pair_row(slot) + other * below)] += below * weight_of(weights, row)


@helper
def _set_with_pairs(chunk: _Chunk, weights: Int64s | None, sign: int, target: BitTarget) -> None:
    """Places are listed a line at a time and added to afterwards, so that cache misses overlap."""
    first, starts, picked, pair_rows, places, owners = chunk
    for each in range(starts[-1]):
        pair_rows[each] = pair_row(picked[each])
    size = 0
    for row in range(len(starts) - 1):
        for start in range(starts[row], starts[row + 1], LINE_ITEMS):
            others, other_rows = load(picked, start), load(pair_rows, start)
            for each in range(start, starts[row + 1]):
                slot, pair = picked[np.uint64(each)], repeated(pair_rows[np.uint64(each)])
                _set_bit(target.columns, slot, target.words, first + row)
                store(places, size, higher(other_rows, pair) + lower(others, repeated(slot)))
                if weights is not None:
                    store(owners, size, repeated(np.int32(first + row)))
                size += min(each - start, LINE_ITEMS)
                if size >= _PLACES:
                    size = _add_pairs(chunk, size, weights, sign, target.pairs)
    _add_pairs(chunk, size, weights, sign, target.pairs)


@helper
def _add_pairs(
    chunk: _Chunk, size: int, weights: Int64s | None, sign: int, pairs: PairCounts
) -> int:
    for each in range(size):
        weight = weight_of(weights, chunk.owners[each])
        pairs[np.uint32(chunk.places[each])] += sign * weight
    return 0


@helper
def _set_bit(columns: Words, column: int, words: Int64s, row: int) -> None:
    word, bit = np.uint64(row) // np.uint64(WORD), np.uint64(row) % np.uint64(WORD)
    columns[np.uint64(column), np.uint64(words[word])] |= np.uint64(1) << bit
