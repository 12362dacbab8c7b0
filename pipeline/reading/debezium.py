"""Debezium's change events, read as the rows that they describe."""

from datetime import date, timedelta
from typing import Any

from .settings import RecordSettings, parts_of

DELETE = "d"
CORRECTIONS = ("u", DELETE)
_OPERATIONS = ("c", "r", *CORRECTIONS)

# Its numbers for dates count days, milliseconds, microseconds or nanoseconds from 1970.
_MOST_DAYS, _LEAST_MICROSECONDS, _LEAST_NANOSECONDS = 10**5, 10**14, 10**17


def unwrap(objects: list[Any], settings: RecordSettings) -> tuple[list[Any], dict[int, str]]:
    """The objects with a row in place of each envelope, and the operation of each such row."""
    suspects = [
        place
        for place, each in enumerate(objects)
        if type(each) is dict and ("op" in each or "payload" in each)
    ]
    rows, operations = objects.copy() if suspects else objects, {}
    aliases = _aliases(settings) if suspects else []
    for place in suspects:
        envelope = objects[place] if "op" in objects[place] else objects[place]["payload"]
        if _is_envelope(envelope):
            rows[place], operations[place] = _row(envelope, aliases, settings), envelope["op"]
    return rows, operations


def _is_envelope(value: Any) -> bool:
    if type(value) is not dict or value.get("op") not in _OPERATIONS:
        return False
    if value["op"] == DELETE:
        return "before" in value and value.get("after") is None
    return type(value.get("after")) is dict


def _row(
    envelope: dict[str, Any], aliases: list[tuple[str, str, bool]], settings: RecordSettings
) -> dict[str, Any]:
    own = envelope.get("after") or envelope.get("before")
    row = dict(own) if type(own) is dict else {}
    for path, name, is_the_rows in aliases:
        source = own if is_the_rows else envelope
        if type(source) is dict and name in source and path.partition(".")[0] not in row:
            row[path] = source[name]
            if is_the_rows and name not in settings.fields_wanted:
                row.pop(name, None)
    for name in parts_of(settings.time_field or "") if not settings.time_format else ():
        if type(row.get(name)) is int:
            row[name] = _time(row[name])
    return row


def _aliases(settings: RecordSettings) -> list[tuple[str, str, bool]]:
    """For each named path: its start, the member that it may reach, and whether of the row."""
    aliases = []
    for path in settings.fields_wanted:
        steps = path.split(".")
        first = int(steps[0] == "payload" and len(steps) > 1)
        is_the_rows = steps[first] == "after" and len(steps) > first + 1
        last = first + is_the_rows
        aliases.append((".".join(steps[: last + 1]), steps[last], is_the_rows))
    return aliases


def _time(number: int) -> int | str:
    if 0 <= number < _MOST_DAYS:
        return (date(1970, 1, 1) + timedelta(days=number)).isoformat()
    if number >= _LEAST_NANOSECONDS:
        return number // 10**6
    return number // 1000 if number >= _LEAST_MICROSECONDS else number
