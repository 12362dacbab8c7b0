"""The page's tables as CSV.

Users' text is only ever written inside a JSON array, as `mine` writes items. No spreadsheet takes
a cell that begins with a bracket for a formula, a number or a date.
"""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Any

from aiohttp import web
from msgspec import to_builtins
from msgspec.structs import asdict

from ..live.latest import Answers
from ..writing.json_text import json_bytes
from ..writing.schema import ItemsetEntry, RuleEntry
from .filters import RowFilter
from .graph import Pair, pairs_beyond_chance
from .overview import standing
from .parameters import wrong
from .supports import has_values

TABLES: dict[str, Sequence[str]] = {
    "itemsets": ItemsetEntry.__struct_fields__,
    "pairs": Pair.__struct_fields__,
    "rules": (*RuleEntry.__struct_fields__, "standing"),
    "changes": (
        *("time", "seq", "change", "measure", "items", "baseline", "support"),
        *("where", "start", "excess", "incident", "outcome"),
    ),
}


def table_of(request: web.Request) -> str:
    if (table := request.query.get("table", "")) not in TABLES:
        raise wrong(f"table must be one of {', '.join(TABLES)}")
    return table


def csv_response(text: str) -> web.Response:
    # Without the byte order mark, Excel reads it in the machine's old code page.
    return web.Response(body=text.encode("utf-8-sig"), content_type="text/csv", charset="utf-8")


def sheet(table: str, answers: Answers, wanted: RowFilter) -> str:
    assert answers.report
    valued = has_values(answers.report)
    text, columns = io.StringIO(), [name for name in TABLES[table] if valued or name != "value"]
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(
        [_cell(row.get(name)) for name in columns] for row in _rows(table, answers, wanted)
    )
    return text.getvalue()


def _rows(table: str, answers: Answers, wanted: RowFilter) -> Iterator[dict[str, Any]]:
    assert answers.report
    match table:
        case "itemsets":
            yield from map(to_builtins, wanted.combinations(answers.report))
        case "pairs":
            yield from map(asdict, pairs_beyond_chance(answers.report, wanted))
        case "changes":
            yield from wanted.changes(answers)
        case "rules":
            for event in answers.rules:
                for place, rule in wanted.rules(event):
                    yield to_builtins(rule) | {"standing": event.target and standing(event, place)}


def _cell(value: object) -> object:
    return json_bytes(value).decode() if isinstance(value, list | tuple) else value
