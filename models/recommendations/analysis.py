"""The analysis that gives an index's suggestions.

A basket of n items weighs 1/n, and an item or a pair weighs what its baskets do. A suggestion's
strength is the pair's weight over (source + 3)^0.8 * (suggestion + 3)^0.3.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ..data.ragged import offsets_of
from ..data.rows import DROPPED, Rows, add_counts, item_counts, join_rows, numbering
from ..data.transactions import item_texts
from ..errors import MemoryBudgetError
from ..index.index import Index
from ..question import Question
from ..store.panes import BYTES
from ..store.spill import bundles
from .baskets import Catalogue
from .neighbours import (
    END,
    KEPT,
    Baskets,
    Neighbours,
    Recounts,
    Runs,
    Update,
    holders_of,
    no_update,
    rank_neighbours,
    recount,
    recount_rescaled,
    weakest,
)
from .passes import rank_in_passes
from .table import SuggestionTable

SHRINKAGE = 3  # Added to an item's weight, so that one chance meeting says little.
POPULARITY = 0.3  # How much a suggestion's own weight counts against it.
ACTIVITY = 0.8  # The same for the source, which decides its say in a basket's sum.
STEPS = 4  # In a doubling of an item's weight. Within a step, the lists that name it stand still.
LONGEST = 2048  # A longer basket has millions of pairs, and says next to nothing of any.
_WHOLE = 720_720  # A basket's weight, before its items share it. Up to 16 divide it.
_ENTRY_BYTES, _ITEM_BYTES, _RECOUNT_BYTES = 16, 150, 32
_ROUNDING = 1 - 1e-6  # Of a strength, which is kept as a 32-bit float.
_WORTH_UPDATING = 4  # Times more pairs in the window than would be counted again.


class _Ranking(NamedTuple):
    panes: frozenset[Any]
    names: list[str]
    """The vocabulary's. In one and the same list, no id is ever given to a second name."""
    ids: Int32s
    """By code."""
    levels: Floats
    partners: Int64s
    """By code: how many other items its baskets have in all."""
    neighbours: Neighbours


class Suggester:
    """Keeps the last lists that it gave, and updates them for the next panes.

    Its answers depend on the panes alone. It shares nothing that changes with the miner, so
    reports may ask it after the miner has moved on, in any order, and from any thread.
    """

    def __init__(self, only: Sequence[str] | None = None) -> None:
        """With `only`, no other item gets a list."""
        self._only = None if only is None else {*item_texts(only)}
        self._last: _Ranking | None = None

    @property
    def memory(self) -> int:
        if not (last := self._last):
            return 0
        return _ENTRY_BYTES * len(last.neighbours.ranks) + _ITEM_BYTES * len(last.ids)

    def mark_used(self, used: Bools) -> None:
        """It holds on to no id: once names have been forgotten, it starts afresh."""

    def table(self, index: Index, settings: Question) -> SuggestionTable:
        names = index.names if isinstance(index.names, list) else index.names.names
        last = self._last if self._last and self._last.names is names else None
        universe, held = len(names), [] if index.large else [_rows_of(index, index.panes)]
        counts = reduce(np.add, (item_counts(it, universe) for it in held or _parts_of(index)))
        ids = _by_name(counts > 0, names, last)
        codes = numbering(ids, universe)
        listed = list(map(names.__getitem__, ids.tolist()))
        whole = index.unit or (_WHOLE if _WHOLE * index.weight < 2**63 else 1.0)

        def read_baskets() -> Iterator[Baskets]:
            for rows in held or _parts_of(index):
                baskets = _baskets_of(rows.renumbered(codes), len(ids), whole)
                yield baskets if self._only is None else _held_only(baskets, listed, self._only)

        weights, partners = np.zeros((2, len(ids)), np.int64)
        for baskets in read_baskets():
            add_counts(Rows(*baskets.items, baskets.weights), 1, weights)
            add_counts(Rows(*baskets.items, np.diff(baskets.items.offsets) - 1), 1, partners)
        levels = np.rint(STEPS * np.log2(weights + SHRINKAGE * whole)) / STEPS

        entries = int(np.minimum(partners, min(KEPT, len(ids))).sum())
        spare = _spare_bytes(entries, len(ids), settings)
        room = _room_for(entries, len(ids))
        now = _Ranking(frozenset(index.panes), names, ids, levels, partners, room)
        factors = np.exp2(-POPULARITY * levels)
        if index.large:
            rank_in_passes(read_baskets, factors, room, max(index.budget // 3, 8 * index.room))
        else:  # All the baskets were read as one part.
            update = last and _update(index, baskets, last, now, spare)
            rank_neighbours(baskets, factors, update or no_update(len(ids)), room)
        self._last = now

        unit = index.unit or 1
        densities = np.minimum(counts[ids] / unit, index.total)
        catalogue = Catalogue(listed, densities, index.total, index.observations)
        own = np.exp2(-ACTIVITY * levels) * whole ** (ACTIVITY + POPULARITY - 1)
        return SuggestionTable(catalogue, now.neighbours, own, unit)


def suggester_of(index: Index, settings: Question) -> Suggester:
    return index.cached("suggestions", Suggester)


def _parts_of(index: Index) -> Iterator[Rows]:
    for panes in bundles(index.panes, BYTES, index.room) if index.panes else [[]]:
        yield _rows_of(index, panes)


def _rows_of(index: Index, panes: Sequence[Any]) -> Rows:
    rows = join_rows(list(map(index.read, panes)))
    fitting = np.diff(rows.offsets) <= LONGEST
    return rows if fitting.all() else rows.take(np.flatnonzero(fitting))


def _by_name(present: Bools, names: list[str], last: _Ranking | None) -> Int32s:
    """The ids that are present. The last order is a head start for the sort."""
    known = last.ids[present[last.ids]] if last else np.zeros(0, np.int32)
    present[known] = False
    ids = known.tolist() + present.nonzero()[0].tolist()
    return np.array(sorted(ids, key=names.__getitem__), np.int32)


def _baskets_of(rows: Rows, items: int, whole: float) -> Baskets:
    """Rows that are heavy already have their own weight shared, and no multiple of it."""
    runs, sizes = Runs(rows.offsets, rows.items), np.maximum(np.diff(rows.offsets), 1)
    counts = np.ones(rows.size, np.int64) if rows.weights is None else rows.weights
    weights = counts * (_WHOLE // sizes) if whole == _WHOLE else np.maximum(counts // sizes, 1)
    return Baskets(runs, holders_of(runs, items), weights, counts)


def _held_only(baskets: Baskets, names: list[str], only: set[str]) -> Baskets:
    """An item that has no holders meets no neighbours, and yet is met by others."""
    wanted = np.array([name in only for name in names], np.bool_)
    lengths = np.diff(baskets.holders.offsets)
    members = baskets.holders.members[wanted.repeat(lengths)]
    return baskets._replace(holders=Runs(offsets_of(lengths * wanted), members))


def _spare_bytes(entries: int, items: int, settings: Question) -> int:
    if (needed := _ENTRY_BYTES * entries + _ITEM_BYTES * items) > settings.max_memory:
        raise MemoryBudgetError(
            f"max-memory is {settings.max_memory.human_readable()}, and the suggestions for "
            f"{items:,} items need {math.ceil(needed / 2**20)}MiB. Raise max-memory."
        )
    return settings.max_memory - needed


def _room_for(entries: int, items: int) -> Neighbours:
    ranks, counts = np.empty((2, entries), np.int64)
    return Neighbours(np.zeros(items + 1, np.int64), ranks, counts, np.empty(items, np.bool_))


def _update(
    index: Index, baskets: Baskets, last: _Ranking, now: _Ranking, spare: int
) -> Update | None:
    """What differs from the last lists, or None if new ones are sooner made."""
    universe, items = len(now.names), len(now.ids)
    codes, old_codes = numbering(now.ids, universe), numbering(last.ids, universe)[now.ids]
    changed = _rows_of(index, list(last.panes ^ now.panes)).renumbered(codes)
    old_levels = np.append(last.levels, 0)[old_codes]
    rescaled = (old_levels != now.levels) & (old_codes != DROPPED)
    sizes, work = np.diff(changed.offsets), int(now.partners.sum())
    pairs = int(sizes @ (sizes - 1) + np.minimum(now.partners[rescaled], items).sum())
    if _WORTH_UPDATING * pairs > work or _RECOUNT_BYTES * pairs > spare:
        return None
    recounts = Recounts(np.full(items, END), np.empty((pairs, 4), np.int64))
    runs = Runs(changed.offsets, changed.items)
    if not recount(baskets, runs, holders_of(runs, items), recounts, _WORTH_UPDATING * work):
        return None
    # A pair matters if it is strong enough for a list by either its old or its new factor.
    larger = np.exp2(-POPULARITY * np.minimum(old_levels, now.levels)) * rescaled
    floors = np.append(weakest(last.neighbours), np.inf)[old_codes] * _ROUNDING
    recount_rescaled(baskets, larger, floors, recounts)
    return Update(last.neighbours, old_codes, codes[last.ids], recounts)
