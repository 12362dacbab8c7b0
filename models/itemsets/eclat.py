"""Eclat on a table or on projections, with a level's candidates counted together as in Apriori."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.bitmap import WORD, Extensions
from ..data.ragged import owners_of
from ..index.pairs import NO_PAIRS, PairCounts, Tails, frequent_pairs
from ..index.projected_counts import Prefixes, frequent_extensions
from ..index.projections import Projections, Projector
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
# In the time that it takes to count over one word of a table.
_PROJECTED_WORD, _DELIVERY, _ANY_PROJECTION = 1.5, 4, 2**19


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


class _Counting(NamedTuple):
    extend: Callable[[Nodes, Tails, Limits], Candidates]
    """Counts the extensions of as many of the first nodes as there is room for."""
    pairs: PairCounts
    codes: Int32s
    """Of whatever the paths are made of: a table's slots, or the entries of projections."""


def eclat(table: PairTable, space: SearchSpace, collector: Collector, projectable: int = 0) -> bool:
    """Add the patterns of the search space to the collector.

    Given the weight of rows that could be projected, it does nothing if that would be sooner, and
    then gives False.
    """
    threshold, roots = collector.limits.threshold, slice(space.roots.start, space.roots.stop)
    if len(table.pairs) > _ITEMS:  # Each frequent pair is about to take several times its room.
        collector.spend(_STEPS_OF_A_PAIR * int(np.count_nonzero(table.pairs >= threshold)))
    spans, tails = frequent_pairs(table.pairs, space.counts, threshold)
    if collector.limits.kind == ALL:
        spans[:, 3] = spans[:, 2]
    nodes = _roots(np.arange(roots.start, roots.stop), space.counts, spans[roots])
    if projectable and _projections_pay(table, nodes, projectable, collector.limits):
        return False
    counting = _Counting(partial(_extend_in_table, table), table.pairs, space.codes)
    _search(counting, nodes, tails, space, collector)
    return True


def eclat_projected(
    projector: Projector, made: Projections, space: SearchSpace, collector: Collector
) -> None:
    """Add the patterns below the roots of these projections."""
    size = made.spans[-1, 3]
    codes = space.codes[made.slots[:size]]
    counting = _Counting(partial(_extend_projected, projector), NO_PAIRS, codes)
    nodes = _roots(made.spans[:, 1], made.counts, made.spans)
    _search(counting, nodes, Tails(np.arange(size, dtype=np.int32), made.counts), space, collector)


def _projections_pay(table: PairTable, roots: Nodes, total: int, limits: Limits) -> bool:
    """Whether narrower tidsets would save the triples more time than projecting takes."""
    if limits.max_size < 3:
        return False
    lower, words = roots.spans[:, 1] - roots.spans[:, 0], table.shape.words
    triples = lower**2 / (4 if limits.kind == ALL else 1)
    saved = words * float(triples @ (1 - _PROJECTED_WORD * roots.counts / total))
    # Each item of a row is delivered once for each of the row's items.
    delivered = WORD * words / total * float(roots.counts.sum(dtype=np.float64))
    if saved < _DELIVERY * delivered + _ANY_PROJECTION:
        return False
    delivered += WORD * words / total * 2 * float(table.pairs.sum(dtype=np.float64))
    return saved > _DELIVERY * delivered


def _roots(slots: Int64s, counts: Int64s, spans: Int64s) -> Nodes:
    paths = slots.astype(np.int32).reshape(-1, 1)
    return Nodes(paths, counts[slots], spans, np.zeros(len(slots), np.int32))


def _search(
    counting: _Counting, nodes: Nodes, tails: Tails, space: SearchSpace, collector: Collector
) -> None:
    waiting, (extend, pairs, codes) = [(nodes, tails, single_pattern(space.common))], counting
    while waiting:
        nodes, tails, above = waiting.pop()
        limits = collector.limits
        some = nodes
        if len(nodes.counts) * (len(space.common) + len(space.codes)) > _ITEMS:
            some = nodes.before(_ITEMS // (np.diff(above.offsets).max() + 1) + 1)
        candidates = extend(some, tails, limits)
        if (done := len(candidates.starts) - 1) < len(nodes.counts):
            waiting.append((nodes.after(done), tails, above))
        collector.spend(int((nodes.spans[:done, 3] - nodes.spans[:done, 0]).sum()))
        patterns, branching = find_patterns(nodes, tails, candidates, above, codes, limits)
        if 2 * len(patterns.counts) < done:  # Their arrays had room for every node.
            patterns = Patterns._make(column.copy() for column in patterns)
        collector.add(patterns)
        children, tails = next_level(nodes, tails, candidates, branching, pairs, limits)
        if len(tails.slots) > _WIDE * len(patterns.counts) and limits.kind != ALL:
            _prune_duplicates(counting, children, tails, limits)
        if len(children.counts):
            waiting.append((children, tails, patterns))


def _extend_in_table(table: PairTable, nodes: Nodes, tails: Tails, limits: Limits) -> Candidates:
    candidates = list_candidates(nodes, tails, table.pairs, limits, _ROOM + len(table.items))
    starts, slots, counts = candidates
    if nodes.paths.shape[1] > 1 and len(slots):
        counts.fill(0)
        table.count(Extensions(nodes.paths[: len(starts) - 1], starts, slots), counts)
    return candidates


def _extend_projected(
    projector: Projector, nodes: Nodes, tails: Tails, limits: Limits
) -> Candidates:
    room = _ROOM + len(projector.made.slots)
    if nodes.paths.shape[1] == 1:
        return list_candidates(nodes, tails, NO_PAIRS, limits, room)
    prefixes = Prefixes(nodes.paths, nodes.counts, nodes.spans, tails)
    return Candidates(*frequent_extensions(projector, prefixes, limits.threshold, room))


def _prune_duplicates(counting: _Counting, nodes: Nodes, tails: Tails, limits: Limits) -> None:
    """Zero the count of each node that one of its first few higher slots is perfect for.

    On long baskets most nodes are such, and each would have hundreds of extensions counted.
    """
    spans = nodes.spans.copy()
    spans[:, 3] = np.minimum(spans[:, 3], spans[:, 2] + _TRIED)
    spans[:, :2] = spans[:, 2:3]
    rest = nodes._replace(spans=spans)
    while len(rest.counts):
        tried = counting.extend(rest, tails, limits._replace(kind=CLOSED))
        done = len(tried.starts) - 1
        owners = owners_of(tried.starts)
        rest.counts[owners[tried.counts == rest.counts[owners]]] = 0
        rest = rest.after(done)
    tails.bounds[nodes.spans[nodes.counts == 0, 1]] *= -1
