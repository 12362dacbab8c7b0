"""Choosing explanations: the best subgroup, and then the best among the rows that it leaves."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ...gpu_kernels.bitmap import NO_ITEM
from .candidates import Candidate, SubgroupCandidates, SubgroupLimits, shorter
from .scores import exposure, is_only_multiplied, likelihood_ratio, log_chance_of_rise
from .subgroups import HITS, POOL, Subgroup, Subgroups, unpadded

MOST_EXPLANATIONS = 5
LOG_SIGNIFICANT = math.log(0.05)
_LOG_CLEAR = math.log(1e-3)
_MOST_CANDIDATES = 250
_MATERIAL = 0.1  # The least share of an effect that is worth telling.
_SECOND = 0.2  # Of the first explanation's score, for another to follow it.
_NEEDED = 5.4  # The log of a likelihood ratio with a p-value of a thousandth.
_SHARPER = 2  # Times a rate, to be another one.


class Explanations(NamedTuple):
    leaders: list[Candidate]
    chronic: list[Subgroup]


class Explainer:
    """Starts from the level-wise search's rules, given as padded codes and their counts."""

    def __init__(
        self,
        subgroups: Subgroups,
        limits: SubgroupLimits,
        rules: tuple[Int32s, Floats],
        seeds: Sequence[Subgroup] | None,
    ) -> None:
        """With `seeds`, even none, the beam search runs too."""
        self._subgroups, self._limits, self._seeds = subgroups, limits, seeds
        self._codes, self._counts = rules
        self._aside: list[Subgroup] = []
        if limits.banned:
            fields = map(subgroups.field_of, range(len(subgroups.ids)))
            banned = np.array([*(field in limits.banned for field in fields), False])
            allowed = ~banned[self._codes].any(axis=1)
            self._codes, self._counts = self._codes[allowed], self._counts[:, allowed]

    def explain(
        self,
        accepts: Callable[[Subgroup], bool],
        most: int = MOST_EXPLANATIONS,
        least_share: float = _SECOND,
    ) -> Explanations:
        """Once only. A later explanation needs `least_share` of the first one's score."""
        chronic, accepts = self._chronic(), cache(accepts)
        order = np.argsort(-likelihood_ratio(self._counts, self._subgroups.totals), kind="stable")
        leaders: list[Candidate] = []
        multiplied: list[Subgroup] = []

        def fits(candidate: Candidate) -> bool:
            own = set(candidate.subgroup)
            reworded = any(own <= set(each.subgroup) for each in leaders)
            return (
                candidate.log_p < LOG_SIGNIFICANT and not reworded and accepts(candidate.subgroup)
            )

        while max(len(leaders), len(multiplied)) < most:
            least = least_share * leaders[0].score if leaders else -math.inf
            candidates = self._candidates(order, again=bool(leaders or multiplied))
            best = self._best(candidates, fits)
            if best is None or best.score < least:
                break
            if is_only_multiplied(best.counts, self._subgroups.totals):
                multiplied.append(best.subgroup)  # Else its parts would lead, with fewer hits.
            else:
                leaders += self._sharpened(best, candidates, fits)
            self._set_aside([*chronic, *multiplied, *(each.subgroup for each in leaders)])
        self._set_aside([])
        return Explanations(leaders[:most], chronic)

    def _set_aside(self, subgroups: Sequence[Subgroup]) -> None:
        if self._aside != subgroups:
            self._aside = list(subgroups)
            self._subgroups.set_aside(subgroups)

    def _chronic(self) -> list[Subgroup]:
        """Set aside what had many of the baseline's hits and has not risen: it dilutes the rest."""
        subgroups = self._subgroups
        while len(subgroups.samples) > 2 and len(self._aside) < MOST_EXPLANATIONS:
            earlier = likelihood_ratio(self._counts[2:], subgroups.totals[2:])
            if earlier.max(initial=0) < -3 * _LOG_CLEAR:
                break
            if not _is_chronic(self._counts[:, (best := int(earlier.argmax()))], subgroups.totals):
                break
            self._set_aside([*self._aside, *unpadded(self._codes[[best]])])
            self._counts = subgroups.count(self._codes)
        return self._aside

    def _candidates(self, order: Int64s, again: bool) -> SubgroupCandidates:
        """After the first round, only the rules whose hits are mostly still in play."""
        subgroups = self._subgroups
        if again:
            hits = subgroups.count(self._codes, slice(HITS, POOL))[0]
            order = order[(2 * hits > self._counts[HITS])[order]]
        codes = self._codes[order := order[:_MOST_CANDIDATES]]
        counts = subgroups.count(codes) if again else self._counts[:, order]
        candidates = SubgroupCandidates(subgroups, self._limits, codes, counts)
        if self._seeds is not None:
            candidates.search(self._seeds)
        return candidates

    def _best(
        self, candidates: SubgroupCandidates, fits: Callable[[Candidate], bool]
    ) -> Candidate | None:
        """The highest score among those that need each of their conditions.

        One is not needed if the rows that it shuts out share the fault, or may as well. But a
        subgroup gives way to none that has less than half of the best score.
        """
        significant = candidates.ranked(candidates.all.log_p < LOG_SIGNIFICANT)
        queue, least = [*significant.each()][::-1], None
        tried = set()
        while queue:
            if (best := queue.pop()).subgroup in tried or not fits(best):
                continue
            tried.add(best.subgroup)
            least = best.score / 2 if least is None else least
            wider = [
                each
                for each in candidates.add([*filter(None, shorter(best.subgroup))]).each()
                if each.score >= least and not self._needed(best, each) and fits(each)
            ]
            if not wider:
                return best
            queue = sorted([*queue, *wider], key=lambda each: each.score)
        return None

    def _needed(self, part: Candidate, whole: Candidate) -> bool:
        higher = self._ratio(part.counts, whole.counts - part.counts) > _NEEDED
        return higher and not self._shared(part.counts, whole.counts)

    def _sharpened(
        self, whole: Candidate, candidates: SubgroupCandidates, fits: Callable[[Candidate], bool]
    ) -> list[Candidate]:
        """The condition that several causes share gives way to them, if nothing else is in it.

        It may leave more rows set aside.
        """
        subgroups, aside, totals = self._subgroups, self._aside, self._subgroups.totals
        least = _SHARPER * _rate(whole.counts, totals)
        codes, counts, *_ = candidates.all
        holds = (codes[:, :, None] == whole.subgroup).sum(axis=(1, 2)) == len(whole.subgroup)
        holds &= (codes != NO_ITEM).sum(axis=1) > len(whole.subgroup)
        longer = candidates.ranked(holds & (_rate(counts.T, totals) > least))
        counts = longer.counts.T
        charges = likelihood_ratio(counts, totals) - longer.scores
        parts: list[Candidate] = []
        rest = whole.counts
        while len(charges) > 1 and len(parts) < MOST_EXPLANATIONS:
            if parts:
                self._set_aside([*aside, *(each.subgroup for each in parts)])
                counts = subgroups.count(longer.codes)
            ratios = likelihood_ratio(counts, subgroups.totals) * (_rate(counts, totals) > least)
            order = np.argsort(charges - ratios, kind="stable")[: (ratios > charges).sum()]
            order = order[longer.log_p[order] < LOG_SIGNIFICANT]
            found = zip(order.tolist(), longer.take(order).each(), strict=True)
            place, part = next((each for each in found if fits(each[1])), (0, None))
            if part is None:
                break
            parts.append(part)
            rest = rest - counts[:, place]
            if likelihood_ratio(rest, rest + totals - whole.counts, totals) <= -_LOG_CLEAR:
                return parts if len(parts) > 1 else [whole]
        return [whole]

    def _shared(self, part: Floats, whole: Floats) -> bool:
        """Whether the rest of the whole clearly has a material share of the part's excess rate."""
        totals = self._subgroups.totals
        own, rest, others = (_rate(each, totals) for each in (part, whole - part, totals - whole))
        material = rest - others >= _MATERIAL * (own - others)
        return bool(material) and self._ratio(whole - part, totals - whole) > -_LOG_CLEAR

    def _ratio(self, one: Floats, other: Floats) -> float:
        return float(likelihood_ratio(one[:, None], one + other, self._subgroups.totals)[0])


def _is_chronic(counts: Floats, totals: Floats) -> bool:
    """Its hits have risen materially neither among its own rows, nor among all."""
    both = np.column_stack((counts, [counts[0], totals[1], counts[2], totals[3]]))
    hits, rows, earlier_hits, earlier_rows = both
    risen = hits * earlier_rows > (1 + _MATERIAL) * earlier_hits * rows
    risen &= log_chance_of_rise(both, totals) < _LOG_CLEAR
    others = (totals[2] - counts[2] + 1) / (totals[3] - counts[3] + 1)
    least = max(_MATERIAL * totals[2], others * counts[3] / _MATERIAL)
    return bool(counts[2] >= least and not risen.any())


def _rate(counts: Floats, totals: Floats) -> Floats:
    rate: Floats = counts[HITS] / np.maximum(exposure(counts, totals), 1e-12)
    return rate
