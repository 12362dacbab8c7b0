"""Which records meet a target, and which could have."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ..data.conditions import KEPT, Condition
from ..data.numbers import number_in
from ..data.selection import values_of
from .stretches import Stretches

_OTHER, _MATCHING, _ITSELF = 1, 2, 3


class Outcomes(NamedTuple):
    hits: Bools
    pool: Bools
    """The rows that have the target's field, or all if it is a plain item."""
    own: list[int]
    """The ids of the items that spell the target, and so cannot explain it."""
    cutoff: float | None = None
    """The value of a percentile that is the same for all rows."""


def outcomes_of(target: Condition, per: str | None, stretches: Stretches) -> Outcomes:
    if target.percentile is not None and target.text not in stretches.names:
        return _by_percentile(target, per, stretches)
    codes = stretches.notes.of(target, partial(_codes_of, target))
    own = np.flatnonzero(codes)
    found = stretches.highest(own, codes[own])
    hits = (found == _ITSELF) | (found == (_OTHER if target.negated else _MATCHING))
    plain = not target.field or (target.operator != "=" and (found == _ITSELF).any())
    return Outcomes(hits, np.ones_like(hits) if plain else found > 0, own.tolist())


def _codes_of(target: Condition, names: list[str]) -> Int32s:
    codes = np.zeros(len(names), np.int32)
    for place, value in values_of(target.field, names) if target.field else ():
        codes[place] = _MATCHING if target.matches(value) else _OTHER
    if target.text in names:
        codes[names.index(target.text)] = _ITSELF
    return codes


def _by_percentile(target: Condition, per: str | None, stretches: Stretches) -> Outcomes:
    """With a baseline the percentile is the baseline's, or the target's share could never rise."""
    assert target.percentile is not None
    values = stretches.values_of(target.field) if target.field else {}
    numbers = {each: own for each, text in values.items() if (own := number_in(text)) is not None}
    rising = sorted(set(numbers.values()))
    rank_of = {number: rank for rank, number in enumerate(rising, 1)}
    ranks = stretches.highest([*numbers], [*map(rank_of.get, numbers.values())])
    groups = _groups(per, stretches) if per else np.ones_like(ranks)
    pool = (ranks > 0) & (groups > 0)
    cutoffs = np.zeros(groups.max(initial=1) + 1, np.int32)
    weights = stretches.weights
    for reference in stretches.present, stretches.baseline:
        if reference is not None:
            rows = np.flatnonzero(reference & pool)
            sizes = np.ones(len(rows), np.int64) if weights is None else weights[rows]
            _set_cutoffs(cutoffs, groups[rows], ranks[rows], sizes, target.percentile)
    cutoff = rising[cutoffs[1] - 1] if cutoffs[1] and not per else None
    return Outcomes(pool & target.compare(ranks, cutoffs[groups]), pool, list(values), cutoff)


def _groups(per: str, stretches: Stretches) -> Int32s:
    """Kept values get the highest codes, and so win over a binned field's ranges."""
    names = stretches.names
    ids = sorted(
        stretches.values_of(per), key=lambda each: (names[each].startswith(KEPT), names[each])
    )
    return stretches.highest(ids, np.arange(len(ids)) + 1)


def _set_cutoffs(
    cutoffs: Int32s, groups: Int32s, ranks: Int32s, weights: Int64s, percentile: float
) -> None:
    """Each group's is its lowest rank with that share of the weight at or below it."""
    order = np.argsort(groups.astype(np.int64) << 32 | ranks)
    groups, below = groups[order], np.append(0, weights[order].cumsum())
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    totals = np.diff(below[starts], append=below[-1])
    needed = np.ceil((totals * percentile / 100).round(6)).astype(np.int64).clip(1, totals)
    cutoffs[groups[starts]] = ranks[order[below.searchsorted(below[starts] + needed) - 1]]
