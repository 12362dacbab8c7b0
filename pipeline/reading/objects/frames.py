"""Records from pandas, polars and Arrow tables."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from ....models.data.transactions import item_text
from ....models.errors import InputError
from ..advice import columns_share_values
from ..formats.arrow import from_columns, head_rows, unexplained
from ..records import Records
from ..settings import NOT_FOR_COLUMNS, ReadingSettings


def read_frame(frame: Any, settings: ReadingSettings) -> tuple[Iterator[Records], ReadingSettings]:
    """The records, and the settings with what the columns show of their shape."""
    settings.refuse(NOT_FOR_COLUMNS, "a data frame")
    if hasattr(frame, "iloc"):
        # Column by column, since one that Arrow cannot take may not even be wanted.
        columns = {item_text(name): series for name, series in frame.items()}
        names, count = [item_text(name) for name in frame.columns], len(frame)
        for name in frame.index.names:  # An index is no item, but may be an id or a time.
            if isinstance(name, str) and name not in columns and settings.is_key_field(name):
                columns[name] = frame.index.get_level_values(name).to_series()
                names.append(name)

        def column(name: str) -> Any:
            return _from_pandas(columns[name])
    else:
        table = pa.table(frame.collect() if hasattr(frame, "collect") else frame)
        names, count, column = table.column_names, len(table), table.column

    if not settings.names_items and settings.header is not False:
        settings = _with_shape(settings, names, column)
    return iter([from_columns(names, column, count, settings)]), settings


def _with_shape(
    settings: ReadingSettings, names: list[str], column: Callable[[str], Any]
) -> ReadingSettings:
    """Where no setting says so: an `items` column, one-hot columns, or a basket in each row."""
    not_keys = [name for name in names[settings.skip_columns :] if not settings.is_key_field(name)]
    mined = [
        name
        for name in not_keys
        if settings.is_items_path(name) or not settings.keeps(name) or _is_boolean(column(name))
    ] or not_keys
    has_items = any(map(settings.is_items_path, mined))
    if not (has_items and len(mined) == 1) and all(map(_is_boolean, map(column, mined))):
        return settings.but(one_hot=True)
    if has_items:
        return settings
    if settings.skip_columns or _are_padded_baskets(mined, head_rows(mined, column)):
        return settings.but(header=False)
    refusal = unexplained(names, column)
    keywords = (", ".join(f"{k}={v!r}" for k, v in each.items()) for each in refusal.readings)
    raise InputError(f"{refusal.reason}: give {' or '.join(keywords)}")


def _are_padded_baskets(names: list[str], rows: list[list[str]]) -> bool:
    """Each row is filled from the left. The columns are numbered, or padded and share items."""
    baskets = [list(filter(None, row)) for row in rows]
    if any(row[: len(basket)] != basket for row, basket in zip(rows, baskets, strict=True)):
        return False
    shared = len(set(map(len, baskets))) > 1 and columns_share_values(baskets)
    numbered = names == list(map(str, range(len(names))))
    quantities = 2 * sum(basket.count("0") > 1 for basket in baskets) >= len(baskets)
    return (numbered or shared) and not quantities


def _from_pandas(series: Any) -> Any:
    """An Arrow array, or a list where none holds the same values."""
    if hasattr(series, "sparse"):
        series = series.to_numpy()
    elif hasattr(series, "cat") and series.cat.categories.dtype.name == "interval":
        series = series.cat.rename_categories(str)
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(series, from_pandas=True)
        if not _changes_values(array.type, series):
            return array
    return list(series)


def _changes_values(kind: Any, series: Any) -> bool:
    """Arrow holds periods and durations as bare numbers, and makes mixed objects like the first."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_duration(kind):
        return True
    return series.dtype == object and (
        pa.types.is_temporal(kind) or (pa.types.is_floating(kind) and bool in map(type, series))
    )


def _is_boolean(array: Any) -> bool:
    """True and false, or 0 and 1."""
    if isinstance(array, list):
        return False
    kind = array.type
    numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    return bool(
        pa.types.is_boolean(kind) or (numeric and set(array.unique().to_pylist()) <= {0, 1, None})
    )
