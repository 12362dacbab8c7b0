"""Records from Arrow's columns, which is how Parquet files and data frames arrive."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...gpu_kernels.arrays import Int64s
from ...models.errors import InputError
from .advice import table_advice
from .records import ROWS_IN_A_BATCH, Column, Records, add_field, is_wanted
from .settings import RecordSettings

PANDAS_INDEX = "__index_level_"


def read_parquet(file: IO[bytes], settings: RecordSettings) -> Iterator[Records]:
    from pyarrow.parquet import ParquetFile

    try:
        parquet = ParquetFile(file, pre_buffer=False, buffer_size=2**20)
        names = [name for name in parquet.schema_arrow.names if not name.startswith(PANDAS_INDEX)]
        wanted = [name for name in names if is_wanted(name, settings)]
        if not (wanted or settings.names_items):
            for field in parquet.schema_arrow:
                if _is_list(field.type):
                    raise InputError(f"for its column of lists, give --items-field {field.name!r}")
            head = next(parquet.iter_batches(100, columns=names), None)
            rows = [list(map(str, row.values())) for row in head.to_pylist()] if head else []
            raise InputError(table_advice(names, rows))
        first = 1
        for batch in parquet.iter_batches(ROWS_IN_A_BATCH, columns=wanted, use_threads=False):
            yield from_columns(names, batch.column, len(batch), settings).on_rows(first)
            first += len(batch)
    except pa.ArrowException as error:
        raise InputError(f"not a sound Parquet file: {error}") from None


def from_columns(
    names: Sequence[str],
    column: Callable[[str], Any],
    count: int,
    settings: RecordSettings,
) -> Records:
    """`column` gives a column as an Arrow array or a list. It is asked only for those wanted."""
    records = Records(count, fields=dict.fromkeys(names), tabular=True)
    rows, wanted = np.arange(count), [name for name in names if is_wanted(name, settings)]
    if len(set(wanted)) < len(wanted):
        raise InputError(f"two columns are named {max(wanted, key=wanted.count)!r}")
    for name in wanted:
        _add(records, name, column(name), rows, settings)
    return records


def _add(records: Records, path: str, array: Any, rows: Int64s, settings: RecordSettings) -> None:
    if isinstance(array, list):
        add_field(records, path, array, rows, settings)
        return
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    kind = array.type
    if _is_list(kind) and not _is_list(kind.value_type) and not pa.types.is_map(kind.value_type):
        lengths = _numbers(pc.list_value_length(array).drop_null())
        rows = rows[_numbers(pc.indices_nonzero(array.is_valid()))]
        _add(records, path, array.flatten(), np.repeat(rows, lengths), settings)
    elif pa.types.is_struct(kind) and not settings.is_items_path(path):
        for member, values in zip(kind, array.flatten(), strict=True):
            records.fields[inner := f"{path}.{member.name}"] = None
            if is_wanted(inner, settings):
                _add(records, inner, values, rows, settings)
    elif pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        add_field(records, path, array.to_pylist(maps_as_pydicts="lossy"), rows, settings)
    elif pa.types.is_boolean(kind) and settings.one_hot and not settings.is_key_field(path):
        ticked = rows[_numbers(pc.indices_nonzero(array))]
        records.columns[path] = Column([True], np.zeros(len(ticked), np.int32), ticked)
    else:
        records.columns[path] = _coded(array, rows)


def _coded(array: Any, rows: Int64s) -> Column:
    kind = array.type
    if pa.types.is_dictionary(kind):
        labels, (places, codes, _) = array.dictionary.to_pylist(), _coded(array.indices, rows)
        return Column([None if place is None else labels[place] for place in places], codes, rows)
    if pa.types.is_string_view(kind):
        array = array.cast(pa.large_string())
    encoded = array.dictionary_encode(null_encoding="encode")
    values = encoded.dictionary
    if pa.types.is_timestamp(kind):
        values = values.cast(pa.timestamp("ms"), safe=False)
    if pa.types.is_temporal(kind) or pa.types.is_float32(kind):
        values = values.cast(pa.string())
    if pa.types.is_null(kind):
        return Column([None], np.zeros(len(rows), np.int32), rows)
    return Column(values.to_pylist(), _numbers(encoded.indices), rows)


def _is_list(kind: Any) -> bool:
    return type(kind) in (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def _numbers(array: Any) -> Any:
    """`to_numpy` would import pandas, which takes longer than most files."""
    return np.from_dlpack(array)
