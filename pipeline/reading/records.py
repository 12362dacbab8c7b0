"""Records as columns of coded values: the one form that extraction reads, whatever the source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, islice
from operator import itemgetter
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...models.data.names import folded
from ...models.data.transactions import ARRAYS, Transactions, encode
from .debezium import unwrap
from .settings import DEFAULT_ITEMS_FIELD, EVERY_FIELD, ReadingSettings, RecordSettings
from .telemetry import flatten
from .times import LATEST, MISSING

ROWS_IN_A_BATCH = 2**17
DEEPEST_FIELD = 32
TOO_DEEP = f"nested more than {DEEPEST_FIELD} deep"
NOT_AN_ITEM = "an item must be text or a number, not"
decode_json = msgspec.json.Decoder().decode


class Column(NamedTuple):
    """Record `rows[i]` has the value `values[codes[i]]`. A record may have any number of values."""

    values: Sequence[Any]
    codes: Int32s
    rows: Int64s


@dataclass(slots=True)
class Records:
    count: int
    columns: dict[str, Column] = field(default_factory=dict)
    """The fields that the settings ask for, by their dotted paths."""
    fields: dict[str, None] = field(default_factory=dict)
    """The paths that were seen, asked for or not."""
    tabular: bool = False
    """Whether every record has every field, if only as a null."""
    faults: dict[int, str] = field(default_factory=dict)
    unit: str = "row"
    numbered: Callable[[Int64s], Int64s] = np.asarray
    """The numbers of the lines, or of the rows, of the objects at these places."""
    with_arrays: list[Int64s] = field(default_factory=list)
    """The records whose items are in an array, which may be empty without anything lacking."""
    operations: dict[int, str] = field(default_factory=dict)
    """Of the records that are Debezium's change events."""
    message_key: Callable[[int], str] | None = None
    """On a topic, gives the key of a record's message."""
    origins: Int64s | None = None
    """Where one object may hold many records, as telemetry's does: the place of each one's."""
    times: Int64s | None = None
    """Those that the records' format gives, or `MISSING`."""

    def origin_of(self, row: int) -> int:
        return row if self.origins is None else int(self.origins[row])

    def place(self, row: int) -> str:
        """Where a record is, in words."""
        return f"{self.unit} {self.numbered(np.array([self.origin_of(row)]))[0]}"

    def positions(self) -> Int64s:
        return self.numbered(np.arange(self.count) if self.origins is None else self.origins)

    def on_lines(self, lines: Sequence[int]) -> Self:
        self.unit = "line"
        self.numbered = lambda places: np.array(lines, np.int64)[places]
        return self

    def on_rows(self, first: int) -> Self:
        self.numbered = lambda places: first + places
        return self

    def fault(self, rows: Int64s, reason: str) -> None:
        self.faults |= {row: reason for row in rows.tolist() if row not in self.faults}


class Opened(NamedTuple):
    """A file's records, and the settings that they are read by, with those found in the file."""

    records: Iterator[Records]
    settings: ReadingSettings
    kind: str = ""


def is_within(path: str, name: str) -> bool:
    """Whether `path` is the field `name`, or lies inside it."""
    return name == EVERY_FIELD or f"{folded(path)}.".startswith(f"{folded(name)}.")


def is_wanted(path: str, settings: RecordSettings) -> bool:
    return any(
        is_within(path, name) or is_within(name, path) for name in settings.fields_read
    ) or any(is_within(name, path) for name in settings.keep_field)


def explain_decoding(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP
    return "not valid UTF-8" if isinstance(error, UnicodeError) else str(error)[:200]


def from_baskets(baskets: Transactions, path: str) -> Records:
    rows = np.arange(len(baskets))
    column = Column(baskets.names, baskets.items, np.repeat(rows, np.diff(baskets.offsets)))
    return Records(len(baskets), {path: column}, tabular=True, with_arrays=[rows])


def from_payloads(
    payloads: Iterable[Any], settings: RecordSettings, decode: Callable[[Any], Any] = decode_json
) -> Records:
    """Take encoded records. One that cannot be decoded is a fault."""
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
    kinds = set(map(type, nodes))
    holds_items = settings.is_items_path(path)
    if holds_items and settings.needs_array and not kinds <= ARRAYS:
        single = [node is not None and type(node) not in ARRAYS for node in nodes]
        records.fault(rows[single], f"{path} must be an array of items")

    if kinds & ARRAYS and settings.id_field and is_within(settings.items_path or "", path):
        records.with_arrays.append(rows[[type(node) in ARRAYS for node in nodes]])
    arrays_left = 1 if holds_items else DEEPEST_FIELD
    while kinds & ARRAYS:
        if arrays_left:
            # An empty array leaves a null, to show that the record has the field.
            arrays = [(node or [None]) if type(node) in ARRAYS else [node] for node in nodes]
            nodes, rows = list(chain.from_iterable(arrays)), np.repeat(rows, list(map(len, arrays)))
        else:
            nested = [type(node) in ARRAYS for node in nodes]
            records.fault(rows[nested], f"{NOT_AN_ITEM} an array" if holds_items else TOO_DEEP)
            nodes = [None if type(node) in ARRAYS else node for node in nodes]
        kinds, arrays_left = set(map(type, nodes)), arrays_left - 1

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
        records.columns[path] = joined([twin, column]) if twin else column


def joined(columns: Sequence[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    values: list[Any] = []
    codes, rows = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    for column in columns:
        codes.append(column.codes + np.int32(len(values)))
        rows.append(column.rows)
        values += column.values
    return Column(values, np.concatenate(codes), np.concatenate(rows))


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
    patchy: dict[Any, list[int]] = {}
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
                patchy[key] = []
    for place, each in enumerate(objects if patchy else ()):
        for key in each.keys() & patchy.keys():
            patchy[key].append(place)
    for key, places in patchy.items():
        yield f"{prefix}{key}", places, [objects[place][key] for place in places]
