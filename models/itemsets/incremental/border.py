"""What new counts mean for a forest: which nodes must go, and where it must grow."""

from typing import Any, NamedTuple

import numpy as np

from ....gpu_kernels.arrays import Int32s, Int64s
from ....gpu_kernels.jit import helper, kernel
from ...index.pairs import PairCounts, at_least, pair_row
from .nodes import (
    FELLED,
    NODES,
    PERFECT,
    SHOOTS,
    TRUNK,
    WAITING,
    Stand,
    add_shoot,
    bud,
    bud_shoot,
    close_group,
)

_RUN = 128
_BROKEN = -2  # For a moment, the count of a node whose perfect shoot no longer is.


class Roots(NamedTuple):
    """The single slots. Those past the last that has a node are new."""

    nodes: Int32s
    counts: Int64s
    ceilings: Int64s
    """No pair with a lower slot has a higher count, unless it is a node."""


@kernel
def survey(stand: Stand, roots: Roots, pairs: PairCounts, threshold: int) -> int:
    """Lower the ceilings that have reached the threshold. Gives how many pairs are due to bud."""
    due = 0
    for slot, count in enumerate(roots.counts):
        if count >= threshold and roots.ceilings[slot] >= threshold:
            row = pairs[pair_row(slot) : pair_row(slot + 1)]
            _flip_nodes(stand, roots.nodes[slot], row)
            roots.ceilings[slot] = _highest(row)
            due += at_least(row, threshold) if roots.ceilings[slot] >= threshold else 0
            _flip_nodes(stand, roots.nodes[slot], row)
    return due


@kernel
def review(stand: Stand, roots: Roots, pairs: PairCounts, threshold: int) -> None:
    """Give the nodes their counts, and add the buds and the shoots that are due."""
    nodes, counts, shoots, used = stand.nodes, stand.counts, stand.shoots, stand.used
    for each in range(1, used[NODES]):
        depth, source = nodes[each].depth, nodes[each].source
        if counts[each] != FELLED and depth > 2:
            counts[each] = shoots.counts[source]
        elif counts[each] != FELLED:
            counts[each] = pairs[source] if depth == 2 else roots.counts[source]

    first_broken = standing = used[NODES]
    for shoot in stand.perfect[: used[PERFECT]]:
        owner = shoots.owners[np.uint32(shoot)]
        whole = counts[np.uint32(owner)]
        if (whole >= threshold) & (shoots.counts[np.uint32(shoot)] != whole):
            counts[owner], first_broken = _BROKEN, min(first_broken, owner)
    if first_broken < standing:
        _fell(stand, first_broken, pairs)
    _bud_border(stand, threshold)
    _end_waiting(stand, pairs, threshold)
    _bud_pairs(stand, roots, pairs, threshold)


@helper
def _fell(stand: Stand, first: int, pairs: PairCounts) -> None:
    """Remove the broken nodes and all below them, and let each topmost one start again."""
    counts = stand.counts
    for each in range(first, stand.used[NODES]):
        node = stand.nodes[each]
        if counts[np.uint32(node.parent)] == FELLED:
            counts[each] = FELLED
        elif counts[each] == _BROKEN:
            counts[each] = FELLED
            count = pairs[node.source] if node.depth == 2 else stand.shoots.counts[node.source]
            bud(stand, node.parent, node.slot, node.source, count)


@helper
def _bud_border(stand: Stand, threshold: int) -> None:
    """Few shoots are due, so each run is first looked over by a loop that can be vectorised."""
    shoots, size = stand.shoots, stand.used[SHOOTS]
    for start in range(0, size, _RUN):
        run, due = range(np.uint64(start), np.uint64(min(start + _RUN, size))), False
        for shoot in run:
            due |= shoots.border[shoot] & (shoots.counts[shoot] >= threshold)
        for shoot in run if due else range(np.uint64(0)):
            if shoots.border[shoot] & (shoots.counts[shoot] >= threshold):
                shoots.border[shoot] = False
                if stand.counts[shoots.owners[shoot]] != FELLED:
                    bud_shoot(stand, shoot)


@helper
def _end_waiting(stand: Stand, pairs: PairCounts, threshold: int) -> None:
    waiting, used = stand.waiting, stand.used
    for each in range(used[WAITING] - 1, -1, -1):
        waiter = waiting[np.uint64(each)]
        if pairs[waiter.pair] >= threshold:
            if stand.counts[waiter.owner] != FELLED:
                add_shoot(stand, waiter.owner, waiter.slot)
                close_group(stand, waiter.owner)
            used[WAITING] -= 1
            waiting[each] = waiting[used[WAITING]]


@helper
def _bud_pairs(stand: Stand, roots: Roots, pairs: PairCounts, threshold: int) -> None:
    for slot, count in enumerate(roots.counts):
        if count >= threshold and roots.ceilings[slot] >= threshold:
            root, row = roots.nodes[slot], pairs[pair_row(slot) : pair_row(slot + 1)]
            _flip_nodes(stand, root, row)
            ceiling = 0
            for other in range(slot):
                if row[other] >= threshold:
                    bud(stand, root, other, pair_row(slot) + other, row[other])
                else:
                    ceiling = max(ceiling, row[other])
            roots.ceilings[slot] = ceiling
            _flip_nodes(stand, root, row)


@kernel
def plant(stand: Stand, roots: Roots, first: int) -> None:
    """Make a bud for each slot from `first` on."""
    for slot in range(first, len(roots.counts)):
        roots.nodes[slot] = stand.used[NODES]
        bud(stand, TRUNK, slot, slot, roots.counts[slot])


@helper
def _flip_nodes(stand: Stand, root: int, row: PairCounts) -> None:
    """Make the counts of the pairs that are nodes negative, so that a scan passes them, or back."""
    child = stand.nodes[root].child
    while child != TRUNK:
        node = stand.nodes[np.uint32(child)]
        row[np.uint32(node.slot)], child = ~row[np.uint32(node.slot)], node.sibling


@helper
def _highest(row: PairCounts) -> Any:
    """Kept in the row's own width, so that the loop is vectorised."""
    highest: Any = row.dtype.type(0)
    for each in range(len(row)):
        highest = max(highest, row[each])
    return highest
