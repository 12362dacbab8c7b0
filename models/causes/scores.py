"""How far a subgroup stands out. Counts have the kinds of `subgroups` as their first axis."""

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats
from ..rules.significance import log_fisher

_NEW_TRAFFIC = 0.1  # A subgroup with less of its present share in the baseline has no history.
_CLEAR = 3  # The log of a likelihood ratio, in a test that no search has chosen.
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
    hits, rows = counts[:2]
    own = rows * _rate_before(counts, totals)
    expected: Floats = (own + rows * _overall(totals)) / 2
    return np.maximum(expected, np.minimum(2 * own - hits, own)) if strict else expected


def log_chance(counts: Floats, totals: Floats) -> Floats:
    """The log of the p-value, before any correction for the search.

    With a baseline, the subgroup must have risen, stand out from the other rows, and not just share
    in an outage. For the last two, the likelihood ratios give Chernoff's bound.
    """
    if len(counts) == 2:
        return log_fisher(counts[0], counts[1], np.full(counts.shape[1], totals[0]), totals[1])
    beyond = beyond_common_rise(counts, totals, outage=True)
    ratio = np.minimum(likelihood_ratio(counts, totals), beyond)
    return np.maximum(log_chance_of_rise(counts, totals), -ratio)


def log_chance_of_rise(counts: Floats, totals: Floats) -> Floats:
    """Against its own rate in the baseline, or if it is new, against its share of all rows."""
    hits, rows, earlier_hits, earlier_rows = counts
    new: Bools = earlier_rows * totals[1] < _NEW_TRAFFIC * rows * totals[3]
    rows, earlier_rows = np.where(new, totals[1], rows), np.where(new, totals[3], earlier_rows)
    return log_fisher(hits, rows, hits + earlier_hits, rows + earlier_rows)


def is_only_multiplied(counts: Floats, totals: Floats) -> bool:
    """Whether one subgroup had a higher rate, which may just have grown as the others' has."""
    if len(counts) == 2 or likelihood_ratio(counts[2:], totals[2:]) < _CLEAR:
        return False
    return bool(beyond_common_rise(counts, totals, outage=False) < _CLEAR)


def beyond_common_rise(counts: Floats, totals: Floats, outage: bool) -> Floats:
    """The log of the likelihood ratio against a rise that all rows share. Infinite if none rose.

    It multiplies every rate of hits alike, or if it is an `outage`, every rate of misses. The
    baseline's rates are estimates, so the ratio shrinks by their part in the variance.
    """
    both = np.stack((counts, _others(counts, totals)), axis=1)
    hits, rows, _, earlier_rows = both
    rate = _rate_before(both, totals)
    noise = rate * (1 - rate) * earlier_rows / (earlier_rows + 1 / _overall(totals)) ** 2
    events, before = (rows - hits, (1 - rate).clip(_TINY)) if outage else (hits, rate)
    factor = events.sum(axis=0) / np.maximum((rows * before).sum(axis=0), _TINY)
    now = (factor * before).clip(_TINY, 1 - _TINY)
    expected = rows * (1 - now if outage else now)
    variance = ((1 - now) / np.maximum(rows * now, _TINY)).sum(axis=0)
    exact = variance / (variance + (noise / before**2).sum(axis=0))
    ratio = np.where(hits[0] > expected[0], exact * _divergence(both, expected).sum(axis=0), 0)
    return np.where((hits - rows * rate).sum(axis=0) > 0, ratio, np.inf)


def _overall(totals: Floats) -> float:
    """The baseline's rate, which is neither zero nor one."""
    return float((totals[2] + 0.5) / (totals[3] + 1))


def _rate_before(counts: Floats, totals: Floats) -> Floats:
    """With one more hit, among as many rows as have one overall."""
    rate: Floats = (counts[2] + 1) / (counts[3] + 1 / _overall(totals))
    return rate


def _others(counts: Floats, totals: Floats) -> Floats:
    return np.maximum(totals.reshape(-1, *[1] * (counts.ndim - 1)) - counts, 0.0)


def _divergence(counts: Floats, expected: Floats) -> Floats:
    """Of a binomial's observed rate from the expected, times its rows."""
    hits, misses = counts[0], np.maximum(counts[1] - counts[0], 0.0)
    expected_misses = np.maximum(counts[1] - expected, np.where(counts[1] > expected, 0, misses))
    return _term(hits, expected) + _term(misses, expected_misses)


def _term(observed: Floats, expected: Floats) -> Floats:
    term: Floats = observed * np.log(np.maximum(observed, _TINY) / np.maximum(expected, _TINY))
    return term - observed + expected
