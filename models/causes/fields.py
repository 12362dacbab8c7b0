"""What kind of values each field has: categories, numbers, or ids and times."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ..data.numbers import number_in
from ..index.columnar import count_into
from .name_notes import UNREAD, NameNotes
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
    notes = stretches.notes
    ids = notes.by_field(usable)
    wide = [field for field in ids if field and len(ids[field]) > _FEW_VALUES]
    numbers = {field: each for field in wide if (each := _numbers(notes, ids[field])) is not None}
    ranked = {field: _ranked(each) for field, each in numbers.items()}
    distinct = {field: values for field, (values, _) in ranked.items()}
    ranks = stretches.columns([(ids[field], own) for field, (_, own) in ranked.items()])
    many = [field for field in wide if len(ids[field]) > _MANY_VALUES]
    counts = np.zeros(len(stretches.names), np.int64)
    for rows in stretches.parts if numbers or many else ():
        count_into(rows._replace(weights=None), counts)
    left_out = {
        field
        for field in many
        if field not in numbers
        and (_are_ids(ids[field], counts, frequent) or _are_times(notes.names_of(ids[field])))
    }
    numeric = []
    for field, column in zip(numbers, ranks, strict=True):
        held = column[column > 0]
        if field in many and _are_serial(distinct[field], held):
            left_out.add(field)
        elif len(held) == counts[ids[field][np.isfinite(numbers[field])]].sum():  # One in a row.
            numeric.append(numeric_field(field, distinct[field], column, stretches.weights))
    kept = {field: each for field, each in ids.items() if field not in left_out}
    return Fields(kept, numeric, tuple(sorted(left_out)))


def _numbers(notes: NameNotes, ids: Int32s) -> Floats | None:
    """The values as numbers, if nearly all are. The others are NaN."""
    most = (1 - _NEARLY_ALL) * len(ids)

    def read(names: list[str]) -> Floats:
        numbers, spare = np.full(len(names), UNREAD), most
        for place, name in enumerate(names):
            if (number := number_in(_value_of(name))) is None or abs(number) == np.inf:
                number, spare = np.nan, spare - 1
            numbers[place] = number
            if spare < 0:
                break
        return numbers

    if np.isnan(notes.so_far("number")[ids]).sum() > most:
        return None
    numbers = notes.of("number", read, ids)
    return None if np.isnan(numbers).sum() > most else numbers


def _value_of(name: str) -> str:
    return name.partition("=")[2]


def _ranked(numbers: Floats) -> tuple[Floats, Int64s]:
    """The distinct ones, and each one's place among them from 1, or zero for NaN."""
    ranks, finite = np.zeros(len(numbers), np.int64), np.isfinite(numbers)
    distinct, ranks[finite] = np.unique(numbers[finite], return_inverse=True)
    return distinct, ranks + finite


def _are_serial(distinct: Floats, ranks: Int32s) -> bool:
    """Numbers that are long, that rise with the records, or that count the records off."""
    counting = len(distinct) == len(ranks) > distinct[-1] - distinct[0] and not (distinct % 1).any()
    steps = np.diff(ranks)
    rising = (steps > 0).sum() >= _NEARLY_ALL * np.count_nonzero(steps)
    return bool(distinct[0] >= _LONG_NUMBER or rising or counting)


def _are_ids(ids: Int32s, counts: Int64s, frequent: Int64s) -> bool:
    return len(ids) >= _NEARLY_ALL * counts[ids].sum() and not np.isin(frequent, ids).any()


def _are_times(names: list[str]) -> bool:
    try:
        datetime.fromisoformat(_value_of(min(names))), datetime.fromisoformat(_value_of(max(names)))
    except ValueError:
        return False
    return True
