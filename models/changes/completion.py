"""Greedy completion of a change's itemset, which the search keeps as short as it can."""

import numpy as np

from ...gpu_kernels.arrays import Int32s, Words
from ...gpu_kernels.bitmap import NO_ITEM
from ...gpu_kernels.cpu.tidsets import intersect
from ...gpu_kernels.jit import kernel
from .bitmap_slice import BitmapSlice, count_by_period
from .contrast import chi_squared, divergence, sides
from .search import CandidateChange

_NEARLY_ALL = 0.9  # Of the evidence, which a further item has to keep.
_SHARPER = 1.25
_CHANCE_GAIN = 3
_LEAST_BOND = 10  # Evidence that an item goes with the itemset that it is to join.
_TOO_COMMON = 0.75  # An item that most other transactions hold too says nothing.


@kernel
def complete_change(
    bitmap: BitmapSlice,
    uncovered: Words,
    candidate: CandidateChange,
    least_share: float,
    longest: int,
) -> Int32s:
    """Add each item that sharpens the change, or nearly always comes with it.

    Gives ids. The transactions that hold them are taken out of `uncovered`.
    """
    ids, searched, _, columns, starts, _, whole_sizes = bitmap
    sizes, counts = np.empty(len(whole_sizes), np.int64), np.empty(len(whole_sizes), np.int64)
    count_by_period(starts, uncovered, uncovered, sizes)
    slots, size = np.empty(longest, np.int32), len(candidate.slots)
    for place in range(size):
        slots[place] = candidate.slots[place]
    tidset = np.empty(len(uncovered), np.uint64)
    sign, high = (1, 0) if candidate.rising else (-1, 2)  # `high` is the side where it is frequent.
    least_count = least_share * sides(whole_sizes, whole_sizes, candidate.span)[high]

    while size < longest:
        intersect(columns, slots[:size], tidset, 0)
        for word in range(len(tidset)):
            tidset[word] &= uncovered[word]
        count_by_period(starts, tidset, tidset, counts)
        own = sides(counts, sizes, candidate.span)
        evidence, others = sign * divergence(*own), own[high + 1] - own[high]
        best, best_evidence = NO_ITEM, _NEARLY_ALL * evidence
        for slot in range(searched):
            count_by_period(starts, tidset, columns[slot], counts)
            joint = sides(counts, sizes, candidate.span)
            passed_over = joint[high] < least_count or chi_squared(*joint) < best_evidence / 2
            for place in range(size):
                passed_over |= slots[place] == slot
            score = 0.0 if passed_over else sign * divergence(*joint)
            if score <= best_evidence:
                continue
            count_by_period(starts, uncovered, columns[slot], counts)
            elsewhere = sides(counts, sizes, candidate.span)[high] - joint[high]
            bond = divergence(joint[high], own[high], elsewhere, others)
            telling = elsewhere < _TOO_COMMON * others and bond > _LEAST_BOND
            if telling or score > _SHARPER * evidence + _CHANCE_GAIN:
                best, best_evidence = slot, score
        if best == NO_ITEM:
            break
        slots[size] = best
        size += 1

    intersect(columns, slots[:size], tidset, 0)
    for word in range(len(uncovered)):
        uncovered[word] &= ~tidset[word]
    for place in range(size):
        slots[place] = ids[slots[place]]
    return slots[:size]
