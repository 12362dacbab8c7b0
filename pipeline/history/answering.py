"""The JSON answer to each kind of question that the dashboard puts to its index."""

from pathlib import Path
from typing import Any

import msgspec

from ...models.data.quantities import iso_time
from ...models.errors import EbbmineError, MemoryBudgetError
from ...models.report import Report, recommend_once
from ..settings import Settings, check, dashed
from ..unused import refuse_unused_flags
from ..views import Views
from ..writing.answer_tables import rules_of
from ..writing.json_text import recommendation_json
from ..writing.outputs import event_payloads
from .asking import reports_on
from .manifest import Folder
from .pool import Inquiry
from .reader import History, NotIndexedError, check_budget
from .settings import UNTIL_READ
from .stored_fields import views_over
from .trends import examples_of, trend_of

_COPIES_OF_AN_ANSWER = 8
_STATUSES = {NotIndexedError: 409, MemoryBudgetError: 413}


def respond(inquiry: Inquiry) -> tuple[int, object]:
    """The HTTP status, and the answer or the reason for its refusal."""
    folder = Folder(Path(inquiry.folder))
    for _ in range(3):  # Row groups may be merged just as they are being opened.
        try:
            return 200, answer(inquiry, History(folder.manifest(), folder))
        except FileNotFoundError:
            continue
        except EbbmineError as error:
            return _STATUSES.get(type(error), 400), {"error": str(error)}
    return 409, {"error": "The history is not indexed yet"}


def answer(inquiry: Inquiry, history: History) -> dict[str, Any]:
    labels = {name: dashed(name) for name in inquiry.values}
    settings = check(Settings, UNTIL_READ | inquiry.defaults | inquiry.values, labels)
    if inquiry.kind != "answer":  # The page carries a view's settings on, as a TOML file does.
        refuse_unused_flags(inquiry.values, settings, "ask")
    views = views_over(history.manifest.reading, settings)
    covers, *_ = map(history.covers, views.questions.values())
    start, end = map(iso_time, covers) if covers else (0, history.manifest.rows)
    match inquiry.kind:
        case "trend":
            start, end, step, buckets = trend_of(history, views)
            found = {"step_ms": step, "buckets": [each._asdict() for each in buckets]}
        case "examples":
            found = {"examples": examples_of(history, views, inquiry.limit)}
        case "suggestions":
            basket, reports = [*map(str, settings.item)], reports_on(history, views)
            best = (each for it in reports for each in recommend_once(it, basket, inquiry.limit))
            found = {"recommendations": list(map(recommendation_json, best))}
        case "ask" | "answer":
            found = _events(history, views, with_baseline=inquiry.kind == "answer")
    return found | {"covers": {"start": start, "end": end}}


def _events(history: History, views: Views[Settings], with_baseline: bool) -> dict[str, Any]:
    found: dict[str, Any] = {"events": []}
    size = 0
    for report in reports_on(history, views):
        payloads = list(event_payloads(report))
        size += _COPIES_OF_AN_ANSWER * sum(map(len, payloads))
        check_budget(size, report.settings)
        found["events"] += map(msgspec.Raw, payloads)
        if with_baseline:
            found["baseline"] = _baseline_of(report)
    return found


def _baseline_of(report: Report) -> dict[str, Any]:
    """How many transactions its baseline has, and each target's rate there."""
    contexts = {each.target: each.context for each in rules_of(report) if each.context}
    rates = {
        target: (it.baseline_hits or 0) / it.baseline_total
        for target, it in contexts.items()
        if it.baseline_total
    }
    return {"total": report.baseline_total, "rates": rates}
