"""The finds of a search: held within the budget, then listed."""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Int32s
from ..data.rows import Rows, join_rows, take_runs
from .expansion import Labelled
from .levels import ALL, CLOSED, MAXIMAL, Finds, Limits, subsets
from .ordering import by_falling_count, in_order
from .query import Listing, Query

_KINDS = {"closed": CLOSED, "all": ALL, "maximal": MAXIMAL}


def limits_of(query: Query) -> Limits:
    return Limits(query.threshold, _KINDS[query.kind], query.max_size)


def listing_of(found: Labelled, names: Sequence[str], query: Query, threshold: int) -> Listing:
    """From itemsets in order, labelled with their sort keys."""
    starts, ends, ranks, keys = found.first(query.top)
    return Listing(names, starts, ends, ranks, query.shown(keys), threshold)


def lone_find(codes: Int32s, count: int = 0, best: int = 0, ways: float = 1.0) -> Finds:
    offsets = np.array([0, len(codes)])
    return Finds(offsets, np.sort(codes), np.array([count]), np.array([best]), np.array([ways]))


_NO_FINDS = Finds(
    np.zeros(1, np.int64), *(np.zeros(0, kind) for kind in (np.int32, np.int64, np.int64, float))
)


class Harvest:
    """Raises `limits.threshold` to the lowest at which the finds so far fit the budget."""

    def __init__(self, query: Query) -> None:
        self.limits = limits_of(query)
        self._query = query
        self._finds = [_NO_FINDS]
        self._listed = 0.0

    def add(self, finds: Finds) -> None:
        self._finds.append(finds)
        self._listed += finds.ways.sum()
        if self._listed > 1.25 * self._query.budget:  # The slack spreads the cost of sorting.
            self._fit()

    def add_common(self, codes: Int32s, count: int, best: int) -> None:
        """Add the items that every row holds, given the highest count of any other item."""
        listed = best < count or self.limits.kind == ALL
        if listed and len(codes) and count >= self.limits.threshold and self.spare(codes) >= 0:
            ways = subsets(int((codes & 1).sum()), self.spare(codes))
            self.add(lone_find(codes, count, best, ways))

    def spare(self, codes: Int32s) -> int:
        """How many more items a find with these codes may have."""
        return self.limits.max_size - len(codes) + int((codes & 1).sum())

    def listing(self, names: Sequence[str]) -> Listing:
        query = self._query
        if self._listed > query.budget:
            self._fit()
        finds = self._joined()
        chosen = np.arange(len(finds.counts))
        if query.kind == "maximal":
            chosen = (finds.best < self.limits.threshold).nonzero()[0]
        keys = query.sort_keys(finds.counts)
        order = chosen[by_falling_count(keys[chosen])]
        found = in_order(finds, keys, order, keys[order], query, len(names))
        return listing_of(found, names, query, self.limits.threshold)

    def _joined(self) -> Finds:
        offsets, codes, _ = join_rows([Rows(each.offsets, each.codes) for each in self._finds])
        _, _, *columns = zip(*self._finds, strict=True)
        return Finds(offsets, codes, *map(np.concatenate, columns))

    def _fit(self) -> None:
        finds = self._joined()
        order = by_falling_count(finds.counts)
        fitting = np.searchsorted(np.cumsum(finds.ways[order]), self._query.budget, "right")
        self.limits = self.limits._replace(threshold=int(finds.counts[order[fitting]]) + 1)
        kept = np.flatnonzero(finds.counts >= self.limits.threshold)
        runs = take_runs(finds.offsets, finds.codes, kept)
        self._finds = [Finds(*runs, finds.counts[kept], finds.best[kept], finds.ways[kept])]
        self._listed = self._finds[0].ways.sum()
