"""Contrast set mining: the itemset that has changed most, by beam search from single items.

Common items can hide a large change, so all their pairs are starting points too, and so are the
seeds: itemsets from the genetic search, whose change need not show in their items at all.
"""

from math import log
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s, Words
from ...gpu_kernels.cpu.tidsets import intersect
from ...gpu_kernels.jit import helper, kernel
from ..rules.significance import log_choose
from .bitmap_slice import COMMONEST, BitmapSlice, count_by_period, count_in, slots_of
from .contrast import LEAST_ODDS_RATIO, SPANS, chi_squared, contrast, has_moved, sides

LONGEST = 6
_FALSE_ALARMS = 0.02  # A bound on the chance of one in a period. Far fewer happen.
_LOG_TESTS = log(2 * len(SPANS) / _FALSE_ALARMS)  # A rise and a fall, over each span.
_HARMONIC = sum(1 / rank for rank in range(1, COMMONEST + 1))
_NEAR_MISS = 8.0  # The most evidence that an itemset may lack, and still be worth following.
_BEAM = 4
_PROMISING = 3  # Evidence for each item after the first, for an itemset to be extended.
_WORTH_A_COUNT = 2.5  # Chi-squared against the oldest period, and then against all.


class CandidateChange(NamedTuple):
    """A change, before its itemset is completed."""

    slots: Int32s
    """Empty if nothing has changed."""
    rising: bool
    span: int
    margin: float
    """Its evidence beyond what it needs. Negative for a near miss."""
    needed: float


@kernel
def strongest_change(
    bitmap: BitmapSlice, uncovered: Words, seeds: Int32s, least_share: float, longest: int
) -> CandidateChange:
    """The change whose evidence, in the uncovered transactions, is furthest past what it needs."""
    _, searched, tried, columns, starts, _, whole_sizes = bitmap
    periods, commonest = len(whole_sizes), min(COMMONEST, searched)
    sizes, counts = np.empty(periods, np.int64), np.empty(periods, np.int64)
    count_by_period(starts, uncovered, uncovered, sizes)
    tidset, kept = np.empty(len(uncovered), np.uint64), np.empty(len(uncovered), np.uint64)
    # By size, the strongest itemsets and their evidence.
    beams = np.empty((LONGEST + 1, _BEAM, LONGEST), np.int32)
    scores = np.zeros((LONGEST + 1, _BEAM))
    itemset, best = np.empty(LONGEST, np.int32), np.empty(LONGEST, np.int32)
    best_size, best_margin, best_rising, best_span = 0, -_NEAR_MISS, False, 1
    best_needed = 0.0

    # Each step tries a run of slots on a prefix, and keeps what has more evidence than the prefix.
    for step in range(commonest + len(seeds) + _BEAM * (longest - 1)):
        first, least = 0, 0.0
        if step < commonest:
            itemset[0], size, end = step, min(step, 1), step if step else searched
        elif step < commonest + len(seeds):
            size = slots_of(bitmap.ids[:searched], seeds[step - commonest], itemset) - 1
            first = itemset[size]
            end = first + (size > 0)
        else:
            size, place = divmod(step - commonest - len(seeds) + _BEAM, _BEAM)
            _copy(beams[size, place], itemset)
            least = scores[size, place]
            end = searched if least > _PROMISING * (size - 1) else 0
        if first >= end or size >= longest:
            continue
        intersect(columns, itemset[:size], tidset, 0)
        for word in range(len(uncovered)):
            kept[word] = tidset[word] & uncovered[word]

        for slot in range(first, end):
            enough = max(_WORTH_A_COUNT, least / 2)
            if size and _against_oldest(starts, kept, columns[slot], sizes) <= enough:
                continue
            count_by_period(starts, kept, columns[slot], counts)
            if chi_squared(*sides(counts, sizes, 1)) <= enough:
                continue
            evidence, span = contrast(counts, sizes)
            if abs(evidence) <= least:  # Which also passes over the prefix's own slots.
                continue
            itemset[size] = slot
            _enter(beams[size + 1], scores[size + 1], itemset, abs(evidence))

            margin, rising = abs(evidence) - _LOG_TESTS, evidence > 0
            if margin <= best_margin:
                continue
            margin -= _log_correction(itemset[: size + 1], tried)
            needed = abs(evidence) - margin
            new, new_size, old, old_size = sides(counts, sizes, span)
            # What most transactions hold is better told by what has taken its place.
            if margin > 0 and 2 * old > old_size:
                margin /= 4
            if margin <= best_margin or not has_moved(
                new, new_size, old, old_size, rising, LEAST_ODDS_RATIO
            ):
                continue
            count_by_period(starts, tidset, columns[slot], counts)
            if _is_news(counts, whole_sizes, span, rising, least_share):
                best_size, best_margin, best_rising, best_span = size + 1, margin, rising, span
                best_needed = needed
                _copy(itemset, best)
    return CandidateChange(best[:best_size], best_rising, best_span, best_margin, best_needed)


@helper
def _against_oldest(starts: Int64s, tidset: Words, column: Words, sizes: Int64s) -> float:
    oldest = len(sizes) - 1
    new = count_in(0, starts, tidset, column)
    old = count_in(oldest, starts, tidset, column)
    return chi_squared(float(new), float(sizes[0]), float(old), float(sizes[oldest]))


@helper
def _log_correction(slots: Int32s, items: int) -> float:
    """A weighted Bonferroni correction: the log of one over an itemset's part of the error rate.

    Every itemset of the frequent items counts as tried, so the search may choose as it likes. Most
    of the chance goes to short itemsets, and half to those of the commonest items, where a change
    is hardest to see.
    """
    size, rank = len(slots), 1
    for slot in slots:
        rank = max(rank, slot + 1)
    tests = log_choose(size, max(items - size, 0))
    if rank <= COMMONEST:
        tests = min(tests, log_choose(size - 1, max(rank - size, 0)) + log(rank * _HARMONIC))
    return tests + log(2 * size * (size + 1))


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
