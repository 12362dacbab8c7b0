"""Fisher's exact test, and a Bonferroni correction for the search that led to it."""

from math import exp, lgamma, log, log1p, tau

import numpy as np

from ...gpu_kernels.arrays import Floats, Int64s
from ...gpu_kernels.jit import helper, kernel

Counts = Floats | Int64s

_NEGLIGIBLE = 1e-13
_HALF_LOG_TAU = log(tau) / 2


def log_fisher(
    both: Counts, one: Counts, other: Counts, total: Counts | float, scale: float = 1
) -> Floats:
    """The log of Fisher's exact test, one-sided: that two things meet `both` times or more.

    Counts are scaled, then rounded. A p-value itself would underflow, and strong rules tie.
    """
    cells = np.empty((4, len(both)))
    cells[0], cells[1], cells[2], cells[3] = both, one - both, other - both, total - one - other
    cells[3] += both
    cells *= scale
    return _log_tails(np.rint(cells.clip(0, out=cells), out=cells))


def log_search_space(lengths: Counts, items: int, least: float, sizes: int) -> Floats:
    """For each size from 1, the log of the factor that corrects a p-value for the search.

    `lengths[n]` transactions have `n` items, and `items` items reach the count `least`. Every
    itemset that could reach it counts as tried, also where pruning spared the search the work. Size
    `k` gets 1/(k(k+1)) of the error rate, after Webb's "Layered critical values".
    """
    length = np.arange(len(lengths))
    within_rows, within_items, factors = lengths / least, 1.0, np.empty(sizes)
    for size in range(1, sizes + 1):
        within_rows = within_rows * (length - size + 1) / size
        within_items *= (items - size + 1) / size
        factors[size - 1] = max(min(within_rows.sum(), within_items), 1) * size * (size + 1)
    return np.log(factors)


@kernel
def _log_tails(cells: Floats) -> Floats:
    """`cells` has a column for each table: both, only one, only the other, neither."""
    tails = np.empty(cells.shape[1])
    for each in range(len(tails)):
        both, neither = cells[0, each], cells[3, each]
        # Sorted, so that a rule and its converse tie exactly.
        one, other = min(cells[1, each], cells[2, each]), max(cells[1, each], cells[2, each])
        if both == 0 or neither == 0:
            tails[each] = 0.0
        elif both * neither >= one * other:
            tails[each] = min(_log_tail(both, one, other, neither), 0.0)
        else:
            tails[each] = log1p(-exp(_log_tail(one + 1, both - 1, neither - 1, other + 1)))
    return tails


@helper
def _log_tail(both: float, one: float, other: float, neither: float) -> float:
    """The hypergeometric tail, from a table past the mode, where each term is below the last."""
    first = log_choose(both, one) + log_choose(other, neither)
    first -= log_choose(both + other, one + neither)
    term = tail = 1.0
    while term > _NEGLIGIBLE * tail:
        both, neither = both + 1, neither + 1
        term *= one * other / (both * neither)
        one, other = one - 1, other - 1
        tail += term
    return first + log(tail)


@helper
def log_choose(taken: float, left: float) -> float:
    """The log of the binomial coefficient, given how many are taken and how many left."""
    return _log_factorial(taken + left) - _log_factorial(taken) - _log_factorial(left)


@helper
def _log_factorial(n: float) -> float:
    """Stirling's series, which is as exact as `lgamma` from 32 on, and three times as fast."""
    if n < 32:
        return lgamma(n + 1)
    inverse = 1 / n
    series = inverse * (1 / 12 - inverse * inverse * (1 / 360 - inverse * inverse / 1260))
    return (n + 0.5) * log(n) - n + _HALF_LOG_TAU + series
