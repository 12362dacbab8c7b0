"""One level of Eclat, with perfect extension pruning and LCM's prefix-preserving closure test.

A node is a path of falling slots, and its children add a lower slot. Common items have the low
slots, so the widest branches have the fewest rows.

An extension with the node's own count is perfect: the same rows hold it. A perfect lower slot
joins the node's itemset and is never branched on, which is why closed itemsets are found without
listing the frequent ones. A perfect higher slot shows that the same closed itemset, and all below
it, is reached by another path, so the node is dropped. Its slot then need not be tried as a higher
one by its siblings, since the slot that dropped it is perfect wherever it would be.
"""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.primitives import KEYED, shell_sort
from ..index.pairs import PairCounts, Tails, at_least, pair_place

CLOSED, ALL, MAXIMAL = range(3)
NO_NODE = -1
_FEW = 32  # Perfect extensions that are sooner inserted one by one than sorted.


class Limits(NamedTuple):
    threshold: int
    kind: int
    max_size: int


class Nodes(NamedTuple):
    paths: Int32s
    counts: Int64s
    spans: Int64s
    """Four places in the tails: where the lower slots start and end, and the higher ones."""
    parents: Int32s
    """Which of the level above's patterns the node adds to."""

    def before(self, end: int) -> "Nodes":
        return Nodes._make(column[:end] for column in self)

    def after(self, done: int) -> "Nodes":
        return Nodes._make(column[done:] for column in self)


class Candidates(NamedTuple):
    """The extensions to count. Node `n` has `starts[n]` up to `starts[n + 1]`, by rising slot."""

    starts: Int64s
    slots: Int32s
    counts: Int64s


class Patterns(NamedTuple):
    """Itemsets as sorted runs of codes: twice the rank of an item's name, plus one if optional.

    For `all`, perfect extensions are optional, and a pattern's multiplicity is how many itemsets
    it stands for.
    """

    offsets: Int64s
    codes: Int32s
    counts: Int64s
    best: Int64s
    """For `maximal`, the highest count of any proper superset."""
    multiplicities: Floats


@kernel
def list_candidates(
    nodes: Nodes, tails: Tails, pairs: PairCounts, limits: Limits, room: int
) -> Candidates:
    """The extensions that need a count, for as many of the first nodes as `room` holds.

    Those of single items get their pair's count, and others a bound on theirs. Which way a test
    goes is hard to predict here, so the loops write first and advance only if it holds.
    """
    spans, threshold = nodes.spans, limits.threshold
    room = min(room, (spans[:, 3] - spans[:, 0]).sum())
    starts = np.zeros(len(spans) + 1, np.int64)
    slots, counts = np.empty(room, np.int32), np.empty(room, np.int64)
    done = size = 0
    while done < len(spans) and size + spans[done, 3] - spans[done, 0] <= room:
        own, count = nodes.paths[done, -1], nodes.counts[done]
        # A higher slot matters to a closed itemset only if it could be perfect. Without pair
        # counts, only its own count can drop it from the tails.
        least = count if limits.kind == CLOSED and len(pairs) else threshold
        for part, needed in (0, threshold), (2, least):
            end = spans[done, part + 1] if count >= threshold else 0
            for entry in range(np.uint64(spans[done, part]), np.uint64(end)):
                slot = tails.slots[entry]
                bound = tails.bounds[entry] if part else abs(tails.bounds[entry])
                bound = _within_pair(bound, pairs, own, slot)
                slots[np.uint64(size)], counts[np.uint64(size)] = slot, bound
                size += bound >= needed
        done += 1
        starts[done] = size
    return Candidates(starts[: done + 1], slots[:size], counts[:size])


@kernel
def find_patterns(
    nodes: Nodes,
    tails: Tails,
    candidates: Candidates,
    above: Patterns,
    codes: Int32s,
    limits: Limits,
) -> tuple[Patterns, Int64s]:
    """The patterns among the nodes, and for each its node if it may branch, or else `NO_NODE`."""
    starts, slots, counts = candidates
    size = len(starts) - 1
    length = size + at_least(counts, limits.threshold)
    for node in range(size):
        length += above.offsets[nodes.parents[node] + 1] - above.offsets[nodes.parents[node]]
    offsets, items = np.zeros(size + 1, np.int64), np.empty(length + 1, np.int32)
    own_counts, best, branching = np.empty((3, size), np.int64)
    multiplicities = np.empty(size, np.float64)

    found = 0
    for node in range(size):
        own, count, parent = nodes.paths[node, -1], nodes.counts[node], nodes.parents[node]
        first, end = np.uint64(starts[node]), np.uint64(starts[node + 1])
        highest, perfect, duplicate, extensible = 0, 0, False, False
        for each in range(first, end):
            same, lower = counts[each] == count, slots[each] < own
            highest = max(highest, 0 if same else counts[each])
            perfect, duplicate = perfect + same, duplicate | (same & ~lower)
            extensible |= lower & ~same & (counts[each] >= limits.threshold)
        if duplicate and nodes.paths.shape[1] > 1:
            tails.bounds[nodes.spans[node, 1]] = -count
        if duplicate or count < limits.threshold:
            continue
        start = offsets[found]
        inherited = above.offsets[parent], above.offsets[parent + 1]
        stop = insert(above.codes, inherited, codes[own], items, start)
        for each in range(first, end if perfect else first):
            if counts[each] == count:
                code = codes[slots[each]] + (limits.kind == ALL)
                at = stop if perfect > _FEW else start
                stop = insert(items, (at, stop), np.int32(code), items, at)
        if perfect > _FEW:
            shell_sort(items.view(KEYED), start, stop, 1)
        optional = 0
        for place in range(start, stop if limits.kind == ALL else 0):
            optional += items[np.uint64(place)] & 1
        spare = limits.max_size - (stop - start - optional)
        offsets[found + 1], own_counts[found], best[found] = stop, count, highest
        multiplicities[found] = subsets(optional, spare)
        branching[found] = node if extensible & (spare > 0) else NO_NODE
        found += spare >= 0
    patterns = Patterns(
        offsets[: found + 1],
        items[: offsets[found]],
        own_counts[:found],
        best[:found],
        multiplicities[:found],
    )
    return patterns, branching[:found]


@kernel
def next_level(
    nodes: Nodes,
    tails: Tails,
    candidates: Candidates,
    branching: Int64s,
    pairs: PairCounts,
    limits: Limits,
) -> tuple[Nodes, Tails]:
    """The next level's nodes, and their tails: each parent's frequent, imperfect extensions."""
    starts, slots, counts = candidates
    depth, threshold = nodes.paths.shape[1], limits.threshold
    most, room = at_least(counts, threshold), 1
    for node in branching:
        room += 0 if node == NO_NODE else nodes.spans[node, 3] - nodes.spans[node, 0]
    new = Tails(np.empty(room, np.int32), np.empty(room, np.int64))
    paths, spans = np.empty((most, depth + 1), np.int32), np.empty((most, 4), np.int64)
    child_counts, parents = np.empty(most, np.int64), np.empty(most, np.int32)

    chosen = made = 0
    for pattern, node in enumerate(branching):
        if node == NO_NODE:
            continue
        own, count, first = nodes.paths[node, -1], nodes.counts[node], chosen
        each, end = starts[node], starts[node + 1]
        while each < end and slots[each] < own:
            new.slots[np.uint64(chosen)], new.bounds[np.uint64(chosen)] = slots[each], counts[each]
            chosen += (counts[each] >= threshold) & (counts[each] != count)
            each += 1
        lower = chosen - first
        for entry in range(np.uint64(nodes.spans[node, 2]), np.uint64(nodes.spans[node, 3])):
            slot, at = tails.slots[entry], np.uint64(min(each, end - 1))
            counted = slots[at] == slot
            bound = _within_pair(tails.bounds[entry], pairs, own, slot)
            bound = min(bound, counts[at]) if counted else bound * (len(pairs) > 0)
            new.slots[np.uint64(chosen)], new.bounds[np.uint64(chosen)] = slot, bound
            chosen += bound >= threshold
            each += counted
            if each == end and not len(pairs):  # Without pairs, only the counted are frequent.
                break
        for entry in range(first, first + lower):
            for step in range(depth):
                paths[made, step] = nodes.paths[node, step]
            paths[made, depth], child_counts[made] = new.slots[entry], new.bounds[entry]
            spans[made, 0], spans[made, 1], spans[made, 2] = first, entry, entry + 1
            spans[made, 3] = entry + 1 if limits.kind == ALL else chosen
            if limits.kind == ALL and depth + 1 >= limits.max_size:
                spans[made, 1] = first
            parents[made] = pattern
            made += 1
    children = Nodes(paths[:made], child_counts[:made], spans[:made], parents[:made])
    return children, Tails(new.slots[:chosen], new.bounds[:chosen])


@helper
def _within_pair(bound: int, pairs: PairCounts, one: int, other: int) -> int:
    """A bound on a count, lowered to that of two of its slots if pairs have been counted."""
    return min(bound, pairs[pair_place(one, other)]) if len(pairs) else bound


@helper
def insert(source: Int32s, run: tuple[int, int], code: np.int32, target: Int32s, at: int) -> int:
    """Copy a sorted run, maybe onto itself, with one more code. Gives where the copy ends."""
    for place in range(np.uint64(run[0]), np.uint64(run[1])):
        target[np.uint64(at)], code = min(source[place], code), max(source[place], code)
        at += 1
    target[np.uint64(at)] = code
    return at + 1


@helper
def subsets(items: int, most: int) -> float:
    """How many subsets of at most that size there are, or some number past any budget."""
    total = of_size = 1.0
    for size in range(min(items, most)):
        of_size = of_size * (items - size) / (size + 1)
        total += of_size
        if total > 1e30:
            break
    return total
