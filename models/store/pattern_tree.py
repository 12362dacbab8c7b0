"""The pattern tree, in flat arrays."""

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ...gpu_kernels.jit import kernel
from ...gpu_kernels.primitives import GOLDEN, find_slot
from ..data.amounts import Lines
from ..data.occurrences import Occurrences, list_occurrences
from ..data.rows import Rows, copy_run, count_items, numbering
from ..data.vocabulary import Vocabulary
from .panes import PANE_BYTES, Pane

_ROOT = -1
_END = -1
PATH_BYTES = 20
NODE_BYTES = 4


class TreePane(Pane, tag="TreePart"):
    """The pattern tree of a run of transactions. A group's tree is the union of its panes.

    Equal transactions share a path, and paths share the nodes that they start with. Path `p` is
    the first `forks[p]` nodes of the earlier path `parents[p]`, and then nodes of its own,
    `nodes[starts[p]:starts[p + 1]]`. Densities fade lazily: all are as of `updated`.
    """

    head: Int32s
    """The head table: ids, commonest first. A node is a place in it, and places rise on a path."""
    nodes: Int32s
    starts: Int32s
    parents: Int32s
    forks: Int32s
    densities: Floats
    density: float
    """Of all its transactions. After thinning, the paths' densities add up to about this."""
    updated: int
    variance: float = 0.0
    """A bound on the variance that thinning has given to any itemset's density."""
    boost: float = 0.0
    """The most by which thinning has changed one path's density."""
    lines: Lines | None = None
    """Of its transactions, which equal paths do not merge. Amounts have faded as densities have."""

    @property
    def ids(self) -> Int32s:
        return np.append(self.head, self.lines.rows.items) if self.lines else self.head

    @property
    def memory(self) -> int:
        arrays = NODE_BYTES * (len(self.nodes) + len(self.head)) + PATH_BYTES * len(self.densities)
        return 2 * PANE_BYTES + arrays + (self.lines.memory if self.lines else 0)

    def paths(self) -> Rows:
        return Rows(*_expand_paths(self.head, self.nodes, self.starts, self.parents, self.forks))


def grow_tree(
    rows: Rows, densities: Floats, vocabulary: Vocabulary
) -> tuple[Int32s, Int32s, Int32s, Int32s, Int32s, Floats]:
    """A pane's fields from `head` to `densities`."""
    counted = count_items(rows, vocabulary.universe)
    present = np.flatnonzero(counted.counts)
    counts, ids = counted.counts[present], counted.ids_of(present)
    tie_breaks = (vocabulary.hashes[ids] >> np.uint64(32)).astype(np.int64)
    order = np.argsort(tie_breaks - (counts << 32))
    places = numbering(present[order], len(counted.counts))
    occurrences = list_occurrences(rows.offsets, counted.rows.items, places, counts[order])
    sorted_items = _sort_rows(rows.offsets, occurrences)
    return ids[order], *_insert_rows(rows.offsets, sorted_items, densities)


@kernel
def _sort_rows(offsets: Int64s, occurrences: Occurrences) -> Int32s:
    """Each row as rising places."""
    starts, holders = occurrences
    result, ends = np.empty(len(holders), np.int32), offsets.copy()
    for place in range(len(starts) - 1):
        for each in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
            holder = np.uint32(holders[each])
            result[np.uint64(ends[holder])] = place
            ends[holder] += 1
    return result


@kernel
def _insert_rows(
    offsets: Int64s, items: Int32s, weights: Floats
) -> tuple[Int32s, Int32s, Int32s, Int32s, Floats]:
    """Follow each row down the tree as far as it goes, and start a path where it leaves.

    A node's first child is the next node. A hash table from a node and the item after it, or
    `_END`, gives the path that forks there.
    """
    nodes, starts = np.empty(len(items), np.int32), np.zeros(len(offsets), np.int32)
    parents, forks = np.empty(len(weights), np.int32), np.empty(len(weights), np.int32)
    densities = np.empty(len(weights), np.float64)
    bits = 1
    while 1 << bits < 2 * len(weights):
        bits += 1
    keys, fork_paths = np.zeros(1 << bits, np.uint64), np.empty(1 << bits, np.int32)
    size = 0
    for row in range(len(weights)):
        place, row_end = offsets[row], offsets[row + 1]
        path, node, path_end = _ROOT, 0, 0  # `node` is the one after the last that matched.
        while True:
            while node < path_end and place < row_end and nodes[node] == items[place]:
                node, place = node + 1, place + 1
            if path != _ROOT and node == path_end and place == row_end:
                densities[path] += weights[row]
                break
            key = (np.int64(node) << 32) + (items[place] if place < row_end else _END) + 2
            mixed = np.uint64(key) * GOLDEN
            mixed ^= mixed >> np.uint64(32)
            cell = find_slot(keys, mixed)
            if keys[cell] == 0:
                keys[cell], fork_paths[cell] = mixed, size
                parents[size], forks[size] = path, place - offsets[row]
                densities[size], starts[size + 1] = weights[row], starts[size] + row_end - place
                copy_run(items, place, row_end, nodes, starts[size])
                size += 1
                break
            path = fork_paths[cell]
            node, path_end = starts[path], starts[path + 1]
    return (
        nodes[: starts[size]].copy(),
        starts[: size + 1].copy(),
        parents[:size].copy(),
        forks[:size].copy(),
        densities[:size].copy(),
    )


@kernel
def _expand_paths(
    head: Int32s, nodes: Int32s, starts: Int32s, parents: Int32s, forks: Int32s
) -> tuple[Int64s, Int32s]:
    offsets = np.zeros(len(starts), np.int64)
    for path in range(len(parents)):
        offsets[path + 1] = offsets[path] + forks[path] + starts[path + 1] - starts[path]
    items, ids = np.empty(offsets[-1], np.int32), np.empty(len(nodes), np.int32)
    for node, place in enumerate(nodes):
        ids[node] = head[np.uint32(place)]
    for path in range(len(parents)):
        shared, filled = offsets[parents[path]], offsets[path] + forks[path]
        copy_run(items, shared, shared + forks[path], items, offsets[path])
        copy_run(ids, starts[path], starts[path + 1], items, filled)
    return offsets, items
