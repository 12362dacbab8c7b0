"""The G-test of an itemset's support in the newest periods against that in the ones before."""

from math import log, sqrt

from ...gpu_kernels.arrays import Int64s
from ...gpu_kernels.jit import helper

SPANS = 1, 2, 4  # How many of the newest periods a change may be spread over.
LEAST_ODDS_RATIO = 4 / 3


@helper
def contrast(counts: Int64s, sizes: Int64s) -> tuple[float, int]:
    """The evidence of a change, negative for a fall, and in how many periods it lies.

    Chance gives evidence of `e` with a probability below `exp(-e)`, by Chernoff's bound.
    """
    best, best_span = 0.0, 1
    for span in SPANS:
        if span > max(len(counts) // 2, 1):
            break
        new, new_size, old, old_size = sides(counts, sizes, span)
        if chi_squared(new, new_size, old, old_size) <= abs(best):
            continue
        # Earlier periods may back the newest, but what they show without it is over.
        share = old / old_size if old_size else 0.0
        shift = new / new_size - share
        if 2 * (counts[0] - share * sizes[0]) * shift >= shift * shift * sizes[0] > 0:
            evidence = divergence(new, new_size, old, old_size)
            evidence /= _overdispersion(counts[span:], sizes[span:], share)
            if abs(evidence) > abs(best):
                best, best_span = evidence, span
    return best, best_span


@helper
def sides(counts: Int64s, sizes: Int64s, span: int) -> tuple[float, float, float, float]:
    """The count and the size of the newest periods, and of the rest."""
    new = new_size = old = old_size = 0.0
    for period in range(len(counts)):
        if period < span:
            new, new_size = new + counts[period], new_size + sizes[period]
        else:
            old, old_size = old + counts[period], old_size + sizes[period]
    return new, new_size, old, old_size


@helper
def divergence(new: float, new_size: float, old: float, old_size: float) -> float:
    """The log of the likelihood ratio of two supports against one, negative if the new is lower."""
    if new * old_size == old * new_size:
        return 0.0
    share = (new + old) / (new_size + old_size)
    ratio = _term(new, new_size * share) + _term(new_size - new, new_size * (1 - share))
    ratio += _term(old, old_size * share) + _term(old_size - old, old_size * (1 - share))
    return ratio if new * old_size > old * new_size else -ratio


@helper
def has_moved(
    new: float, new_size: float, old: float, old_size: float, rising: bool, ratio: float
) -> bool:
    """Whether the odds have moved that way by more than the ratio."""
    up, down = new * (old_size - old), old * (new_size - new)
    return up > ratio * down if rising else down > ratio * up


@helper
def chi_squared(new: float, new_size: float, old: float, old_size: float) -> float:
    """About twice the divergence, without its sign and its logarithms."""
    gap, either, total = new * old_size - old * new_size, new + old, new_size + old_size
    return gap * gap * total / max(either * (total - either) * new_size * old_size, 1.0)


@helper
def _term(seen: float, expected: float) -> float:
    return seen * log(seen / expected) if seen else 0.0


@helper
def _overdispersion(counts: Int64s, sizes: Int64s, share: float) -> float:
    """How many times more the older periods vary than chance allows, and at least once.

    Real supports wander and come in bursts. That is an itemset's habit, and no news.
    """
    pearson, freedom = 0.0, len(counts) - 1
    for period in range(len(counts) if 0 < share < 1 else 0):
        expected = sizes[period] * share
        pearson += (counts[period] - expected) ** 2 / max(expected * (1 - share), 1.0)
    return max(pearson / (freedom + 2 * sqrt(2 * freedom)), 1.0) if freedom else 1.0
