"""Ranges of a numeric field: where their edges may lie, and which of them scores best."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...gpu_kernels.arrays import Floats, Int32s, Int64s

_MOST_EXACT = 256  # With no more values than this, each is an edge.
_QUANTILES = 64
_DECADES = 8  # Below the largest value, in which each number of two digits is an edge.


class NumericField(NamedTuple):
    """Bin `b`, counted from 1, holds the values from `edges[b - 1]` to `tops[b - 1]`."""

    name: str
    edges: Floats
    tops: Floats
    bins: NDArray[np.uint16]
    """Each row's, or zero."""

    def item(self, low: int, high: int) -> str:
        """The name of the bins above `low`, up to `high`."""
        start, top = _text(self.edges[low]), _text(self.tops[high - 1])
        if start == top:
            return f"{self.name}={start}"
        if high == len(self.edges):
            return f"{self.name}>={start}"
        return f"{self.name}={start}..{top}" if low else f"{self.name}<{_text(self.edges[high])}"


class Range(NamedTuple):
    field: int
    low: int
    high: int


def numeric_field(name: str, values: Floats, ranks: Int32s, weights: Int64s | None) -> NumericField:
    """`values` are distinct and rise. `ranks` has each row's place in them from 1, or zero.

    The edges do not depend on the target, so a p-value need only allow for their number.
    """
    edges = values
    if len(values) > _MOST_EXACT:
        below = np.bincount(ranks, weights, len(values) + 1)[1:].cumsum()
        marks = np.unique(values[below.searchsorted(np.linspace(0, below[-1], _QUANTILES + 1))])
        even = map(_roundest, marks[:-1].tolist(), marks[1:].tolist())
        top = math.floor(math.log10(np.abs(values).max()))
        edges = np.unique(np.append([values[0], *even], _of_two_digits(top)))
    bins = edges.searchsorted(values, "right")
    held, bins = np.unique(bins, return_inverse=True)
    tops = values[np.flatnonzero(np.diff(bins, append=len(held)))]
    return NumericField(
        name, edges[held - 1], tops, np.append(0, bins + 1).astype(np.uint16)[ranks]
    )


def log_ranges(sizes: Int64s, lows: Int64s, highs: Int64s) -> Floats:
    """The log of how many ranges with as many edges there are, in fields of so many bins."""
    return np.where((lows > 0) & (highs < sizes), np.log(sizes**2), np.log(4 * sizes))


def best_ranges(
    fields: Sequence[NumericField], histograms: Floats, score: Callable[[Floats], Floats]
) -> Iterator[list[Range]]:
    """For each subgroup, the best range of each field that has one worth its edges, best first.

    `histograms` has the kinds of count, the subgroups, the fields and the bins as its axes. Each
    edge is moved in turn to its best place, starting once from either end.
    """
    kinds, subgroups, _, bins = histograms.shape
    sizes = np.array([len(each.edges) for each in fields] * 2 * subgroups)[:, None]
    below = histograms.cumsum(axis=3) - histograms[..., :1]
    below = np.concatenate((below, below), axis=2).reshape(kinds, -1, bins)
    places, starts = np.arange(bins)[None], np.arange(len(sizes))
    fixed = starts // len(fields) % 2 * sizes[:, 0]
    for _ in range(3):
        lows, highs = np.minimum(fixed[:, None], places), np.maximum(fixed[:, None], places)
        scores = score(np.abs(below - below[:, starts, fixed, None]))
        scores -= log_ranges(sizes, lows, highs)
        scores[(highs > sizes) | (highs == lows) | (highs - lows == sizes)] = -np.inf
        fixed = scores.argmax(axis=1)
    chosen = (each[starts, fixed].reshape(subgroups, -1) for each in (scores, lows, highs))
    for best, low, high in zip(*chosen, strict=True):
        found: dict[int, Range] = {}
        for start in np.argsort(-best, kind="stable")[: np.count_nonzero(best > 0)].tolist():
            field = start % len(fields)
            found.setdefault(field, Range(field, int(low[start]), int(high[start])))
        yield list(found.values())


@cache
def _of_two_digits(top: int) -> Floats:
    """Below the power of ten `top + 1`."""
    powers = range(top - _DECADES, top)
    positive = [float(f"{digits}e{power}") for power in powers for digits in range(10, 100)]
    return np.array([0.0, *positive, *(-each for each in positive)])


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is above `low` and at most `high`."""
    middle = low / 2 + high / 2
    rounded = (float(f"{middle:.{digits}g}") for digits in range(1, 16))
    return next((each for each in rounded if low < each <= high), high)


def _text(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")
