"""Growing a forest from its buds: they sprout, their shoots are counted, and then they ripen."""

import numpy as np

from ....gpu_kernels.arrays import Int64s
from ....gpu_kernels.jit import helper, kernel
from ....gpu_kernels.lines import LINE_ITEMS
from ...data.rows import copy_run
from ...index.pairs import PairCounts, pair_place
from ..levels import ALL, Limits, subsets
from .nodes import (
    GROUPS,
    MEMBERS,
    NODES,
    PERFECT,
    SHOOTS,
    TRUNK,
    WAITING,
    Stand,
    add_shoot,
    bud_shoot,
    close_group,
)

_MOST_WAYS = 2**34  # More than any memory holds, and few enough to add up.


@kernel
def room_to_grow(stand: Stand, first: int, group: int, limits: Limits) -> Int64s:
    """The most that the buds and the groups from these on can add, in the order of `Stand.used`."""
    more = np.zeros_like(stand.used)
    for each in range(first, stand.used[NODES]):
        parent = stand.nodes[each].parent
        shoots = stand.nodes[parent].children - 1 if _bears(stand, parent, limits) else 0
        more[SHOOTS] += shoots
        more[MEMBERS] += stand.nodes[parent].size + 1 + shoots
    more[GROUPS], more[WAITING] = stand.used[NODES] - first, more[SHOOTS]
    more[NODES] = more[SHOOTS] + stand.used[SHOOTS] - stand.shoots.starts[group]
    more[MEMBERS] += LINE_ITEMS
    return more


@kernel
def sprout(stand: Stand, first: int, pairs: PairCounts, limits: Limits) -> None:
    """Make each bud from `first` on the youngest of its siblings, and try it with the older.

    One that takes the place of a felled node has that node's age.
    """
    nodes, used = stand.nodes, stand.used
    for owner in range(first, used[NODES]):
        node = nodes[owner]
        if node.parent == TRUNK or stand.counts[owner] < 0:
            continue
        last, sibling = TRUNK, nodes[node.parent].child
        bears = _bears(stand, node.parent, limits)
        while sibling != TRUNK and nodes[np.uint32(sibling)].slot != node.slot:
            slot = nodes[np.uint32(sibling)].slot
            pair = pair_place(node.slot, slot)
            if bears and pairs[pair] >= limits.threshold:
                add_shoot(stand, owner, slot)
            elif bears:
                waiter = stand.waiting[np.uint64(used[WAITING])]
                waiter.pair, waiter.owner, waiter.slot = pair, owner, slot
                used[WAITING] += 1
            last, sibling = sibling, nodes[np.uint32(sibling)].sibling
        if sibling == TRUNK and last == TRUNK:
            nodes[node.parent].child = owner
        elif sibling == TRUNK:
            nodes[last].sibling = owner
        close_group(stand, owner)


@kernel
def ripen(stand: Stand, first: int, first_shoot: int, limits: Limits) -> None:
    """Give the sprouted nodes their itemsets, and make buds of the new shoots that are frequent.

    Siblings bud by falling count, so that the rarest are tried with the most others.
    """
    nodes, shoots, members, used = stand.nodes, stand.shoots, stand.members, stand.used
    frequent = np.empty(used[SHOOTS] - first_shoot + 1, np.int64)
    shoot, end, threshold = first_shoot, used[NODES], limits.threshold
    while shoot < used[SHOOTS] and shoots.owners[shoot] < first:  # These had been waiting.
        if shoots.counts[shoot] >= threshold:
            bud_shoot(stand, shoot)
        shoot += 1
    for owner in range(first, end):
        node, parent = nodes[owner], nodes[nodes[owner].parent]
        copy_run(members, parent.start, parent.start + parent.size, members, used[MEMBERS])
        filled, found = used[MEMBERS] + parent.size + 1, 0
        members[filled - 1] = 2 * node.slot
        while shoot < used[SHOOTS] and shoots.owners[np.uint64(shoot)] == owner:
            count = shoots.counts[np.uint64(shoot)]
            if count == stand.counts[owner]:
                shoots.border[shoot], members[filled] = False, 2 * shoots.slots[shoot] + 1
                stand.perfect[used[PERFECT]] = shoot
                filled, used[PERFECT] = filled + 1, used[PERFECT] + 1
            elif count >= threshold:
                at, found = found, found + 1
                while at and shoots.counts[frequent[at - 1]] < count:
                    frequent[at], at = frequent[at - 1], at - 1
                frequent[at] = shoot
            shoot += 1
        node.start, node.size, used[MEMBERS] = used[MEMBERS], filled - used[MEMBERS], filled
        stand.ways[owner] = _ways(node.depth, node.size, limits)
        for each in range(found):
            bud_shoot(stand, frequent[each])


@helper
def _ways(depth: int, size: int, limits: Limits) -> int:
    if limits.kind != ALL or depth > limits.max_size:
        return size <= limits.max_size
    return int(min(subsets(size - depth, limits.max_size - depth), _MOST_WAYS))


@helper
def _bears(stand: Stand, parent: int, limits: Limits) -> bool:
    """Whether a child of the node has shoots. To tell the closed takes one item more."""
    if limits.kind == ALL:
        return bool(parent != TRUNK and stand.nodes[parent].depth + 1 < limits.max_size)
    return bool(parent != TRUNK and stand.nodes[parent].size < limits.max_size)
