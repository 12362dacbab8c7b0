"""The counts of all pairs of slots, in a triangular matrix.

The pair of slots `a > b` is at `pair_row(a) + b`, so a new slot only lengthens the array.
"""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.jit import helper, kernel

PairCounts = Int32s | Int64s
"""Narrow unless rows have weights, since the array is often larger than the CPU's caches."""
NO_PAIRS = np.zeros(0, np.int32)


class Tails(NamedTuple):
    """The slots that may extend each node, rising, with the counts of that or bounds on them."""

    slots: Int32s
    bounds: Int64s
    """Negated where the slot is of use only as a lower one."""


@helper
def pair_row(slot: int) -> int:
    return slot * (slot - 1) >> 1


@helper
def pair_place(one: int, other: int) -> np.uint64:
    return np.uint64(pair_row(max(one, other)) + min(one, other))


@helper
def at_least(counts: PairCounts, threshold: int) -> int:
    found = 0
    for each in range(len(counts)):
        found += counts[each] >= threshold
    return found


@kernel
def frequent_pairs(pairs: PairCounts, counts: Int64s, threshold: int) -> tuple[Int64s, Tails]:
    """The lower and the higher slots that each slot is frequent with, as in `Nodes.spans`."""
    size = len(counts)
    lower, higher = np.zeros((2, size), np.int64)
    found = 0
    for slot in range(size):
        if counts[slot] >= threshold:
            lower[slot] = at_least(pairs[pair_row(slot) : pair_row(slot + 1)], threshold)
            found += lower[slot]
    partners = np.empty(found + 1, np.int32)
    found = 0
    for slot in range(size):
        row, end, other = pair_row(slot), found + lower[slot], 0
        while found < end:
            partners[np.uint64(found)] = other
            found += pairs[np.uint64(row + other)] >= threshold
            other += 1
    for each in range(found):
        higher[partners[each]] += 1

    tails = Tails(np.empty(2 * found, np.int32), np.empty(2 * found, np.int64))
    spans = np.empty((size, 4), np.int64)
    start = found = 0
    for slot in range(size):
        spans[slot, 0] = start
        spans[slot, 1] = spans[slot, 2] = spans[slot, 3] = start + lower[slot]
        for step in range(lower[slot]):
            partner = partners[found + step]
            count, mirror = pairs[pair_row(slot) + partner], spans[partner, 3]
            tails.slots[start + step], tails.bounds[start + step] = partner, count
            tails.slots[mirror], tails.bounds[mirror] = slot, count
            spans[partner, 3] += 1
        start, found = start + lower[slot] + higher[slot], found + lower[slot]
    return spans, tails
