"""Expansion of perfect extensions (LCM's hypercube decomposition), in lexicographic order.

Patterns of equal count are read together, an item at a time. Where all of them have the same
optional item next, what follows is expanded once and then copied without it. Most itemsets come
about so.
"""

from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import LINE_ITEMS, prefetch
from ...gpu_kernels.primitives import shell_sort
from ..data.ragged import gathered
from ..data.rows import copy_run
from .levels import Patterns

# A pattern that has been read up to `place`, and may take `spare` more optional items. Cursors with
# the same itemset so far have the same key: its length, and then its last rank or `_WRITTEN`.
_CURSOR = np.dtype(
    [("key", "i8"), ("place", "i4"), ("end", "i4"), ("pattern", "i4"), ("spare", "i4")]
)
_WRITTEN = 2**31 - 1
_REPEAT = -1  # Not a cursor: the itemsets from number `place` on, less their item at `end`.
_MOST_RANKS = 64  # That a list may share for each of its itemsets.
_NO_PATTERN = -1
_MASK_BITS = 62
_FEW = 128  # With more cursors and more items between them, sorting beats parting item by item.


class Labelled(NamedTuple):
    """Itemsets as runs of ranks, each with a number that was given for its pattern."""

    starts: Int64s
    ends: Int64s
    ranks: Int32s
    labels: Int64s

    def take(self, chosen: Int64s) -> "Labelled":
        return Labelled(self.starts[chosen], self.ends[chosen], self.ranks, self.labels[chosen])

    def first(self, top: int | None) -> "Labelled":
        """So many, or all. A short list gets ranks of its own, and keeps no long one alive."""
        if top is None and len(self.ranks) < _MOST_RANKS * (len(self.labels) + _MOST_RANKS):
            return self
        offsets, places = gathered(self.starts[:top], self.ends[:top] - self.starts[:top])
        return Labelled(offsets[:-1], offsets[1:], self.ranks[places], self.labels[:top].copy())


class _Output(NamedTuple):
    """Where itemsets are written."""

    offsets: Int64s
    ranks: Int32s
    labels: Int64s
    by_pattern: Int64s
    """The label of each pattern's itemsets."""
    prefix: Int32s
    """The itemset so far."""


@kernel
def most_items(patterns: Patterns, max_size: int) -> float:
    """A bound on the items in all the itemsets that the patterns stand for."""
    items = 0.0
    for each, multiplicity in enumerate(patterns.multiplicities):
        items += min(patterns.offsets[each + 1] - patterns.offsets[each], max_size) * multiplicity
    return items


def expand(
    patterns: Patterns, labels: Int64s, order: Int64s, runs: Int64s, max_size: int
) -> Labelled:
    """The itemsets that the patterns stand for. `order` has all, and `runs` cuts it by count."""
    size, longest = int(patterns.multiplicities.sum()), int(np.diff(patterns.offsets).max())
    room = int(most_items(patterns, max_size)) + 2 * LINE_ITEMS
    prefix = np.empty(longest + 2 * LINE_ITEMS, np.int32)
    # Numpy asks for huge pages, and numba does not.
    offsets, ranks = np.empty(size + 1, np.int64), np.empty(room, np.int32)
    output = _Output(offsets, ranks, np.empty(size, np.int64), labels, prefix)
    cursors = np.empty(2 * (size + longest) + 2, _CURSOR)
    _walk(patterns, order, runs, min(max_size, 2 * longest), cursors, output)
    return Labelled(offsets[:-1], offsets[1:], ranks[: offsets[-1]], output.labels)


@kernel
def _walk(
    patterns: Patterns, order: Int64s, runs: Int64s, most: int, cursors: Any, output: _Output
) -> None:
    """Cursors are a stack, with those of the next itemset on top."""
    output.offsets[0] = made = 0
    last = len(order) - 1
    for run in range(len(runs) - 1):
        top, pattern = 0, order[runs[run]]
        soon, later = order[min(runs[run] + 4, last)], order[min(runs[run] + 8, last)]
        prefetch(patterns.codes, patterns.offsets[soon])
        prefetch(patterns.offsets, later)
        prefetch(output.by_pattern, later)
        codes = patterns.codes[patterns.offsets[pattern] : patterns.offsets[pattern + 1]]
        if runs[run + 1] - runs[run] == 1 and len(codes) <= min(most, _MASK_BITS):
            made = _write_subsets(codes, output, made, pattern)
            continue
        for pattern in order[runs[run] : runs[run + 1]]:
            new, top = cursors[top], top + 1
            new.key, new.pattern, new.spare = 0, pattern, most
            new.place, new.end = patterns.offsets[pattern], patterns.offsets[pattern + 1]
            for place in range(new.place, new.end):
                new.spare -= 1 - (patterns.codes[np.uint64(place)] & 1)
        while top:
            first, task = top - 1, cursors[np.uint64(top - 1)]
            if task.key == _REPEAT:
                made, top = _repeat(output, task.place, made, task.end), first
            else:
                while first and cursors[np.uint64(first - 1)].key == task.key:
                    first -= 1
                made, top = _advance(patterns.codes, cursors, first, top, output, made)


@helper
def _write_subsets(codes: Int32s, output: _Output, made: int, pattern: int) -> int:
    """Expand a pattern that is alone. An itemset is a mask, with the first item as its top bit."""
    optional = 0
    for code in codes:
        optional = optional << 1 | code & 1
    required = (1 << len(codes)) - 1 - optional
    trailing = optional & ~(optional + 1)  # Itemsets that lack these come sooner, and not later.
    leading = chosen = optional - trailing
    last, at, label = 0, output.offsets[np.uint64(made)], output.by_pattern[pattern]
    while True:
        mask = (required | chosen | last) << 64 - len(codes)
        for code in codes:
            output.ranks[np.uint64(at)] = code >> 1
            at, mask = at + (mask < 0), mask << 1
        output.offsets[np.uint64(made + 1)], output.labels[np.uint64(made)] = at, label
        made += 1
        if last != (trailing & 1):
            lowest = last & ~1 & -(last & ~1)
            last = last - 1 - (lowest >> 1) if last & 1 else last | (lowest or trailing + 1) >> 1
        elif chosen:
            last, chosen = 0, chosen - 1 & leading
        else:
            return made


@helper
def _advance(
    codes: Int32s, cursors: Any, first: int, end: int, output: _Output, made: int
) -> tuple[int, int]:
    """Read on while the top cursors agree, then let them part. Gives the new `made` and top."""
    group, top = cursors[first:end], end
    length, written = group[0].key >> 32, np.int32(group[0].key) == _WRITTEN
    if length and not written:
        output.prefix[np.uint64(length - 1)] = np.int32(group[0].key)
    while True:
        lowest, highest, agreed = _next_codes(codes, group)
        ending = _NO_PATTERN if agreed and not lowest & 1 else _ending(codes, group)
        if ending != _NO_PATTERN and not written:
            made = _write(output, made, length, ending)
        if not agreed:
            break
        if lowest & 1:
            task, top = cursors[np.uint64(top)], top + 1
            task.key, task.place, task.end = _REPEAT, made + (ending != _NO_PATTERN), length
        output.prefix[np.uint64(length)], length, written = lowest >> 1, length + 1, False
        for cursor in group:
            cursor.place, cursor.spare = cursor.place + 1, cursor.spare - (lowest & 1)
    if min(len(group), highest - lowest >> 1) > _FEW:
        top = _part_on_all(codes, group, length, cursors, top)
    else:
        top = _part_on(lowest >> 1, codes, group, length, cursors, top)
    for each in range(np.uint64(end), np.uint64(top)):
        cursors[each - np.uint64(end - first)] = cursors[each]
    return made, top - (end - first)


@helper
def _next_codes(codes: Int32s, group: Any) -> tuple[int, int, bool]:
    """The lowest, the highest, and whether all have one that `max-size` is sure to allow."""
    lowest, highest, free = 2 * _WRITTEN, 0, True
    for cursor in group:
        left = cursor.end - cursor.place
        if left:
            code = codes[np.uint64(cursor.place)]
            lowest, highest = min(lowest, code), max(highest, code)
            free &= (left <= cursor.spare) | (not code & 1)
        free &= left > 0
    return lowest, highest, free & (lowest == highest)


@helper
def _ending(codes: Int32s, group: Any) -> int:
    """The pattern that needs no more items, if there is one."""
    for cursor in group:
        place = cursor.end
        while place > cursor.place and codes[np.uint64(place - 1)] & 1:
            place -= 1
        if place == cursor.place:
            return int(cursor.pattern)
    return _NO_PATTERN


@helper
def _part_on(rank: int, codes: Int32s, group: Any, length: int, cursors: Any, top: int) -> int:
    """Push the cursors that can do without this item, and over them those that can take it."""
    for cursor in group:
        if cursor.place < cursor.end:
            code = codes[np.uint64(cursor.place)]
            place = cursor.place + (code >> 1 == rank)
            _move(cursors[np.uint64(top)], cursor, (length << 32) + _WRITTEN, place, 0)
            top += (code != 2 * rank) & (place < cursor.end)
    for cursor in group:
        if cursor.place < cursor.end:
            code, key = codes[np.uint64(cursor.place)], (length + 1 << 32) + rank
            _move(cursors[np.uint64(top)], cursor, key, cursor.place + 1, code & 1)
            top += (code >> 1 == rank) & (cursor.spare >= code & 1)
    return top


@helper
def _part_on_all(codes: Int32s, group: Any, length: int, cursors: Any, top: int) -> int:
    """Push a cursor for each item that may come next in each, and put them in order."""
    start = top
    for cursor in group:
        for place in range(cursor.place, cursor.end):
            code = codes[np.uint64(place)]
            key = (length + 1 << 32) + (code >> 1)
            _move(cursors[np.uint64(top)], cursor, key, place + 1, code & 1)
            top += cursor.spare >= code & 1
            if not code & 1:
                break
    shell_sort(cursors, start, top, -1)
    return top


@helper
def _move(new: Any, old: Any, key: int, place: int, taken: int) -> None:
    new.key, new.place, new.end = key, place, old.end
    new.pattern, new.spare = old.pattern, old.spare - taken


@helper
def _repeat(output: _Output, first: int, made: int, dropped: int) -> int:
    """Write the itemsets from `first` on again, without their item at one place."""
    offsets, ranks, labels, _, prefix = output
    at = offsets[np.uint64(made)]
    for each in range(np.uint64(first), np.uint64(made)):
        start, end = offsets[each], offsets[each + np.uint64(1)]
        copy_run(prefix, 0, dropped, ranks, at)
        copy_run(ranks, start + dropped + 1, end, ranks, at + dropped)
        at += end - start - 1
        labels[np.uint64(made)], offsets[np.uint64(made + 1)] = labels[each], at
        made += 1
    return made


@helper
def _write(output: _Output, made: int, size: int, pattern: int) -> int:
    at = output.offsets[np.uint64(made)]
    copy_run(output.prefix, 0, size, output.ranks, at)
    output.offsets[np.uint64(made + 1)], output.labels[np.uint64(made)] = (
        at + size,
        output.by_pattern[pattern],
    )
    return made + 1
