"""Excel's workbooks."""

import io
from functools import partial
from typing import Any

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ....models.errors import InputError

_GROUPED = r"^(-?[1-9]\d{0,2})\.(\d{3})$"


def workbook_as_csv(data: bytes, sheet: str | None, decimal_mark: str | None = None) -> bytes:
    """A sheet as its user sees it. As CSV, it can have any layout that a text file can."""
    try:
        workbook = fastexcel.read_excel(data)
        names = workbook.sheet_names
        chosen = [name for name in names if sheet is None or name.lower() == sheet.lower()]
        tables = {name: _as_text(workbook, name, decimal_mark) for name in chosen}
    except fastexcel.FastExcelError as error:
        raise InputError(f"not a workbook that can be read: {str(error).splitlines()[0]}") from None
    filled = [table for table in tables.values() if len(table)]
    if len(filled) > 1 or not chosen:
        raise InputError(f"give --sheet, as one of: {', '.join(names)}")
    if not filled:
        return b""
    # A cell with only a date comes with midnight, and one with only a time with Excel's day zero.
    padding = r"^1899-12-3[01] |^(\d{4}-\d\d-\d\d) 00:00:00$"
    cells = [pc.replace_substring_regex(each, padding, r"\1") for each in filled[0].columns]
    text = io.BytesIO()
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pa.record_batch(cells, filled[0].schema.names), text, options)
    return text.getvalue()


def _as_text(workbook: fastexcel.ExcelReader, sheet: str, decimal_mark: str | None) -> Any:
    """A cell that holds the number 1.125 must not be taken for digits in groups."""
    load = partial(workbook.load_sheet, sheet, header_row=None, skip_rows=0)
    texts = load(dtypes="string").to_arrow()
    if decimal_mark != "," or not len(texts):
        return texts
    numbers = load(dtypes="boolean").to_arrow()  # Which is null where a cell holds text.
    cells = [
        pc.if_else(own.is_valid(), pc.replace_substring_regex(text, _GROUPED, r"\1,\2"), text)
        for text, own in zip(texts.columns, numbers.columns, strict=True)
    ]
    return pa.record_batch(cells, texts.schema.names)
