"""The arrays of the itemset tree, which is an enumeration tree like Moment's.

A node is a path of slots. Below each single slot are its frequent pairs with lower slots. A deeper
node's possible children are its older siblings, so every itemset has one place, and a node that
comes later changes nothing in those that are there.

Each possible child is a candidate, whose count is kept, or is deferred until its pair with the
node's slot is frequent. A candidate that had the node's own count from the start is a perfect
extension: it joins the itemset of the node and of all below, and never becomes a node. Any other
is on the negative border until it is promoted to a node.
"""

from collections.abc import Sequence
from operator import le, mul
from typing import Any, NamedTuple

import numpy as np

from ....gpu_kernels.arrays import Bools, Int32s, Int64s
from ....gpu_kernels.bitmap import NO_ITEM, Extensions
from ....gpu_kernels.jit import helper

ROOT = 0  # The node of the empty path.
PRUNED = -1  # The count of a node that is no longer part of the tree.
# The places in `TreeArrays.used`.
NODES, GROUPS, CANDIDATES, DEFERRED, MEMBERS, DEEPEST, PERFECT = range(7)

NODE = np.dtype(
    [
        ("depth", "i4"),
        ("parent", "i4"),
        ("slot", "i4"),
        ("source", "u4"),  # Of its count: by depth a slot, a place among the pairs, or a candidate.
        ("children", "i4"),
        ("child", "i4"),  # The oldest, or `ROOT`.
        ("sibling", "i4"),  # The next younger, or `ROOT`.
        ("start", "i4"),  # Of its itemset, among the members.
        ("size", "i4"),
    ]
)
DEFERRAL = np.dtype([("pair", "u4"), ("owner", "i4"), ("slot", "i4")])
_BYTES = NODE.itemsize + 16, 8, 17, DEFERRAL.itemsize, 4, 0, 4  # For each thing that `used` counts.


class TreeCandidates(NamedTuple):
    """Laid out as `Extensions`, with a group for each node that has any."""

    prefixes: Int32s
    starts: Int64s
    slots: Int32s
    counts: Int64s
    owners: Int32s
    border: Bools
    """Whether it is neither perfect nor a node."""

    def between(self, first: int, end: int) -> Extensions:
        """A run of groups."""
        prefixes, starts = self.prefixes[first:end], self.starts[first : end + 1]
        return Extensions(prefixes, starts, self.slots)


class TreeArrays(NamedTuple):
    """Arrays that are only ever added to, each with room to spare."""

    nodes: Any
    counts: Int64s
    multiplicities: Int64s
    """How many itemsets within `max-size` each node stands for, or a number past any budget."""
    candidates: TreeCandidates
    deferred: Any
    perfect: Int32s
    """The candidates that are. It has room for all."""
    members: Int32s
    """Of the nodes' itemsets: twice a slot, plus one if it is perfect and not on the path."""
    used: Int64s


def empty_tree() -> TreeArrays:
    """The root alone."""
    columns: list[Any] = [np.zeros(0, kind) for kind in ("i4", "i8", "i4", "?")]
    candidates = TreeCandidates(np.zeros((0, 2), np.int32), np.zeros(1, np.int64), *columns)
    used = np.zeros(len(_BYTES), np.int64)
    used[NODES] = 1
    root = np.zeros(1, NODE), np.zeros(1, np.int64), np.zeros(1, np.int64)
    return TreeArrays(
        *root, candidates, np.zeros(0, DEFERRAL), np.zeros(0, np.int32), np.zeros(0, np.int32), used
    )


def memory_of(used: Sequence[int]) -> int:
    """Room that was never written to takes none."""
    return sum(map(mul, used, _BYTES)) + 4 * used[DEEPEST] * used[GROUPS]


def with_more(used: Int64s, nodes: int, candidates: int = 0) -> list[int]:
    """`TreeArrays.used` with so many more nodes, and candidates in groups of their own."""
    wanted: list[int] = used.tolist()
    wanted[NODES] += nodes
    wanted[GROUPS] += candidates
    wanted[CANDIDATES] += candidates
    return wanted


def with_room(tree: TreeArrays, wanted: Sequence[int]) -> TreeArrays:
    """A tree in which `used` can rise so far."""
    prefixes, starts, *columns = tree.candidates
    arrays: list[Any] = [tree.nodes, prefixes, columns[0], tree.deferred, tree.members, prefixes.T]
    if all(map(le, wanted, map(len, arrays))):
        return tree
    nodes, groups, candidates, deferred, members, _, perfect = zip(
        tree.used.tolist(), wanted, strict=True
    )
    if wanted[DEEPEST] > prefixes.shape[1]:
        wider = np.full((groups[0], wanted[DEEPEST] + 1), NO_ITEM, np.int32)
        wider[:, : prefixes.shape[1]] = prefixes[: groups[0]]
        prefixes = wider
    prefixes = lengthened(prefixes, *groups)
    starts = lengthened(starts, groups[0] + 1, len(prefixes) + 1)
    return TreeArrays(
        lengthened(tree.nodes, *nodes),
        lengthened(tree.counts, *nodes),
        lengthened(tree.multiplicities, *nodes),
        TreeCandidates(prefixes, starts, *[lengthened(column, *candidates) for column in columns]),
        lengthened(tree.deferred, *deferred),
        lengthened(tree.perfect, perfect[0], candidates[1]),
        lengthened(tree.members, *members),
        tree.used,
    )


def lengthened(array: Any, used: int, length: int) -> Any:
    """The array, or if it is shorter than `length` a copy of its start with room to spare."""
    if len(array) >= length:
        return array
    longer = np.empty((2 * length, *array.shape[1:]), array.dtype)
    longer[:used].view(np.uint8)[...] = array[:used].view(np.uint8)  # Records copy slowly.
    return longer


@helper
def add_node(tree: TreeArrays, parent: int, slot: int, source: int, count: int) -> None:
    """Add a node, whose candidates have yet to be generated."""
    new = np.uint64(tree.used[NODES])
    node, tree.counts[new] = tree.nodes[new], count
    node.parent, node.slot, node.source = parent, slot, source
    node.depth, node.child, node.sibling = tree.nodes[parent].depth + 1, ROOT, ROOT
    node.children = 0
    tree.nodes[parent].children += 1
    tree.used[NODES] += 1
    tree.used[DEEPEST] = max(tree.used[DEEPEST], node.depth)


@helper
def promote(tree: TreeArrays, candidate: int) -> None:
    candidates = tree.candidates
    candidates.border[candidate] = False
    add_node(
        tree,
        candidates.owners[candidate],
        candidates.slots[candidate],
        candidate,
        candidates.counts[candidate],
    )


@helper
def add_candidate(tree: TreeArrays, owner: int, slot: int) -> None:
    candidates, new = tree.candidates, np.uint64(tree.used[CANDIDATES])
    candidates.slots[new], candidates.owners[new], candidates.counts[new] = slot, owner, 0
    candidates.border[new] = True
    tree.used[CANDIDATES] += 1


@helper
def close_group(tree: TreeArrays, owner: int) -> None:
    """Make a group of the candidates that were added since the last, if there are any."""
    candidates, group = tree.candidates, np.uint64(tree.used[GROUPS])
    if tree.used[CANDIDATES] > candidates.starts[group]:
        for place in range(candidates.prefixes.shape[1]):
            candidates.prefixes[group, place] = NO_ITEM
        while owner != ROOT:
            node = tree.nodes[np.uint64(owner)]
            candidates.prefixes[group, np.uint64(node.depth - 1)], owner = node.slot, node.parent
        tree.used[GROUPS] += 1
        candidates.starts[tree.used[GROUPS]] = tree.used[CANDIDATES]
