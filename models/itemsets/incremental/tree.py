"""The frequent itemsets of a table and their negative border, kept while the table changes."""

import math
from collections.abc import Sequence

import numpy as np

from ....gpu_kernels.arrays import Int64s
from ....gpu_kernels.bitmap import Bitmap
from ....gpu_kernels.cpu.columns import HostColumns
from ...index.table import PairTable
from ..collector import limits_of
from ..item_order import ItemOrder
from ..levels import Limits
from ..query import Listing, Query
from .border import Singletons, add_singletons, tighten_bounds, update_tree
from .candidates import evaluate_candidates, generate_candidates, room_to_grow
from .extraction import Extractor
from .nodes import (
    DEFERRED,
    GROUPS,
    MEMBERS,
    NODES,
    ROOT,
    TreeArrays,
    empty_tree,
    memory_of,
    with_more,
    with_room,
)
from .supersets import LINK_BYTES, Supersets

_FEW = 4096  # Nodes that are never worth the trouble of shedding.
_GROWING = 12  # A node takes as long to grow as to keep through so many searches.
_SLACK = 0.97  # Of the threshold: how far ahead a tree grows, where growing takes passes.
_MOST_DUPLICATES = 16  # Frequent nodes for each closed itemset.
_MOST_DEFERRED = 32  # For each frequent node.


class TreeOverBudgetError(Exception):
    """The tree would not fit, and is no longer whole."""


class ItemsetTree:
    """A node stays when it turns infrequent, so one that wavers at the threshold grows only once.

    The first `required` names of the item order are in every row, and the rest are the slots.
    Queries may differ in their thresholds and budgets alone.
    """

    def __init__(
        self, table: PairTable, item_order: ItemOrder, required: int, query: Query
    ) -> None:
        self._table, self._required = table, required
        self._arrays = empty_tree()
        self._arrays.multiplicities[ROOT] = 0 < required <= query.max_size
        self._singleton_nodes = np.zeros(table.shape.slots, np.int32)
        self._pair_bounds = np.full(table.shape.slots, 2**62)
        self._singletons = self._idle_work = 0
        supersets = None if query.kind == "all" else Supersets(table.shape.slots)
        self._extractor = Extractor(item_order, required, supersets)
        self.memory = 0
        """As of the last search."""
        self.mostly_infrequent = False
        """Whether keeping its infrequent nodes has cost as much as a new tree would."""
        self.wasteful = False
        """Whether it is too large, or mostly duplicates or deferrals that batch mining prunes."""

    def follow(self, change: Bitmap, gains: Int64s) -> None:
        """Count in a change of the table. `gains` is the weight that entered, by slot."""
        candidates = self._arrays.candidates
        if groups := int(self._arrays.used[GROUPS]):
            HostColumns(change).count(candidates.between(0, groups), candidates.counts)
        pair_bounds = self._pair_bounds[: len(gains)]
        np.minimum(pair_bounds + gains, 2**62, out=pair_bounds)

    def search(self, query: Query, counts: Int64s, total: int) -> Listing:
        """Grow as far as the threshold needs, given the count of each slot and of all rows."""
        limits = limits_of(query, self._required)
        self._arrays.counts[ROOT] = total
        singletons = Singletons(self._singleton_nodes, counts, self._pair_bounds)
        groups, streamed = self._arrays.used[GROUPS], self._table.streamed
        if groups or not streamed:
            self._grow(singletons, limits, query)
        if streamed and (not groups or self._arrays.used[GROUPS] > groups):
            ahead = math.ceil(_SLACK * limits.threshold)
            self._grow(singletons, limits._replace(threshold=ahead), query)
        listing, frequent, itemsets = self._extractor.extract(self._arrays, query)
        self.memory = memory_of(self._arrays.used.tolist()) + self._extractor.memory
        self.wasteful = (
            frequent > _MOST_DUPLICATES * itemsets + _FEW
            or self._arrays.used[DEFERRED] > _MOST_DEFERRED * (frequent + _FEW)
            or self.memory > query.tree_bytes
        )
        idle = int(self._arrays.used[NODES]) - self._singletons - frequent
        self._idle_work = self._idle_work + idle if idle > frequent + _FEW else 0
        self.mostly_infrequent = self._idle_work > _GROWING * frequent
        return listing

    def _grow(self, singletons: Singletons, limits: Limits, query: Query) -> None:
        pairs, used, threshold = self._table.pairs, self._arrays.used, limits.threshold
        if self._singletons < len(singletons.counts):
            first, more = int(used[NODES]), len(singletons.counts) - self._singletons
            add_singletons(self._reserve(more, 0), singletons, self._singletons)
            self._singletons += more
            self._grow_level(first, int(used[GROUPS]), limits, query)
        nodes, groups, candidates, deferred = used[: DEFERRED + 1].tolist()
        due = tighten_bounds(self._arrays, singletons, pairs, threshold)
        if due:
            self._check(query, nodes + due, with_more(used, due))
        update_tree(self._reserve(due + nodes + candidates, deferred), singletons, pairs, threshold)
        while used[NODES] > nodes or used[GROUPS] > groups:
            nodes, groups = self._grow_level(nodes, groups, limits, query)

    def _grow_level(self, first: int, group: int, limits: Limits, query: Query) -> tuple[int, int]:
        """One round, for the new nodes and groups from these on. Gives where the next begins."""
        used = self._arrays.used
        wanted = (used + room_to_grow(self._arrays, first, group, limits)).tolist()
        self._check(query, used[NODES], wanted)
        tree = self._arrays = with_room(self._arrays, wanted)
        generate_candidates(tree, first, self._table.pairs, limits)
        nodes, groups = tree.used[: GROUPS + 1].tolist()
        if groups > group:
            self._table.count(tree.candidates.between(group, groups), tree.candidates.counts)
        evaluate_candidates(tree, first, tree.candidates.starts[group], limits)
        return nodes, groups

    def _check(self, query: Query, nodes: int, used: Sequence[int]) -> None:
        links = 0 if query.kind == "all" else LINK_BYTES * used[MEMBERS]
        if nodes > 2 * query.budget.entries + _FEW or memory_of(used) + links > query.tree_bytes:
            raise TreeOverBudgetError

    def _reserve(self, nodes: int, candidates: int) -> TreeArrays:
        self._arrays = with_room(self._arrays, with_more(self._arrays.used, nodes, candidates))
        return self._arrays
