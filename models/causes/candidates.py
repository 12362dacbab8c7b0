"""The subgroups that might explain a target, from the rules and from a beam search around them.

The beam search finds what the level-wise search cannot: ranges of numbers, and subgroups beyond
its budget. It tries the best subgroups with one condition added, dropped or exchanged.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, compress, filterfalse, product
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s
from ...gpu_kernels.bitmap import NO_ITEM
from .ranges import best_ranges, log_ranges
from .scores import likelihood_ratio, log_chance
from .subgroups import HITS, POOL, Subgroup, Subgroups, padded

_BEAM = 4
_MOST_STEPS = 12
_AT_ONCE = 2**18  # Subgroups.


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


class SubgroupCandidates(dict[Subgroup, Candidate]):
    """Scored among the rows that are in play when it is made."""

    def __init__(self, subgroups: Subgroups, limits: SubgroupLimits) -> None:
        self._subgroups, self._limits = subgroups, limits
        self._extended: set[Subgroup] = set()
        self._is_free = np.array([*map(self._allowed, range(len(subgroups.ids))), False])
        """For each item, whether it may be added. The last place is for padding and ranges."""

    def ranked(self) -> list[Candidate]:
        """Those within the limits that stand out at all, the best first."""
        fit = [each for each in self.values() if each.score > -math.inf]
        return sorted(fit, key=lambda each: (-each.score, len(each.subgroup), each.subgroup))

    def add(self, subgroups: Iterable[Subgroup], counts: Floats | None = None) -> None:
        new = list(
            subgroups if counts is not None else {*filterfalse(self.__contains__, subgroups)}
        )
        if not new:
            return
        codes, totals = padded(new), self._subgroups.totals
        counts = self._subgroups.count(codes) if counts is None else counts
        ratio = self._score(counts)
        scores = np.where(ratio > 0, ratio - self._charge(codes), -np.inf)
        log_p = log_chance(counts, totals) + log_correction(self._subgroups, self._limits, codes)
        found = map(Candidate, new, counts.T, scores.tolist(), log_p.tolist())
        self.update(zip(new, found, strict=True))

    def search(self, seeds: Sequence[Subgroup] = ()) -> None:
        """Go on from the seeds, and then from the best, until nothing better turns up."""
        beam = [(), *(tuple(filter(self._allowed, each)) for each in seeds)]
        for _ in range(_MOST_STEPS):
            best = self.ranked()[:_BEAM]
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
        for part in parts if fields else ():
            taken = self._limits.banned.union(map(subgroups.field_of, part))
            found = best_ranges(fields, subgroups.histograms(part), self._score)
            free = [each for each in found if fields[each.field].name not in taken]
            yield from product([part], map(subgroups.code_of, free[:_BEAM]))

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
