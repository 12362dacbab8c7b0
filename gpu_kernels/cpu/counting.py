"""Support counting on the CPU: tidset intersection, over the lines that a prefix occupies."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Int32s, Int64s, Words
from ..bitmap import LINE, NO_ITEM, WORD, Bitmap, Extensions, aligned
from ..jit import helper, kernel
from ..lines import (
    LINE_ITEMS,
    chosen,
    load,
    lowest_bit,
    nonzero,
    popcount,
    popcounts,
    repeated,
    store,
    total,
    zeros,
)
from .tidsets import intersect, overlap

_NARROW = 32 * LINE
_BATCH_WORDS = 2**11
_DENSE = 4  # Bits in a word, from which its 64 weights are sooner masked than picked one by one.
_SAMPLED = 8  # One word in so many tells how dense a tidset is.
# For each byte, a line that starts with the places of its set bits.
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(LINE_ITEMS) & 1, kind="stable").astype(
    np.int32
)


class TidsetStack(NamedTuple):
    """The transactions that hold each start of the current prefix, as a stack of lines.

    Those of its first `d` items are the lines from `tops[d]` up to `tops[d + 1]`, none empty.
    """

    words: Words
    places: Int64s
    """Where in a column each line starts."""
    tops: Int64s
    items: Int32s


class _Occupied(NamedTuple):
    """Room for one tidset, of which only the words at the listed places are read."""

    words: Words
    places: Int32s


def count_extensions(bitmap: Bitmap, extensions: Extensions, counts: Int64s) -> None:
    """Add the count of each itemset to its place in `counts`."""
    if bitmap.weights is None and bitmap.columns.shape[1] <= _NARROW:
        _count_narrow(bitmap.columns, bitmap.added, *extensions, counts)
    else:
        _count_wide(bitmap, extensions, counts)


@kernel
def _count_narrow(
    columns: Words, added: int, prefixes: Int32s, starts: Int64s, items: Int32s, counts: Int64s
) -> None:
    """A few lines cost less than a mispredicted branch, so here none is skipped or shared.

    A batch of prefixes is intersected first, and then one loop runs over all of their items.
    """
    width = columns.shape[1]
    room = _BATCH_WORDS // max(width, 1)
    tidsets, ends = aligned(np.empty(_BATCH_WORDS + LINE, np.uint64)), np.empty(room + 1, np.int64)
    group, added = 0, min(added, width)
    while group < len(prefixes):
        first, filled = np.uint64(starts[group]), 0
        while group < len(prefixes) and filled < room:
            if starts[group + 1] > starts[group]:
                intersect(columns, prefixes[group], tidsets, filled * width)
                ends[filled] = starts[group + 1]
                filled += 1
            group += 1
        filled = 0
        for each in range(first, np.uint64(starts[group])):
            column, own = items[each] * width, filled * width
            gained = overlap(tidsets, own, columns, column, 0, added)
            counts[each] += total(gained - overlap(tidsets, own, columns, column, added, width))
            filled += np.int64(each) + 1 == ends[np.uint64(filled)]


@kernel
def _count_wide(bitmap: Bitmap, extensions: Extensions, counts: Int64s) -> None:
    """Neighbouring prefixes mostly start alike, and what they share is intersected once."""
    width, longest = bitmap.columns.shape[1], extensions.prefixes.shape[1]
    words = aligned(np.empty((longest + 1) * width + 2 * LINE, np.uint64))
    tidsets = TidsetStack(
        words,
        np.empty(len(words) // LINE, np.int64),
        np.zeros(longest + 2, np.int64),
        np.full(longest + 1, NO_ITEM, np.int32),
    )
    for word in range(width):
        tidsets.words[word], tidsets.places[word // LINE] = ~np.uint64(0), word // LINE * LINE
    tidsets.tops[1] = width // LINE
    occupied = _Occupied(np.empty(width, np.uint64), np.empty(width + LINE_ITEMS, np.int32))
    _count(bitmap.columns, bitmap.added, bitmap.weights, extensions, tidsets, occupied, counts)


@helper
def _count(
    columns: Words,
    added: int,
    weights: Int64s | None,
    extensions: Extensions,
    tidsets: TidsetStack,
    occupied: _Occupied,
    counts: Int64s,
) -> None:
    prefixes, starts, items = extensions
    for group in range(len(prefixes)):
        first, end = np.uint64(starts[group]), np.uint64(starts[group + 1])
        if first == end:
            continue
        shared = length = 0
        for place in range(prefixes.shape[1]):
            item = prefixes[group, place]
            shared += (shared == place) & (item == tidsets.items[place]) & (item != NO_ITEM)
            length += item != NO_ITEM
            tidsets.items[place] = item
        for depth in range(shared, length):
            _push(tidsets, depth, columns[np.uint32(tidsets.items[depth])])
        low, high = np.uint64(tidsets.tops[length]), np.uint64(tidsets.tops[length + 1])
        for each in range(first, end if high > low else first):
            column = columns[np.uint32(items[each])]
            if weights is None:
                counts[each] += _count_lines(column, tidsets, low, high, added)
            else:
                size = _list_occupied(column, tidsets, low, high, occupied)
                counts[each] += _weigh(occupied, size, weights)


@helper
def _push(tidsets: TidsetStack, depth: int, column: Words) -> None:
    """Push the lines that the first `depth` items share with the column."""
    words, places, tops, _ = tidsets
    top = tops[np.uint64(depth + 1)]
    for line in range(np.uint64(tops[np.uint64(depth)]), np.uint64(top)):
        bits = load(words, np.int64(line) * LINE) & load(column, places[line])
        store(words, top * LINE, bits)
        places[np.uint64(top)] = places[line]
        top += nonzero(bits) != 0
    tops[np.uint64(depth + 2)] = top


@helper
def _count_lines(
    column: Words, tidsets: TidsetStack, low: np.uint64, high: np.uint64, added: int
) -> int:
    tally = zeros()
    for line in range(low, high):
        place = tidsets.places[line]
        found = popcounts(load(tidsets.words, np.int64(line) * LINE) & load(column, place))
        tally = tally + found if place < added else tally - found
    count: int = total(tally)
    return count


@helper
def _list_occupied(
    column: Words, tidsets: TidsetStack, low: np.uint64, high: np.uint64, occupied: _Occupied
) -> int:
    """Intersect some lines with the column, and give the number of words that are not zero."""
    size = 0
    for line in range(low, high):
        place = tidsets.places[line]
        bits = load(tidsets.words, np.int64(line) * LINE) & load(column, place)
        store(occupied.words, place, bits)
        held = nonzero(bits)
        steps = load(_SET_BITS, np.int64(held) * LINE_ITEMS)
        store(occupied.places, size, steps + repeated(np.int32(place)))
        size += popcount(held)
    return size


@helper
def _weigh(occupied: _Occupied, size: int, weights: Int64s) -> int:
    """The total weight of the bits in the first `size` listed words, which are used up."""
    words, places = occupied
    beyond_sparse = 0
    for each in range(0, size, _SAMPLED):
        beyond_sparse += popcount(words[np.uint32(places[each])]) - _DENSE
    if beyond_sparse < 0:
        return _weigh_by_bit(occupied, size, weights)
    even = odd = zeros()
    for each in range(size):
        bits, first = words[np.uint32(places[each])], places[each] * WORD
        even = even + _weigh_half(weights, first, bits)
        odd = odd + _weigh_half(weights, first + WORD // 2, bits >> np.uint64(WORD // 2))
    weight: int = total(even + odd)
    return weight


@helper
def _weigh_by_bit(occupied: _Occupied, size: int, weights: Int64s) -> int:
    """A word's last bit is hard to predict, so each round takes one from every word left."""
    words, places = occupied
    weight = 0
    while size:
        left = 0
        for each in range(size):
            place = np.uint32(places[each])
            bits = words[place]
            weight += weights[np.uint64(np.int64(place) * WORD + lowest_bit(bits))]
            words[place] = bits = bits & (bits - np.uint64(1))
            places[np.uint64(left)] = place
            left += bits != 0
        size = left
    return weight


@helper
def _weigh_half(weights: Int64s, first: int, bits: np.uint64) -> Any:
    """Summed apart from the tally, so that the additions of many words overlap."""
    tally = zeros()
    for bit in range(0, WORD // 2, LINE):
        tally = tally + chosen(load(weights, first + bit), bits >> np.uint64(bit))
    return tally
