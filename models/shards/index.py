"""The index of a whole window, made of its shards' partial results."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ...gpu_kernels.arrays import Int32s
from ..data.ragged import offsets_of
from ..data.rows import NO_ROWS, Rows, join_rows
from ..data.transactions import encode
from ..index.index import Index
from ..itemsets.batch import NO_ITEMS
from ..itemsets.query import Listing, Query
from ..question import Question
from .partial import Partial, Scope, weights_of
from .search import ShardLists, search_lists

_TOTAL_BITS = 52  # Of the whole weight, where it stands for a density. A float holds as many.
_LEAST_TOTAL = 2.0**-800


@dataclass(slots=True)
class ListsIndex(Index):
    """Each pane is a shard's `Partial.rows`. It answers `frequent`, and counts nothing else."""

    scopes: Sequence[Scope | None] = ()

    def frequent(self, query: Query, required: Int32s = NO_ITEMS, key: str = "itemsets") -> Listing:
        names = self.vocabulary.names
        longest, held = query.max_size + (query.kind != "all"), {names[each] for each in required}
        panes = list(self.panes)
        unlisted = np.zeros(len(panes), np.int64)
        for shard, scope in enumerate(self.scopes):
            unlisted[shard] = scope.threshold - 1 if scope else 0
            # A list that was made under other settings may say nothing of what is asked now.
            if scope and (scope.max_size < min(longest, len(names)) or {*scope.required} - held):
                panes[shard], unlisted[shard] = NO_ROWS, self.weight
        shards = np.arange(len(panes)).repeat([each.size for each in panes])
        is_row = np.array([scope is None for scope in self.scopes])[shards]
        entries = join_rows([each._replace(weights=weights_of(each)) for each in panes])
        lists = ShardLists(
            entries._replace(weights=None),
            np.cumsum(is_row | (np.diff(shards, prepend=-1) > 0)),
            weights_of(entries) - unlisted[shards],
            unlisted[shards] > 0,
            int(unlisted.sum()),
            int(np.count_nonzero(unlisted)),
        )
        return search_lists(lists, names, query, required, self.weight)


def merged_index(partials: Sequence[Partial], settings: Question) -> Index:
    """Densities are as of the latest of their ends."""
    names, ids = encode(list(chain.from_iterable(each.names for each in partials)))
    starts = offsets_of([len(each.names) for each in partials])
    panes = [each.rows.renumbered(ids[at:]) for each, at in zip(partials, starts, strict=False)]
    scopes, unit = [each.scope for each in partials], None
    observations = total = sum(each.total for each in partials)
    if settings.fades:
        end = max(each.end for each in partials)
        fades = [settings.fade(end - each.end) for each in partials]
        totals = [each.total * fade for each, fade in zip(partials, fades, strict=True)]
        total = max(sum(totals), _LEAST_TOTAL)
        unit = 2.0 ** (_TOTAL_BITS - math.ceil(math.log2(total)))
        for shard, each in enumerate(partials):
            factor = fades[shard] * unit / (each.unit or 1)
            panes[shard], scopes[shard] = _rescaled(panes[shard], scopes[shard], factor)
        shares = zip(totals, partials, strict=True)
        squares = sum((own / total) ** 2 / each.observations for own, each in shares if own)
        observations = 1 / squares if squares else 0  # Kish's effective sample size.
    weight = round(total * (unit or 1))
    if any(scopes):
        return ListsIndex(panes, _itself, names, weight, observations, unit, scopes=scopes)
    if any(each.weights is not None for each in panes):
        panes = [each._replace(weights=weights_of(each)) for each in panes]
    return Index(panes, _itself, names, weight, observations, unit)


def _rescaled(rows: Rows, scope: Scope | None, factor: float) -> tuple[Rows, Scope | None]:
    weights = np.maximum(np.rint(weights_of(rows) * factor), 1).astype(np.int64)
    if scope:
        scope = Scope(max(math.floor(scope.threshold * factor), 1), scope.max_size, scope.required)
    return rows._replace(weights=weights), scope


def _itself(rows: Rows) -> Rows:
    return rows
