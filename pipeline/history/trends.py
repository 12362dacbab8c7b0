"""How often some items come over time, frequent or not, and the records that hold them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int64s
from ...models.causes.stretches import Stretches
from ...models.causes.target import outcomes_of
from ...models.data.conditions import Condition
from ...models.data.quantities import NEVER, NO_TIME, Span, iso_time, milliseconds
from ...models.data.vocabulary import Vocabulary
from ...models.errors import SettingsError
from ...models.windows.slides import Slides, slides_of
from ..reading.kept import is_kept
from ..settings import Settings
from ..views import Views
from .panes import column_rows
from .parts import Part
from .reader import History, check_budget
from .settings import MOST_BUCKETS

_BYTES_A_ROW = 16


class Bucket(NamedTuple):
    """One step of a trend. For rows without times, `start` is a position."""

    start: str | int
    total: int
    """Transactions that meet `where`."""
    count: int  # type: ignore[assignment]  # The field's word, though tuples have a method.
    """Those of them that meet every `item`."""
    target: int
    """Those of these that meet the target."""


class Trend(NamedTuple):
    start: str | int
    end: str | int
    """The stretch that it covers. No bucket is wholly outside that."""
    step: int
    """In milliseconds, or in transactions."""
    buckets: list[Bucket]


def trend_of(history: History, views: Views[Settings]) -> Trend:
    question, parts = _parts_for(history, views)
    rows = sum(each.group.size for each in parts)
    check_budget(_BYTES_A_ROW * rows, question)
    covered = history.covers(question)
    start, end = covered or (0, rows)
    if question.bucket:
        if not covered:
            raise SettingsError("bucket is a time, and the rows have none. Give buckets instead")
        origin, step = 0, milliseconds(question.bucket)
        slides = slides_of(Span(step, True), question.time_zone)
    else:
        first, last = history.bounds(question)
        origin, last = start if first == NO_TIME else first, end if last == NEVER else last
        step = max(-(-(last - origin) // question.buckets), 1)
        slides = Slides(Span(step, bool(covered)))
    numbers = range(slides.of(start - origin), slides.of(end - 1 - origin) + 1)
    if len(numbers) > MOST_BUCKETS:
        raise SettingsError(f"bucket is too short: a trend has at most {MOST_BUCKETS:,} steps")

    counts = np.zeros((3, len(numbers)), np.int64)
    for places, weights, kinds in _counted_rows(question, parts, covered):
        buckets = slides.of_each(places - origin) - numbers.start
        for line, own in zip(counts, kinds, strict=True):
            np.add.at(line, buckets[own], 1 if weights is None else weights[own])
    name: Any = iso_time if covered else int
    starts = (name(origin + slides.start(each)) for each in numbers)
    return Trend(name(start), name(end), step, list(map(Bucket, starts, *counts.tolist())))


def _counted_rows(
    question: Settings, parts: Sequence[Part], stretch: tuple[int, int] | None
) -> Iterator[tuple[Int64s, Int64s | None, Sequence[Bools]]]:
    """For each part's selected rows: their times or positions, their weights, and three masks.

    The masks say which rows count towards a bucket's `total`, `count` and `target`.
    """
    chosen, before = [_selected(each, question, stretch) for each in parts], 0
    for (_, group, _), own, hits in zip(parts, chosen, _hits(question, parts, chosen), strict=True):
        times, weights = group.column("times"), group.column("weights")
        places = before + np.flatnonzero(own) if times is None else times[own]
        holding, before = group.meeting(question.item)[own], before + group.size
        kinds = np.ones_like(holding), holding, holding & hits
        yield places, None if weights is None else weights[own], kinds


def examples_of(history: History, views: Views[Settings], limit: int) -> list[dict[str, Any]]:
    """The newest of the records that meet `where` and every `item`, newest first."""
    question, parts = _parts_for(history, views)
    stretch = history.covers(question)
    found: list[tuple[int, int, list[str]]] = []
    for part in sorted(parts, key=lambda each: each.zone.newest)[::-1]:
        if len(found) == limit and part.zone.newest <= found[-1][0]:
            break
        holding = _selected(part, question, stretch) & part.group.meeting(question.item)
        if not holding.any():
            continue
        places, times = np.flatnonzero(holding), part.group.column("times")
        order = slice(None) if times is None else np.argsort(times[places], kind="stable")
        holding[places[order][:-limit]] = False
        rows = part.group.rows(holding)
        assert rows.origins is not None
        for row, origin in enumerate(rows.origins.tolist()):
            items = sorted(name for name in rows.basket(row) if not is_kept(name))
            found.append((NO_TIME if rows.times is None else int(rows.times[row]), origin, items))
        found = sorted(found, reverse=True)[:limit]
    example: Any = history.manifest.origins.example
    return [
        {"time": None if time == NO_TIME else iso_time(time), "items": items, **example(origin)}
        for time, origin, items in found
    ]


def _parts_for(history: History, views: Views[Settings]) -> tuple[Settings, list[Part]]:
    (question,) = views.questions.values()
    if question.last and not question.last.timed:
        raise SettingsError(f"last must be a time here, such as 10m, and not {question.last}")
    if len(question.target) > 1:
        raise SettingsError("a trend has one target")
    history.covers(question)
    return question, history.baskets(views)


def _selected(part: Part, question: Settings, stretch: tuple[int, int] | None) -> Bools:
    chosen = part.chosen & part.group.meeting([*question.where, *question.holding])
    return chosen & part.within(*stretch) if stretch else chosen


def _hits(question: Settings, parts: Sequence[Part], chosen: Sequence[Bools]) -> Sequence[Bools]:
    """Which of each part's chosen rows meet the target. A percentile is that of all parts."""
    if not (question.target and parts):
        return [np.zeros(np.count_nonzero(each), np.bool_) for each in chosen]
    (target,), vocabulary = question.target, Vocabulary(kept=question.kept_items)
    read = [target, Condition("", question.per)] if question.per else [target]
    columns = [
        column_rows(part.group.about(read), own, vocabulary)
        for part, own in zip(parts, chosen, strict=True)
    ]
    ends = np.cumsum([each.size for each in columns])
    stretches = Stretches.of(columns, vocabulary.names)
    return np.split(outcomes_of(target, question.per, stretches).hits, ends[:-1])
