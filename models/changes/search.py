"""The itemset that has changed most, by a beam search from the most changed items.

Common items can hide a large change, so all their pairs are starting points too, and so are the
genetic search's finds, which need not show in their items at all.
"""

from math import lgamma, log
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s, Words
from ...gpu_kernels.bitmap import NO_ITEM
from ...gpu_kernels.jit import helper, kernel
from .contrast import LEAST_ODDS_RATIO, SPANS, chi_squared, contrast, divergence, has_moved, sides
from .panel import COMMONEST, Panel, narrow, overlap, slots_of, tally

LONGEST = 6
_FALSE_ALARMS = 0.02  # A bound on the chance of one in a period. Far fewer happen.
_TESTS = 2 * len(SPANS)  # For each itemset: a rise and a fall, over each span.
_HARMONIC = sum(1 / rank for rank in range(1, COMMONEST + 1))
_BEAM = 4
_PROMISING = 3  # Evidence for each item after the first, for an itemset to be extended.
_WORTH_A_COUNT = 2.5  # Chi-squared against the oldest period, and then against all.
_LEAST_BOND = 10  # Evidence that an item goes with the itemset that it is to join.


class Found(NamedTuple):
    slots: Int32s
    """Empty if nothing has changed."""
    rising: bool
    newest: int
    """Its count in the newest period."""
    overall: int
    """And in all of them."""
    baseline: float
    left_out: float
    """The largest share of any period that is now left out."""


class _State(NamedTuple):
    """Row `k` of the beam has the best itemsets of `k` items. Row 0 has the best of all, first."""

    itemsets: Int32s
    scores: Floats
    keys: Words
    """One for each itemset, whatever the order of its items."""
    best_size: Int64s
    least_share: float
    among: Words
    sizes: Int64s
    """Of `among`, by period."""
    holders: Words
    counts: Int64s


@kernel
def strongest_change(
    panel: Panel, among: Words, finds: Int32s, least_share: float, longest: int
) -> Found:
    """The strongest change among some transactions, from which its own are then taken out."""
    periods, slots = len(panel.sizes), panel.searched
    state = _State(
        np.zeros((LONGEST + 1, _BEAM + 1, LONGEST), np.int32),
        np.zeros((LONGEST + 1, _BEAM + 1)),
        np.zeros((LONGEST + 1, _BEAM + 1), np.uint64),
        np.zeros(1, np.int64),
        least_share,
        among,
        np.empty(periods, np.int64),
        np.empty(len(among), np.uint64),
        np.empty(periods, np.int64),
    )
    tally(panel, among, among, state.sizes)
    # One call for all the starting points, since each call is compiled in place.
    stem, commonest = np.zeros(LONGEST, np.int32), min(COMMONEST, slots)
    for step in range(commonest + len(finds) + _BEAM * (longest - 1)):
        first, least = 0, 0.0
        if step < commonest:
            stem[0], size, end = step, min(step, 1), step if step else slots
        elif step < commonest + len(finds):
            size = slots_of(panel.ids[:slots], finds[step - commonest], stem) - 1
            first = stem[size]
            end = first + (size > 0)
        else:
            size, place = divmod(step - commonest - len(finds) + _BEAM, _BEAM)
            for each in range(size):
                stem[each] = state.itemsets[size, place, each]
            least = state.scores[size, place]
            end = slots if least > _PROMISING * (size - 1) else 0
        if first < end and size < longest:
            _extend(panel, state, stem[:size], first, end, least)
    size, evidence, span = _named(panel, state, longest)
    best, counts, left_out = state.itemsets[0, 0, :size], state.counts, 0.0
    narrow(panel, panel.everyone, best, state.holders)
    tally(panel, state.holders, state.holders, counts)
    for word in range(len(among) if size else 0):
        among[word] &= ~state.holders[word]
    for period in range(periods):
        kept = overlap(among, among, panel.starts[period], panel.starts[period + 1])
        left_out = max(left_out, 1 - kept / panel.sizes[period])
    new, _, old, old_size = sides(counts, panel.sizes, span)
    return Found(best, evidence > 0, counts[0], int(new + old), old / old_size, left_out)


@helper
def _named(panel: Panel, state: _State, longest: int) -> tuple[int, float, int]:
    """Complete the best itemset. Gives its size, its evidence and its span."""
    best, size = state.itemsets[0, 0], state.best_size[0]
    narrow(panel, state.among, best[:size], state.holders)
    tally(panel, state.holders, state.among, state.counts)
    evidence, span = contrast(state.counts, state.sizes)
    while 0 < size < longest:
        slot = _companion(panel, state, best[:size], evidence, span)
        if slot == NO_ITEM:
            break
        best[size] = slot
        size += 1
    return size, evidence, span


@helper
def _extend(panel: Panel, state: _State, stem: Int32s, first: int, end: int, least: float) -> None:
    """Try a run of slots on the stem, and keep those whose evidence is above `least`."""
    starts, sizes, counts, size = panel.starts, state.sizes, state.counts, len(stem) + 1
    narrow(panel, state.among, stem, state.holders)
    new_size, old_size, oldest = float(sizes[0]), float(sizes[-1]), len(sizes) - 1
    stem_key, last = np.uint64(0), 0
    for each in stem:
        stem_key, last = stem_key + _key(each), max(last, each)
    for slot in range(first, end):
        column = panel.columns[slot]
        new = overlap(state.holders, column, 0, starts[1])
        old = overlap(state.holders, column, starts[oldest], starts[oldest + 1])
        if size > 1 and chi_squared(new, new_size, old, old_size) <= max(_WORTH_A_COUNT, least / 2):
            continue
        tally(panel, state.holders, column, counts)
        if chi_squared(*sides(counts, sizes, 1)) <= max(_WORTH_A_COUNT, least / 2):
            continue
        evidence, span = contrast(counts, sizes)
        if abs(evidence) <= least or _holds(stem, slot):
            continue
        _enter(state, stem, slot, stem_key + _key(slot), abs(evidence))
        if abs(evidence) < state.scores[0, 0] + log(_TESTS / _FALSE_ALARMS):
            continue
        margin = abs(evidence) - _needed(size, max(last, slot) + 1, panel.tried)
        if margin > state.scores[0, 0] and _is_news(panel, state, stem, slot, evidence > 0, span):
            state.scores[0, 0], state.best_size[0] = margin, size
            _write(state.itemsets[0, 0], stem, slot)


@helper
def _needed(size: int, rank: int, items: int) -> float:
    """The evidence that is significant, for an itemset of the first `rank` slots.

    Every itemset of the frequent items counts as tried, so the search may choose as it likes. They
    share out the chance of a false alarm unevenly: most goes to short itemsets, and half to those
    of the commonest items, where a change is hardest to see.
    """
    ways = _log_ways(items, size)
    if rank <= COMMONEST:
        ways = min(ways, _log_ways(rank - 1, size - 1) + log(rank * _HARMONIC))
    return ways + log(2 * size * (size + 1) * _TESTS / _FALSE_ALARMS)


@helper
def _log_ways(items: int, size: int) -> float:
    return lgamma(max(items, size) + 1) - lgamma(size + 1) - lgamma(max(items - size, 0) + 1)


@helper
def _enter(state: _State, stem: Int32s, slot: int, key: np.uint64, score: float) -> None:
    """Put an itemset in the place of the beam's weakest, if it is stronger, and new."""
    size, weakest = len(stem) + 1, 0
    for place in range(_BEAM):
        if state.keys[size, place] == key:
            return
        if state.scores[size, place] < state.scores[size, weakest]:
            weakest = place
    if score > state.scores[size, weakest]:
        state.scores[size, weakest], state.keys[size, weakest] = score, key
        _write(state.itemsets[size, weakest], stem, slot)


@helper
def _is_news(panel: Panel, state: _State, stem: Int32s, slot: int, rising: bool, span: int) -> bool:
    """Whether the change is large and of a frequent itemset, also over all the transactions."""
    counts, holders = state.counts, state.holders
    new, new_size, old, old_size = sides(counts, state.sizes, span)
    if not has_moved(new, new_size, old, old_size, rising, LEAST_ODDS_RATIO):
        return False
    narrow(panel, panel.everyone, stem, holders)
    tally(panel, holders, panel.columns[slot], counts)
    narrow(panel, state.among, stem, holders)
    _, _, old, old_size = sides(counts, panel.sizes, span)
    new, new_size = float(counts[0]), float(panel.sizes[0])
    frequent = max(new / new_size, old / old_size) >= state.least_share
    return frequent and has_moved(new, new_size, old, old_size, rising, LEAST_ODDS_RATIO)


@helper
def _companion(panel: Panel, state: _State, stem: Int32s, evidence: float, span: int) -> int:
    """An item that belongs in the change's name: it sharpens it, or nearly always comes with it."""
    counts, sizes, rising = state.counts, state.sizes, evidence > 0
    narrow(panel, state.among, stem, state.holders)
    tally(panel, state.holders, state.among, counts)
    own = sides(counts, sizes, span)
    least = abs(divergence(*own))
    high = 0 if rising else 2  # The side on which the itemset is the more frequent.
    best, best_score = NO_ITEM, 0.9 * least
    for slot in range(panel.searched):
        tally(panel, state.holders, panel.columns[slot], counts)
        joint = sides(counts, sizes, span)
        if chi_squared(*joint) < best_score / 2:
            continue
        score = divergence(*joint) * (1 if rising else -1)
        if score <= best_score or _holds(stem, slot):
            continue
        if not _is_news(panel, state, stem, slot, rising, span):
            continue
        tally(panel, state.among, panel.columns[slot], counts)
        elsewhere = sides(counts, sizes, span)[high] - joint[high]
        bond = divergence(joint[high], own[high], elsewhere, own[high + 1] - own[high])
        telling = elsewhere < 0.75 * (own[high + 1] - own[high]) and bond > _LEAST_BOND
        if telling or score > 1.25 * least + 3:
            best, best_score = slot, score
    return best


@helper
def _key(slot: int) -> np.uint64:
    mixed = np.uint64(slot + 1) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)


@helper
def _holds(slots: Int32s, slot: int) -> bool:
    found = False
    for each in slots:
        found |= each == slot
    return found


@helper
def _write(itemset: Int32s, stem: Int32s, slot: int) -> None:
    for place in range(len(stem)):
        itemset[place] = stem[place]
    itemset[len(stem)] = slot
