"""One level of the search: propose each node's extensions, and once they are counted, settle it.

A node is a path of falling slots, and its children add a lower slot. Common items have the low
slots, so the widest branches have the fewest rows.

An extension with the node's own count is perfect: the same rows hold it. A perfect lower slot
joins the node's itemset and is never branched on, which is why closed itemsets are found without
listing the frequent ones. A perfect higher slot shows that the same closed itemset, and all below
it, is reached by another path, so the node is dropped.
"""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bytes, Floats, Int32s, Int64s
from ...gpu_kernels.jit import helper, kernel
from ..rows import copy_run
from .marking import pair_place, pair_row

CLOSED, ALL, MAXIMAL = range(3)
NO_NODE = -1

# Where a candidate's count comes from.
BOUNDED = 0  # Nowhere: an upper bound shows that it is not perfect, and nothing more is asked.
PAIRED = 1  # The pair counts.
CARRIED = 2  # The last search, plus the change since.
FRESH = 3  # The whole bitmap.


class Limits(NamedTuple):
    threshold: int
    kind: int
    max_size: int


class Nodes(NamedTuple):
    """Node `n` may be extended by the choices from `first[n]` up to `end[n]`."""

    paths: Int32s
    counts: Int64s
    first: Int64s
    end: Int64s
    parents: Int32s
    """Which of the level above's finds the node adds to."""
    earlier: Int32s
    """The node with the same path in the last search, or `NO_NODE`."""

    def after(self, done: int) -> "Nodes":
        return Nodes._make(column[done:] for column in self)


class Choices(NamedTuple):
    """Runs of rising slots, each with the count of its run's owner and it, or a bound on that."""

    slots: Int32s
    bounds: Int64s


class Candidates(NamedTuple):
    """Node `n` has those from `starts[n]` up to `starts[n + 1]`, by rising slot."""

    starts: Int64s
    slots: Int32s
    counts: Int64s
    sources: Bytes
    children: Int32s
    """The node that each became in the last search, until `settle` says so for this one."""


class Finds(NamedTuple):
    """Itemsets as sorted runs of codes: twice the rank of an item's name, plus one if optional.

    For `all`, perfect extensions are optional, and one find stands for `ways` itemsets.
    """

    offsets: Int64s
    codes: Int32s
    counts: Int64s
    best: Int64s
    """The highest count of any proper superset, which tells whether the find is maximal."""
    ways: Floats


@kernel
def frequent_pairs(pairs: Int64s, counts: Int64s, threshold: int) -> tuple[Int64s, Choices]:
    """For each slot a run of the slots that it is frequent with, and where the runs start."""
    size = len(counts)
    lower = np.zeros(size, np.int64)
    for slot in range(size):
        if counts[slot] >= threshold:
            lower[slot] = _at_least(pairs[pair_row(slot) : pair_row(slot + 1)], threshold)
    partners = np.empty(lower.sum(), np.int32)
    starts = np.zeros(size + 1, np.int64)
    found = 0
    for slot in range(size):
        row, end, other = pair_row(slot), found + lower[slot], 0
        while found < end:
            if pairs[np.uint64(row + other)] >= threshold:
                partners[found] = other
                starts[other + 1] += 1
                found += 1
            other += 1
    for slot in range(size):
        starts[slot + 1] += starts[slot] + lower[slot]

    choices = Choices(np.empty(2 * found, np.int32), np.empty(2 * found, np.int64))
    filled = starts.copy()
    found = 0
    for slot in range(size):
        for partner in partners[found : found + lower[slot]]:
            for owner, member in (slot, np.int64(partner)), (np.int64(partner), slot):
                choices.slots[filled[owner]] = member
                choices.bounds[filled[owner]] = pairs[pair_row(slot) + partner]
                filled[owner] += 1
        found += lower[slot]
    return starts, choices


@helper
def _at_least(counts: Int64s, threshold: int) -> int:
    found = 0
    for each in range(len(counts)):
        found += counts[each] >= threshold
    return found


@kernel
def propose(
    nodes: Nodes, choices: Choices, pairs: Int64s, last: Candidates, limits: Limits, room: int
) -> Candidates:
    """The extensions that could be frequent, for as many of the first nodes as `room` holds.

    A carried count is the last search's, and a fresh one is zero. Both are yet to be added to.
    """
    starts = np.zeros(len(nodes.counts) + 1, np.int64)
    slots, children = np.empty(room, np.int32), np.empty(room, np.int32)
    counts, sources = np.empty(room, np.int64), np.empty(room, np.uint8)
    single = nodes.paths.shape[1] == 1
    done = size = 0
    while done < len(nodes.counts) and size + nodes.end[done] - nodes.first[done] <= room:
        own, count, earlier = nodes.paths[done, -1], nodes.counts[done], nodes.earlier[done]
        start = size
        for choice in range(nodes.first[done], nodes.end[done] if count >= limits.threshold else 0):
            slot, bound = choices.slots[np.uint64(choice)], choices.bounds[np.uint64(choice)]
            if slot != own:
                if not single:
                    bound = min(bound, pairs[pair_place(own, slot)])
                slots[np.uint64(size)], counts[np.uint64(size)] = slot, bound
                size += bound >= limits.threshold

        old = old_end = 0
        if earlier != NO_NODE:
            old, old_end = last.starts[earlier], last.starts[earlier + 1]
        for each in range(np.uint64(start), np.uint64(size)):
            while old < old_end and last.slots[np.uint64(old)] < slots[each]:
                old += 1
            seen = old < old_end and last.slots[np.uint64(old)] == slots[each]
            children[each] = last.children[np.uint64(old)] if seen else NO_NODE
            if single:
                sources[each] = PAIRED
            elif limits.kind == CLOSED and slots[each] > own and counts[each] < count:
                sources[each] = BOUNDED
            elif seen and last.sources[np.uint64(old)] != BOUNDED:
                sources[each], counts[each] = CARRIED, last.counts[np.uint64(old)]
            else:
                sources[each], counts[each] = FRESH, 0
        done += 1
        starts[done] = size
    return Candidates(
        starts[: done + 1], slots[:size], counts[:size], sources[:size], children[:size]
    )


@kernel
def settle(
    nodes: Nodes, candidates: Candidates, above: Finds, codes: Int32s, limits: Limits
) -> tuple[Finds, Nodes, Choices]:
    """The finds among the nodes, their children, and the choices of those. `codes` is by slot."""
    starts, slots, counts, _, became = candidates
    size, depth = len(starts) - 1, nodes.paths.shape[1]
    frequent = _at_least(counts, limits.threshold)
    length = size + frequent
    for node in range(size):
        length += above.offsets[nodes.parents[node] + 1] - above.offsets[nodes.parents[node]]
    finds = Finds(
        np.zeros(size + 1, np.int64),
        np.empty(length, np.int32),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size, np.float64),
    )
    choices = Choices(np.empty(frequent + 1, np.int32), np.empty(frequent + 1, np.int64))
    origins = np.empty(frequent + 1, np.int64)  # The candidate behind each choice.
    paths = np.empty((frequent, depth + 1), np.int32)
    child_counts, first, end = np.empty((3, frequent), np.int64)
    parents, earlier = np.empty((2, frequent), np.int32)
    children = np.empty(len(slots), np.int32)
    children[:] = NO_NODE

    found = chosen = born = 0
    for node in range(size):
        own, count, parent = nodes.paths[node, depth - 1], nodes.counts[node], nodes.parents[node]
        if count < limits.threshold:
            continue
        start = finds.offsets[found]
        stop = start + above.offsets[parent + 1] - above.offsets[parent]
        copy_run(above.codes, above.offsets[parent], above.offsets[parent + 1], finds.codes, start)
        stop = _insert(finds.codes, start, stop, codes[own])

        kept, best, repeated = chosen, 0, False
        for each in range(np.uint64(starts[node]), np.uint64(starts[node + 1])):
            if counts[each] != count:
                best = max(best, counts[each])
                at = np.uint64(kept)
                choices.slots[at], choices.bounds[at], origins[at] = slots[each], counts[each], each
                kept += counts[each] >= limits.threshold
            elif slots[each] < own:
                stop = _insert(finds.codes, start, stop, codes[slots[each]] + (limits.kind == ALL))
            else:
                repeated = True
        optional = 0
        for place in range(start, stop if limits.kind == ALL else 0):
            optional += finds.codes[np.uint64(place)] & 1
        spare = limits.max_size - (stop - start - optional)
        if repeated or spare < 0:
            continue

        finds.offsets[found + 1], finds.counts[found], finds.best[found] = stop, count, best
        finds.ways[found] = subsets(optional, spare)
        for choice in range(chosen, kept if spare else 0):
            if choices.slots[choice] > own:
                break
            for step in range(depth):
                paths[born, step] = nodes.paths[node, step]
            paths[born, depth], child_counts[born] = choices.slots[choice], choices.bounds[choice]
            # Only closed and maximal itemsets have to be checked against the higher slots.
            first[born] = chosen
            end[born] = kept if limits.kind != ALL else choice if spare > 1 else chosen
            parents[born], earlier[born] = found, became[origins[choice]]
            children[origins[choice]] = born
            born += 1
        found, chosen = found + 1, kept

    copy_run(children, 0, len(children), became, 0)
    offsets = finds.offsets[: found + 1]
    return (
        Finds(
            offsets,
            finds.codes[: offsets[found]],
            finds.counts[:found],
            finds.best[:found],
            finds.ways[:found],
        ),
        Nodes(
            paths[:born],
            child_counts[:born],
            first[:born],
            end[:born],
            parents[:born],
            earlier[:born],
        ),
        choices,
    )


@helper
def _insert(codes: Int32s, start: int, stop: int, code: int) -> int:
    """Add to a sorted run, and give its new end."""
    place = stop
    while place > start and codes[np.uint64(place - 1)] > code:
        codes[np.uint64(place)] = codes[np.uint64(place - 1)]
        place -= 1
    codes[np.uint64(place)] = code
    return stop + 1


@helper
def subsets(items: int, most: int) -> float:
    """How many subsets of at most that size there are, or some number past any budget."""
    ways = of_size = 1.0
    for size in range(min(items, most)):
        of_size = of_size * (items - size) / (size + 1)
        ways += of_size
        if ways > 1e30:
            break
    return ways
