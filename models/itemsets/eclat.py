"""The search of one table from nothing, level by level."""

from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.bitmap import Extensions
from ..index.pairs import Choices, frequent_pairs
from ..index.table import Table
from .collector import Harvest, lone_find
from .levels import ALL, CLOSED, Candidates, Finds, Limits, Nodes, branch, propose, settle

_ROOM = 2**19  # Candidates at a time. A larger level is searched in pieces.
_WIDE, _TRIED = 100, 16


class Branches(NamedTuple):
    """Which part of a table's itemsets to search."""

    counts: Int64s
    """By slot."""
    codes: Int32s
    """By slot, as in `Finds`."""
    roots: range
    """The slots that a path may start with."""
    common: Int32s
    """The codes of the items that are in every row and every find, and have no slot."""


def explore(table: Table, branches: Branches, harvest: Harvest) -> None:
    """Add the finds to the harvest."""
    waiting = [(*_single_items(table, branches, harvest.limits), lone_find(branches.common))]
    while waiting:
        nodes, choices, above = waiting.pop()
        limits = harvest.limits
        candidates = _counted(table, nodes, choices, limits)
        if (done := len(candidates.starts) - 1) < len(nodes.counts):
            waiting.append((nodes.after(done), choices, above))
        finds, branching = settle(nodes, choices, candidates, above, branches.codes, limits)
        if 2 * len(finds.counts) < done:  # Their arrays had room for every node.
            finds = Finds._make(column.copy() for column in finds)
        harvest.add(finds)
        children, choices = branch(nodes, choices, candidates, branching, table.pairs, limits)
        if len(choices.slots) > _WIDE * len(finds.counts) and limits.kind != ALL:
            _rule_out_repeats(table, children, choices, limits)
        if len(children.counts):
            waiting.append((children, choices, finds))


def _counted(table: Table, nodes: Nodes, choices: Choices, limits: Limits) -> Candidates:
    """The extensions of as many of the first nodes as there is room for."""
    candidates = propose(nodes, choices, table.pairs, limits, _ROOM + len(table.items))
    starts, slots, counts = candidates
    if nodes.paths.shape[1] > 1 and len(slots):
        counts.fill(0)
        table.columns.count(Extensions(nodes.paths[: len(starts) - 1], starts, slots), counts)
    return candidates


def _rule_out_repeats(table: Table, nodes: Nodes, choices: Choices, limits: Limits) -> None:
    """Zero the count of each node that one of its first few higher slots is perfect for.

    On long baskets most nodes are such, and each would have hundreds of extensions counted.
    """
    spans = nodes.spans.copy()
    spans[:, 3] = np.minimum(spans[:, 3], spans[:, 2] + _TRIED)
    spans[:, :2] = spans[:, 2:3]
    rest = nodes._replace(spans=spans)
    while len(rest.counts):
        tried = _counted(table, rest, choices, limits._replace(kind=CLOSED))
        done = len(tried.starts) - 1
        owners = np.repeat(np.arange(done), np.diff(tried.starts))
        rest.counts[owners[tried.counts == rest.counts[owners]]] = 0
        rest = rest.after(done)
    choices.bounds[nodes.spans[nodes.counts == 0, 1]] *= -1


def _single_items(table: Table, branches: Branches, limits: Limits) -> tuple[Nodes, Choices]:
    spans, choices = frequent_pairs(table.pairs, branches.counts, limits.threshold)
    if limits.kind == ALL:
        spans[:, 3] = spans[:, 2]
    low, high = branches.roots.start, branches.roots.stop
    paths = np.arange(low, high, dtype=np.int32).reshape(-1, 1)
    parents = np.zeros(len(paths), np.int32)
    return Nodes(paths, branches.counts[low:high], spans[low:high], parents), choices
