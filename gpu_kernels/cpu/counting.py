"""Support counting on the CPU: AND and popcount, over the lines that a prefix occupies."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Int32s, Int64s, Words
from ..bitmap import LINE, NO_ITEM, WORD, Bitmap, Extensions, aligned
from ..jit import helper, kernel
from ..lines import chosen, load, lowest_bit, nonzero, ones, popcounts, store, total, zeros

_NARROW = 32 * LINE
_BATCH_WORDS = 2**11


class Holders(NamedTuple):
    """The transactions that hold each start of the current prefix, as a stack of lines.

    Those of its first `d` items are the lines from `tops[d]` up to `tops[d + 1]`, none empty.
    """

    words: Words
    places: Int64s
    """Where in a column each line starts."""
    tops: Int64s
    items: Int32s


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
    holders, ends = aligned(np.empty(_BATCH_WORDS + LINE, np.uint64)), np.empty(room + 1, np.int64)
    group, added = 0, min(added, width)
    while group < len(prefixes):
        first, held = np.uint64(starts[group]), 0
        while group < len(prefixes) and held < room:
            if starts[group + 1] > starts[group]:
                _intersect(columns, prefixes[group], holders, held * width)
                ends[held] = starts[group + 1]
                held += 1
            group += 1
        held = 0
        for each in range(first, np.uint64(starts[group])):
            column, own, tally = items[each] * width, held * width, zeros()
            for word in range(0, added, LINE):
                tally = tally + popcounts(load(holders, own + word) & load(columns, column + word))
            for word in range(added, width, LINE):
                tally = tally - popcounts(load(holders, own + word) & load(columns, column + word))
            counts[each] += total(tally)
            held += np.int64(each) + 1 == ends[np.uint64(held)]


@helper
def _intersect(columns: Words, prefix: Int32s, into: Words, at: int) -> None:
    width, length = columns.shape[1], 0
    while length < len(prefix) and prefix[np.uint64(length)] != NO_ITEM:
        length += 1
    for word in range(0, width, 2 * LINE):
        second = min(word + LINE, width - LINE)
        one = other = ones()
        for place in range(length):
            one = one & load(columns, prefix[place] * width + word)
            other = other & load(columns, prefix[place] * width + second)
        store(into, at + word, one)
        store(into, at + second, other)


@kernel
def _count_wide(bitmap: Bitmap, extensions: Extensions, counts: Int64s) -> None:
    """Neighbouring prefixes mostly start alike, and what they share is intersected once."""
    width, longest = bitmap.columns.shape[1], extensions.prefixes.shape[1]
    words = aligned(np.empty((longest + 1) * width + 2 * LINE, np.uint64))
    holders = Holders(
        words,
        np.empty(len(words) // LINE, np.int64),
        np.zeros(longest + 2, np.int64),
        np.full(longest + 1, NO_ITEM, np.int32),
    )
    for word in range(width):
        holders.words[word], holders.places[word // LINE] = ~np.uint64(0), word // LINE * LINE
    holders.tops[1] = width // LINE
    _count(bitmap.columns, bitmap.added, bitmap.weights, extensions, holders, counts)


@helper
def _count(
    columns: Words,
    added: int,
    weights: Int64s | None,
    extensions: Extensions,
    holders: Holders,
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
            shared += (shared == place) & (item == holders.items[place]) & (item != NO_ITEM)
            length += item != NO_ITEM
            holders.items[place] = item
        for depth in range(shared, length):
            _narrow(holders, depth, columns[np.uint32(holders.items[depth])])
        low, high = np.uint64(holders.tops[length]), np.uint64(holders.tops[length + 1])
        for each in range(first, end if high > low else first):
            column = columns[np.uint32(items[each])]
            if weights is None:
                counts[each] += _overlap(column, holders, low, high, added)
            else:
                counts[each] += _weigh(column, holders, low, high, weights)


@helper
def _narrow(holders: Holders, depth: int, column: Words) -> None:
    """Push the lines that the first `depth` items share with the column."""
    words, places, tops, _ = holders
    top = tops[np.uint64(depth + 1)]
    for line in range(np.uint64(tops[np.uint64(depth)]), np.uint64(top)):
        bits = load(words, np.int64(line) * LINE) & load(column, places[line])
        store(words, top * LINE, bits)
        places[np.uint64(top)] = places[line]
        top += nonzero(bits) != 0
    tops[np.uint64(depth + 2)] = top


@helper
def _overlap(column: Words, holders: Holders, low: np.uint64, high: np.uint64, added: int) -> int:
    tally = zeros()
    for line in range(low, high):
        place = holders.places[line]
        found = popcounts(load(holders.words, np.int64(line) * LINE) & load(column, place))
        tally = tally + found if place < added else tally - found
    count: int = total(tally)
    return count


@helper
def _weigh(
    column: Words, holders: Holders, low: np.uint64, high: np.uint64, weights: Int64s
) -> int:
    even = odd = zeros()
    for line in range(low, high):
        own, place = np.int64(line) * LINE, holders.places[line]
        left = nonzero(load(holders.words, own) & load(column, place))
        while left:
            step, left = lowest_bit(left), left & (left - np.uint64(1))
            bits = holders.words[np.uint64(own + step)] & column[np.uint64(place + step)]
            first = (place + step) * WORD
            even = even + _weigh_half(weights, first, bits)
            odd = odd + _weigh_half(weights, first + WORD // 2, bits >> np.uint64(WORD // 2))
    weight: int = total(even + odd)
    return weight


@helper
def _weigh_half(weights: Int64s, first: int, bits: np.uint64) -> Any:
    """Summed apart from the tally, so that the additions of many words overlap."""
    tally = zeros()
    for bit in range(0, WORD // 2, LINE):
        tally = tally + chosen(load(weights, first + bit), bits >> np.uint64(bit))
    return tally
