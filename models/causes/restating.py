"""Fields that only restate a target, as an error's message does."""

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats
from .fields import Fields
from .subgroups import Subgroups

_PURE = 0.9  # The least share of a value's rows that are hits, for it to go with the target.
_NEARLY_ALL = 0.99
_HITS_PER_VALUE = 5  # With fewer, values may be pure by chance.


def restating_fields(fields: Fields, subgroups: Subgroups) -> frozenset[str]:
    """Those whose values tell nearly every hit from the other rows, in the baseline too."""
    by_item = _summed(subgroups.worth * np.array([each.item_counts for each in subgroups.samples]))
    totals = _summed(subgroups.totals)
    found = {
        field
        for field, ids in fields.ids.items()
        if field and _tells(by_item[:, ids], _pure(by_item[:, ids]), totals)
    }
    if subgroups.fields:
        histograms = _summed(subgroups.histograms(()))[:, :, 1:].swapaxes(0, 1)
        for field, counts in zip(subgroups.fields, histograms, strict=True):
            # An edge seldom falls just where the target's does.
            beside = np.convolve(_pure(counts), [1, 1, 1])[1:-1] > 0
            if _tells(counts, _pure(counts), totals, beside):
                found.add(field.name)
    return frozenset(found)


def _summed(counts: Floats) -> Floats:
    """The hits and the pool, of the present and the baseline together."""
    return counts if len(counts) == 2 else counts[:2] + counts[2:]


def _pure(counts: Floats) -> Bools:
    pure: Bools = (counts[0] >= _PURE * counts[1]) & (counts[0] > 0)
    return pure


def _tells(counts: Floats, pure: Bools, totals: Floats, holding: Bools | None = None) -> bool:
    hits, rows = counts[:, pure].sum(axis=1)
    return bool(
        counts[0, pure if holding is None else holding].sum() >= _NEARLY_ALL * totals[0]
        and hits >= max(_HITS_PER_VALUE * max(pure.sum(), 1), totals[0] / 2)
        and rows - hits < (1 - _PURE) * (totals[1] - totals[0])
    )
