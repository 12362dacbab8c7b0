"""Records from Arrow's columns, which is how Parquet files and data frames arrive."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....gpu_kernels.arrays import Int64s
from ....models.data.names import folded
from ....models.data.transactions import ARRAYS, item_text
from ....models.errors import InputError
from ..advice import AmbiguousError, listing, table_readings
from ..records import ROWS_IN_A_BATCH, Column, Records, concatenated, is_wanted, is_within
from ..settings import DEFAULT_ITEMS_FIELD, ReadingSettings, parts_of
from .nested import add_field

HEAD_ROWS = 1000
PANDAS_INDEX = "__index_level_"


def read_parquet(file: IO[bytes], settings: ReadingSettings) -> Iterator[Records]:
    from pyarrow.parquet import ParquetFile

    try:
        parquet = ParquetFile(
            file, pre_buffer=False, buffer_size=2**20, coerce_int96_timestamp_unit="us"
        )
        names = [name for name in parquet.schema_arrow.names if not name.startswith(PANDAS_INDEX)]
        wanted = _wanted(names, settings)
        for_items = _wanted(names, settings.but(keep_field=()))
        if not settings.names_items and all(map(settings.is_key_field, for_items)):
            head = next(parquet.iter_batches(HEAD_ROWS, columns=names), None)
            raise unexplained(names, head.column if head else lambda name: [])
        first = 1
        for batch in parquet.iter_batches(ROWS_IN_A_BATCH, columns=wanted, use_threads=False):
            yield from_columns(names, batch.column, len(batch), settings).on_rows(first)
            first += len(batch)
    except pa.ArrowException as error:
        raise InputError(f"not a sound Parquet file: {error}") from None


def head_rows(names: Sequence[str], column: Callable[[str], Any]) -> list[list[str]]:
    heads = (column(name)[:HEAD_ROWS] for name in names)
    rows = zip(*(each if type(each) is list else each.to_pylist() for each in heads), strict=True)
    nested = (*ARRAYS, dict, np.ndarray)
    return [[str(v) if isinstance(v, nested) else item_text(v) for v in row] for row in rows]


def unexplained(names: Sequence[str], column: Callable[[str], Any]) -> AmbiguousError:
    """The refusal of columns that no setting explains."""
    lists = [{"items_field": n} for n in names if _is_list(getattr(column(n), "type", None))]
    readings = lists or [*table_readings(names, head_rows(names, column)), {"header": False}]
    return AmbiguousError(f"say how to read the columns {listing(names)}", *readings)


def _is_padded(settings: ReadingSettings) -> bool:
    """Whether the columns' names mean nothing, and each row is a basket."""
    return not settings.names_items and (settings.header is False or bool(settings.skip_columns))


def _wanted(names: Sequence[str], settings: ReadingSettings) -> list[str]:
    return [
        n for n in names[settings.skip_columns :] if _is_padded(settings) or is_wanted(n, settings)
    ]


def from_columns(
    names: Sequence[str], column: Callable[[str], Any], count: int, settings: ReadingSettings
) -> Records:
    """`column` gives a column as an Arrow array or a list. It is asked only for those wanted."""
    records = Records(count, fields=dict.fromkeys(names), tabular=True)
    rows, wanted = np.arange(count), _wanted(names, settings)
    if len(set(wanted)) < len(wanted):
        raise InputError(f"two columns are named {max(wanted, key=wanted.count)!r}")
    for name in wanted:
        _add(records, name, column(name), rows, settings)
    if _is_padded(settings):
        cells = [path for path in records.columns if not settings.is_key_field(path)]
        records.columns[DEFAULT_ITEMS_FIELD] = concatenated(
            [records.columns.pop(each) for each in cells]
        )
    return records


def _add(records: Records, path: str, array: Any, rows: Int64s, settings: ReadingSettings) -> None:
    if isinstance(array, list):
        add_field(records, path, array, rows, settings)
        return
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    kind = array.type
    if _is_list(kind) and not _is_list(kind.value_type) and not pa.types.is_map(kind.value_type):
        lengths = _numbers(pc.list_value_length(array).drop_null())
        rows = rows[_numbers(pc.indices_nonzero(array.is_valid()))]
        if is_within(settings.items_path or "", path):
            records.with_arrays.append(rows)
        _add(records, path, array.flatten(), np.repeat(rows, lengths), settings)
    elif pa.types.is_struct(kind) and not settings.is_items_path(path):
        for member, values in zip(kind, array.flatten(), strict=True):
            records.fields[inner := f"{path}.{member.name}"] = None
            if is_wanted(inner, settings):
                _add(records, inner, values, rows, settings)
    elif pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        add_field(records, path, array.to_pylist(maps_as_pydicts="lossy"), rows, settings)
    elif pa.types.is_boolean(kind) and _is_only_an_item(path, settings):
        true = rows[_numbers(pc.indices_nonzero(array))]
        records.columns[path] = Column([True], np.zeros(len(true), np.int32), true)
    else:
        time_fields = map(folded, parts_of(settings.time_field or ""))
        records.columns[path] = _coded(array, rows, is_time=folded(path) in time_fields)


def _is_only_an_item(path: str, settings: ReadingSettings) -> bool:
    """Whether it is a one-hot column whose false values nothing reads."""
    return settings.one_hot and not (settings.is_key_field(path) or settings.keeps(path))


def _coded(array: Any, rows: Int64s, is_time: bool = False) -> Column:
    kind = array.type
    if pa.types.is_dictionary(kind):
        labels, (places, codes, _) = array.dictionary.to_pylist(), _coded(array.indices, rows)
        return Column([None if place is None else labels[place] for place in places], codes, rows)
    if pa.types.is_null(kind):
        return Column([None], np.zeros(len(rows), np.int32), rows)
    if pa.types.is_string_view(kind):
        array = array.cast(pa.large_string())
    encoded = array.dictionary_encode(null_encoding="encode")
    return Column(_values(encoded.dictionary, is_time), _numbers(encoded.indices), rows)


def _values(array: Any, is_time: bool) -> list[Any]:
    """As Python would hold them, so that they get the same names. Times are faster as text."""
    kind = array.type
    if pa.types.is_timestamp(kind):
        unit = pa.timestamp("ms") if is_time else pa.timestamp("us", kind.tz)
        array = array.cast(unit, safe=False)
    if is_time and pa.types.is_temporal(kind):
        zone = "Z" if getattr(kind, "tz", None) else ""
        return [text and text + zone for text in array.cast(pa.string()).to_pylist()]
    if pa.types.is_float32(kind):
        return [number and np.float32(number) for number in array.to_pylist()]
    return list(array.to_pylist())


def _is_list(kind: Any) -> bool:
    return type(kind) in (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def _numbers(array: Any) -> Any:
    """`to_numpy` would import pandas, which takes longer than most files."""
    return np.from_dlpack(array)
