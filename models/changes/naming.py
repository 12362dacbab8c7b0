"""Completing a change's itemset, which the search keeps as short as it can."""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Words
from ...gpu_kernels.bitmap import NO_ITEM
from ...gpu_kernels.jit import kernel
from .contrast import chi_squared, divergence, sides
from .panel import Panel, narrow, tally
from .search import Lead

_NEARLY_ALL = 0.9  # Of the evidence, which a further item has to keep.
_SHARPER = 1.25
_CHANCE_GAIN = 3
_LEAST_BOND = 10  # Evidence that an item goes with the itemset that it is to join.
_TOO_COMMON = 0.75  # An item that most other transactions hold too says nothing.


class Named(NamedTuple):
    ids: Int32s
    newest: int
    """Its count in the newest period."""
    overall: int
    baseline: float


@kernel
def name_change(panel: Panel, among: Words, lead: Lead, least_share: float, longest: int) -> Named:
    """Add each item that sharpens the change, or nearly always comes with it.

    The transactions that hold the result are taken out of `among`.
    """
    ids, searched, _, columns, starts, everyone, whole_sizes = panel
    sizes, counts = np.empty(len(whole_sizes), np.int64), np.empty(len(whole_sizes), np.int64)
    tally(starts, among, among, sizes)
    slots, size = np.empty(longest, np.int32), len(lead.slots)
    for place in range(size):
        slots[place] = lead.slots[place]
    holders = np.empty(len(among), np.uint64)
    sign, high = (1, 0) if lead.rising else (-1, 2)  # `high` is the side where it is frequent.
    least_count = least_share * sides(whole_sizes, whole_sizes, lead.span)[high]

    while size < longest:
        narrow(columns, among, slots[:size], holders)
        tally(starts, holders, holders, counts)
        own = sides(counts, sizes, lead.span)
        evidence, others = sign * divergence(*own), own[high + 1] - own[high]
        best, best_evidence = NO_ITEM, _NEARLY_ALL * evidence
        for slot in range(searched):
            tally(starts, holders, columns[slot], counts)
            joint = sides(counts, sizes, lead.span)
            passed_over = joint[high] < least_count or chi_squared(*joint) < best_evidence / 2
            for place in range(size):
                passed_over |= slots[place] == slot
            score = 0.0 if passed_over else sign * divergence(*joint)
            if score <= best_evidence:
                continue
            tally(starts, among, columns[slot], counts)
            elsewhere = sides(counts, sizes, lead.span)[high] - joint[high]
            bond = divergence(joint[high], own[high], elsewhere, others)
            telling = elsewhere < _TOO_COMMON * others and bond > _LEAST_BOND
            if telling or score > _SHARPER * evidence + _CHANCE_GAIN:
                best, best_evidence = slot, score
        if best == NO_ITEM:
            break
        slots[size] = best
        size += 1

    narrow(columns, everyone, slots[:size], holders)
    tally(starts, holders, holders, counts)
    for word in range(len(among)):
        among[word] &= ~holders[word]
    for place in range(size):
        slots[place] = ids[slots[place]]
    new, _, old, old_size = sides(counts, whole_sizes, lead.span)
    return Named(slots[:size], counts[0], int(new + old), old / old_size)
