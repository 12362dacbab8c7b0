"""A report as the JSON events that `mine` prints and the topics carry."""

import logging
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import UNSET, UnsetType

from ...models.question import Question
from ...models.report import Report
from ...models.rules.listing import Rules
from .answer_tables import rules_of
from .entries import Entries, filled, itemset_entries, rule_entries
from .json_text import json_bytes
from .schema import CONTEXT, ChangeEvent, EndedEvent, ItemsetsEvent, RulesEvent

log = logging.getLogger(__name__)

ROOM_FOR_PART_NUMBERS = 20


class Event(NamedTuple):
    type: Literal["itemsets", "rules", "change", "ended"]
    payload: bytes


def encode_events(
    report: Report, settings: Question, max_bytes: int | None = None, room: int | None = None
) -> list[Event]:
    """Every event of a report. None is longer than `max_bytes`, unless one entry alone is.

    An entry that alone passes `room` is left out, and its list is marked incomplete.
    """
    sized = (settings.min_size or 1) > 1 or settings.max_size
    head = ItemsetsEvent(
        **envelope(report),
        start=report.start,
        end=report.end,
        total=report.total,
        kind=report.kind,
        min_support=report.min_support,
        complete=report.complete,
        error=report.error,
        filtered=bool(settings.top or sized or settings.include),
        itemsets=[],
    )
    parts = cut_into_parts(head, itemset_entries(report.itemsets), max_bytes, room)
    return [Event("itemsets", part) for part in parts] + encode_answers(report, max_bytes, room)


def encode_answers(
    report: Report, max_bytes: int | None, room: int | None, sample: float | UnsetType = UNSET
) -> list[Event]:
    """The events beside the itemsets. `sample` is the report's share of a sharded stream."""
    events, about = [], envelope(report) | {"sample": sample}
    for number, rules in enumerate(rules_of(report), 1):
        own_id = report.id if number == 1 else f"{report.id}#{number}"
        events += _rule_events(about | {"id": own_id}, rules, max_bytes, room)
    if report.changes:
        changes = [each._asdict() | vars(each) for each in report.changes]
        events += _news_events(about, "change", changes, room)
    if report.ended:
        events += _news_events(about, "ended", [each._asdict() for each in report.ended], room)
    return events


def _news_events(
    about: dict[str, Any],
    kind: Literal["change", "ended"],
    news: list[dict[str, Any]],
    room: int | None,
) -> Iterator[Event]:
    event_type = ChangeEvent if kind == "change" else EndedEvent
    for part, fields in enumerate(news, 1):
        place: dict[str, Any] = about | {"part": part, "parts": len(news)}
        event = event_type(**place, **fields)
        if len(payload := json_bytes(event)) <= (room or len(payload)):
            yield Event(kind, payload)
        else:
            log.error("A change in %s is too large for its topic, and is left out", about["id"])


def _rule_events(
    about: dict[str, Any], rules: Rules, max_bytes: int | None, room: int | None
) -> list[Event]:
    found = rules.context._asdict() if rules.context else {}
    head = RulesEvent(
        **about,
        **{name: found[name] for name in CONTEXT if found},
        target=rules.target,
        leading=rules.leading,
        min_support=rules.min_support,
        complete=rules.complete,
        rules=[],
    )
    parts = cut_into_parts(head, rule_entries(rules), max_bytes, room)
    return [Event("rules", part) for part in parts]


def envelope(report: Report) -> dict[str, Any]:
    return {
        "id": report.id,
        "view": report.view,
        "miner": report.miner,
        "group": report.group,
        "seq": report.seq,
        "time": report.time,
        "final": report.final,
        "part": 1,
        "parts": 1,
    }


def cut_into_parts(
    head: ItemsetsEvent | RulesEvent,
    entries: Entries,
    max_bytes: int | None,
    room: int | None = None,
) -> list[bytes]:
    """Fill the empty array that is the last field of `head`, in as few events as will do."""
    text, ends = entries
    frame = len(json_bytes(head)) + ROOM_FOR_PART_NUMBERS
    if room and not (fits := (sizes := np.diff(ends)) <= room - frame).all():
        text, ends = text[: ends[-1]][fits.repeat(sizes)], np.append(0, sizes[fits].cumsum())
        head.complete = False
    cuts = [0, len(ends) - 1]
    if max_bytes and ends[-1] > (share := max_bytes - frame):
        cuts = [0]
        while len(cuts) == 1 or cuts[-1] < len(ends) - 1:
            fitting = int(np.searchsorted(ends, ends[cuts[-1]] + share, side="right")) - 1
            cuts.append(min(max(fitting, cuts[-1] + 1), len(ends) - 1))
    head.parts = len(cuts) - 1
    parts = []
    for head.part in range(1, len(cuts)):
        body = Entries(text, ends).between(cuts[head.part - 1], cuts[head.part])
        parts.append(filled(head, body))
    return parts
