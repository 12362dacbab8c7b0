"""Candidate generation for new nodes by joining siblings, as in Eclat, and their evaluation."""

import numpy as np

from ....gpu_kernels.arrays import Int64s
from ....gpu_kernels.jit import helper, kernel
from ....gpu_kernels.lines import LINE_ITEMS
from ...data.rows import copy_run
from ...index.pairs import PairCounts, pair_place
from ..levels import ALL, Limits, subsets
from .nodes import (
    CANDIDATES,
    DEFERRED,
    GROUPS,
    MEMBERS,
    NODES,
    PERFECT,
    ROOT,
    TreeArrays,
    add_candidate,
    close_group,
    promote,
)

_MOST_MULTIPLICITY = 2**34  # More than any memory holds, and few enough to add up.


@kernel
def room_to_grow(tree: TreeArrays, first: int, group: int, limits: Limits) -> Int64s:
    """The most that the new nodes and the groups from these on can add to each of `used`."""
    more = np.zeros_like(tree.used)
    for each in range(first, tree.used[NODES]):
        parent = tree.nodes[each].parent
        candidates = tree.nodes[parent].children - 1 if _is_extensible(tree, parent, limits) else 0
        more[CANDIDATES] += candidates
        more[MEMBERS] += tree.nodes[parent].size + 1 + candidates
    more[GROUPS], more[DEFERRED] = tree.used[NODES] - first, more[CANDIDATES]
    more[NODES] = more[CANDIDATES] + tree.used[CANDIDATES] - tree.candidates.starts[group]
    more[MEMBERS] += LINE_ITEMS
    return more


@kernel
def generate_candidates(tree: TreeArrays, first: int, pairs: PairCounts, limits: Limits) -> None:
    """Make each node from `first` on the youngest of its siblings, and join it with the older.

    One that takes the place of a pruned node has that node's age.
    """
    nodes, used = tree.nodes, tree.used
    for owner in range(first, used[NODES]):
        node = nodes[owner]
        if node.parent == ROOT or tree.counts[owner] < 0:
            continue
        last, sibling = ROOT, nodes[node.parent].child
        extensible = _is_extensible(tree, node.parent, limits)
        while sibling != ROOT and nodes[np.uint32(sibling)].slot != node.slot:
            slot = nodes[np.uint32(sibling)].slot
            pair = pair_place(node.slot, slot)
            if extensible and pairs[pair] >= limits.threshold:
                add_candidate(tree, owner, slot)
            elif extensible:
                deferral = tree.deferred[np.uint64(used[DEFERRED])]
                deferral.pair, deferral.owner, deferral.slot = pair, owner, slot
                used[DEFERRED] += 1
            last, sibling = sibling, nodes[np.uint32(sibling)].sibling
        if sibling == ROOT and last == ROOT:
            nodes[node.parent].child = owner
        elif sibling == ROOT:
            nodes[last].sibling = owner
        close_group(tree, owner)


@kernel
def evaluate_candidates(tree: TreeArrays, first: int, first_candidate: int, limits: Limits) -> None:
    """Give the new nodes their itemsets, and promote the new candidates that are frequent.

    Siblings are added by falling count, so that the rarest are joined with the most others.
    """
    nodes, candidates, members, used = tree.nodes, tree.candidates, tree.members, tree.used
    frequent = np.empty(used[CANDIDATES] - first_candidate + 1, np.int64)
    candidate, end, threshold = first_candidate, used[NODES], limits.threshold
    while candidate < used[CANDIDATES] and candidates.owners[candidate] < first:  # The deferred.
        if candidates.counts[candidate] >= threshold:
            promote(tree, candidate)
        candidate += 1
    for owner in range(first, end):
        node, parent = nodes[owner], nodes[nodes[owner].parent]
        copy_run(members, parent.start, parent.start + parent.size, members, used[MEMBERS])
        filled, found = used[MEMBERS] + parent.size + 1, 0
        members[filled - 1] = 2 * node.slot
        while candidate < used[CANDIDATES] and candidates.owners[np.uint64(candidate)] == owner:
            count = candidates.counts[np.uint64(candidate)]
            if count == tree.counts[owner]:
                candidates.border[candidate], members[filled] = (
                    False,
                    2 * candidates.slots[candidate] + 1,
                )
                tree.perfect[used[PERFECT]] = candidate
                filled, used[PERFECT] = filled + 1, used[PERFECT] + 1
            elif count >= threshold:
                at, found = found, found + 1
                while at and candidates.counts[frequent[at - 1]] < count:
                    frequent[at], at = frequent[at - 1], at - 1
                frequent[at] = candidate
            candidate += 1
        node.start, node.size, used[MEMBERS] = used[MEMBERS], filled - used[MEMBERS], filled
        tree.multiplicities[owner] = _multiplicity(node.depth, node.size, limits)
        for each in range(found):
            promote(tree, frequent[each])


@helper
def _multiplicity(depth: int, size: int, limits: Limits) -> int:
    if limits.kind != ALL or depth > limits.max_size:
        return size <= limits.max_size
    return int(min(subsets(size - depth, limits.max_size - depth), _MOST_MULTIPLICITY))


@helper
def _is_extensible(tree: TreeArrays, parent: int, limits: Limits) -> bool:
    """Whether a child of the node has candidates. To tell the closed takes one item more."""
    if limits.kind == ALL:
        return bool(parent != ROOT and tree.nodes[parent].depth + 1 < limits.max_size)
    return bool(parent != ROOT and tree.nodes[parent].size < limits.max_size)
