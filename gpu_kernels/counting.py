"""Support counting on the CPU: AND and popcount, over the lines that a prefix occupies."""

from typing import NamedTuple

import numpy as np

from .arrays import Int32s, Int64s, Words
from .bitmap import LINE, NO_ITEM, WORD, Bitmap, Extensions
from .jit import helper, kernel
from .lines import chosen, load, lowest_bit, nonzero, popcounts, store, total, zeros


class Holders(NamedTuple):
    """The transactions that hold each start of the current prefix, as a stack of lines.

    Those of its first `d` items are the lines from `tops[d]` up to `tops[d + 1]`, none empty.
    """

    words: Words
    places: Int64s
    """Where in a column each line starts."""
    tops: Int64s
    items: Int32s


@kernel
def count_extensions(bitmap: Bitmap, extensions: Extensions, counts: Int64s) -> None:
    """Add the count of each wanted itemset to its place in `counts`.

    Neighbouring prefixes mostly start alike, and what they share is intersected once.
    """
    width, longest = bitmap.columns.shape[1], extensions.prefixes.shape[1]
    words = np.empty((longest + 1) * width + 2 * LINE, np.uint64)
    holders = Holders(
        words[-np.int64(words.ctypes.data // 8) % LINE :],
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
    prefixes, starts, items, wanted = extensions
    for group in range(len(prefixes)):
        first, end = np.uint64(starts[group]), np.uint64(starts[group + 1])
        while first < end and not wanted[first]:
            first += np.uint64(1)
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
            if wanted[each]:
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
    tally = zeros()
    for line in range(low, high):
        place = holders.places[line]
        left = nonzero(load(holders.words, np.int64(line) * LINE) & load(column, place))
        while left:
            step, left = lowest_bit(left), left & (left - np.uint64(1))
            bits = (
                holders.words[np.uint64(np.int64(line) * LINE + step)]
                & column[np.uint64(place + step)]
            )
            for bit in range(0, WORD, LINE):
                part = load(weights, (place + step) * WORD + bit)
                tally = tally + chosen(part, bits >> np.uint64(bit))
    weight: int = total(tally)
    return weight
