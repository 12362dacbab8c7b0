"""The formats in which `mine` gives its reports."""

import csv
import io
from collections.abc import Iterable
from itertools import repeat
from typing import Any, BinaryIO

from ...models.report import Report
from ..settings import Settings
from ..terminal import printable
from .columns import tables_of
from .events import encode_events
from .json_text import json_lines
from .table import write_table

FORMULA_STARTS = tuple("=+-@＝＋－＠")  # noqa: RUF001  # Excel takes the full-width ones too.


def write_reports(reports: Iterable[Report], settings: Settings, out: BinaryIO) -> None:
    writers = {"table": write_table, "jsonl": _jsonl, "csv": _csv, "parquet": _parquet}
    writers[settings.format](reports, settings, out)


def _jsonl(reports: Iterable[Report], settings: Settings, out: BinaryIO) -> None:
    for report in reports:
        for event in encode_events(report, settings):
            out.writelines([event.payload, b"\n"])


def _csv(reports: Iterable[Report], settings: Settings, out: BinaryIO) -> None:
    """Items are a JSON array, which keeps any name as it is and which no spreadsheet runs."""
    names = None
    for shared, columns in tables_of(reports, settings):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        if names is None:
            writer.writerow(names := [*shared, *columns])
        cells = map(_cells, columns.values())
        writer.writerows(zip(*map(repeat, map(_cell, shared.values())), *cells, strict=False))
        out.write(text.getvalue().encode())


def _cells(column: Any) -> list[Any]:
    if isinstance(column, list):
        return json_lines(column).decode().splitlines()
    values: list[Any] = column.tolist()
    return list(map(_cell, values)) if column.dtype == bool else values


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    return f"'{printable(value)}" if value.startswith(FORMULA_STARTS) else printable(value)


def _parquet(reports: Iterable[Report], settings: Settings, out: BinaryIO) -> None:
    from .parquet import write_parquet

    write_parquet(tables_of(reports, settings), settings, out)
