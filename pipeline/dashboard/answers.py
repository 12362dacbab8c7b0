"""The page's own questions to the history. An answer has the tables that a view's report has."""

import asyncio
from dataclasses import replace
from typing import Any

import msgspec
from aiohttp import web

from ..kafka.reader import Published
from ..live.latest import Answers
from ..writing.schema import AnyEvent, ItemsetsEvent
from .cards import card
from .filters import RowFilter
from .history import HistoryApi
from .overview import overview
from .parameters import FILTER, count_of, filter_of, json_response, wrong
from .sheets import csv_response, sheet, table_of

_OF_THE_TABLES = (*FILTER, "n", "table")


class _Reply(msgspec.Struct):
    events: list[AnyEvent]
    covers: dict[str, Any]
    baseline: dict[str, Any] = {}


async def answer(history: HistoryApi, request: web.Request) -> web.Response:
    """The tables of the answer, or with the parameter `table`, that one as CSV."""
    wanted, rows = filter_of(request), count_of(request)
    table = table_of(request) if "table" in request.query else None
    reply = await history.inquire("answer", request, but=_OF_THE_TABLES)
    if reply.status != web.HTTPOk.status_code:
        return reply
    answers, about = await asyncio.to_thread(_read, reply.body)
    if table:
        return csv_response(await asyncio.to_thread(sheet, table, _without_gaps(answers), wanted))
    return json_response(await asyncio.to_thread(_tables, answers, wanted, rows) | about)


def _read(body: Any) -> tuple[Answers, dict[str, Any]]:
    reply, answers = msgspec.json.decode(body, type=_Reply), Answers()
    if sum(isinstance(each, ItemsetsEvent) for each in reply.events) != 1:
        raise wrong("The page shows one report. For windows or groups, ask at /api/ask")
    for event in reply.events:
        answers.add(Published(event, 0, None))
    answers.changes = answers.changes[::-1]  # The clearest came first.
    return answers, {"covers": reply.covers, "baseline": reply.baseline}


def _tables(answers: Answers, wanted: RowFilter, rows: int | None) -> dict[str, Any]:
    frame = {"view": "history", "cards": [card("history", "window", answers)]}
    return frame | overview(_without_gaps(answers), Answers(), wanted, rows)


def _without_gaps(answers: Answers) -> Answers:
    """The page's search is exact, so a list that was cut is complete at its raised threshold."""
    assert answers.report
    return replace(answers, report=msgspec.structs.replace(answers.report, complete=True))
