"""Nested objects and arrays, as JSON has them, read into a column for each dotted path."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, compress, islice
from operator import itemgetter
from types import NoneType
from typing import Any

import msgspec
import numpy as np

from ....gpu_kernels.arrays import Int64s
from ....models.data.transactions import ARRAYS, encode, python_values
from ..records import Column, Records, concatenated, is_wanted, is_within
from ..settings import DEFAULT_ITEMS_FIELD, EVERY_FIELD, RecordSettings
from ..times import LATEST, MISSING
from .debezium import unwrap
from .telemetry import flatten

DEEPEST_FIELD = 32
TOO_DEEP = f"nested more than {DEEPEST_FIELD} deep"
NOT_AN_ITEM = "an item must be text or a number, not"
_PLAIN = {dict, list, str, int, float, bool, NoneType}
decode_json = msgspec.json.Decoder().decode


def explain_decoding(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    return "not valid UTF-8" if isinstance(error, UnicodeError) else str(error)[:200]


def from_payloads(
    payloads: Iterable[Any], settings: RecordSettings, decode: Callable[[Any], Any] = decode_json
) -> Records:
    """Take encoded objects. One that cannot be decoded is a record with a fault."""
    objects, broken = [], {}
    for row, payload in enumerate(payloads):
        try:
            objects.append(decode(payload))
        except (ValueError, RecursionError) as error:
            objects.append({})
            broken[row] = explain_decoding(error)
    records = from_objects(objects, settings)
    records.faults |= {
        row if records.origins is None else int(records.origins.searchsorted(row)): reason
        for row, reason in broken.items()
    }
    return records


def from_objects(objects: list[Any], settings: RecordSettings) -> Records:
    """Take records as JSON has them. A bare array stands for the field `items`."""
    if (flat := flatten(objects, settings)) is None:
        return _from_flat(objects, settings)
    records = _from_flat([each.record for each in flat], settings)
    records.origins = np.array([each.origin for each in flat], np.int64)
    records.faults |= {row: each.fault for row, each in enumerate(flat) if each.fault}
    if any(each.time for each in flat):
        records.times = np.array([min(each.time or MISSING, LATEST) for each in flat], np.int64)
    return records


def _from_flat(objects: list[Any], settings: RecordSettings) -> Records:
    """A record for each object."""
    records, rows = Records(len(objects)), np.arange(len(objects))
    kinds = set(map(type, objects))
    if kinds != {list}:
        objects, records.operations = unwrap(objects, settings)
    if kinds == {list} and settings.bare_is_items:
        add_field(records, DEFAULT_ITEMS_FIELD, objects, rows, settings)
        return records
    if kinds != {dict}:
        shaped = np.array([type(each) in (dict, list) for each in objects], np.bool_)
        records.fault(rows[~shaped], "a record must be a JSON array or object")
        if settings.bare_is_items:
            objects = [{DEFAULT_ITEMS_FIELD: o} if type(o) is list else o for o in objects]
    add_field(records, "", objects, rows, settings)
    return records


def add_field(
    records: Records, path: str, nodes: list[Any], rows: Int64s, settings: RecordSettings
) -> None:
    """Add the values at `path`, and the wanted fields inside them, passing through arrays."""
    if path.count(".") >= DEEPEST_FIELD:
        records.fault(rows, TOO_DEEP)
        return
    nodes, kinds = _plain(nodes)
    holds_items = settings.is_items_path(path)
    if holds_items and settings.needs_array and not kinds <= ARRAYS:
        single = [not (_is_null(node) or type(node) in ARRAYS) for node in nodes]
        records.fault(rows[single], f"{path} must be an array of items")

    if kinds & ARRAYS:
        if settings.id_field and is_within(settings.items_path or "", path):
            records.with_arrays.append(rows[[type(node) in ARRAYS for node in nodes]])
        nodes, rows, kinds = _elements(records, nodes, rows, holds_items)

    if dict in kinds:
        objects, object_rows, nodes = nodes, rows, []
        if kinds != {dict}:
            chosen = np.array([type(node) is dict for node in objects], np.bool_)
            nodes, rows = list(compress(objects, ~chosen)), rows[~chosen]
            objects, object_rows = list(compress(objects, chosen)), object_rows[chosen]
        if holds_items:
            records.fault(object_rows, f"{NOT_AN_ITEM} an object: give --items-field {path}.NAME")
        for inner, places, values in _members(records, path, objects, settings):
            add_field(records, inner, values, object_rows[places], settings)
    if not path and EVERY_FIELD in settings.item_fields:
        unnamed = np.array([node is not None for node in nodes], np.bool_)
        records.fault(
            rows[: len(nodes)][unnamed], "the settings name fields, but an array has none"
        )
    if nodes and path:
        records.fields[path] = None
        column = Column(*encode(nodes), rows)
        twin = records.columns.get(path)  # {"a.b": 1} and {"a": {"b": 1}} have one path.
        records.columns[path] = concatenated([twin, column]) if twin else column


def _plain(nodes: list[Any]) -> tuple[list[Any], set[type]]:
    """The nodes and their types, with numpy's arrays as lists and any mapping as a dictionary."""
    kinds = set(map(type, nodes))
    if any(issubclass(kind, Mapping | np.ndarray) for kind in kinds - _PLAIN):
        nodes = [python_values(it.ravel()) if isinstance(it, np.ndarray) else it for it in nodes]
        nodes = [dict(it) if isinstance(it, Mapping) else it for it in nodes]
        kinds = set(map(type, nodes))
    return nodes, kinds


def _is_null(node: Any) -> bool:
    """pandas puts NaN where an array is missing."""
    return node is None or (isinstance(node, float) and math.isnan(node))


def _elements(
    records: Records, nodes: list[Any], rows: Int64s, are_items: bool
) -> tuple[list[Any], Int64s, set[type]]:
    """The nodes with their elements in place of arrays, their rows and their types."""
    for _ in range(1 if are_items else DEEPEST_FIELD):
        # An empty array leaves a null, to show that the record has the field.
        arrays = [(node or [None]) if type(node) in ARRAYS else [node] for node in nodes]
        nodes, rows = list(chain.from_iterable(arrays)), np.repeat(rows, list(map(len, arrays)))
        nodes, kinds = _plain(nodes)
        if not kinds & ARRAYS:
            return nodes, rows, kinds
    nested = [type(node) in ARRAYS for node in nodes]
    records.fault(rows[nested], f"{NOT_AN_ITEM} an array" if are_items else TOO_DEEP)
    nodes = [None if type(node) in ARRAYS else node for node in nodes]
    return nodes, rows, set(map(type, nodes))


def _paths(path: str, sample: Any, depth: int = 4) -> list[str]:
    """The fields inside a value, to show to someone who has named none of them."""
    if type(sample) is list and sample:
        sample = sample[0]
    if type(sample) is not dict or not (sample and depth):
        return [path]
    members = islice(sample.items(), 20)
    return [each for key, value in members for each in _paths(f"{path}.{key}", value, depth - 1)]


def _members(
    records: Records, path: str, objects: list[dict[Any, Any]], settings: RecordSettings
) -> Iterator[tuple[str, slice | list[int], list[Any]]]:
    """For each wanted member of these objects: its path, which of them have it, and its values."""
    prefix = f"{path}." if path else ""
    holders: dict[Any, list[int]] = {}
    for key in dict.fromkeys(chain.from_iterable(objects)):
        if key == "" or not is_wanted(f"{prefix}{key}", settings):
            records.fields |= dict.fromkeys(_paths(f"{prefix}{key}", objects[0].get(key)))
            continue
        try:
            yield f"{prefix}{key}", slice(None), list(map(itemgetter(key), objects))
        except KeyError:
            if path and settings.is_of_lines(path):  # A null keeps the lines' values in step.
                yield f"{prefix}{key}", slice(None), [each.get(key) for each in objects]
            else:
                holders[key] = []
    for place, each in enumerate(objects if holders else ()):
        for key in each.keys() & holders.keys():
            holders[key].append(place)
    for key, places in holders.items():
        yield f"{prefix}{key}", places, [objects[place][key] for place in places]
