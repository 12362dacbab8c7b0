"""Non-redundant rules from a list of itemsets, by their minimal generators (free itemsets).

In a whole list of the closed itemsets, or of all, an itemset's count is that of the first entry
that holds it. An antecedent with the count of one of its subsets only repeats that subset's rules,
and so does every superset. So just the others, the free itemsets, are visited: on dense data they
are about as few as the closed ones.
"""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.primitives import KEYED, shell_sort
from ..itemsets.list_budget import ListBudget
from ..itemsets.listing import Itemsets
from ..question import DEFAULT_ITEMSETS
from .listing import ROUNDING, RuleSupports

_ROOT = 0
_NONE = -1
_NO_ROOM, _NO_STEPS = -1, -2
_DEEPEST = 40  # A free itemset of this size has more free subsets than any memory holds.
_ROOM_PER_RULE = 16  # Of the budget: most antecedents and consequents tried are redundant.
_ROOM_PER_ITEM = 4  # Of the list. Far more rules come only from a few very long itemsets.
_STEPS_PER_RULE = 2**13  # Items of the list that may be read for each.


class _Listed(NamedTuple):
    starts: Int64s
    ends: Int64s
    items: Int32s
    counts: Floats


class _Generators(NamedTuple):
    """The free itemsets. Each is its parent and one item that is lower than all of those."""

    parents: Int32s
    items: Int32s
    counts: Floats
    first: Int64s
    end: Int64s
    """Until its visit, a node's run of the entries that hold it. From then on, of its links."""


class _GeneratorLinks(NamedTuple):
    """For each node, by rising item, the items that it is frequent with and does not imply."""

    items: Int32s
    best: Floats
    """The highest confidence in the item, of the node or any subset."""
    children: Int32s


class _FoundRules(NamedTuple):
    nodes: Int32s
    items: Int32s
    counts: Floats


def derive(itemsets: Itemsets, budget: ListBudget) -> tuple[RuleSupports, float | None]:
    """The rules, and the least count among the itemsets used if the budget left some out."""
    counts = itemsets.counts.astype(np.float64)
    slack = 1.0 if isinstance(itemsets.total, int) else 1 + ROUNDING
    usual, entries = (
        _ROOM_PER_ITEM * int(itemsets.sizes.sum()),
        max(budget.entries, DEFAULT_ITEMSETS),
    )
    most = min(_ROOM_PER_RULE * max(budget.entries, 2**12), budget.items, usual + 2 * entries)
    most += len(itemsets.names)
    used, room = len(counts), min(usual + 2**12, most)
    steps = min(_STEPS_PER_RULE * entries, 2**62)
    while True:
        listed = _Listed(itemsets.starts, itemsets.ends, itemsets.items, counts[:used])
        nodes = _Generators(*_empty(room, np.int32, np.int32, float, np.int64, np.int64))
        links = _GeneratorLinks(*_empty(room, np.int32, float, np.int32))
        found = _FoundRules(*_empty(room, np.int32, np.int32, float))
        size = _visit_all(listed, len(itemsets.names), slack, steps, nodes, links, found)
        if size >= 0:
            break
        if size == _NO_ROOM and room < most:
            room = min(4 * room, most)
        else:  # With half the steps too, all the tries together take at most twice the first's.
            used, steps = int((counts > counts[used // 2]).sum()), steps // 2

    singles = np.zeros(len(itemsets.names))
    singles[links.items[: nodes.end[_ROOT]]] = nodes.counts[links.children[: nodes.end[_ROOT]]]
    owners, items, joint = found.nodes[:size], found.items[:size].copy(), found.counts[:size].copy()
    supports = RuleSupports(
        _antecedents(nodes, owners), items, joint, nodes.counts[owners], singles[items]
    )
    if used == len(counts):
        return supports, None
    return supports, float(counts[used - 1] if used else counts[0] + 1)


def _empty(size: int, *types: type) -> list[np.ndarray]:
    return [np.empty(size, each) for each in types]


def _antecedents(nodes: _Generators, chosen: Int32s) -> Int32s:
    columns = [nodes.items[chosen]]
    while (chosen := nodes.parents[chosen]).any():
        columns.append(nodes.items[chosen])
    return np.column_stack(columns)


@kernel
def _visit_all(
    listed: _Listed,
    universe: int,
    slack: float,
    steps: int,
    nodes: _Generators,
    links: _GeneratorLinks,
    found: _FoundRules,
) -> int:
    """Give the number of rules found, or else `_NO_ROOM` or `_NO_STEPS`.

    Children are visited by rising item, so that an itemset comes after all of its subsets.
    """
    counts = listed.counts
    occurrences = np.arange(len(counts)).astype(np.int32)
    # By item, for the node at hand: the first entry with it, and how many entries there are.
    firsts, frequencies = np.empty(universe, np.int32), np.zeros(universe, np.int32)
    seen, filled = np.empty(universe + 1, np.int32), np.zeros(universe, np.int64)
    waiting, depths = np.empty((2, _DEEPEST * universe + 1), np.int32)
    subsets = np.zeros((_DEEPEST, _DEEPEST), np.int32)  # By depth: the path less each item.

    nodes.parents[_ROOT], nodes.items[_ROOT], nodes.counts[_ROOT] = _ROOT, _NONE, np.inf
    nodes.first[_ROOT], nodes.end[_ROOT] = 0, len(counts)
    waiting[0], depths[0] = _ROOT, 0
    pending = made = 1
    linked = rules = 0
    while pending:
        pending -= 1
        node, depth = waiting[pending], depths[pending]
        own, count = nodes.items[node] if depth else universe, nodes.counts[node]
        for each in range(depth - 1):
            subsets[depth, each] = links.children[
                _link(nodes, links, subsets[depth - 1, each], own)
            ]
        subsets[depth, depth - 1] = nodes.parents[node]
        start, stop = nodes.first[node], nodes.end[node]
        size = _count_items(listed, occurrences[start:stop], firsts, frequencies, seen)
        if max(linked, rules, made) + size > len(links.items):
            return _NO_ROOM
        if steps < 0:
            return _NO_STEPS

        nodes.first[node], eldest = linked, made
        for item in seen[:size]:
            joint, best, free = counts[firsts[item]], 0.0, item < own
            for subset in subsets[depth, :depth]:
                link = _link(nodes, links, subset, item)
                if link == _NONE:
                    best = np.inf
                    break
                child = links.children[link]
                best = max(best, links.best[link])
                free = free and child != _NONE and nodes.counts[child] > joint
            if item == own or best == np.inf:
                continue
            if joint / count > best * slack:
                found.nodes[rules], found.items[rules], found.counts[rules] = node, item, joint
                rules += 1
            if joint < count:
                links.items[linked], links.best[linked] = item, max(best, joint / count)
                links.children[linked] = made if free else _NONE
                linked += 1
                if free:
                    nodes.parents[made], nodes.items[made], nodes.counts[made] = node, item, joint
                    made += 1
        nodes.end[node] = linked

        top = stop
        for child in range(made - 1, eldest - 1, -1):
            nodes.first[child] = filled[nodes.items[child]] = top
            nodes.end[child] = top = top + frequencies[nodes.items[child]]
            waiting[pending], depths[pending] = child, depth + 1
            pending += 1
        if top > len(occurrences):
            occurrences = np.concatenate((occurrences, np.empty(top, np.int32)))
        if made > eldest:
            _deliver(listed, occurrences, start, stop, filled)
        for item in seen[:size]:
            steps -= frequencies[item]
            frequencies[item] = filled[item] = 0
    return rules


@helper
def _count_items(
    listed: _Listed, occurrences: Int32s, firsts: Int32s, frequencies: Int32s, seen: Int32s
) -> int:
    """List the distinct items of some entries in `seen`, in order, and give their number."""
    size = 0
    for entry in occurrences:
        for place in range(listed.starts[entry], listed.ends[entry]):
            item = np.uint32(listed.items[np.uint64(place)])
            if not frequencies[item]:
                firsts[item], seen[size] = entry, item
                size += 1
            frequencies[item] += 1
    if 32 * size > len(frequencies):
        size = 0
        for each in range(len(frequencies)):
            seen[np.uint64(size)] = each
            size += frequencies[each] > 0
    else:
        shell_sort(seen.view(KEYED), 0, size, 1)
    return size


@helper
def _deliver(listed: _Listed, occurrences: Int32s, start: int, stop: int, filled: Int64s) -> None:
    """LCM's occurrence deliver: append each of some entries to the runs of its items."""
    for entry in occurrences[start:stop]:
        for place in range(listed.starts[entry], listed.ends[entry]):
            item = np.uint32(listed.items[np.uint64(place)])
            if filled[item]:
                occurrences[np.uint64(filled[item])] = entry
                filled[item] += 1


@helper
def _link(nodes: _Generators, links: _GeneratorLinks, node: int, item: int) -> int:
    first, size = nodes.first[node], nodes.end[node] - nodes.first[node]
    while size > 1:
        half = size >> 1
        first += half if links.items[np.uint64(first + half)] <= item else 0
        size -= half
    return first if size and links.items[np.uint64(first)] == item else _NONE
