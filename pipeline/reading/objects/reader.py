"""Transactions from whatever Python holds them in."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import tzinfo
from itertools import chain, islice
from typing import Any

import numpy as np

from ....gpu_kernels.arrays import Int64s
from ....models.data.conditions import kept_item
from ....models.data.ragged import offsets_of
from ....models.data.transactions import (
    Transactions,
    encode,
    item_texts,
    plain_baskets,
    python_values,
)
from ....models.errors import InputError
from .. import times as event_times
from ..formats.nested import from_objects
from ..lists import EncodeBaskets, encode_baskets
from ..records import Records
from ..settings import FILE_OPTIONS, ReadingSettings
from ..values import BOOLEANS, split_cells

BASKETS_AT_ONCE = 2**16


def read_object(
    data: Any, settings: ReadingSettings, encode_list: EncodeBaskets
) -> Transactions | Iterator[Records]:
    """Baskets are encoded here. Anything with named fields is left to the extraction."""
    settings.refuse(FILE_OPTIONS, "anything but a file")
    is_matrix = hasattr(data, "tocsr") or (isinstance(data, np.ndarray) and data.ndim == 2)
    if is_matrix or isinstance(data, Transactions):
        settings.refuse(["items_field", "fields", "bins"], "what has no named fields")
        settings.refuse(["id_field"] * (getattr(data, "ids", None) is None), "rows without ids")
        return _split(_matrix(data, settings) if is_matrix else _checked(data, settings), settings)
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(data, method):
            data = getattr(data, method)()
            break
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise InputError(f"baskets must be a list of baskets, not a {type(data).__name__}")
    rest = iter(data)
    first = list(islice(rest, 1))
    rest = chain(first, rest)
    if first and (isinstance(first[0], Mapping) or settings.names_fields):
        return _records(rest, settings)
    if settings.item_separator:
        data = rest = ([each] if isinstance(each, str) else each for each in rest)
    if isinstance(data, list):
        return _not_ticks(encode_list(data))
    batches = []
    while batch := plain_baskets(islice(rest, BASKETS_AT_ONCE)):
        batches.append(encode_baskets(batch))
    baskets = Transactions.concatenate(batches or [Transactions.from_baskets([])])
    return _not_ticks(_split(baskets, settings))


def is_frame(data: object) -> bool:
    return hasattr(type(data), "columns") or hasattr(type(data), "schema")


def with_times(transactions: Transactions, times: Any, settings: ReadingSettings) -> Transactions:
    zone, time_format = None if _has_zone(times) else settings.time_zone, settings.time_format
    times = _one_each(times, transactions, "times")
    read = _read_times(times, time_format, zone)
    if len(read) and read.min() <= event_times.UNREADABLE:
        place = int(np.argmax(read <= event_times.UNREADABLE))
        value = times[place]
        advice = event_times.advice([value], time_format)
        raise InputError(f"times[{place}] is {value!r:.60}: {advice}")
    return replace(transactions, times=read)


def with_groups(transactions: Transactions, groups: Any) -> Transactions:
    groups = _one_each(groups, transactions, "groups")
    values, codes = encode(python_values(groups) if isinstance(groups, np.ndarray) else groups)
    names, places = encode(item_texts(values))
    if "" in names:
        raise InputError(f"groups[{np.argmax(places[codes] == names.index(''))}] is empty")
    return replace(transactions, groups=places[codes], group_names=names)


def _checked(rows: Transactions, settings: ReadingSettings) -> Transactions:
    """The rows that a miner gave back still have their kept fields."""
    checked = rows.checked()
    if not (starts := tuple(kept_item(field, "") for field in settings.keep_field)):
        return checked
    pairs = zip(rows.names, checked.names, strict=True)
    return replace(
        checked, names=[own if str(own).startswith(starts) else new for own, new in pairs]
    )


def _one_each(values: Any, transactions: Transactions, label: str) -> Any:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{label} must have a value for each basket")
    values = np.asarray(values) if hasattr(values, "__array__") else list(values)
    if len(values) != len(transactions):
        raise InputError(f"there are {len(values):,} {label} for {len(transactions):,} baskets")
    return values


def _has_zone(times: Any) -> bool:
    """numpy is given the times of a polars or Arrow column in UTC, and is not told so."""
    polars, arrow = getattr(times, "dtype", None), getattr(times, "type", None)
    return bool(getattr(polars, "time_zone", None) or getattr(arrow, "tz", None))


def _read_times(times: Any, time_format: str | None, zone: tzinfo | None) -> Int64s:
    kind = times.dtype.kind if isinstance(times, np.ndarray) else None
    if kind == "M":
        shown = event_times.bounded(times.astype("datetime64[ms]").view(np.int64))
        return event_times.from_local(shown, zone)
    if kind in ("i", "u", "f") and not time_format:
        return event_times.from_numbers(times)
    return event_times.read_times(times, time_format, zone)


def _not_ticks(baskets: Transactions) -> Transactions:
    """Rows of a one-hot table would all be the basket of 0 and 1."""
    if len(baskets) > 1 and len(baskets.names) <= len(BOOLEANS) and set(baskets.names) <= BOOLEANS:
        widths = np.diff(baskets.offsets)
        if widths.min() == widths.max() > 2:
            raise InputError("these look like one-hot rows: give them as a boolean numpy array")
    return baskets


def _split(baskets: Transactions, settings: ReadingSettings) -> Transactions:
    if not settings.item_separator:
        return baskets
    cells = split_cells(baskets.names, settings.item_separator).take(baskets.items.astype(np.int64))
    offsets = cells.offsets[baskets.offsets]
    return replace(baskets, names=cells.names, offsets=offsets, items=cells.items)


def _matrix(matrix: Any, settings: ReadingSettings) -> Transactions:
    """A dense array is one-hot if it is boolean, and otherwise has a basket in each row."""
    if hasattr(matrix, "tocsr"):
        return Transactions.from_csr(matrix)
    if matrix.dtype == np.bool_ or settings.one_hot:
        ticked = matrix if matrix.dtype == np.bool_ else matrix > 0
        names = list(map(str, range(matrix.shape[1])))
        return Transactions(names, offsets_of(ticked.sum(1)), ticked.nonzero()[1].astype(np.int32))
    if matrix.size and matrix.dtype.kind in "iuf":
        zeros = matrix == 0
        if (zeros | (matrix == 1)).all() or (zeros.sum(1) > 1).mean() >= 0.5:
            raise InputError("for an array of ticks or quantities give one_hot=True; else, lists")
    return encode_baskets(python_values(matrix))


def _records(objects: Iterator[Any], settings: ReadingSettings) -> Iterator[Records]:
    first = 0
    while batch := [_plain(each) for each in islice(objects, BASKETS_AT_ONCE)]:
        yield from_objects(batch, settings).on_rows(first)
        first += len(batch)


def _plain(record: Any) -> Any:
    if hasattr(record, "_asdict"):
        return record._asdict()
    return dict(record) if isinstance(record, Mapping) else record
