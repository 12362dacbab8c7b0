"""Records from pandas, polars and Arrow tables."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from ...models.data.transactions import item_text
from ...models.errors import InputError
from .advice import listing
from .arrow import from_columns
from .records import Records
from .settings import ReadingSettings


def read_frame(frame: Any, settings: ReadingSettings) -> tuple[Iterator[Records], ReadingSettings]:
    """The records, and the settings for them: a table of only true and false is one-hot."""
    if hasattr(frame, "iloc"):
        # Column by column, since one that Arrow cannot take may not even be wanted.
        columns = {item_text(name): series for name, series in frame.items()}
        names, count = [item_text(name) for name in frame.columns], len(frame)

        def column(name: str) -> Any:
            return _from_pandas(columns[name])
    else:
        table = pa.table(frame.collect() if hasattr(frame, "collect") else frame)
        names, count, column = table.column_names, len(table), table.column

    if not settings.names_items:
        others = [name for name in names if not settings.is_key_field(name)]
        has_items = any(map(settings.is_items_path, others))
        if not (has_items and len(others) == 1) and all(map(_is_ticks, map(column, others))):
            settings = settings.model_copy(update={"one_hot": True})
        elif not has_items:
            raise InputError(
                f"say how to read a frame with the columns {listing(names)}: fields='*' for "
                "attributes, id_field= and items_field= for order lines, items_field= for a "
                "column of lists, or one_hot=True"
            )
    return iter([from_columns(names, column, count, settings)]), settings


def _from_pandas(series: Any) -> Any:
    if hasattr(series, "sparse"):
        series = series.to_numpy()
    elif hasattr(series, "cat") and series.cat.categories.dtype.name == "interval":
        series = series.cat.rename_categories(str)
    with suppress(pa.ArrowException, OverflowError):
        array = pa.array(series, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        # Arrow holds periods and durations as bare numbers.
        if not (isinstance(kind, pa.BaseExtensionType) or pa.types.is_duration(kind)):
            return array
    return [each.tolist() if isinstance(each, np.ndarray) else each for each in series]


def _is_ticks(array: Any) -> bool:
    if isinstance(array, list):
        return False
    kind = array.type
    numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    return bool(
        pa.types.is_boolean(kind) or (numeric and set(array.unique().to_pylist()) <= {0, 1, None})
    )
