"""Debezium's change events, read as the rows that they describe."""

from contextlib import suppress
from datetime import date, timedelta
from typing import Any, NamedTuple

import msgspec

from ....models.data.names import folded
from ..records import DELETE, TOMBSTONE, UPDATE
from ..settings import RecordSettings, parts_of

PATHS_TO_THE_ROW = ("after.", "payload.after.")
_EMPTY_PAYLOAD = {"schema": None, "payload": None}
_OPERATIONS = ("c", "r", UPDATE, DELETE)

# Its numbers for dates count days, milliseconds, microseconds or nanoseconds from 1970.
_MOST_DAYS, _LEAST_MICROSECONDS, _LEAST_NANOSECONDS = 10**5, 10**14, 10**17


class _Alias(NamedTuple):
    """A way in which the settings may name a member: `price`, `after.price` or `source.db`."""

    path: str
    """The start of the setting's path, up to and with `name`."""
    name: str
    is_of_row: bool
    """Whether the path goes through `after`, and so `name` is the row's and not the envelope's."""
    is_named: bool
    """Whether the member is wanted under its own name too."""
    is_nested: bool
    """Whether the settings look inside it, for fields or for items."""


def unwrap(objects: list[Any], settings: RecordSettings) -> tuple[list[Any], dict[int, str]]:
    """The objects with a row in place of each envelope, and the operation of each such row."""
    suspects = [
        place
        for place, each in enumerate(objects)
        if each is None or (type(each) is dict and ("op" in each or "payload" in each))
    ]
    rows, operations = objects.copy() if suspects else objects, {}
    aliases = _aliases(settings) if suspects else []
    for place in suspects:
        each = objects[place]
        if each == _EMPTY_PAYLOAD or (each is None and settings.key_field):
            rows[place], operations[place] = {}, TOMBSTONE
        elif each and _is_envelope(envelope := each if "op" in each else each["payload"]):
            rows[place], operations[place] = _row(envelope, aliases, settings), envelope["op"]
    return rows, operations


def may_be_envelope(record: Any) -> bool:
    """By its keys alone."""
    inner = record if type(record) is not dict or "op" in record else record.get("payload")
    return type(inner) is dict and "op" in inner and ("before" in inner or "after" in inner)


def _is_envelope(value: Any) -> bool:
    if type(value) is not dict or value.get("op") not in _OPERATIONS:
        return False
    if value["op"] == DELETE:
        return "before" in value and value.get("after") is None
    return type(value.get("after")) is dict


def _row(
    envelope: dict[str, Any], aliases: list[_Alias], settings: RecordSettings
) -> dict[str, Any]:
    """The row's own members, and under its path whatever an alias reaches."""
    own = envelope.get("after") or envelope.get("before")
    row = dict(own) if type(own) is dict else {}
    for path, name, is_of_row, is_named, is_nested in aliases:
        source = own if is_of_row else envelope
        if is_of_row and name not in row:
            name = next((each for each in row if folded(each) == folded(name)), name)
        if type(source) is dict and name in source and path.partition(".")[0] not in row:
            row[path] = source[name]
            if is_of_row and not is_named:
                row.pop(name, None)
        if is_nested and type(text := row.get(path)) is str and text.startswith(("[", "{")):
            with suppress(ValueError, RecursionError):  # A JSON column comes as its text.
                row[path] = msgspec.json.decode(text)
    if settings.time_field and not settings.time_format:
        for name in parts_of(settings.time_field):
            if type(row.get(name)) is int:
                row[name] = _time(row[name])
    return row


def _aliases(settings: RecordSettings) -> list[_Alias]:
    aliases, paths = [], settings.fields_wanted
    named = {folded(path.partition(".")[0]) for path in paths}
    for path in paths:
        steps = path.split(".")
        first = int(steps[0] == "payload" and len(steps) > 1)
        is_of_row = steps[first] == "after" and len(steps) > first + 1
        last = first + is_of_row
        start, name = ".".join(steps[: last + 1]), steps[last]
        is_nested = len(steps) > last + 1 or settings.is_items_path(path)
        aliases.append(_Alias(start, name, is_of_row, folded(name) in named, is_nested))
    return aliases


def _time(number: int) -> int | str:
    if 0 <= number < _MOST_DAYS:
        return (date(1970, 1, 1) + timedelta(days=number)).isoformat()
    if number >= _LEAST_NANOSECONDS:
        return number // 10**6
    return number // 1000 if number >= _LEAST_MICROSECONDS else number
