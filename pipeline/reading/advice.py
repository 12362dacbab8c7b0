"""Advice on how to read a file, as the flags to give. It comes from values, never from names."""

import json
import shlex
from collections.abc import Iterable, Sequence
from itertools import groupby, zip_longest
from typing import Any

from ...models.data.numbers import as_number
from ...models.errors import InputError
from .settings import EVERY_FIELD, NAMED_SEPARATORS
from .values import NO, YES

FIELDS_LISTED = 40
ITEMS_SHOWN = 6
FEWEST_LINES = 8
"""From so many lines on, a file's structure is taken as a sign of what it is."""

Reading = dict[str, Any]
"""Settings to add to those that were given."""


class AmbiguousError(InputError):
    """The input can be read in several ways, of which the likeliest comes first."""

    def __init__(self, reason: str, *readings: Reading) -> None:
        super().__init__(f"{reason}: give {' or '.join(map(as_flags, readings))}")
        self.reason, self.readings = reason, readings


def several_separators(marks: Sequence[str]) -> AmbiguousError:
    reason = f"{' and '.join(map(repr, marks))} may each be the separator"
    return AmbiguousError(reason, *({"separator": mark} for mark in marks))


def as_flags(reading: Reading) -> str:
    words, spoken = [], {mark: name for name, mark in NAMED_SEPARATORS.items()}
    for name, value in reading.items():
        words.append(f"--{'no-' * (value is False)}{name.replace('_', '-')}")
        if not isinstance(value, bool):
            words.append(",".join(value) if type(value) is tuple else spoken.get(value, str(value)))
            if words[-1].startswith("-") and words[-1] != "-":  # It would pass for a flag.
                words[-2:] = ["=".join(words[-2:])]
    return shlex.join(words)


def shown(items: Iterable[str]) -> str:
    """The start of a basket, for a message."""
    names = [json.dumps(item[:60], ensure_ascii=False) for item in dict.fromkeys(items) if item]
    return f"[{', '.join(names[:ITEMS_SHOWN] + ['...'] * (len(names) > ITEMS_SHOWN))}]"


def listing(fields: Iterable[str]) -> str:
    names = [name.strip()[:60] for name in fields if name.strip()]
    more = f" and {len(names) - FIELDS_LISTED:,} more" if len(names) > FIELDS_LISTED else ""
    return ", ".join(names[:FIELDS_LISTED]) + more or "none"


def no_such_field(missing: Iterable[str], fields: Iterable[str]) -> InputError:
    names = " or ".join(map(repr, sorted(missing)))
    return InputError(f"no record has a field {names}. The fields are: {listing(fields)}")


def table_readings(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[Reading]:
    """What a table may be, the likeliest first."""
    named = zip(map(str.strip, header), zip_longest(*rows, fillvalue=""), strict=False)
    columns = {name: [cell.strip() for cell in cells] for name, cells in named if name}
    readings: list[Reading] = []
    others = [name for name, cells in columns.items() if not _are_one_hot(cells)]
    if len(others) <= 1 < len(columns) - len(others):
        readings.append({"one_hot": True} | ({"id_field": others[0]} if others else {}))
    elif order_lines := _order_lines(columns):
        readings.append(order_lines)
    for name, cells in columns.items():
        marks = [mark for mark in ",;|" if 3 * sum(mark in cell for cell in cells) > len(cells)]
        if marks and any(map(str.isalpha, "".join(cells))):
            readings.append({"items_field": name, "item_separator": marks[0]})
    return [*readings[:2], {"fields": (EVERY_FIELD,)}]


def columns_share_values(rows: Iterable[Sequence[str]]) -> bool:
    placed = {(cell, place) for row in rows for place, cell in enumerate(row) if cell}
    return len(dict(placed)) < len(placed)


def _are_one_hot(cells: list[str]) -> bool:
    """All are yes or no, or all are quantities and some of these zero."""
    words = set(map(str.lower, cells))
    return words <= YES | NO or (bool(words & NO) and all(as_number(w) > 0 for w in words - NO))


def _order_lines(columns: dict[str, list[str]]) -> Reading | None:
    """An id repeats, most likely on adjacent lines. An item seldom repeats within one id."""
    distinct = {name: len(set(cells)) for name, cells in columns.items()}
    ids = [name for name, cells in columns.items() if 1 < distinct[name] < len(cells)]
    adjacent = [name for name in ids if len(list(groupby(columns[name]))) <= 1.1 * distinct[name]]
    if (order := max(adjacent or ids, key=distinct.__getitem__, default=None)) is None:
        return None
    lines = len(columns[order])
    items = [
        name
        for name, cells in columns.items()
        if name != order
        and (adjacent or name in ids)
        and len(set(zip(columns[order], cells, strict=True))) > 0.75 * lines
    ]
    # People would rather read a product's name than its number.
    item = max(items, key=lambda name: sum(map(str.isalpha, "".join(columns[name]))), default=None)
    return {"id_field": order, "items_field": item} if item else None
