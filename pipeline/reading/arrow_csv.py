"""Large blocks of CSV through Arrow, without the parts of it that are slow to import."""

import numpy as np
import pyarrow as pa
import pyarrow.csv

from .records import Column


def read_csv(data: bytes, separator: str, width: int, places: list[int]) -> list[Column] | None:
    """These columns as text, or None if a row has another width."""
    names = list(map(str, range(width)))
    chosen = [names[place] for place in places]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                include_columns=chosen,
                column_types=dict.fromkeys(chosen, pa.dictionary(pa.int32(), pa.string())),
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    rows = np.arange(len(table))
    arrays = [column.chunk(0) for column in table.columns] if len(table) else []
    # `to_numpy` would import pandas.
    return [
        Column(each.dictionary.to_pylist(), np.from_dlpack(each.indices).view(np.int32), rows)
        for each in arrays
    ]
