"""The subgroups that might explain a target, from the rules and from a beam search around them.

The beam search finds what the level-wise search cannot: ranges of numbers, and subgroups beyond
its budget. It tries the best subgroups with one condition added, dropped or exchanged.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, compress, count, filterfalse, islice, product
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ...gpu_kernels.bitmap import NO_ITEM
from .ranges import Range, best_ranges, log_ranges
from .scores import likelihood_ratio, log_chance
from .subgroups import HITS, POOL, Subgroup, Subgroups, padded, unpadded, widened

_BEAM = 4
_MOST_STEPS = 12
_AT_ONCE = 2**18  # Subgroups.
_BINS_AT_ONCE = 2**11  # More would leave the nearest caches.


class SubgroupLimits(NamedTuple):
    """What a subgroup must keep to."""

    least: float
    """Its hits."""
    longest: int
    log_tried: Floats
    """For each number of items from none: the correction of its p-value for the search."""
    banned: frozenset[str] = frozenset()
    """Fields."""


class Candidate(NamedTuple):
    subgroup: Subgroup
    counts: Floats
    score: float
    """The log of its likelihood ratio, less that of the number of choices for each condition."""
    log_p: float


class Scored(NamedTuple):
    """Many candidates. Most are never looked at one by one."""

    codes: Int32s
    counts: Floats
    """A row for each, unlike other counts."""
    scores: Floats
    log_p: Floats

    def take(self, chosen: Bools | Int64s) -> "Scored":
        return Scored._make(column[chosen] for column in self)

    def each(self) -> Iterator[Candidate]:
        figures = self.scores.tolist(), self.log_p.tolist()
        return map(Candidate, unpadded(self.codes), self.counts, *figures)


class SubgroupCandidates:
    """Scored among the rows that are in play when it is made."""

    def __init__(
        self, subgroups: Subgroups, limits: SubgroupLimits, codes: Int32s, counts: Floats
    ) -> None:
        self._subgroups, self._limits = subgroups, limits
        self._places = dict(zip(unpadded(codes), count()))
        self.all = self._scored(codes[:, : max(map(len, self._places), default=1)], counts)
        self._extended: set[Subgroup] = set()
        self._is_free = np.array([*map(self._allowed, range(len(subgroups.ids))), False])
        """For each item, whether it may be added. The last place is for padding and ranges."""

    def ranked(self, chosen: Bools) -> Scored:
        """Of the chosen, those that stand out within the limits, the best first."""
        codes, _, scores, _ = fit = self.all.take(chosen & (self.all.scores > -math.inf))
        return fit.take(np.lexsort((*codes.T[::-1], (codes != NO_ITEM).sum(axis=1), -scores)))

    def add(self, subgroups: Sequence[Subgroup]) -> Scored:
        """Gives these, in their order."""
        if new := [*{*filterfalse(self._places.__contains__, subgroups)}]:
            self._places.update(zip(new, count(len(self._places))))
            added = self._scored(codes := padded(new), self._subgroups.count(codes))
            width = max(codes.shape[1], self.all.codes.shape[1])
            both = (it._replace(codes=widened(it.codes, width)) for it in (self.all, added))
            self.all = Scored._make(map(np.concatenate, zip(*both, strict=True)))
        return self.all.take(np.array([*map(self._places.get, subgroups)], np.int64))

    def search(self, seeds: Sequence[Subgroup] = ()) -> None:
        """Go on from the seeds, and then from the best, until nothing better turns up."""
        beam = [(), *(tuple(filter(self._allowed, each)) for each in seeds)]
        for _ in range(_MOST_STEPS):
            high = self.all.scores >= np.sort(self.all.scores)[-_BEAM:].min(initial=np.inf)
            best = [*islice(self.ranked(high).each(), _BEAM)]
            beam += [
                it.subgroup for it in best if it.score >= best[0].score - abs(best[0].score) / 2
            ]
            near = {part for each in beam for part in (each, *shorter(each))} - self._extended
            if not near:
                return
            self._extended |= near
            parts = sorted(each for each in near if len(each) < self._limits.longest)
            step = _AT_ONCE // len(self._is_free) + 1
            items = (self._best_items(parts[at : at + step]) for at in range(0, len(parts), step))
            added = chain(*items, self._best_ranges(parts))
            self.add([*near, *(tuple(sorted((*part, code))) for part, code in added)])
            beam = []

    def _scored(self, codes: Int32s, counts: Floats) -> Scored:
        ratio, subgroups = self._score(counts), self._subgroups
        scores = np.where(ratio > 0, ratio - self._charge(codes), -np.inf)
        correction = log_correction(subgroups, self._limits, codes)
        return Scored(codes, counts.T, scores, log_chance(counts, subgroups.totals) + correction)

    def _best_items(self, parts: list[Subgroup]) -> Iterator[tuple[Subgroup, int]]:
        """The best few to add to each part. Most leave too few hits to be counted in full."""
        subgroups, codes = self._subgroups, padded(parts)
        wanted = np.tile(self._is_free, (len(parts), 1))
        np.put_along_axis(wanted, codes.clip(max=len(subgroups.ids)), False, axis=1)
        hits = subgroups.count_longer(codes, wanted, slice(HITS, POOL))[0]
        wanted[wanted.copy()] = hits >= self._limits.least
        scores = np.zeros(wanted.shape)
        scores[wanted] = self._score(subgroups.count_longer(codes, wanted))
        for _ in range(_BEAM):
            best = np.arange(len(parts)), scores.argmax(axis=1)
            yield from compress(zip(parts, best[1].tolist(), strict=True), scores[best] > 0)
            scores[best] = 0

    def _best_ranges(self, parts: list[Subgroup]) -> Iterator[tuple[Subgroup, int]]:
        subgroups, fields = self._subgroups, self._subgroups.fields
        for part, found in zip(parts, self._ranges_of(parts) if fields else (), strict=False):
            taken = self._limits.banned.union(map(subgroups.field_of, part))
            free = [each for each in found if fields[each.field].name not in taken]
            yield from product([part], map(subgroups.code_of, free[:_BEAM]))

    def _ranges_of(self, parts: list[Subgroup]) -> Iterator[list[Range]]:
        subgroups, fields = self._subgroups, self._subgroups.fields
        step = _BINS_AT_ONCE // (len(fields) * subgroups.bins) + 1
        for at in range(0, len(parts), step):
            histograms = np.stack([*map(subgroups.histograms, parts[at : at + step])], axis=1)
            yield from best_ranges(fields, histograms, self._score)

    def _score(self, counts: Floats) -> Floats:
        ratio = likelihood_ratio(counts, self._subgroups.totals)
        return np.where(counts[HITS] >= self._limits.least, ratio, 0)

    def _allowed(self, code: int) -> bool:
        return not self._limits.banned or self._subgroups.field_of(code) not in self._limits.banned

    def _charge(self, codes: Int32s) -> Floats:
        choices = _log_choices(self._subgroups)
        choices[: len(self._subgroups.ids)] = math.log(len(self._subgroups.ids) + 1)
        charge: Floats = choices[codes].sum(axis=1)
        return charge


def shorter(subgroup: Subgroup) -> Iterable[Subgroup]:
    return combinations(subgroup, len(subgroup) - 1) if subgroup else ()


def log_correction(subgroups: Subgroups, limits: SubgroupLimits, codes: Int32s) -> Floats:
    """Bonferroni's, for every subgroup with as many items and edges.

    Each further range halves the share of the error rate, and those shares add up to three.
    """
    items = ((codes != NO_ITEM) & (codes < len(subgroups.ids))).sum(axis=1)
    correction: Floats = limits.log_tried[items]
    if subgroups.fields:
        correction += math.log(3) + _log_choices(subgroups)[codes].sum(axis=1)
    return correction


def _log_choices(subgroups: Subgroups) -> Floats:
    """By code: of twice the ranges that could have stood in its place. Zero for the rest."""
    choices = np.zeros(len(subgroups.names) + 1)
    if ranges := subgroups.ranges:
        fields, lows, highs = np.array(list(ranges.values())).T
        sizes = np.array([len(each.edges) for each in subgroups.fields])
        choices[list(ranges)] = log_ranges(sizes[fields], lows, highs) + math.log(2 * len(sizes))
    return choices
