"""How far a subgroup stands out. Counts have the kinds of `subgroups` as their first axis."""

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats
from ..rules.significance import log_fisher

_NEW_TRAFFIC = 0.1  # A subgroup with less of its present share in the baseline has no history.
_TINY = 1e-12


def likelihood_ratio(counts: Floats, within: Floats, totals: Floats | None = None) -> Floats:
    """The log of the ratio, for a rate of its own against the expected one, or zero if lower.

    With no baseline this is half the G statistic of the subgroup against the other rows.
    `totals` are those of all rows, if it is compared `within` fewer.
    """
    others, totals = _others(counts, within), within if totals is None else totals
    own, elsewhere = exposure(counts, totals, strict=True), exposure(others, totals)
    level = (counts[0] + others[0]) / np.maximum(own + elsewhere, _TINY)
    ratio = _divergence(counts, level * own) + _divergence(others, level * elsewhere)
    return np.where(counts[0] > level * own * (1 + _TINY), ratio, 0.0)


def exposure(counts: Floats, totals: Floats, strict: bool = False) -> Floats:
    """The hits to expect, up to a factor that all rows share.

    A baseline's rate is taken halfway to its overall rate, since a fault often starts within the
    baseline. If `strict`, no more than half of the excess over that may be chronic.
    """
    if len(counts) == 2:
        rows: Floats = counts[1]
        return rows
    hits, rows, earlier_hits, earlier_rows = counts
    overall = (totals[2] + 0.5) / (totals[3] + 1)
    own = rows * (earlier_hits + 1) / (earlier_rows + 1 / overall)
    expected: Floats = (own + rows * overall) / 2
    return np.maximum(expected, np.minimum(2 * own - hits, own)) if strict else expected


def log_chance(counts: Floats, totals: Floats) -> Floats:
    """The log of the p-value, before any correction for the search.

    With a baseline, the subgroup must both have risen and stand out from the other rows, for which
    the likelihood ratio gives Chernoff's bound.
    """
    if len(counts) == 2:
        return log_fisher(counts[0], counts[1], np.full(counts.shape[1], totals[0]), totals[1])
    return np.maximum(log_chance_of_rise(counts, totals), -likelihood_ratio(counts, totals))


def log_chance_of_rise(counts: Floats, totals: Floats) -> Floats:
    """Against its own rate in the baseline, or if it is new, against its share of all rows."""
    hits, rows, earlier_hits, earlier_rows = counts
    new: Bools = earlier_rows * totals[1] < _NEW_TRAFFIC * rows * totals[3]
    rows, earlier_rows = np.where(new, totals[1], rows), np.where(new, totals[3], earlier_rows)
    return log_fisher(hits, rows, hits + earlier_hits, rows + earlier_rows)


def _others(counts: Floats, totals: Floats) -> Floats:
    return (totals.reshape(-1, *[1] * (counts.ndim - 1)) - counts).clip(0)


def _divergence(counts: Floats, expected: Floats) -> Floats:
    """Of a binomial's observed rate from the expected, times its rows."""
    hits, misses = counts[0], (counts[1] - counts[0]).clip(0)
    expected_misses = np.maximum(counts[1] - expected, np.where(counts[1] > expected, 0, misses))
    return _term(hits, expected) + _term(misses, expected_misses)


def _term(observed: Floats, expected: Floats) -> Floats:
    term: Floats = observed * np.log(np.maximum(observed, _TINY) / np.maximum(expected, _TINY))
    return term - observed + expected
