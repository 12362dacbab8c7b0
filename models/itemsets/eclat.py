"""Eclat over one vertical table, with a level's candidates counted together as in Apriori."""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.bitmap import Extensions
from ..index.pairs import Tails, frequent_pairs
from ..index.table import PairTable
from .collector import Collector, single_pattern
from .levels import (
    ALL,
    CLOSED,
    Candidates,
    Limits,
    Nodes,
    Patterns,
    find_patterns,
    list_candidates,
    next_level,
)

_ROOM = 2**19  # Candidates at a time. A larger level is searched in several steps.
_ITEMS = 2**23  # That a step's patterns may inherit from those above.
_STEPS_OF_A_PAIR = 32
_WIDE, _TRIED = 100, 16


class SearchSpace(NamedTuple):
    """Which part of a table's itemsets to search."""

    counts: Int64s
    """By slot."""
    codes: Int32s
    """By slot, as in `Patterns`."""
    roots: range
    """The slots that a path may start with."""
    common: Int32s
    """The codes of the items that are in every row and every pattern, and have no slot."""


def eclat(table: PairTable, space: SearchSpace, collector: Collector) -> None:
    """Add the patterns of the search space to the collector."""
    if len(table.pairs) > _ITEMS:  # Each frequent pair is about to take several times its room.
        frequent = np.count_nonzero(table.pairs >= collector.limits.threshold)
        collector.spend(_STEPS_OF_A_PAIR * int(frequent))
    waiting = [(*_single_items(table, space, collector.limits), single_pattern(space.common))]
    while waiting:
        nodes, tails, above = waiting.pop()
        limits = collector.limits
        some = nodes
        if len(nodes.counts) * (len(space.common) + len(table.items)) > _ITEMS:
            some = nodes.before(_ITEMS // (np.diff(above.offsets).max() + 1) + 1)
        candidates = _counted(table, some, tails, limits)
        if (done := len(candidates.starts) - 1) < len(nodes.counts):
            waiting.append((nodes.after(done), tails, above))
            collector.spend(int((nodes.spans[:done, 3] - nodes.spans[:done, 0]).sum()))
        patterns, branching = find_patterns(nodes, tails, candidates, above, space.codes, limits)
        if 2 * len(patterns.counts) < done:  # Their arrays had room for every node.
            patterns = Patterns._make(column.copy() for column in patterns)
        collector.add(patterns)
        children, tails = next_level(nodes, tails, candidates, branching, table.pairs, limits)
        if len(tails.slots) > _WIDE * len(patterns.counts) and limits.kind != ALL:
            _prune_duplicates(table, children, tails, limits)
        if len(children.counts):
            waiting.append((children, tails, patterns))


def _counted(table: PairTable, nodes: Nodes, tails: Tails, limits: Limits) -> Candidates:
    """The extensions of as many of the first nodes as there is room for."""
    candidates = list_candidates(nodes, tails, table.pairs, limits, _ROOM + len(table.items))
    starts, slots, counts = candidates
    if nodes.paths.shape[1] > 1 and len(slots):
        counts.fill(0)
        table.count(Extensions(nodes.paths[: len(starts) - 1], starts, slots), counts)
    return candidates


def _prune_duplicates(table: PairTable, nodes: Nodes, tails: Tails, limits: Limits) -> None:
    """Zero the count of each node that one of its first few higher slots is perfect for.

    On long baskets most nodes are such, and each would have hundreds of extensions counted.
    """
    spans = nodes.spans.copy()
    spans[:, 3] = np.minimum(spans[:, 3], spans[:, 2] + _TRIED)
    spans[:, :2] = spans[:, 2:3]
    rest = nodes._replace(spans=spans)
    while len(rest.counts):
        tried = _counted(table, rest, tails, limits._replace(kind=CLOSED))
        done = len(tried.starts) - 1
        owners = np.repeat(np.arange(done), np.diff(tried.starts))
        rest.counts[owners[tried.counts == rest.counts[owners]]] = 0
        rest = rest.after(done)
    tails.bounds[nodes.spans[nodes.counts == 0, 1]] *= -1


def _single_items(table: PairTable, space: SearchSpace, limits: Limits) -> tuple[Nodes, Tails]:
    spans, tails = frequent_pairs(table.pairs, space.counts, limits.threshold)
    if limits.kind == ALL:
        spans[:, 3] = spans[:, 2]
    low, high = space.roots.start, space.roots.stop
    paths = np.arange(low, high, dtype=np.int32).reshape(-1, 1)
    parents = np.zeros(len(paths), np.int32)
    return Nodes(paths, space.counts[low:high], spans[low:high], parents), tails
