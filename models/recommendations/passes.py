"""The neighbours in more baskets than memory holds: a pass for each range of items.

A pass adds up the pairs of its items, and gives up its last items when they outgrow its room.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ...gpu_kernels.jit import kernel
from .neighbours import (
    COUNT,
    END,
    SEEN_BY,
    WEIGHT,
    Baskets,
    Neighbours,
    Runs,
    add_up,
    no_update,
    rank_neighbours,
)

_PAIR_BYTES = 52  # In two buffers, and once more while it is ranked.


class _Pairs(NamedTuple):
    """Item `i` has those from `offsets[i]` up to `offsets[i + 1]`."""

    offsets: Int64s
    others: Int32s
    weights: Int64s
    counts: Int64s

    @classmethod
    def blank(cls, items: int, room: int) -> "_Pairs":
        weights, counts = np.empty((2, room), np.int64)
        return cls(np.zeros(items + 1, np.int64), np.empty(room, np.int32), weights, counts)

    def as_baskets(self) -> Baskets:
        """Each pair as a basket that one of its items is in and the other holds."""
        size = self.offsets[-1]
        holders = Runs(self.offsets, np.arange(size, dtype=np.int32))
        return Baskets(Runs(np.arange(size + 1), self.others), holders, self.weights, self.counts)


def rank_in_passes(
    read: Callable[[], Iterable[Baskets]], factors: Floats, into: Neighbours, room: int
) -> None:
    """As `rank_neighbours`, with about `room` bytes of pairs."""
    items, first = len(factors), 0
    while first < items:
        pairs, spare = (_Pairs.blank(items, max(room // _PAIR_BYTES, items)) for _ in range(2))
        end = items
        for baskets in read():
            end = _add_pairs(baskets, first, end, pairs, spare)
            pairs, spare = spare, pairs
        start, whole = into.offsets[first], np.empty(items, np.bool_)
        own = Neighbours(
            np.zeros_like(into.offsets), into.ranks[start:], into.counts[start:], whole
        )
        rank_neighbours(pairs.as_baskets(), factors, no_update(items), own)
        into.offsets[first:], into.whole[first:end] = start + own.offsets[first:], whole[first:end]
        first = end


@kernel
def _add_pairs(baskets: Baskets, first: int, end: int, old: _Pairs, new: _Pairs) -> int:
    """Make `new` the sum for the items from `first` on. Gives where they end: at most at `end`."""
    items, size = len(new.offsets) - 1, 0
    tally, seen = np.full((items, 3), END, np.int64), np.empty(items + 1, np.int32)
    for item in range(first, items):
        met = add_up(baskets, item, item, tally, seen) if item < end else 0
        for pair in range(old.offsets[item], old.offsets[item + 1] if item < end else 0):
            other = old.others[pair]
            if tally[other, SEEN_BY] != item:
                tally[other, SEEN_BY], tally[other, WEIGHT], tally[other, COUNT] = item, 0, 0
                seen[met], met = other, met + 1
            tally[other, WEIGHT] += old.weights[pair]
            tally[other, COUNT] += old.counts[pair]
        if size + met > len(new.others):
            end, met = item, 0
        for other in seen[:met]:
            new.others[size] = other
            new.weights[size], new.counts[size] = tally[other, WEIGHT], tally[other, COUNT]
            size += 1
        new.offsets[item + 1] = size
    return end
