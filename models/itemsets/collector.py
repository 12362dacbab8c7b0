"""Collects a search's patterns and lists them, raising the threshold as in top-k mining.

It rises to the lowest at which the patterns so far fit the budget, or to the count of the last of
the `top`. More patterns only raise either, so the order in which they come decides nothing.
"""

import math
from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ...gpu_kernels.jit import kernel
from ..data.rows import Rows, join_rows, take_runs
from .expansion import Labelled, most_items
from .item_order import ItemOrder
from .levels import ALL, CLOSED, MAXIMAL, Limits, Patterns, subsets
from .ordering import by_falling_count, in_order
from .query import Listing, Query

_KINDS = {"closed": CLOSED, "all": ALL, "maximal": MAXIMAL}
_SLACK = 1.25  # Spreads the cost of sorting.
_DENSITY_BITS = 50  # Counts that differ only past these may tie once they are densities.


def limits_of(query: Query, implied: int = 0) -> Limits:
    """For itemsets that are each to get so many more items."""
    return Limits(query.threshold, _KINDS[query.kind], query.max_size - implied)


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


class OutOfStepsError(Exception):
    """The search has taken more than the collector's `most_steps`."""


class Collector:
    """The search need not look below `limits.threshold`."""

    def __init__(self, query: Query, item_order: ItemOrder) -> None:
        self.limits = limits_of(query)
        self.steps, self.most_steps = 0, math.inf
        self.query, self._item_order = query, item_order
        self._patterns: list[Patterns] = []
        self._entries = self._items = 0.0
        self._rank_at: float = query.top_k or math.inf  # Entries at which the top is next sought.

    def add(self, patterns: Patterns) -> None:
        self._patterns.append(patterns)
        self._entries += patterns.multiplicities.sum()
        # A bound will do until it passes the budget.
        self._items += most_items(patterns, self.limits.max_size) * self._item_order.costliest
        self._fit(_SLACK)

    def spend(self, steps: int) -> None:
        """A step is one possible extension of one node."""
        self.steps += steps
        if self.steps > self.most_steps:
            raise OutOfStepsError

    def add_common(self, codes: Int32s, count: int, best: int) -> None:
        """Add the items that every row holds, given the highest count of any other item."""
        listed = best < count or self.limits.kind == ALL
        if listed and len(codes) and count >= self.limits.threshold and self.spare(codes) >= 0:
            multiplicity = subsets(int((codes & 1).sum()), self.spare(codes))
            self.add(single_pattern(codes, count, best, multiplicity))

    def spare(self, codes: Int32s) -> int:
        """How many more items a pattern with these codes may have."""
        return self.limits.max_size - len(codes) + int((codes & 1).sum())

    def room(self) -> tuple[float, float]:
        """How many more patterns, with how many items, are sure to fit the budget."""
        budget = self.query.budget
        items = (budget.items - self._items) / self._item_order.costliest
        return float(max(budget.entries - self._entries, 0)), float(items)

    def listing(self) -> Listing:
        self._fit(1)
        query, names, threshold = self.query, self._item_order.names, self.limits.threshold
        patterns = self._joined()
        keys = query.sort_keys(patterns.counts)
        if query.kind == "maximal":
            chosen = (patterns.best < threshold).nonzero()[0]
            order = chosen[by_falling_count(keys[chosen])]
        else:
            order = by_falling_count(keys)
        found = in_order(patterns, keys, order, keys[order], query, len(names))
        if 0 < query.top_k <= len(found.labels):
            threshold = query.threshold  # Whatever was left out would have come later.
        return listing_of(found, names, query, threshold)

    def _joined(self) -> Patterns:
        if len(self._patterns) < 2:
            return self._patterns[0] if self._patterns else _NO_PATTERNS
        offsets, codes, _ = join_rows([Rows(each.offsets, each.codes) for each in self._patterns])
        _, _, *columns = zip(*self._patterns, strict=True)
        return Patterns(offsets, codes, *map(np.concatenate, columns))

    def _fit(self, slack: float) -> None:
        budget, top, threshold = self.query.budget, self.query.top_k, self.limits.threshold
        within = self._entries <= slack * budget.entries and self._items <= slack * budget.items
        if within and self._entries <= slack * self._rank_at:
            return
        patterns = self._joined()
        order, sizes = by_falling_count(patterns.counts), (self.query.min_size, self.query.max_size)
        items, long_enough = _measure(patterns, self._item_order.costs, *sizes)
        if (fitting := budget.fitting(items[order], patterns.multiplicities[order])) < len(order):
            threshold = int(patterns.counts[order[fitting]]) + 1
        if top and (last := long_enough[order].cumsum().searchsorted(top)) < len(order):
            count = int(patterns.counts[order[last]])
            threshold = max(threshold, count - (count >> _DENSITY_BITS))
        self.limits = self.limits._replace(threshold=threshold)
        kept = np.flatnonzero(patterns.counts >= threshold)
        runs = take_runs(patterns.offsets, patterns.codes, kept)
        self._patterns = [Patterns._make((*runs, *(column[kept] for column in patterns[2:])))]
        self._entries, self._items = patterns.multiplicities[kept].sum(), items[kept].sum()
        self._rank_at = max(self._entries, top or math.inf)


@kernel
def _measure(patterns: Patterns, costs: Int64s, min_size: int, max_size: int) -> Floats:
    """Two rows: the items in each pattern's itemsets, and how many surely reach `min_size`."""
    measures = np.empty((2, len(patterns.counts)))
    for each, multiplicity in enumerate(patterns.multiplicities):
        start, end = patterns.offsets[each], patterns.offsets[each + 1]
        cost = optional = optional_cost = 0
        for place in range(np.uint64(start), np.uint64(end)):
            code = patterns.codes[place]
            own = costs[np.uint32(code >> 1)]
            cost += own
            optional, optional_cost = optional + (code & 1), optional_cost + own * (code & 1)
        size = end - start - optional
        with_one = subsets(optional - 1, max_size - size - 1) if size < max_size else 0.0
        measures[0, each] = (cost - optional_cost) * multiplicity + optional_cost * with_one
        measures[1, each] = multiplicity * (size >= min_size)
    return measures
