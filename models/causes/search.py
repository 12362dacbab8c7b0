"""Class association rules for a target: Apriori, pruned by improvement as in Dense-Miner.

An antecedent is searched by its joint support with the target alone, so a pair is found however
little each of its items says. Its negatives are the other transactions that hold it. Where a
subset has as few negatives it has at least the confidence, and the same goes for every superset,
so the search stops there.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ...gpu_kernels.bitmap import Extensions
from ...gpu_kernels.cpu.columns import BitmapColumns
from ...gpu_kernels.jit import kernel
from ..data.ragged import offsets_of
from ..itemsets.list_budget import ListBudget
from ..itemsets.ordering import by_falling_count
from ..question import DEFAULT_ITEMSETS
from ..rules.listing import ROUNDING
from .subgroups import widened

_AT_ONCE = 2**19  # Candidates.
_JOINS_PER_RULE = 64  # Of the budget, in one level. Most joins give nothing to keep.


class CandidateCauses(NamedTuple):
    """Itemset `j` is `prefixes[owners[j]]` and `added[j]`. Owners rise."""

    prefixes: Int32s
    owners: Int64s
    added: Int32s

    def take(self, chosen: Int64s | Bools) -> "CandidateCauses":
        return CandidateCauses(self.prefixes, self.owners[chosen], self.added[chosen])

    def itemsets(self) -> Int32s:
        return np.column_stack((self.prefixes.take(self.owners, axis=0), self.added))


Count = Callable[[CandidateCauses], Int64s]


def count_in(columns: BitmapColumns) -> Count:
    def count(candidates: CandidateCauses) -> Int64s:
        prefixes, owners, added = candidates
        counts = np.zeros(len(owners), np.int64)
        if len(owners):  # They may be few of a level's millions.
            starts = offsets_of(np.bincount(owners - owners[0]))
            columns.count(Extensions(prefixes[owners[0] : owners[-1] + 1], starts, added), counts)
        return counts

    return count


class _Level(NamedTuple):
    """Itemsets of one size, as rising codes, in the order of those."""

    itemsets: Int32s
    subsets: Int64s
    """For each item, where in the last level the itemset is without it."""
    joint: Int64s
    """The support with the target."""
    antecedent: Int64s
    """The support with or without it."""
    subset_confidence: Floats
    """The highest confidence of any proper subset but the empty one."""

    def where(self, chosen: Bools) -> "_Level":
        return _Level._make(column.compress(chosen, axis=0) for column in self)


class _Siblings(NamedTuple):
    """The itemsets of a level that may be extended. Siblings differ in their last items alone."""

    places: Int64s
    """In the level."""
    subsets: Int64s
    lasts: Int32s
    joint: Int64s
    starts: Int64s
    """For each itemset of the last level, where the siblings start that have it as their prefix."""


class FoundRules(NamedTuple):
    """The antecedents that are more confident than all their subsets."""

    antecedents: Int32s
    counts: Floats
    """Two rows: their weights with the target, and with or without it."""
    threshold: int
    """As the budget has raised it."""


class RuleSearch:
    """The threshold rises if the itemsets outgrow the budget."""

    def __init__(self, in_hits: Count, in_pool: Count, threshold: int, budget: ListBudget) -> None:
        self.threshold = threshold
        self._in_hits, self._in_pool = in_hits, in_pool
        self._budget = ListBudget(max(4 * budget.entries, 2**16), 2 * budget.items)
        self._most_joins = _JOINS_PER_RULE * max(budget.entries, DEFAULT_ITEMSETS)

    def rules(self, items: int, longest: int, rounded: bool) -> FoundRules:
        """Every item reaches the threshold. Densities are `rounded`, and whole counts are not."""
        levels = self._levels(items, longest)
        antecedents = [np.zeros((0, max(len(levels), 1)), np.int32)]
        counts, slack = [np.zeros((2, 0))], 1 + ROUNDING * rounded
        for level in levels:
            improves = level.joint / level.antecedent > level.subset_confidence * slack
            found = level.where(improves & (level.joint >= self.threshold))
            antecedents.append(widened(found.itemsets, len(levels)))
            counts.append(np.array([found.joint, found.antecedent], np.float64))
        return FoundRules(np.concatenate(antecedents), np.hstack(counts), self.threshold)

    def _levels(self, items: int, longest: int) -> list[_Level]:
        if not items or not longest:
            return []
        codes, nothing = np.arange(items, dtype=np.int32), np.zeros(items, np.int64)
        singles = CandidateCauses(np.zeros((1, 0), np.int32), nothing, codes)
        joint, antecedent = self._in_hits(singles), self._in_pool(singles)
        levels = [_Level(codes[:, None], nothing[:, None], joint, antecedent, np.zeros(items))]
        while len(levels) < longest:
            self._fit_joins(levels[-1])
            parts: list[_Level] = []
            fresh = 0
            for part in self._extend(levels[-1]):
                parts.append(part)
                if (fresh := fresh + len(part.joint)) > self._budget.entries // 8:
                    self._fit([*levels, *parts])
                    fresh = 0
            self._fit([*levels, *parts])
            if not any(len(part.joint) for part in parts):
                break
            levels.append(_Level._make(map(np.concatenate, zip(*parts, strict=True))))
        return levels

    def _fit(self, levels: list[_Level]) -> None:
        kept = [level.joint[level.joint >= self.threshold] for level in levels]
        lengths, sizes = [len(each) for each in kept], [each.itemsets.shape[1] for each in levels]
        if sum(lengths) > self._budget.entries or np.dot(lengths, sizes) > self._budget.items:
            joint = np.concatenate(kept)
            order = by_falling_count(joint)
            fitting = self._budget.fitting(np.repeat(sizes, lengths)[order])
            self.threshold = int(joint[order[fitting]]) + 1

    def _fit_joins(self, level: _Level) -> None:
        def fits(threshold: int) -> bool:
            live = (level.joint >= threshold) & (level.antecedent > level.joint)
            siblings = np.bincount(level.subsets[live, -1])
            return bool(siblings @ (siblings - 1) // 2 <= self._most_joins)

        if len(level.joint) ** 2 > self._most_joins and not fits(self.threshold):
            thresholds = (np.unique(level.joint) + 1).tolist()
            self.threshold = thresholds[bisect_left(thresholds, True, key=fits)]

    def _extend(self, level: _Level) -> Iterator[_Level]:
        """Join each itemset to each later one that differs from it in the last item alone."""
        negatives, confidence = level.antecedent - level.joint, level.joint / level.antecedent
        best = np.maximum(level.subset_confidence, confidence)
        live = np.flatnonzero((negatives > 0) & (level.joint >= self.threshold))
        prefixes, lasts = level.subsets[live, -1], level.itemsets[:, -1]
        starts = np.searchsorted(prefixes, np.arange(level.subsets.max(initial=0) + 2))
        siblings = _Siblings(live, level.subsets[live], lasts[live], level.joint[live], starts)
        later = starts[prefixes + 1] - np.arange(len(live)) - 1
        cuts = np.searchsorted(np.cumsum(later), np.arange(0, later.sum(), _AT_ONCE), "right")
        for start, end in pairwise([*cuts.tolist(), len(live)]):
            subsets = np.empty((later[start:end].sum(), level.subsets.shape[1] + 1), np.int64)
            subsets = subsets[: _join(siblings, start, end, self.threshold, subsets)]
            joined = CandidateCauses(level.itemsets, subsets[:, -1], lasts[subsets[:, -2]])
            joint = self._in_hits(joined)
            kept = np.flatnonzero(joint >= self.threshold)
            joined, joint, subsets = joined.take(kept), joint[kept], subsets.take(kept, axis=0)
            itemsets, antecedent = joined.itemsets(), self._in_pool(joined)
            by_item = np.ascontiguousarray(subsets.T)  # Numpy reduces short rows slowly.
            part = _Level(itemsets, subsets, joint, antecedent, best[by_item].max(axis=0))
            yield part.where(antecedent - joint < negatives[by_item].min(axis=0))


@kernel
def _join(siblings: _Siblings, first: int, end: int, threshold: int, joined: Int64s) -> int:
    """Write a row of `subsets` for each pair of siblings whose other subsets are all there too.

    The earlier sibling is from `first` up to `end`. Gives the number of rows. The last items rise
    among siblings, so a cursor for each subset only moves forward.
    """
    places, subsets, lasts, joint, starts = siblings
    prefix, made = subsets.shape[1] - 1, 0
    cursors = np.empty(prefix, np.int64)
    for one in range(first, end):
        if joint[one] < threshold:
            continue
        for item in range(prefix):
            cursors[item] = starts[subsets[one, item]]
        for other in range(one + 1, starts[subsets[one, prefix] + 1]):
            whole, item = joint[other] >= threshold, 0
            while whole and item < prefix:
                at, stop = cursors[item], starts[subsets[one, item] + 1]
                while at < stop and lasts[at] < lasts[other]:
                    at += 1
                whole = at < stop and lasts[at] == lasts[other] and joint[at] >= threshold
                cursors[item], joined[made, item] = at, places[min(at, len(places) - 1)]
                item += 1
            joined[made, prefix], joined[made, prefix + 1] = places[other], places[one]
            made += whole
    return made
