"""The itemset that has changed most, by a beam search from the most changed items.

Common items can hide a large change, so all their pairs are starting points too, and so are the
genetic search's finds, which need not show in their items at all.
"""

from math import lgamma, log
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s, Words
from ...gpu_kernels.jit import helper, kernel
from .contrast import LEAST_ODDS_RATIO, SPANS, chi_squared, contrast, has_moved, sides
from .panel import COMMONEST, Panel, narrow, overlap, slots_of, tally

LONGEST = 6
_FALSE_ALARMS = 0.02  # A bound on the chance of one in a period. Far fewer happen.
_LOG_TESTS = log(2 * len(SPANS) / _FALSE_ALARMS)  # A rise and a fall, over each span.
_HARMONIC = sum(1 / rank for rank in range(1, COMMONEST + 1))
_BEAM = 4
_PROMISING = 3  # Evidence for each item after the first, for an itemset to be extended.
_WORTH_A_COUNT = 2.5  # Chi-squared against the oldest period, and then against all.


class Lead(NamedTuple):
    """A significant change, before its itemset is completed."""

    slots: Int32s
    """Empty if nothing has changed."""
    rising: bool
    span: int


@kernel
def strongest_change(
    panel: Panel, among: Words, finds: Int32s, least_share: float, longest: int
) -> Lead:
    """The change whose evidence, among some transactions, is furthest past what it needs."""
    _, searched, tried, columns, starts, everyone, whole_sizes = panel
    periods, commonest = len(whole_sizes), min(COMMONEST, searched)
    sizes, counts = np.empty(periods, np.int64), np.empty(periods, np.int64)
    tally(starts, among, among, sizes)
    holders, kept = np.empty(len(among), np.uint64), np.empty(len(among), np.uint64)
    # By size, the strongest itemsets and their evidence.
    beams = np.empty((LONGEST + 1, _BEAM, LONGEST), np.int32)
    scores = np.zeros((LONGEST + 1, _BEAM))
    itemset, best = np.empty(LONGEST, np.int32), np.empty(LONGEST, np.int32)
    best_size, best_margin, best_rising, best_span = 0, 0.0, False, 1

    # Each step tries a run of slots on a stem, and keeps what has more evidence than the stem.
    for step in range(commonest + len(finds) + _BEAM * (longest - 1)):
        first, least = 0, 0.0
        if step < commonest:
            itemset[0], size, end = step, min(step, 1), step if step else searched
        elif step < commonest + len(finds):
            size = slots_of(panel.ids[:searched], finds[step - commonest], itemset) - 1
            first = itemset[size]
            end = first + (size > 0)
        else:
            size, place = divmod(step - commonest - len(finds) + _BEAM, _BEAM)
            _copy(beams[size, place], itemset)
            least = scores[size, place]
            end = searched if least > _PROMISING * (size - 1) else 0
        if first >= end or size >= longest:
            continue
        narrow(columns, everyone, itemset[:size], holders)
        for word in range(len(among)):
            kept[word] = holders[word] & among[word]

        for slot in range(first, end):
            enough = max(_WORTH_A_COUNT, least / 2)
            if size and _against_oldest(starts, kept, columns[slot], sizes) <= enough:
                continue
            tally(starts, kept, columns[slot], counts)
            if chi_squared(*sides(counts, sizes, 1)) <= enough:
                continue
            evidence, span = contrast(counts, sizes)
            if abs(evidence) <= least:  # Which also passes over the stem's own slots.
                continue
            itemset[size] = slot
            _enter(beams[size + 1], scores[size + 1], itemset, abs(evidence))

            margin, rising = abs(evidence) - _LOG_TESTS, evidence > 0
            if margin <= best_margin:
                continue
            margin -= _log_ways(itemset[: size + 1], tried)
            new, new_size, old, old_size = sides(counts, sizes, span)
            if margin <= best_margin or not has_moved(
                new, new_size, old, old_size, rising, LEAST_ODDS_RATIO
            ):
                continue
            tally(starts, holders, columns[slot], counts)
            if _is_news(counts, whole_sizes, span, rising, least_share):
                best_size, best_margin, best_rising, best_span = size + 1, margin, rising, span
                _copy(itemset, best)
    return Lead(best[:best_size], best_rising, best_span)


@helper
def _against_oldest(starts: Int64s, holders: Words, column: Words, sizes: Int64s) -> float:
    oldest = len(sizes) - 1
    new = overlap(holders, column, starts[0], starts[1])
    old = overlap(holders, column, starts[oldest], starts[oldest + 1])
    return chi_squared(float(new), float(sizes[0]), float(old), float(sizes[oldest]))


@helper
def _log_ways(slots: Int32s, items: int) -> float:
    """The log of one over an itemset's part of the chance of a false alarm.

    Every itemset of the frequent items counts as tried, so the search may choose as it likes. Most
    of the chance goes to short itemsets, and half to those of the commonest items, where a change
    is hardest to see.
    """
    size, rank = len(slots), 1
    for slot in slots:
        rank = max(rank, slot + 1)
    ways = _log_choose(items, size)
    if rank <= COMMONEST:
        ways = min(ways, _log_choose(rank - 1, size - 1) + log(rank * _HARMONIC))
    return ways + log(2 * size * (size + 1))


@helper
def _log_choose(items: int, size: int) -> float:
    return lgamma(max(items, size) + 1) - lgamma(size + 1) - lgamma(max(items - size, 0) + 1)


@helper
def _enter(beam: Int32s, scores: Floats, itemset: Int32s, score: float) -> None:
    """Replace the weakest. An equal score is taken for the same itemset, by another path."""
    weakest = 0
    for place in range(_BEAM):
        if scores[place] == score:
            return
        if scores[place] < scores[weakest]:
            weakest = place
    if score > scores[weakest]:
        scores[weakest] = score
        _copy(itemset, beam[weakest])


@helper
def _is_news(counts: Int64s, sizes: Int64s, span: int, rising: bool, least_share: float) -> bool:
    """Whether the newest period shows the change, with no transaction left out."""
    _, _, old, old_size = sides(counts, sizes, span)
    new, new_size = float(counts[0]), float(sizes[0])
    frequent = max(new / new_size, old / old_size) >= least_share
    return frequent and has_moved(new, new_size, old, old_size, rising, LEAST_ODDS_RATIO)


@helper
def _copy(source: Int32s, target: Int32s) -> None:
    for place in range(LONGEST):
        target[place] = source[place]
