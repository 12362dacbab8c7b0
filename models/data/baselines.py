"""What a question is compared with, and how its records are told from the question's own.

Records of a baseline share the panes of the question's, each with a kept item that marks it.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools
from .conditions import KEPT, Condition, parse_condition
from .names import normal_name
from .quantities import Span, parse_moment, parse_span
from .rows import DROPPED, Rows, count_items
from .transactions import Transactions

MARK = 2 * KEPT  # No field's name starts with a space.
ALSO_BASELINE, ONLY_BASELINE = f"{MARK}also baseline", f"{MARK}only baseline"


class Interval(NamedTuple):
    start: datetime
    end: datetime

    def __str__(self) -> str:
        return f"{self.start.isoformat()}..{self.end.isoformat()}"


Baseline = Span | Interval | Condition


def parse_baseline(value: object) -> Baseline:
    if isinstance(value, Baseline):
        return value
    text = normal_name(str(value))
    if (condition := parse_condition(text)).field:
        return condition
    if ".." in text:
        return Interval(*map(parse_moment, text.split("..", 1)))
    try:
        return parse_span(value)
    except ValueError as error:
        raise ValueError(f"{error}. A baseline may also be TIME..TIME, or FIELD=VALUE") from None


def marked(baskets: Transactions, present: Bools, baseline: Bools) -> Transactions:
    rows = np.flatnonzero(baseline)
    marks = (len(baskets.names) + ~present[rows]).astype(np.int32)
    return replace(
        baskets,
        names=[*baskets.names, ALSO_BASELINE, ONLY_BASELINE],
        offsets=baskets.offsets + np.append(0, baseline.cumsum()),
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
        others = records.offsets.searchsorted(marks, "right") - 1
        records = records.take(np.delete(np.arange(records.size), others))
    numbers = np.arange(len(names), dtype=np.int32)
    numbers[list(kept.values())] = DROPPED
    return records.renumbered(numbers)
