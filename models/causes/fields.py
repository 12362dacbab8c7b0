"""What kind of values each field has: categories, numbers, or ids and times."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ..data.conditions import number_in
from ..index.columnar import count_into
from .ranges import NumericField, numeric_field
from .stretches import Stretches

_FEW_VALUES = 12  # So few numbers are mostly codes, such as versions.
_MANY_VALUES = 100  # Hours and days may rise with the records, and yet are worth searching.
_NEARLY_ALL = 0.9
_LONG_NUMBER = 1e9  # Epoch seconds have ten digits.


class Fields(NamedTuple):
    """All in the order of their names."""

    ids: dict[str, Int32s]
    """The items of each field that may explain. Plain items are of the field without a name."""
    numeric: list[NumericField]
    left_out: tuple[str, ...]
    """Those that are ids or times."""


def fields_of(stretches: Stretches, usable: Int64s, frequent: Int64s) -> Fields:
    """`usable` has the ids that occur and may explain, and `frequent` those among many hits."""
    ids, values = _by_field(stretches.names, usable)
    wide = [field for field in ids if field and len(ids[field]) > _FEW_VALUES]
    numbers = {field: each for field in wide if (each := _numbers(values[field])) is not None}
    distinct = {field: np.unique(each[np.isfinite(each)]) for field, each in numbers.items()}
    ranks = stretches.columns(
        [(ids[field], _ranks(numbers[field], distinct[field])) for field in numbers]
    )
    many = [field for field in wide if len(ids[field]) > _MANY_VALUES]
    counts, weights = np.zeros(len(stretches.names), np.int64), stretches.weights
    for rows in stretches.parts if numbers or many else ():
        count_into(rows._replace(weights=None), counts)
    left_out = {
        field
        for field in many
        if field not in numbers
        and (_are_times(values[field]) or _are_ids(ids[field], counts, frequent))
    }
    numeric = []
    for field, column in zip(numbers, ranks, strict=True):
        held = column[column > 0]
        if field in many and _are_serial(distinct[field], held):
            left_out.add(field)
        elif len(held) == counts[ids[field][np.isfinite(numbers[field])]].sum():  # One in a row.
            numeric.append(numeric_field(field, distinct[field], column, weights))
    kept = {field: each for field, each in ids.items() if field not in left_out}
    return Fields(kept, numeric, tuple(sorted(left_out)))


def _by_field(names: Sequence[str], ids: Int64s) -> tuple[dict[str, Int32s], dict[str, list[str]]]:
    members: defaultdict[str, list[int]] = defaultdict(list)
    values: defaultdict[str, list[str]] = defaultdict(list)
    for each in ids.tolist():
        field, equals, value = names[each].partition("=")
        members[equals and field].append(each)
        values[equals and field].append(value)
    return {field: np.array(members[field], np.int32) for field in sorted(members)}, values


def _numbers(values: list[str]) -> Floats | None:
    """The values as numbers, if nearly all are. The others are NaN."""
    numbers, spare = np.full(len(values), np.nan), (1 - _NEARLY_ALL) * len(values)
    for place, value in enumerate(values):
        if (number := number_in(value)) is not None and abs(number) < np.inf:
            numbers[place] = number
        elif (spare := spare - 1) < 0:
            return None
    return numbers


def _ranks(numbers: Floats, distinct: Floats) -> Int64s:
    return np.where(np.isfinite(numbers), distinct.searchsorted(numbers) + 1, 0)


def _are_serial(distinct: Floats, ranks: Int32s) -> bool:
    """Numbers that are long, that rise with the records, or that count the records off."""
    counting = len(distinct) == len(ranks) > distinct[-1] - distinct[0] and not (distinct % 1).any()
    steps = np.diff(ranks)
    rising = (steps > 0).sum() >= _NEARLY_ALL * np.count_nonzero(steps)
    return bool(distinct[0] >= _LONG_NUMBER or rising or counting)


def _are_ids(ids: Int32s, counts: Int64s, frequent: Int64s) -> bool:
    return len(ids) >= _NEARLY_ALL * counts[ids].sum() and not np.isin(frequent, ids).any()


def _are_times(values: list[str]) -> bool:
    try:
        datetime.fromisoformat(min(values)), datetime.fromisoformat(max(values))
    except ValueError:
        return False
    return True
