"""Records of a baseline share the question's panes, each with a kept item that marks it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...gpu_kernels.arrays import Bools
from .baselines import ALSO_BASELINE, ONLY_BASELINE
from .conditions import KEPT
from .ragged import offsets_of, owners_at
from .rows import DROPPED, Rows, count_items
from .transactions import Transactions


def marked(baskets: Transactions, present: Bools, baseline: Bools) -> Transactions:
    rows = np.flatnonzero(baseline)
    marks = (len(baskets.names) + ~present[rows]).astype(np.int32)
    return replace(
        baskets,
        names=[*baskets.names, ALSO_BASELINE, ONLY_BASELINE],
        offsets=baskets.offsets + offsets_of(baseline),
        items=np.insert(baskets.items, baskets.offsets[rows + 1], marks),
    )


def mined_part(records: Rows, names: Sequence[str]) -> Rows:
    """Without kept fields, and without the rows that are only the baseline's."""
    counted = count_items(records._replace(weights=None), len(names))
    held = counted.ids_of(np.flatnonzero(counted.counts)).tolist()
    if not (kept := {names[each]: each for each in held if names[each].startswith(KEPT)}):
        return records
    if ONLY_BASELINE in kept:
        marks = np.flatnonzero(records.items == kept[ONLY_BASELINE])
        others = owners_at(records.offsets, marks)
        records = records.take(np.delete(np.arange(records.size), others))
    numbers = np.arange(len(names), dtype=np.int32)
    numbers[list(kept.values())] = DROPPED
    return records.renumbered(numbers)
