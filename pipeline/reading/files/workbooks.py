"""Excel's workbooks."""

import io

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ....models.errors import InputError


def workbook_as_csv(data: bytes, sheet: str | None) -> bytes:
    """A sheet as its user sees it. As CSV, it can have any layout that a text file can."""
    try:
        workbook = fastexcel.read_excel(data)
        names = workbook.sheet_names
        chosen = [name for name in names if sheet is None or name.lower() == sheet.lower()]
        tables = {
            name: workbook.load_sheet(
                name, header_row=None, skip_rows=0, dtypes="string"
            ).to_arrow()
            for name in chosen
        }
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
