"""The search of one table, level by level."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.bitmap import Bitmap, Extensions
from ...gpu_kernels.counting import count_extensions
from .harvest import Harvest, lone_find
from .levels import ALL, CLOSED, NO_NODE, Candidates, Finds, Limits, Nodes, branch, propose, settle
from .pairs import Choices, frequent_pairs
from .table import Table

_ROOM = 2**22  # Candidates at a time. A larger level is searched in pieces, and is not remembered.
_WIDE, _TRIED = 100, 16
_NOTHING = Candidates._make(
    np.zeros(0, kind) for kind in (np.int64, np.int32, np.int64, np.bool_, np.int32)
)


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


class Recall(NamedTuple):
    """The last search's levels, and the change in the table since."""

    levels: Sequence[Candidates]
    change: Bitmap


def explore(
    table: Table, branches: Branches, harvest: Harvest, recall: Recall | None = None
) -> list[Candidates]:
    """Add the finds to the harvest, and give the levels that the next search may recall."""
    last = recall.levels if recall else ()
    codes = branches.codes
    levels: list[Candidates] = []
    remembering = True
    nodes, choices = _single_items(table, branches, harvest, last)
    waiting: list[tuple[Nodes, Choices, Finds]] = [(nodes, choices, lone_find(branches.common))]
    while waiting:
        nodes, choices, above = waiting.pop()
        depth, limits = nodes.paths.shape[1], harvest.limits
        earlier = last[depth - 1] if depth <= len(last) else _NOTHING
        if earlier is _NOTHING:
            nodes.earlier.fill(NO_NODE)
        candidates = propose(nodes, choices, table.pairs, earlier, limits, _ROOM + len(codes))
        if (done := len(candidates.starts) - 1) < len(nodes.counts):
            waiting.append((nodes.after(done), choices, above))
            remembering = False
        if remembering:
            levels.append(candidates)

        if depth > 1 and len(candidates.slots):
            itemsets = nodes.paths[:done], candidates.starts, candidates.slots
            if recall:
                carried = Extensions(*itemsets, candidates.carried)
                count_extensions(recall.change, carried, candidates.counts)
            fresh = Extensions(*itemsets, ~candidates.carried)
            table.columns.count(fresh, candidates.counts)

        finds, branching = settle(nodes, choices, candidates, above, codes, limits)
        harvest.add(finds)
        children, choices = branch(nodes, choices, candidates, branching, table.pairs, limits)
        if len(choices.slots) > _WIDE * len(finds.counts) and limits.kind != ALL:
            _rule_out_repeats(table, children, choices, limits)
        if len(children.counts):
            waiting.append((children, choices, finds))
    return levels


def _rule_out_repeats(table: Table, nodes: Nodes, choices: Choices, limits: Limits) -> None:
    """Zero the count of each node that one of its first few higher slots is perfect for.

    On long baskets most nodes are such, and each would have hundreds of extensions counted.
    """
    spans = nodes.spans.copy()
    spans[:, 3] = np.minimum(spans[:, 3], spans[:, 2] + _TRIED)
    spans[:, :2] = spans[:, 2:3]
    rest = nodes._replace(spans=spans, earlier=np.full_like(nodes.earlier, NO_NODE))
    while len(rest.counts):
        tried = propose(
            rest, choices, table.pairs, _NOTHING, limits._replace(kind=CLOSED), _ROOM + _TRIED
        )
        done = len(tried.starts) - 1
        table.columns.count(
            Extensions(rest.paths[:done], tried.starts, tried.slots, ~tried.carried), tried.counts
        )
        owners = np.repeat(np.arange(done), np.diff(tried.starts))
        rest.counts[owners[tried.counts == rest.counts[owners]]] = 0
        rest = rest.after(done)
    choices.bounds[nodes.spans[nodes.counts == 0, 1]] *= -1


def _single_items(
    table: Table, branches: Branches, harvest: Harvest, last: Sequence[Candidates]
) -> tuple[Nodes, Choices]:
    spans, choices = frequent_pairs(table.pairs, branches.counts, harvest.limits.threshold)
    if harvest.limits.kind == ALL:
        spans[:, 3] = spans[:, 2]
    low, high = branches.roots.start, branches.roots.stop
    slots = np.arange(low, high, dtype=np.int32)
    earlier = slots.copy()
    earlier[len(last[0].starts) - 1 if last else 0 :] = NO_NODE
    counts, parents = branches.counts[low:high], np.zeros(len(slots), np.int32)
    return Nodes(slots.reshape(-1, 1), counts, spans[low:high], parents, earlier), choices
