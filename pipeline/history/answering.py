"""The process that answers the dashboard's questions, one at a time. See `workers.py`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from numba.core import event

from ...gpu_kernels.bitmap import blank_columns
from ...models.data.quantities import iso_time
from ...models.errors import EbbmineError, InputError, MemoryBudgetError, SettingsError
from ...models.report import Report
from ..settings import Settings, check, dashed
from ..unused import refuse_unused_flags
from ..writing.answer_tables import rules_of
from ..writing.events import encode_events
from ..writing.json_text import json_bytes
from ..writing.recommendations import recommendation_events
from .asking import reports_on
from .manifest import Folder
from .reader import History, NotIndexedError, hold_budget
from .settings import UNTIL_READ
from .stored_fields import views_over
from .trends import examples_of, trend_of
from .workers import COMPILING, HEADER, Inquiry

_COPIES_OF_AN_ANSWER = 8
_STATUSES = {NotIndexedError: 409, MemoryBudgetError: 413, SettingsError: 400, InputError: 400}


def answer(inquiry: Inquiry, history: History) -> object:
    labels = {name: dashed(name) for name in inquiry.values}
    settings = check(Settings, UNTIL_READ | inquiry.defaults | inquiry.values, labels)
    if inquiry.kind != "answer":  # The page carries a view's settings on, as a TOML file does.
        refuse_unused_flags(inquiry.values, settings, "ask")
    views = views_over(history.manifest.reading, settings)
    covers, *_ = map(history.covers, views.questions.values())
    start, end = map(iso_time, covers) if covers else (0, history.manifest.rows)
    found: dict[str, Any] = {"covers": {"start": start, "end": end}}
    if inquiry.kind == "examples":
        return found | {"examples": examples_of(history, views, inquiry.limit)}
    if inquiry.kind == "suggestions":
        basket, reports = map(str, settings.item), reports_on(history, views)
        best = [each for it in reports for each in it.recommend(basket, inquiry.limit)]
        entries = [{"item": it.item, "score": it.score, "rule": it.rule._asdict()} for it in best]
        return found | {"recommendations": entries}
    if inquiry.kind == "trend":
        start, end, step, buckets = trend_of(history, views)
        steps = [each._asdict() for each in buckets]
        return {"covers": {"start": start, "end": end}, "step_ms": step, "buckets": steps}
    events: list[msgspec.Raw] = []
    size = 0
    for report in reports_on(history, views):
        payloads = [each.payload for each in encode_events(report, report.settings)]
        payloads += recommendation_events(report) if settings.recommend else ()
        hold_budget(size := size + _COPIES_OF_AN_ANSWER * sum(map(len, payloads)), settings)
        events += map(msgspec.Raw, payloads)
        found |= {"baseline": _baseline_of(report)} if inquiry.kind == "answer" else {}
    return {"events": events} | found


def _baseline_of(report: Report) -> dict[str, Any]:
    """Its transactions, and each target's rate there."""
    contexts = {each.target: each.context for each in rules_of(report) if each.context}
    rates = {
        target: (it.baseline_hits or 0) / it.baseline_total
        for target, it in contexts.items()
        if it.baseline_total
    }
    return {"total": report.baseline_total, "rates": rates}


def respond(inquiry: Inquiry) -> tuple[int, object]:
    folder = Folder(Path(inquiry.folder))
    for _ in range(3):  # Row groups may be merged just as they are being opened.
        try:
            return 200, answer(inquiry, History(folder.manifest(), folder))
        except FileNotFoundError:
            continue
        except EbbmineError as error:
            return _STATUSES.get(type(error), 400), {"error": str(error)}
    return 409, {"error": "The history is not indexed yet"}


class _WhileCompiling(event.Listener):
    def __init__(self, tell: Callable[[], None]) -> None:
        self._tell = tell

    def on_start(self, _: event.Event) -> None:
        self._tell()

    on_end = on_start


def _send(status: int, body: bytes = b"") -> None:
    sys.stdout.buffer.writelines([HEADER.pack(status, len(body)), body])
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    os.nice(5)  # The miners and the live page come first.
    event.register("numba:compile", _WhileCompiling(lambda: _send(COMPILING)))
    blank_columns(0, 0)  # The first call of any kernel takes half a second.
    for line in sys.stdin.buffer:
        status, body = respond(msgspec.json.decode(line, type=Inquiry))
        _send(status, json_bytes(body))
