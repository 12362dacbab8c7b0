"""Each item's strongest neighbours, found anew or updated after some baskets have come and gone.

No table of all pairs is kept. A list has spare entries, so that it is seldom counted again when
some fall out: Yi, Yu, Yang, Xia and Chen, "Efficient maintenance of materialized top-k views".
"""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import prefetch
from ..data.rows import DROPPED

LISTED, KEPT = 50, 64
_CODE, _HIGHEST = 2**32 - 1, 2**63 - 1
_AHEAD = 8  # Baskets.
END = -1
SEEN_BY, WEIGHT, COUNT = range(3)


class Runs(NamedTuple):
    """Run `r` is `members[offsets[r]:offsets[r + 1]]`."""

    offsets: Int64s
    members: Int32s


class Baskets(NamedTuple):
    items: Runs
    """By basket: the codes of its items, which rise with their names."""
    holders: Runs
    """By item: its baskets."""
    weights: Int64s
    """By basket: what it adds to the weight of each of its pairs, and then to the count."""
    counts: Int64s


class Neighbours(NamedTuple):
    """Item `i` has the entries from `offsets[i]` up to `offsets[i + 1]`, by falling rank."""

    offsets: Int64s
    ranks: Int64s
    """A pair's strength as a 32-bit float, above the complement of the neighbour's code."""
    counts: Int64s
    whole: Bools
    """By item: whether these are known to be all of its neighbours."""


class Recounts(NamedTuple):
    """Pairs as they now stand. An item's are linked from `first[item]`."""

    first: Int64s
    links: Int64s
    """A row for each: the next link, the neighbour, the weight and the count."""


class Update(NamedTuple):
    """Earlier lists, and all that may have changed in them."""

    before: Neighbours
    old_codes: Int32s
    """By code. It is `DROPPED` for a new item, as `new_codes` is for one that has gone."""
    new_codes: Int32s
    recounts: Recounts


def no_update(items: int) -> Update:
    none = np.zeros(0, np.int64)
    return Update(
        Neighbours(none, none, none, np.zeros(0, np.bool_)),
        np.full(items, DROPPED, np.int32),
        np.zeros(0, np.int32),
        Recounts(none, np.zeros((0, 4), np.int64)),
    )


def unpack(ranks: Int64s) -> tuple[Int64s, Floats]:
    """The neighbours' codes, and the strengths."""
    return ~ranks & _CODE, (ranks >> 32).astype(np.int32).view(np.float32).astype(np.float64)


def weakest(neighbours: Neighbours) -> Floats:
    """By item: the strength of its last entry, or zero if its list is whole."""
    strengths, cut = np.zeros(len(neighbours.whole)), ~neighbours.whole
    strengths[cut] = unpack(neighbours.ranks[neighbours.offsets[1:][cut] - 1])[1]
    return strengths


@kernel
def holders_of(baskets: Runs, items: int) -> Runs:
    starts = np.zeros(items + 2, np.int64)
    for item in baskets.members:
        starts[np.uint32(item + 2)] += 1
    for item in range(items):
        starts[item + 2] += starts[item + 1]
    holders = np.empty(len(baskets.members), np.int32)
    for basket in range(len(baskets.offsets) - 1):
        for item in baskets.members[_span(baskets, basket)]:
            holders[np.uint64(starts[np.uint32(item + 1)])] = basket
            starts[np.uint32(item + 1)] += 1
    return Runs(starts[: items + 1], holders)


@kernel
def recount(baskets: Baskets, changed: Runs, holders: Runs, into: Recounts, work: int) -> bool:
    """Count the pairs of the `changed` baskets, unless that takes more than so many steps.

    `holders` has each item's changed baskets. A pair is counted over its rarer item's baskets.
    """
    starts, size = baskets.holders.offsets, 0
    held_by = np.full(len(baskets.weights), END, np.int32)
    seen_by = np.full(len(into.first), END, np.int32)
    for item in range(len(into.first)):
        if holders.offsets[item] == holders.offsets[item + 1]:
            continue
        for basket in baskets.holders.members[_span(baskets.holders, item)]:
            held_by[np.uint32(basket)] = item
        for each in holders.members[_span(holders, item)]:
            for other in changed.members[_span(changed, each)]:
                steps = starts[other + 1] - starts[other]
                excess = steps - (starts[item + 1] - starts[item])
                if seen_by[other] == item or excess > 0 or (excess == 0 and other >= item):
                    continue
                seen_by[other], weight, count, work = item, 0, 0, work - steps
                if work < 0:
                    return False
                for basket in baskets.holders.members[_span(baskets.holders, other)]:
                    if held_by[np.uint32(basket)] == item:
                        weight += baskets.weights[np.uint32(basket)]
                        count += baskets.counts[np.uint32(basket)]
                _link(into, size, (item, other), weight, count)
                _link(into, size + 1, (other, item), weight, count)
                size += 2
    return True


@kernel
def recount_rescaled(baskets: Baskets, factors: Floats, floors: Floats, into: Recounts) -> None:
    """Count the pairs of each item that has a factor, for the lists whose floor they reach with it.

    They are linked from the end of `into.links` down.
    """
    tally = np.full((len(factors), 3), END, np.int64)
    seen, link = np.empty(len(factors) + 1, np.int32), len(into.links)
    for item in range(len(factors)):
        for other in seen[: add_up(baskets, item, item, tally, seen) if factors[item] else 0]:
            if tally[other, WEIGHT] * factors[item] >= floors[other]:
                link -= 1
                _link(into, link, (other, item), tally[other, WEIGHT], tally[other, COUNT])


@kernel
def rank_neighbours(baskets: Baskets, factors: Floats, update: Update, into: Neighbours) -> None:
    """A pair's strength is its weight times the neighbour's factor."""
    tally = np.full((len(factors), 3), END, np.int64)
    seen, best = np.empty(len(factors) + 1, np.int32), np.empty(KEPT + 1, np.int64)
    for item in range(len(factors)):
        size, floor = 0, _floor(update, update.old_codes[item])
        if floor != _HIGHEST:
            met = _look_up(update.recounts, item, tally, seen)
            _choose(seen[:met], tally, factors, floor, best)
            size = _merge(update, item, best, tally, into)
        if size < LISTED and floor:
            met, floor = add_up(baskets, item, 2 * item + 1, tally, seen), 0
            _choose(seen[:met], tally, factors, floor, best)
            size = _append(best, 0, 0, tally, into, into.offsets[item], 0)
        into.whole[item] = floor == 0 and size < KEPT
        into.offsets[item + 1] = into.offsets[item] + size


@helper
def _span(runs: Runs, run: int) -> slice:
    return slice(runs.offsets[np.uint32(run)], runs.offsets[np.uint32(run + 1)])


@helper
def _link(into: Recounts, link: int, pair: tuple[int, int], weight: int, count: int) -> None:
    links = into.links
    links[link, 0], links[link, 1] = into.first[pair[0]], pair[1]
    links[link, 2], links[link, 3], into.first[pair[0]] = weight, count, link


@helper
def add_up(baskets: Baskets, item: int, stamp: int, tally: Int64s, seen: Int32s) -> int:
    """Tally the item's neighbours, list them in `seen`, and say how many they are."""
    met, tally[item, SEEN_BY] = 0, stamp
    (starts, members), (firsts, holders), weights, counts = baskets
    for place in range(firsts[item], firsts[item + 1]):
        # An item's baskets lie far apart. Their bounds are fetched early, and then their items.
        later = holders[np.uint64(min(place + 2 * _AHEAD, len(holders) - 1))]
        prefetch(starts, later), prefetch(weights, later), prefetch(counts, later)
        later = holders[np.uint64(min(place + _AHEAD, len(holders) - 1))]
        prefetch(members, starts[np.uint32(later)])
        basket = np.uint32(holders[np.uint64(place)])
        weight, count = weights[basket], counts[basket]
        for at in range(np.uint64(starts[basket]), np.uint64(starts[basket + np.uint32(1)])):
            other = np.uint32(members[at])
            known = tally[other, SEEN_BY] == stamp
            tally[other, SEEN_BY], seen[np.uint64(met)] = stamp, other
            tally[other, WEIGHT] = tally[other, WEIGHT] * known + weight
            tally[other, COUNT] = tally[other, COUNT] * known + count
            met += not known
    return met


@helper
def _look_up(recounts: Recounts, item: int, tally: Int64s, seen: Int32s) -> int:
    """As `add_up`, for the pairs that were counted again."""
    link, links, met = recounts.first[item], recounts.links, 0
    while link != END:
        other = links[link, 1]
        seen[met] = other
        met += tally[other, SEEN_BY] != 2 * item
        tally[other, SEEN_BY] = 2 * item
        tally[other, WEIGHT], tally[other, COUNT] = links[link, 2], links[link, 3]
        link = links[link, 0]
    return met


@helper
def _floor(update: Update, old: int) -> int:
    """A rank that no neighbour outside the old list has reached, or `_HIGHEST` if unknown."""
    before = update.before
    if old == DROPPED:
        return _HIGHEST
    if before.whole[old]:
        return 0
    last = before.ranks[before.offsets[old + 1] - 1]
    other = update.new_codes[np.uint32(~last)]
    return int(_HIGHEST if other == DROPPED else (last | _CODE) - other)


@helper
def _choose(seen: Int32s, tally: Int64s, factors: Floats, floor: int, best: Int64s) -> None:
    """Sort the highest ranks that reach the floor into `best`, and end them with a zero."""
    size = 0
    for other in seen:
        weight = tally[np.uint32(other), WEIGHT]
        strength = np.float32(weight * factors[np.uint32(other)])
        rank = int((np.int64(strength.view(np.int32)) << 32 | _CODE) - other)
        if rank >= floor and weight:
            place = size
            while place and best[np.uint64(place - 1)] < rank:
                best[np.uint64(place)] = best[np.uint64(place - 1)]
                place -= 1
            best[np.uint64(place)], size = rank, min(size + 1, KEPT)
            if size == KEPT:
                floor = best[KEPT - 1]
    best[size] = 0


@helper
def _merge(update: Update, item: int, best: Int64s, tally: Int64s, into: Neighbours) -> int:
    """Write the best with the old entries that were not tallied, and give the list's size."""
    before, old, start = update.before, update.old_codes[item], into.offsets[item]
    size = taken = 0
    for entry in range(np.uint64(before.offsets[old]), np.uint64(before.offsets[old + 1])):
        other = update.new_codes[np.uint32(~before.ranks[entry])]
        if other == DROPPED or tally[np.uint32(other), SEEN_BY] == 2 * item:
            continue
        rank = (before.ranks[entry] | _CODE) - other
        if best[np.uint64(taken)] > rank:
            grown = _append(best, taken, rank, tally, into, start, size)
            size, taken = grown, taken + grown - size
        if size == KEPT:
            break
        into.ranks[np.uint64(start + size)] = rank
        into.counts[np.uint64(start + size)] = before.counts[entry]
        size += 1
    return _append(best, taken, 0, tally, into, start, size)


@helper
def _append(
    best: Int64s, taken: int, above: int, tally: Int64s, into: Neighbours, start: int, size: int
) -> int:
    """Lengthen the list at `start` by the next of the best, as far as they are above a rank."""
    while size < KEPT and best[np.uint64(taken)] > above:
        into.ranks[np.uint64(start + size)] = best[np.uint64(taken)]
        into.counts[np.uint64(start + size)] = tally[np.uint32(~best[np.uint64(taken)]), COUNT]
        size, taken = size + 1, taken + 1
    return size
