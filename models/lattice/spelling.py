"""Spelling out the itemsets that finds with optional items stand for, in order as they come.

Finds of equal count are walked together, like words that are looked up at once in a dictionary.
They soon part, and most itemsets then come from one find alone, at two copied lines each.
"""

from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.bitmap import WORD
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import LINE_ITEMS, lowest_bit, popcount
from ..rows import Rows, copy_run
from .levels import Finds

# A find that has been read up to `place`. Its key is the length so far, and then the last rank.
_CURSOR = np.dtype([("key", "i8"), ("place", "i8"), ("find", "i4"), ("spare", "i4")])
_ONE = np.uint64(1)


class _Page(NamedTuple):
    """Where itemsets are written, each with the find that it came from."""

    offsets: Int64s
    ranks: Int32s
    origins: Int32s
    word: Int32s
    """The itemset so far."""


def spell_out(finds: Finds, order: Int64s, runs: Int64s, max_size: int) -> tuple[Rows, Int32s]:
    """The itemsets as ranks, and the find of each. `runs` cuts `order` where counts differ."""
    ways, sizes = finds.ways[order], np.diff(finds.offsets)[order]
    room = int((ways * np.minimum(sizes, max_size)).sum()) + 2 * LINE_ITEMS
    word = np.empty(sizes.max(initial=0) + 2 * LINE_ITEMS, np.int32)
    size = int(ways.sum())
    # Numpy asks for huge pages, and numba does not.
    page = _Page(np.empty(size + 1, np.int64), np.empty(room, np.int32), np.empty(size, "i4"), word)
    cursors = np.empty(size + sizes.sum() + len(order), _CURSOR)
    _walk(finds, finds.codes >> 1, order, runs, min(max_size, 2 * len(word)), cursors, page)
    return Rows(page.offsets, page.ranks[: page.offsets[-1]]), page.origins


@kernel
def _walk(
    finds: Finds, ranks: Int32s, order: Int64s, runs: Int64s, most: int, cursors: Any, page: _Page
) -> None:
    """Cursors are a stack with the first itemset's on top. A spent one has a negative key."""
    page.offsets[0] = made = 0
    for run in range(len(runs) - 1):
        top = 0
        for find in order[runs[run] : runs[run + 1]]:
            spare = most
            for place in range(finds.offsets[find], finds.offsets[find + 1]):
                spare -= 1 - (finds.codes[place] & 1)
            _set(cursors[top], 0, finds.offsets[find], find, spare)
            top += 1
        while top:
            key, first = cursors[top - 1].key, top - 1
            if key < 0:
                top -= 1
                continue
            while first and cursors[first - 1].key == key:
                first -= 1
            length, cursor = key >> 32, cursors[first]
            page.word[max(length - 1, 0)] = np.int32(key)
            left = finds.offsets[cursor.find + 1] - cursor.place
            if first == top - 1 and left < WORD and left <= cursor.spare:
                made, top = _spell_alone(finds.codes, ranks, cursor, left, page, made), first
                continue
            end = top
            for each in range(first, end):
                top, may_end = _step(finds, cursors, each, top)
                if may_end:
                    made = _write(page, made, length, cursors[each].find)
            _sort_falling(cursors, end, top)


@helper
def _set(cursor: Any, key: int, place: int, find: int, spare: int) -> None:
    cursor.key, cursor.place, cursor.find, cursor.spare = key, place, find, spare


@helper
def _step(finds: Finds, cursors: Any, each: int, top: int) -> tuple[int, bool]:
    """Push a cursor for each item that may come next. Also gives whether none has to."""
    cursor = cursors[each]
    longer, cursor.key = (cursor.key >> 32) + 1 << 32, -1
    for place in range(cursor.place, finds.offsets[cursor.find + 1]):
        code = finds.codes[np.uint64(place)]
        spare = cursor.spare - (code & 1)
        _set(cursors[np.uint64(top)], longer + (code >> 1), place + 1, cursor.find, spare)
        top += spare >= 0
        if not code & 1:
            return top, False
    return top, True


@helper
def _sort_falling(cursors: Any, start: int, end: int) -> None:
    """Shell's sort, since most runs are a handful long."""
    gap = 1
    while 9 * gap < end - start:
        gap = 3 * gap + 1
    while gap:
        for each in range(start + gap, end):
            cursor, at = cursors[np.uint64(each)], each
            key, place, find, spare = cursor.key, cursor.place, cursor.find, cursor.spare
            while at - gap >= start and cursors[np.uint64(at - gap)].key < key:
                cursors[np.uint64(at)] = cursors[np.uint64(at - gap)]
                at -= gap
            _set(cursors[np.uint64(at)], key, place, find, spare)
        gap //= 3


@helper
def _spell_alone(
    codes: Int32s, ranks: Int32s, cursor: Any, left: int, page: _Page, made: int
) -> int:
    """All that one find still gives. Bit `b` of a mask is the item with `b` others after it.

    The word holds the items that are `taken`. Each time, all its starts that lack no required
    item are written, and then its last optional item is dropped and all after that taken again.
    """
    length, end, optional = cursor.key >> 32, cursor.place + left, np.uint64(0)
    for place in range(np.uint64(cursor.place), np.uint64(end)):
        optional = optional << _ONE | np.uint64(codes[place] & 1)
    trailing, taken, tail = lowest_bit(~optional), (_ONE << np.uint64(left)) - _ONE, left
    shortest = length + left - trailing
    while True:
        whole = length + popcount(taken)
        copy_run(ranks, end - tail, end, page.word, whole - tail)
        for size in range(shortest, whole + 1):
            made = _write(page, made, size, cursor.find)
        droppable = taken & optional & ~_ONE
        if not droppable:
            return made
        tail = lowest_bit(droppable)
        taken = (taken ^ _ONE << np.uint64(tail)) | (_ONE << np.uint64(tail)) - _ONE
        shortest = length + popcount(taken) - min(trailing, tail - 1)


@helper
def _write(page: _Page, made: int, size: int, find: int) -> int:
    at = page.offsets[np.uint64(made)]
    copy_run(page.word, 0, size, page.ranks, at)
    page.offsets[np.uint64(made + 1)], page.origins[np.uint64(made)] = at + size, find
    return made + 1
