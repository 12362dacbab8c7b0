"""Collects a search's patterns, raising the threshold to keep within the budget, and lists them."""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Int32s
from ..data.rows import Rows, join_rows, take_runs
from .expansion import Labelled
from .levels import ALL, CLOSED, MAXIMAL, Limits, Patterns, subsets
from .ordering import by_falling_count, in_order
from .query import Listing, Query

_KINDS = {"closed": CLOSED, "all": ALL, "maximal": MAXIMAL}


def limits_of(query: Query) -> Limits:
    return Limits(query.threshold, _KINDS[query.kind], query.max_size)


def listing_of(found: Labelled, names: Sequence[str], query: Query, threshold: int) -> Listing:
    """From itemsets in order, labelled with their sort keys."""
    starts, ends, ranks, keys = found.first(query.top)
    return Listing(names, starts, ends, ranks, query.shown(keys), threshold)


def single_pattern(
    codes: Int32s, count: int = 0, best: int = 0, multiplicity: float = 1.0
) -> Patterns:
    offsets = np.array([0, len(codes)])
    return Patterns(
        offsets, np.sort(codes), np.array([count]), np.array([best]), np.array([multiplicity])
    )


_NO_PATTERNS = Patterns(
    np.zeros(1, np.int64), *(np.zeros(0, kind) for kind in (np.int32, np.int64, np.int64, float))
)


class Collector:
    """Raises `limits.threshold` to the lowest at which the patterns so far fit the budget."""

    def __init__(self, query: Query) -> None:
        self.limits = limits_of(query)
        self._query = query
        self._patterns = [_NO_PATTERNS]
        self._listed = 0.0

    def add(self, patterns: Patterns) -> None:
        self._patterns.append(patterns)
        self._listed += patterns.multiplicities.sum()
        if self._listed > 1.25 * self._query.budget:  # The slack spreads the cost of sorting.
            self._fit()

    def add_common(self, codes: Int32s, count: int, best: int) -> None:
        """Add the items that every row holds, given the highest count of any other item."""
        listed = best < count or self.limits.kind == ALL
        if listed and len(codes) and count >= self.limits.threshold and self.spare(codes) >= 0:
            multiplicity = subsets(int((codes & 1).sum()), self.spare(codes))
            self.add(single_pattern(codes, count, best, multiplicity))

    def spare(self, codes: Int32s) -> int:
        """How many more items a pattern with these codes may have."""
        return self.limits.max_size - len(codes) + int((codes & 1).sum())

    def listing(self, names: Sequence[str]) -> Listing:
        query = self._query
        if self._listed > query.budget:
            self._fit()
        patterns = self._joined()
        chosen = np.arange(len(patterns.counts))
        if query.kind == "maximal":
            chosen = (patterns.best < self.limits.threshold).nonzero()[0]
        keys = query.sort_keys(patterns.counts)
        order = chosen[by_falling_count(keys[chosen])]
        found = in_order(patterns, keys, order, keys[order], query, len(names))
        return listing_of(found, names, query, self.limits.threshold)

    def _joined(self) -> Patterns:
        offsets, codes, _ = join_rows([Rows(each.offsets, each.codes) for each in self._patterns])
        _, _, *columns = zip(*self._patterns, strict=True)
        return Patterns(offsets, codes, *map(np.concatenate, columns))

    def _fit(self) -> None:
        patterns = self._joined()
        order = by_falling_count(patterns.counts)
        fitting = np.searchsorted(
            np.cumsum(patterns.multiplicities[order]), self._query.budget, "right"
        )
        self.limits = self.limits._replace(threshold=int(patterns.counts[order[fitting]]) + 1)
        kept = np.flatnonzero(patterns.counts >= self.limits.threshold)
        runs = take_runs(patterns.offsets, patterns.codes, kept)
        self._patterns = [
            Patterns(
                *runs, patterns.counts[kept], patterns.best[kept], patterns.multiplicities[kept]
            )
        ]
        self._listed = self._patterns[0].multiplicities.sum()
