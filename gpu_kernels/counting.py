"""Support counting on the CPU: AND and popcount, over the lines that a prefix occupies."""

from typing import NamedTuple

import numpy as np

from .arrays import Int32s, Int64s, Words
from .bitmap import LINE, NO_ITEM, WORD, Bitmap, Extensions
from .jit import helper, kernel
from .lines import chosen, load, occupied, popcounts, store, total, zeros


class Holders(NamedTuple):
    """The transactions that hold a prefix, packed to the front of both arrays."""

    words: Words
    places: Int64s
    """Where in a column each packed line starts, or with weights each packed word."""


@kernel
def count_extensions(bitmap: Bitmap, extensions: Extensions, counts: Int64s) -> None:
    """Add the count of each wanted itemset to its place in `counts`.

    Neighbouring prefixes often differ only in their last item. What they share, the stem, is
    intersected once.
    """
    width = bitmap.columns.shape[1]
    stem = np.empty(width, np.uint64)
    holders = Holders(np.empty(width + LINE, np.uint64), np.empty(width + 1, np.int64))
    _count(bitmap.columns, bitmap.added, bitmap.weights, extensions, stem, holders, counts)


@helper
def _count(
    columns: Words,
    added: int,
    weights: Int64s | None,
    extensions: Extensions,
    stem: Words,
    holders: Holders,
    counts: Int64s,
) -> None:
    prefixes, starts, items, wanted = extensions
    stem_of, stem_length = -1, -1
    for group in range(len(prefixes)):
        first, end = starts[group], starts[group + 1]
        while first < end and not wanted[first]:
            first += 1
        if first == end:
            continue
        length = prefixes.shape[1]
        while length and prefixes[group, length - 1] == NO_ITEM:
            length -= 1
        shared = max(length - 1, 0)
        same_stem = shared == stem_length
        for place in range(shared if same_stem else 0):
            same_stem &= prefixes[group, place] == prefixes[stem_of, place]
        if not same_stem:
            _intersect(columns, prefixes[group], shared, stem)
            stem_of, stem_length = group, shared
        last = columns[prefixes[group, shared]] if length else stem
        if weights is None:
            positive, packed = _pack_lines(stem, last, added, holders)
            for each in range(first, end):
                if wanted[each]:
                    counts[each] += _overlap(columns[items[each]], holders, positive, packed)
        else:
            packed = _pack_words(stem, last, holders)
            for each in range(first, end):
                if wanted[each]:
                    counts[each] += _weigh(columns[items[each]], holders, packed, weights)


@helper
def _intersect(columns: Words, items: Int32s, length: int, into: Words) -> None:
    for word in range(len(into)):
        into[word] = ~np.uint64(0)
    for place in range(length):
        column = columns[items[place]]
        for word in range(0, len(into), LINE):
            store(into, word, load(into, word) & load(column, word))


@helper
def _pack_lines(stem: Words, last: Words, added: int, holders: Holders) -> tuple[int, int]:
    """Pack the lines that the two share. Gives how many count positively, and how many in all."""
    positive = packed = 0
    for word in range(0, len(stem), LINE):
        line = load(stem, word) & load(last, word)
        store(holders.words, packed * LINE, line)
        holders.places[np.uint64(packed)] = word
        packed += occupied(line)
        positive = packed if word < added else positive
    return positive, packed


@helper
def _overlap(column: Words, holders: Holders, positive: int, packed: int) -> int:
    words, places = holders
    tally = zeros()
    for line in range(positive):
        tally = tally + popcounts(load(words, line * LINE) & load(column, places[line]))
    for line in range(positive, packed):
        tally = tally - popcounts(load(words, line * LINE) & load(column, places[np.uint64(line)]))
    count: int = total(tally)
    return count


@helper
def _pack_words(stem: Words, last: Words, holders: Holders) -> int:
    packed = 0
    for word in range(len(stem)):
        bits = stem[word] & last[word]
        holders.words[np.uint64(packed)] = bits
        holders.places[np.uint64(packed)] = word
        packed += bits != 0
    return packed


@helper
def _weigh(column: Words, holders: Holders, packed: int, weights: Int64s) -> int:
    tally = zeros()
    for each in range(packed):
        word = holders.places[each]
        bits = holders.words[each] & column[np.uint64(word)]
        if bits != 0:
            for bit in range(0, WORD, LINE):
                tally = tally + chosen(load(weights, word * WORD + bit), bits >> np.uint64(bit))
    weight: int = total(tally)
    return weight
