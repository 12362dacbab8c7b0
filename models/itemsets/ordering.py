"""A report's order: a counting sort by count, then a radix sort of ties on packed integers."""

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ...gpu_kernels.jit import kernel
from ...gpu_kernels.lines import prefetch
from .expansion import Labelled, expand
from .levels import Patterns
from .query import Query

_LOW_MULTIPLICITY = 3  # Below so many itemsets a tie, sorting beats reading patterns together.
_SPREAD, _FREE_SPREAD = 8, 2**13  # Values for each count, and in any case, that are cheap to pass.


def in_order(
    patterns: Patterns, labels: Int64s, order: Int64s, counts: Int64s, query: Query, names: int
) -> Labelled:
    """The itemsets to list. `order` has the patterns by falling count, and `counts` are theirs."""
    if not np.bitwise_or.reduce(patterns.codes) & 1:
        itemsets = Labelled(
            patterns.offsets[:-1], patterns.offsets[1:], patterns.codes >> 1, labels
        )
        _break_ties(order, counts, itemsets, names)
    elif patterns.multiplicities.sum() < _LOW_MULTIPLICITY * (
        len(order) - len(changes := np.diff(counts).nonzero()[0])
    ):
        itemsets = expand(patterns, labels, order, np.arange(len(order) + 1), query.max_size)
        counts = counts.repeat(patterns.multiplicities[order].astype(np.int64))
        order = np.arange(len(counts))
        _break_ties(order, counts, itemsets, names)
    else:
        runs = np.concatenate(([0], changes + 1, [len(order)]))
        itemsets = expand(patterns, labels, order, runs, query.max_size)
        if query.min_size == 1:
            return itemsets
        order = np.arange(len(itemsets.labels))
    if query.min_size > 1:
        order = order[(itemsets.ends - itemsets.starts)[order] >= query.min_size]
    return itemsets.take(order)


def by_falling_count(counts: Int64s) -> Int64s:
    """The order, with ties as they were.

    Sorting them with their places packed in is much faster than argsort. Where both do not fit in
    one integer, the lowest bits are left to a second sort, which is seldom needed.
    """
    bits = len(counts).bit_length()
    order, lowest, highest = _counting_sort(counts)
    if len(order) == len(counts):
        return order
    lost, below = max((highest - lowest).bit_length() + bits - 63, 0), highest - counts
    keys = below >> lost << bits | np.arange(len(counts))
    keys.sort()
    order = keys & (1 << bits) - 1
    alike = np.flatnonzero(keys[1:] ^ keys[:-1] < 1 << bits) if lost else order[:0]
    if (below[order[alike]] > below[order[alike + 1]]).any():
        return order[below[order].argsort(kind="stable")]
    return order


@kernel
def _counting_sort(counts: Int64s) -> tuple[Int64s, int, int]:
    """The order by a counting sort, or none if the counts lie too far apart. And their range."""
    lowest, highest = 2**63 - 1, 0
    for each in range(len(counts)):
        lowest, highest = min(lowest, counts[each]), max(highest, counts[each])
    if not 0 <= highest - lowest < _SPREAD * len(counts) + _FREE_SPREAD:
        return np.empty(0, np.int64), lowest, highest
    ends, order, end = np.zeros(highest - lowest + 1, np.int32), np.empty(len(counts), np.int64), 0
    for count in counts:
        ends[np.uint64(highest - count)] += 1
    for rank in range(len(ends)):
        ends[rank], end = end, end + ends[rank]
    for each, count in enumerate(counts):
        order[np.uint32(ends[np.uint64(highest - count)])] = each
        ends[np.uint64(highest - count)] += 1
    return order, lowest, highest


def _break_ties(order: Int64s, counts: Int64s, itemsets: Labelled, names: int) -> None:
    """Sort distinct itemsets by their codes, within each run of `order` whose counts are equal.

    Each round packs the run's number, the next few items and the place within the run into one
    integer, and leaves only what is still tied to the next.
    """
    places, keys = np.arange(len(order)), counts
    bits, depth = names.bit_length(), 0
    while True:
        places, runs, longest = _ties(places, keys)
        if not len(places):
            return
        place_bits = longest.bit_length()
        fitting = (63 - (len(runs) - 1).bit_length() - place_bits) // bits
        keys = _pack(order, places, runs, itemsets, (depth, fitting, bits, place_bits))
        keys.sort()
        _unpack(order, places, runs, keys, place_bits)
        depth += fitting


@kernel
def _ties(places: Int64s, keys: Int64s) -> tuple[Int64s, Int64s, int]:
    """The places whose key equals a neighbour's, the bounds of their runs, and the longest run."""
    tied, runs = np.empty(len(keys), np.int64), np.zeros(len(keys) // 2 + 2, np.int64)
    found = number = longest = 0
    as_before = False
    for each in range(len(keys)):
        as_next = each + 1 < len(keys) and keys[each] == keys[each + 1]
        tied[np.uint64(found)] = places[each]
        found += as_before | as_next
        runs[np.uint64(number + 1)] = found
        number += as_before & ~as_next
        as_before = as_next
    for run in range(number):
        longest = max(longest, runs[run + 1] - runs[run])
    return tied[:found], runs[: number + 1], longest


@kernel
def _pack(
    order: Int64s,
    places: Int64s,
    runs: Int64s,
    itemsets: Labelled,
    layout: tuple[int, int, int, int],
) -> Int64s:
    """An itemset that has ended sorts first."""
    depth, fitting, bits, place_bits = layout
    starts, ends, codes, _ = itemsets
    keys, last = np.empty(len(places), np.int64), len(places) - 1
    for run in range(len(runs) - 1):
        for each in range(runs[run], runs[run + 1]):
            soon, later = order[places[min(each + 6, last)]], order[places[min(each + 12, last)]]
            prefetch(codes, starts[soon] + depth)
            prefetch(starts, later)
            itemset = np.uint64(order[np.uint64(places[each])])
            start = starts[itemset] + depth
            end = max(start, min(start + fitting, ends[itemset]))
            key = run
            for place in range(np.uint64(start), np.uint64(end)):
                key = (key << bits) + codes[place] + 1
            keys[each] = (key << bits * (start + fitting - end) + place_bits) + each - runs[run]
    return keys


@kernel
def _unpack(order: Int64s, places: Int64s, runs: Int64s, keys: Int64s, place_bits: int) -> None:
    """Apply the sorted keys to the order, and take the places out of them."""
    before = np.empty(len(places), np.int64)
    for each, place in enumerate(places):
        before[each] = order[np.uint64(place)]
    for run in range(len(runs) - 1):
        for each in range(np.uint64(runs[run]), np.uint64(runs[run + 1])):
            source = runs[run] + (keys[each] & (1 << place_bits) - 1)
            order[np.uint64(places[each])] = before[np.uint64(source)]
            keys[each] >>= place_bits
