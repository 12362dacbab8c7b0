"""The frequent extensions of itemsets within projections, by bitmap or by occurrence deliver.

An itemset that only a few short rows hold can have hundreds of candidates. It is then sooner to
tally what those rows hold than to intersect its tidset with each candidate's.
"""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ...gpu_kernels.bitmap import WORD
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import lowest_bit, popcount
from ...gpu_kernels.primitives import KEYED, shell_sort
from ..data.occurrences import Occurrences
from ..data.rows import Rows, weight_of
from .pairs import Tails
from .projections import DeliveredRows, Projections, Projector, deliver_row, just_reached

# In the time that it takes to intersect one word.
_CANDIDATE, _ROW, _ITEM = 3, 150, 30


class Prefixes(NamedTuple):
    """Itemsets of two or more entries, each of which starts with its root's own."""

    paths: Int32s
    counts: Int64s
    spans: Int64s
    """Four places in the tails: where the lower entries start and end, and the higher ones."""
    tails: Tails


class _Prefix(NamedTuple):
    tidset: Words
    first: int
    """Where its root's rows begin, among the occurrences."""
    support: int
    span: Int64s


class _Found(NamedTuple):
    """Those extensions that reach the threshold."""

    entries: Int32s
    counts: Int64s
    threshold: int


def frequent_extensions(
    projector: Projector, prefixes: Prefixes, threshold: int, room: int
) -> tuple[Int64s, Int32s, Int64s]:
    """For as many of the first prefixes as have `room` candidates: starts, entries and counts.

    A prefix's list may end at a higher entry that all its rows hold, since it is then a duplicate.
    """
    source = projector.rows, projector.occurrences, projector.delivery
    task = threshold, room, _CANDIDATE
    return _extend(projector.made, source, projector.weights, prefixes, task)


@kernel
def _extend(
    made: Projections,
    source: tuple[Rows, Occurrences, DeliveredRows],
    weights: Int64s | None,
    prefixes: Prefixes,
    task: tuple[int, int, int],
) -> tuple[Int64s, Int32s, Int64s]:
    threshold, room, overhead = task
    rows, occurrences, delivery = source
    paths, counts, spans, tails = prefixes
    room = min(room, (spans[:, 3] - spans[:, 0]).sum())
    starts, words = np.zeros(len(spans) + 1, np.int64), np.empty(len(made.columns), np.uint64)
    found = _Found(np.empty(room + 1, np.int32), np.empty(room + 1, np.int64), threshold)
    done = size = 0
    while done < len(spans) and spans[done, 3] - spans[done, 0] <= room:
        span, root = spans[done], paths[done, 0]
        candidates = span[1] - span[0] + span[3] - span[2]
        if candidates and counts[done] >= threshold:
            tidset = words[: made.starts[root + 1] - made.starts[root]]
            _intersect(made, paths[done], tidset)
            prefix = _Prefix(tidset, occurrences.starts[made.slots[root]], counts[done], span)
            most = candidates * (overhead + len(tidset))
            items = _deliver(prefix, rows, occurrences.rows, delivery, most)
            if items < 0:
                size = _by_bitmap(made, prefix, tails, weights, found, size)
            else:
                size = _by_tally(made, prefix, tails, weights, found, size, delivery, items)
        room, done = room - (span[3] - span[0]), done + 1
        starts[done] = size
    return starts[: done + 1], found.entries[:size], found.counts[:size]


@helper
def _intersect(made: Projections, path: Int32s, tidset: Words) -> None:
    for place in range(1, len(path)):
        start = np.uint64(made.starts[np.uint32(path[place])])
        for word in range(np.uint64(len(tidset))):
            bits = made.columns[start + word]
            tidset[word] = bits if place == 1 else bits & tidset[word]


@helper
def _deliver(
    prefix: _Prefix, rows: Rows, holders: Int32s, delivery: DeliveredRows, most: int
) -> int:
    """List the items of its rows, and give how many. Negative if they would take over `most`."""
    for bits in prefix.tidset:
        most -= _ROW * popcount(bits)
    if most <= 0:
        return -1
    size = 0
    for word, bits in enumerate(prefix.tidset):
        while bits:
            owner = WORD * word + lowest_bit(bits)
            row = holders[prefix.first + owner]
            if _ITEM * (size + rows.offsets[row + 1] - rows.offsets[row]) > most:
                return -1
            size = deliver_row(rows, row, owner, delivery, size)
            bits &= bits - np.uint64(1)
    return size


@helper
def _by_tally(
    made: Projections,
    prefix: _Prefix,
    tails: Tails,
    weights: Int64s | None,
    found: _Found,
    size: int,
    delivery: DeliveredRows,
    items: int,
) -> int:
    """Adds to the `size` that were found, and gives the new size."""
    slots, owners, tallies = delivery
    span, end = prefix.span, size
    for each in range(items):
        slot, weight = np.uint32(slots[each]), weight_of(weights, prefix.first + owners[each])
        tallies[slot] += weight
        if just_reached(tallies[slot], weight, found.threshold):
            low, high = span[0], span[3]
            while high - low > 1:
                middle = low + high >> 1
                above = made.slots[np.uint32(tails.slots[np.uint64(middle)])] > slot
                low, high = (low, middle) if above else (middle, high)
            found.entries[end] = tails.slots[low]
            listed = made.slots[tails.slots[low]] == slot and not span[1] <= low < span[2]
            end += listed and _bound(tails, low, low < span[1]) >= found.threshold
    shell_sort(found.entries.view(KEYED), size, end, 1)
    for each in range(size, end):
        found.counts[each] = tallies[made.slots[found.entries[each]]]
    for each in range(items):
        tallies[np.uint32(slots[each])] = 0
    return end


@helper
def _by_bitmap(
    made: Projections,
    prefix: _Prefix,
    tails: Tails,
    weights: Int64s | None,
    found: _Found,
    size: int,
) -> int:
    """As `_by_tally`."""
    tidset, first, support, span = prefix
    for part in 0, 2:
        for place in range(np.uint64(span[part]), np.uint64(span[part + 1])):
            if _bound(tails, place, not part) < found.threshold:
                continue
            entry, count = tails.slots[place], 0
            start = np.uint64(made.starts[np.uint32(entry)])
            for word in range(np.uint64(len(tidset))):
                bits = tidset[word] & made.columns[start + word]
                count += _weight(bits, weights, first + WORD * int(np.int64(word)))
            found.entries[np.uint64(size)], found.counts[np.uint64(size)] = entry, count
            size += count >= found.threshold
            if part and count == support:
                break
    return size


@helper
def _bound(tails: Tails, place: int, is_lower: bool) -> int:
    bound: int = tails.bounds[place]
    return abs(bound) if is_lower else bound


@helper
def _weight(bits: np.uint64, weights: Int64s | None, first: int) -> int:
    if weights is None:
        return popcount(bits)
    weight = 0
    while bits:
        weight, bits = weight + weights[first + lowest_bit(bits)], bits & bits - np.uint64(1)
    return weight
