"""The arrays of a forest.

A node is a path of slots. Below each single slot are its frequent pairs with lower slots. A deeper
node's possible children are its older siblings, so every itemset has one place, and a node that
comes later changes nothing in those that are there.

Each possible child is a shoot, whose count is kept, or waits until its pair with the node's slot
is frequent. A shoot that had the node's own count from the start is perfect: it joins the itemset
of the node and of all below, and never becomes a node.
"""

from collections.abc import Sequence
from operator import le, mul
from typing import Any, NamedTuple

import numpy as np

from ....gpu_kernels.arrays import Bools, Int32s, Int64s
from ....gpu_kernels.bitmap import NO_ITEM, Extensions
from ....gpu_kernels.jit import helper

TRUNK = 0  # The node of the empty path.
FELLED = -1  # The count of a node that is no longer part of the forest.
NODES, GROUPS, SHOOTS, WAITING, MEMBERS, DEEPEST, PERFECT = range(7)  # The places in `Stand.used`.

NODE = np.dtype(
    [
        ("depth", "i4"),
        ("parent", "i4"),
        ("slot", "i4"),
        ("source", "u4"),  # Of its count: by depth a slot, a place among the pairs, or a shoot.
        ("children", "i4"),
        ("child", "i4"),  # The oldest, or `TRUNK`.
        ("sibling", "i4"),  # The next younger, or `TRUNK`.
        ("start", "i4"),  # Of its itemset, among the members.
        ("size", "i4"),
    ]
)
WAITER = np.dtype([("pair", "u4"), ("owner", "i4"), ("slot", "i4")])
_BYTES = NODE.itemsize + 16, 8, 17, WAITER.itemsize, 4, 0, 4  # For each thing that `used` counts.


class Shoots(NamedTuple):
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


class Stand(NamedTuple):
    """Arrays that are only ever added to, each with room to spare."""

    nodes: Any
    counts: Int64s
    ways: Int64s
    """How many itemsets within `max-size` each node stands for, or a number past any budget."""
    shoots: Shoots
    waiting: Any
    perfect: Int32s
    """The shoots that are. It has room for all."""
    members: Int32s
    """Of the nodes' itemsets: twice a slot, plus one if it is perfect and not on the path."""
    used: Int64s


def bare_stand() -> Stand:
    """The trunk alone."""
    columns: list[Any] = [np.zeros(0, kind) for kind in ("i4", "i8", "i4", "?")]
    shoots = Shoots(np.zeros((0, 2), np.int32), np.zeros(1, np.int64), *columns)
    used = amounts(nodes=1)
    trunk = np.zeros(1, NODE), np.zeros(1, np.int64), np.zeros(1, np.int64)
    return Stand(
        *trunk, shoots, np.zeros(0, WAITER), np.zeros(0, np.int32), np.zeros(0, np.int32), used
    )


def memory_of(used: Sequence[int]) -> int:
    """Room that was never written to takes none."""
    return sum(map(mul, used, _BYTES)) + 4 * used[DEEPEST] * used[GROUPS]


def amounts(nodes: int = 0, shoots: int = 0) -> Int64s:
    """To add to `Stand.used`: so many nodes, and so many shoots in groups of their own."""
    more = np.zeros(len(_BYTES), np.int64)
    more[NODES], more[GROUPS], more[SHOOTS] = nodes, shoots, shoots
    return more


def with_room(stand: Stand, wanted: Sequence[int]) -> Stand:
    """A stand in which `used` can rise so far."""
    prefixes, starts, *columns = stand.shoots
    arrays: list[Any] = [
        stand.nodes,
        prefixes,
        columns[0],
        stand.waiting,
        stand.members,
        prefixes.T,
    ]
    if all(map(le, wanted, map(len, arrays))):
        return stand
    nodes, groups, shoots, waiting, members, _, perfect = zip(
        stand.used.tolist(), wanted, strict=True
    )
    if wanted[DEEPEST] > prefixes.shape[1]:
        wider = np.full((groups[0], wanted[DEEPEST] + 1), NO_ITEM, np.int32)
        wider[:, : prefixes.shape[1]] = prefixes[: groups[0]]
        prefixes = wider
    prefixes = lengthened(prefixes, *groups)
    starts = lengthened(starts, groups[0] + 1, len(prefixes) + 1)
    return Stand(
        lengthened(stand.nodes, *nodes),
        lengthened(stand.counts, *nodes),
        lengthened(stand.ways, *nodes),
        Shoots(prefixes, starts, *[lengthened(column, *shoots) for column in columns]),
        lengthened(stand.waiting, *waiting),
        lengthened(stand.perfect, perfect[0], shoots[1]),
        lengthened(stand.members, *members),
        stand.used,
    )


def lengthened(array: Any, used: int, length: int) -> Any:
    """The array, or if it is shorter than `length` a copy of its start with room to spare."""
    if len(array) >= length:
        return array
    longer = np.empty((2 * length, *array.shape[1:]), array.dtype)
    longer[:used].view(np.uint8)[...] = array[:used].view(np.uint8)  # Records copy slowly.
    return longer


@helper
def bud(stand: Stand, parent: int, slot: int, source: int, count: int) -> None:
    """Add a node, which has yet to sprout."""
    new = np.uint64(stand.used[NODES])
    node, stand.counts[new] = stand.nodes[new], count
    node.parent, node.slot, node.source = parent, slot, source
    node.depth, node.child, node.sibling = stand.nodes[parent].depth + 1, TRUNK, TRUNK
    node.children = 0
    stand.nodes[parent].children += 1
    stand.used[NODES] += 1
    stand.used[DEEPEST] = max(stand.used[DEEPEST], node.depth)


@helper
def bud_shoot(stand: Stand, shoot: int) -> None:
    shoots = stand.shoots
    shoots.border[shoot] = False
    bud(stand, shoots.owners[shoot], shoots.slots[shoot], shoot, shoots.counts[shoot])


@helper
def add_shoot(stand: Stand, owner: int, slot: int) -> None:
    shoots, new = stand.shoots, np.uint64(stand.used[SHOOTS])
    shoots.slots[new], shoots.owners[new], shoots.counts[new] = slot, owner, 0
    shoots.border[new] = True
    stand.used[SHOOTS] += 1


@helper
def close_group(stand: Stand, owner: int) -> None:
    """Make a group of the shoots that were added since the last, if there are any."""
    shoots, group = stand.shoots, np.uint64(stand.used[GROUPS])
    if stand.used[SHOOTS] > shoots.starts[group]:
        for place in range(shoots.prefixes.shape[1]):
            shoots.prefixes[group, place] = NO_ITEM
        while owner != TRUNK:
            node = stand.nodes[np.uint64(owner)]
            shoots.prefixes[group, np.uint64(node.depth - 1)], owner = node.slot, node.parent
        stand.used[GROUPS] += 1
        shoots.starts[stand.used[GROUPS]] = stand.used[SHOOTS]
