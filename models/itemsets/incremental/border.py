"""Negative border maintenance: after counts change, prune subtrees and promote candidates."""

from typing import Any, NamedTuple

import numpy as np

from ....gpu_kernels.arrays import Int32s, Int64s
from ....gpu_kernels.jit import helper, kernel
from ...index.pairs import PairCounts, at_least, pair_row
from .nodes import (
    CANDIDATES,
    DEFERRED,
    NODES,
    PERFECT,
    PRUNED,
    ROOT,
    TreeArrays,
    add_candidate,
    add_node,
    close_group,
    promote,
)

_RUN = 128
_BROKEN = -2  # For a moment, the count of a node whose perfect candidate no longer is.


class Singletons(NamedTuple):
    """The single slots. Those past the last that has a node are new."""

    nodes: Int32s
    counts: Int64s
    pair_bounds: Int64s
    """No pair with a lower slot has a higher count, unless it is a node."""


@kernel
def tighten_bounds(
    tree: TreeArrays, singletons: Singletons, pairs: PairCounts, threshold: int
) -> int:
    """Tighten the bounds that have reached the threshold. Gives how many pairs are to be nodes."""
    due = 0
    for slot, count in enumerate(singletons.counts):
        if count >= threshold and singletons.pair_bounds[slot] >= threshold:
            row = pairs[pair_row(slot) : pair_row(slot + 1)]
            _flip_nodes(tree, singletons.nodes[slot], row)
            singletons.pair_bounds[slot] = _highest(row)
            due += at_least(row, threshold) if singletons.pair_bounds[slot] >= threshold else 0
            _flip_nodes(tree, singletons.nodes[slot], row)
    return due


@kernel
def update_tree(
    tree: TreeArrays, singletons: Singletons, pairs: PairCounts, threshold: int
) -> None:
    """Give the nodes their counts, and add the nodes and the candidates that are due."""
    nodes, counts, candidates, used = tree.nodes, tree.counts, tree.candidates, tree.used
    for each in range(1, used[NODES]):
        depth, source = nodes[each].depth, nodes[each].source
        if counts[each] != PRUNED and depth > 2:
            counts[each] = candidates.counts[source]
        elif counts[each] != PRUNED:
            counts[each] = pairs[source] if depth == 2 else singletons.counts[source]

    first_broken = size = used[NODES]
    for candidate in tree.perfect[: used[PERFECT]]:
        owner = candidates.owners[np.uint32(candidate)]
        whole = counts[np.uint32(owner)]
        if (whole >= threshold) & (candidates.counts[np.uint32(candidate)] != whole):
            counts[owner], first_broken = _BROKEN, min(first_broken, owner)
    if first_broken < size:
        _prune_subtrees(tree, first_broken, pairs)
    _promote_border(tree, threshold)
    _resume_deferred(tree, pairs, threshold)
    _promote_pairs(tree, singletons, pairs, threshold)


@helper
def _prune_subtrees(tree: TreeArrays, first: int, pairs: PairCounts) -> None:
    """Remove the broken nodes and all below them, and let each topmost one start again."""
    counts = tree.counts
    for each in range(first, tree.used[NODES]):
        node = tree.nodes[each]
        if counts[np.uint32(node.parent)] == PRUNED:
            counts[each] = PRUNED
        elif counts[each] == _BROKEN:
            counts[each] = PRUNED
            count = pairs[node.source] if node.depth == 2 else tree.candidates.counts[node.source]
            add_node(tree, node.parent, node.slot, node.source, count)


@helper
def _promote_border(tree: TreeArrays, threshold: int) -> None:
    """Few candidates are due, so each run is first looked over by a loop that can be vectorised."""
    candidates, size = tree.candidates, tree.used[CANDIDATES]
    for start in range(0, size, _RUN):
        run, due = range(np.uint64(start), np.uint64(min(start + _RUN, size))), False
        for candidate in run:
            due |= candidates.border[candidate] & (candidates.counts[candidate] >= threshold)
        for candidate in run if due else range(np.uint64(0)):
            if candidates.border[candidate] & (candidates.counts[candidate] >= threshold):
                candidates.border[candidate] = False
                if tree.counts[candidates.owners[candidate]] != PRUNED:
                    promote(tree, candidate)


@helper
def _resume_deferred(tree: TreeArrays, pairs: PairCounts, threshold: int) -> None:
    deferred, used = tree.deferred, tree.used
    for each in range(used[DEFERRED] - 1, -1, -1):
        deferral = deferred[np.uint64(each)]
        if pairs[deferral.pair] >= threshold:
            if tree.counts[deferral.owner] != PRUNED:
                add_candidate(tree, deferral.owner, deferral.slot)
                close_group(tree, deferral.owner)
            used[DEFERRED] -= 1
            deferred[each] = deferred[used[DEFERRED]]


@helper
def _promote_pairs(
    tree: TreeArrays, singletons: Singletons, pairs: PairCounts, threshold: int
) -> None:
    for slot, count in enumerate(singletons.counts):
        if count >= threshold and singletons.pair_bounds[slot] >= threshold:
            singleton, row = singletons.nodes[slot], pairs[pair_row(slot) : pair_row(slot + 1)]
            _flip_nodes(tree, singleton, row)
            bound = 0
            for other in range(slot):
                if row[other] >= threshold:
                    add_node(tree, singleton, other, pair_row(slot) + other, row[other])
                else:
                    bound = max(bound, row[other])
            singletons.pair_bounds[slot] = bound
            _flip_nodes(tree, singleton, row)


@kernel
def add_singletons(tree: TreeArrays, singletons: Singletons, first: int) -> None:
    """Add a node for each slot from `first` on."""
    for slot in range(first, len(singletons.counts)):
        singletons.nodes[slot] = tree.used[NODES]
        add_node(tree, ROOT, slot, slot, singletons.counts[slot])


@helper
def _flip_nodes(tree: TreeArrays, singleton: int, row: PairCounts) -> None:
    """Make the counts of the pairs that are nodes negative, so that a scan passes them, or back."""
    child = tree.nodes[singleton].child
    while child != ROOT:
        node = tree.nodes[np.uint32(child)]
        row[np.uint32(node.slot)], child = ~row[np.uint32(node.slot)], node.sibling


@helper
def _highest(row: PairCounts) -> Any:
    """Kept in the row's own width, so that the loop is vectorised."""
    highest: Any = row.dtype.type(0)
    for each in range(len(row)):
        highest = max(highest, row[each])
    return highest
