"""Knowing that a record can be read without reading it: it is laid out as one that was.

A layout is a record's keys and types, without its values or the lengths of its arrays.
"""

from collections.abc import Hashable
from datetime import date
from enum import Enum
from functools import reduce
from operator import getitem
from types import NoneType
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
import numpy as np

from ....models.data.names import folded
from ..extraction import extract
from ..formats.debezium import may_be_envelope
from ..formats.nested import from_objects
from ..kept import without_kept
from ..records import LONGEST_ITEM, Records
from ..settings import RecordSettings

_PLAIN = frozenset({str, int, float, bool, NoneType})
_SCALARS = str, int, float, NoneType, date, UUID, np.int64, np.bool_
"""These cannot change once they are given, and every one has a name."""
_MOST_LAYOUTS = 1024
_MOST_BYTES = LONGEST_ITEM // 2  # So no item is too long, even with a number written out.
_pack = msgspec.msgpack.Encoder(enc_hook=str).encode

_Keys = tuple[Any, ...]


class Readable(NamedTuple):
    record: dict[Any, Any]
    """A copy, since the caller may fill its own again."""
    items: int
    """It has at most so many."""
    time: Any
    group: Any
    """These two are as written, and for the caller to check."""


class Layouts:
    """Of the records that were read, where no other values could have been a fault."""

    def __init__(self, settings: RecordSettings) -> None:
        self._settings, self._copies = settings, 1 + len(settings.keep_field)
        self._known: dict[Hashable, list[_Keys | None] | None] = {}
        """The keys that lead to the time and to the group. None where values matter."""

    def learn(self, record: dict[Any, Any]) -> None:
        """From a record that was read with no fault."""
        if (parts := _taken_apart(record)) and (layout := parts[1]) not in self._known:
            if len(self._known) >= _MOST_LAYOUTS:
                self._known.clear()
            records = from_objects([record], self._settings)
            fields = self._settings.time_field, self._settings.group_by
            keys = [_keys_to(name, record, records) if name else None for name in fields]
            if () in keys or may_be_envelope(record) or _values_matter(records, self._settings):
                self._known[layout] = None
            elif len(without_kept(extract(records, self._settings)[0]).items):
                self._known[layout] = keys  # Without items, an empty value may have hidden a fault.

    def readable(self, record: dict[Any, Any]) -> Readable | None:
        if not (parts := _taken_apart(record)) or not (keys := self._known.get(parts[1])):
            return None
        time, group = (each and reduce(getitem, each, record) for each in keys)
        return Readable(parts[0], parts[2] * self._copies, time, group)


def has_layouts(settings: RecordSettings) -> bool:
    """With these fields, whether a record can be read always depends on its values."""
    keys = settings.id_field, settings.key_field, settings.weight_field, settings.value_field
    return not (settings.one_hot or any(keys))


def _values_matter(records: Records, settings: RecordSettings) -> bool:
    """Whether other values of the same types, but for the time and the group, could be a fault."""
    if records.operations or records.origins is not None:
        return True
    bins = set(map(folded, settings.bins))
    binned = (it.values for path, it in records.columns.items() if folded(path) in bins)
    return any(isinstance(value, str | Enum) for values in binned for value in values)


def _keys_to(name: str, record: dict[Any, Any], records: Records) -> _Keys:
    """Empty unless the field is in one place, and in no array."""
    paths = [path for path in records.columns if folded(path) == folded(name)]
    alone = len(paths) == 1 == len(records.columns[paths[0]].rows)
    return _keys_along(paths[0], record) if alone else ()


def _keys_along(path: str, node: Any) -> _Keys:
    for key, value in node.items() if type(node) is dict else ():
        if key == path and isinstance(value, _SCALARS):
            return (key,)
        if path.startswith(start := f"{key}.") and (rest := _keys_along(path[len(start) :], value)):
            return key, *rest
    return ()


def _taken_apart(record: dict[Any, Any]) -> tuple[Any, Hashable, int] | None:
    """None for a large record, or one that holds more than scalars, lists and dictionaries."""
    try:
        return _walk(record) if len(_pack(record)) <= _MOST_BYTES else None
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None


def _walk(node: Any) -> tuple[Any, Hashable, int]:
    """A deep copy, the layout, and the number of values."""
    copy: Any
    kinds: list[Hashable]
    if is_object := type(node) is dict:
        "".join(node)  # Keys must be text: 1 and True are one key, but name two fields.
        copy, kinds = node.copy(), [*map(type, node.values())]
    elif type(node) in (list, tuple):
        copy, kinds = [*node], [*map(type, node)]
    else:
        raise TypeError
    values = len(node)
    if not _PLAIN.issuperset(kinds):
        for place, key in enumerate(node if is_object else range(len(node))):
            if not isinstance(node[key], _SCALARS):
                copy[key], kinds[place], inner = _walk(node[key])
                values += inner - 1
    return copy, (*node, *kinds) if is_object else frozenset(kinds), values
