"""The frequent itemsets of a table and their border, kept while the table changes."""

from collections.abc import Sequence

import numpy as np

from ....gpu_kernels.arrays import Int64s
from ....gpu_kernels.bitmap import Bitmap
from ....gpu_kernels.cpu.columns import HostColumns
from ...index.table import Table
from ..collector import limits_of
from ..item_order import Alphabet
from ..levels import Limits
from ..query import Listing, Query
from .border import Roots, plant, review, survey
from .candidates import ripen, room_to_grow, sprout
from .extraction import Reaper
from .nodes import (
    GROUPS,
    MEMBERS,
    NODES,
    TRUNK,
    WAITING,
    Stand,
    amounts,
    bare_stand,
    memory_of,
    with_room,
)
from .supersets import LINK_BYTES, Supersets

_FEW = 4096  # Nodes that are never worth the trouble of shedding.
_MOST_REPEATS = 16  # Frequent nodes for each closed itemset.


class OvergrownError(Exception):
    """The forest would not fit, and is no longer whole."""


class Forest:
    """A node stays when it turns infrequent, so one that wavers at the threshold grows only once.

    The first `required` names of the alphabet are in every row, and the rest are the table's slots.
    Queries may differ in their thresholds alone.
    """

    def __init__(self, table: Table, alphabet: Alphabet, required: int, query: Query) -> None:
        self._table, self._required = table, required
        self._stand = bare_stand()
        self._stand.ways[TRUNK] = 0 < required <= query.max_size
        self._roots = np.zeros(table.shape.slots, np.int32)
        self._ceilings = np.full(table.shape.slots, 2**62)
        self._planted = 0
        supersets = None if query.kind == "all" else Supersets(table.shape.slots)
        self._reaper = Reaper(alphabet, required, supersets)
        self.mostly_dead = False
        """Whether a new forest would soon repay its growing."""
        self.crowded = False
        """Whether it is too large, or mostly repeats that a search from nothing would pass by."""

    @property
    def memory(self) -> int:
        return memory_of(self._stand.used.tolist()) + self._reaper.memory

    def follow(self, change: Bitmap, gains: Int64s) -> None:
        """Count in a change of the table. `gains` is the weight that entered, by slot."""
        shoots = self._stand.shoots
        if groups := int(self._stand.used[GROUPS]):
            HostColumns(change).count(shoots.between(0, groups), shoots.counts)
        ceilings = self._ceilings[: len(gains)]
        np.minimum(ceilings + gains, 2**62, out=ceilings)

    def search(self, query: Query, counts: Int64s, total: int) -> Listing:
        """Grow as far as the threshold needs, given the count of each slot and of all rows."""
        limits = limits_of(query)
        limits = limits._replace(max_size=limits.max_size - self._required)
        self._stand.counts[TRUNK] = total
        self._grow(Roots(self._roots, counts, self._ceilings), limits, query)
        listing, frequent, itemsets = self._reaper.reap(self._stand, query)
        self.crowded = (
            frequent > _MOST_REPEATS * itemsets + _FEW or self.memory > query.forest_bytes
        )
        self.mostly_dead = self._stand.used[NODES] - self._planted > 2 * frequent + _FEW
        return listing

    def _grow(self, roots: Roots, limits: Limits, query: Query) -> None:
        pairs, used, threshold = self._table.pairs, self._stand.used, limits.threshold
        if self._planted < len(roots.counts):
            first, more = int(used[NODES]), len(roots.counts) - self._planted
            plant(self._reserve(more, 0), roots, self._planted)
            self._planted += more
            self._sprout(first, int(used[GROUPS]), limits, query)
        nodes, groups, shoots, waiting = used[: WAITING + 1].tolist()
        due = survey(self._stand, roots, pairs, threshold)
        self._check(query, nodes + due, (used + amounts(nodes=due)).tolist())
        review(self._reserve(due + nodes + shoots, waiting), roots, pairs, threshold)
        while used[NODES] > nodes or used[GROUPS] > groups:
            nodes, groups = self._sprout(nodes, groups, limits, query)

    def _sprout(self, first: int, group: int, limits: Limits, query: Query) -> tuple[int, int]:
        """One round, for the buds and the groups from these on. Gives where the next begins."""
        used = self._stand.used
        wanted = (used + room_to_grow(self._stand, first, group, limits)).tolist()
        self._check(query, used[NODES], wanted)
        stand = self._stand = with_room(self._stand, wanted)
        sprout(stand, first, self._table.pairs, limits)
        nodes, groups = stand.used[: GROUPS + 1].tolist()
        if groups > group:
            self._table.columns.count(stand.shoots.between(group, groups), stand.shoots.counts)
        ripen(stand, first, stand.shoots.starts[group], limits)
        return nodes, groups

    def _check(self, query: Query, nodes: int, used: Sequence[int]) -> None:
        links = 0 if query.kind == "all" else LINK_BYTES * used[MEMBERS]
        if nodes > 2 * query.budget + _FEW or memory_of(used) + links > query.forest_bytes:
            raise OvergrownError

    def _reserve(self, nodes: int, shoots: int) -> Stand:
        wanted = self._stand.used + amounts(nodes, shoots)
        self._stand = with_room(self._stand, wanted.tolist())
        return self._stand
