"""The formats in which `mine` gives its reports."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any, BinaryIO

import numpy as np

from ...models.report import Report
from ..settings import Settings
from ..terminal import printable
from ..views import Views
from .cause_tables import noting_left_out
from .columns import Columns, tables_of
from .events import encode_events
from .json_text import json_lines
from .recommendations import recommendation_events
from .table import write_table

FORMULA_STARTS = tuple("=+-@＝＋－＠")  # noqa: RUF001  # Excel takes the full-width ones too.


def write_reports(reports: Iterable[Report], views: Views[Settings], out: BinaryIO) -> None:
    named = bool(views.reading.view)
    if views.reading.format != "table":
        reports = noting_left_out(reports)
    match views.reading.format:
        case "table":
            write_table(reports, views.questions, named, out)
        case "jsonl":
            for payload in chain.from_iterable(map(event_payloads, reports)):
                out.writelines([payload, b"\n"])
        case "csv":
            write_csv(tables_of(reports, views.questions, named), out)
        case "parquet":
            from .parquet import write_parquet

            write_parquet(tables_of(reports, views.questions, named), views.questions.values(), out)


def event_payloads(report: Report) -> Iterator[bytes]:
    """The JSON of all its events, each whole, with those of its recommendations."""
    yield from (event.payload for event in encode_events(report, report.settings))
    if report.settings.recommend:
        yield from recommendation_events(report)


def write_csv(tables: Iterable[Columns], out: BinaryIO) -> None:
    """Items are a JSON array, which keeps any name as it is and which no spreadsheet runs."""
    names = None
    for shared, columns in tables:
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
    if column.dtype == float:  # Shares of small counts repeat, and a float is slow to spell.
        distinct, places = np.unique(column, return_inverse=True)
        return list(np.array(list(map(repr, distinct.tolist())), object)[places])
    values: list[Any] = column.tolist()
    return list(map(_cell, values)) if column.dtype in (bool, object) else values


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    return f"'{printable(value)}" if value.startswith(FORMULA_STARTS) else printable(value)
