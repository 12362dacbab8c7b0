"""Class association rules for a target: Apriori, pruned by improvement as in Dense-Miner.

An antecedent is searched by its joint support with the target alone, so a pair is found however
little each of its items says. Its negatives are the other transactions that hold it. Where a
subset has as few negatives it has at least the confidence, and the same goes for every superset,
so the search stops there.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ...gpu_kernels.bitmap import NO_ITEM, Extensions
from ...gpu_kernels.jit import kernel
from ..index.index import Index
from ..index.tracker import Tracker
from ..itemsets.list_budget import ListBudget
from ..itemsets.ordering import by_falling_count
from ..question import DEFAULT_ITEMSETS, Question
from ..rules.listing import ROUNDING, Rules, RuleSupports
from ..rules.significance import log_fisher, log_search_space
from .explanations import Causes, lead_with_explanations
from .target import TargetRows

_AT_ONCE = 2**19  # Candidates.
_JOINS_PER_RULE = 64  # Of the budget, in one level. Most joins give nothing to keep.
_LEAST_GAIN = 1.15  # In confidence, for an item to be worth its place in an explanation.
_LOG_NEEDED = np.log(1e-3)  # The p-value of that gain.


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

    def take(self, chosen: Int64s | Bools) -> "_Level":
        return _Level._make(column[chosen] for column in self)


class _Siblings(NamedTuple):
    """The itemsets of a level that may be extended. Siblings differ in their last items alone."""

    places: Int64s
    """In the level."""
    subsets: Int64s
    lasts: Int32s
    joint: Int64s
    starts: Int64s
    """For each itemset of the last level, where the siblings start that have it as their prefix."""


def find_causes(index: Index, settings: Question) -> Rules:
    rows = index.cached("target", lambda: TargetRows(str(settings.target), index))
    rows.set_window(index.panes)
    # A transaction weighs `unit`, and counts for `scale` in a test of significance.
    unit, scale = index.unit, index.observations / (index.total or 1)
    names, weight = rows.vocabulary.names, unit or 1
    threshold = settings.threshold(rows.hits.total, weight)
    frequent = np.flatnonzero(rows.hits.item_counts() >= min(threshold, 2**62)).tolist()
    ids = np.array(sorted(frequent, key=names.__getitem__), np.int32)
    item_names = [names[each] for each in ids.tolist()]
    target = item_names.index(rows.target) if item_names else NO_ITEM
    search = _RuleSearch(rows, ids, threshold, ListBudget.at_most(settings))
    levels = search.levels(target, (settings.max_size or len(ids)) - 1)

    antecedents = [np.zeros((0, max(len(levels), 1)), np.int32)]
    counts, concise = [np.zeros((2, 0))], [np.zeros(0, np.bool_)]
    below = np.array([[rows.hits.total], [rows.pool.total]])
    for level in levels:
        slack = 1 + ROUNDING if unit else 1
        found = level.take(
            (level.joint / level.antecedent > level.subset_confidence * slack)
            & (level.joint >= search.threshold)
        )
        padding = (0, len(levels) - found.itemsets.shape[1])
        antecedents.append(np.pad(found.itemsets, ((0, 0), padding), constant_values=NO_ITEM))
        counts.append(np.array([found.joint, found.antecedent]) / weight)
        concise.append(_each_item_needed(found, below, scale / weight))
        below = np.array([level.joint, level.antecedent])

    joint, antecedent = np.concatenate(counts, axis=1)
    targets = rows.hits.total / weight
    total = rows.pool.total / unit if unit else rows.pool.total
    consequents = np.full(len(joint), target, np.int32), np.full(len(joint), targets)
    supports = RuleSupports(
        np.concatenate(antecedents), consequents[0], joint, antecedent, consequents[1]
    )
    possible = int((rows.pool.item_counts() >= min(threshold, 2**62)).sum())
    tried = log_search_space(rows.lengths, possible, threshold / weight, len(levels))
    log_p = log_fisher(joint, antecedent, supports.consequent, total, scale)
    raised_to = search.threshold / weight if search.threshold > threshold else 0
    rules = Rules(
        names=item_names,
        supports=supports,
        log_p=np.minimum(log_p + tried[supports.sizes - 1], 0),
        total=total,
        min_support=settings.share_in_force(targets, raised_to),
        complete=not raised_to,
        target=rows.target,
    )
    causes = Causes(
        rules, np.concatenate(concise), scale, lambda *ask: search.count_with(*ask) / weight
    )
    return lead_with_explanations(causes, settings)


def _each_item_needed(level: _Level, below: Int64s, scale: float) -> Bools:
    """Whether each item raises the confidence, by a good deal and beyond chance."""
    joint, antecedent = below[:, level.subsets]
    needed: Bools = level.joint / level.antecedent >= _LEAST_GAIN * level.subset_confidence
    size = level.subsets.shape[1]
    own = np.repeat(level.joint[needed], size), np.repeat(level.antecedent[needed], size)
    log_p = log_fisher(*own, joint[needed].ravel(), antecedent[needed].ravel(), scale)
    needed[needed] = (log_p.reshape(-1, size) < _LOG_NEEDED).all(axis=1)
    return needed


class _RuleSearch:
    """Code `c` is the item `ids[c]`. The threshold rises if the itemsets outgrow the budget."""

    def __init__(self, rows: TargetRows, ids: Int32s, threshold: int, budget: ListBudget) -> None:
        self.threshold = threshold
        self._rows = rows
        self._ids = np.append(ids, np.int32(NO_ITEM))
        self._budget = ListBudget(max(4 * budget.entries, 2**16), 2 * budget.items)
        self._most_joins = _JOINS_PER_RULE * max(budget.entries, DEFAULT_ITEMSETS)

    def levels(self, target: int, longest: int) -> list[_Level]:
        codes = np.setdiff1d(np.arange(len(self._ids) - 1), target).astype(np.int32)
        if not len(codes) or not longest:
            return []
        # Counting all single items at once gives each tracker its columns in one pass.
        joint, antecedent = self.count_with(codes[:0], codes[:, None])
        nothing = np.zeros((len(codes), 1), np.int64)
        levels = [_Level(codes[:, None], nothing, joint, antecedent, np.zeros(len(codes)))]
        while len(levels) < longest:
            self._fit_joins(levels[-1])
            parts: list[_Level] = []
            for part in self._extend(levels[-1]):
                parts.append(part)
                self._fit([*levels, *parts])
            if not any(len(part.joint) for part in parts):
                break
            levels.append(_Level._make(map(np.concatenate, zip(*parts, strict=True))))
        return levels

    def count_with(self, itemset: Int32s, others: Int32s) -> Int64s:
        """Two rows, joint and antecedent support, for each padded itemset joined to this one."""
        joined = np.hstack((np.tile(itemset[itemset != NO_ITEM], (len(others), 1)), others))
        owners, trackers = np.arange(len(others)), (self._rows.hits, self._rows.pool)
        return np.array(
            [self._count(each, joined[:, 1:], owners, joined[:, 0]) for each in trackers]
        )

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
            owners, added = subsets[:, -1], lasts[subsets[:, -2]]
            joint = self._count(self._rows.hits, level.itemsets, owners, added)
            kept = np.flatnonzero(joint >= self.threshold)
            owners, added, joint = owners[kept], added[kept], joint[kept]
            subsets = subsets.take(kept, axis=0)
            antecedent = self._count(self._rows.pool, level.itemsets, owners, added)
            itemsets = np.column_stack((level.itemsets.take(owners, axis=0), added))
            by_item = np.ascontiguousarray(subsets.T)  # Numpy reduces short rows slowly.
            part = _Level(itemsets, subsets, joint, antecedent, best[by_item].max(axis=0))
            yield part.take(np.flatnonzero(antecedent - joint < negatives[by_item].min(axis=0)))

    def _count(
        self, tracker: Tracker[Any], prefixes: Int32s, owners: Int64s, added: Int32s
    ) -> Int64s:
        """The count of `prefixes[owners[j]]` and `added[j]`, for rising owners."""
        starts = np.append(np.flatnonzero(np.diff(owners, prepend=-1)), len(owners))
        prefixes = self._ids[prefixes[owners[starts[:-1]]]]
        return tracker.count(Extensions(prefixes, starts, self._ids[added]))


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
