"""How often some items come over time, frequent or not, and the records that hold them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int64s
from ...models.causes.parts import Parts
from ...models.causes.stretches import Stretches
from ...models.causes.target import outcomes_of
from ...models.data.conditions import Condition
from ...models.data.quantities import NEVER, NO_TIME, iso_time
from ...models.data.selection import Selection, meeting
from ...models.data.transactions import Transactions
from ...models.data.vocabulary import Vocabulary
from ...models.errors import SettingsError
from ..reading.kept import is_kept
from ..settings import Settings
from ..views import Views
from .reader import History, Part, hold_budget

_BYTES_A_ROW = 32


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


class _Matches(NamedTuple):
    rows: Transactions
    """With only the fields that are asked about."""
    times: Int64s | None
    chosen: Bools
    """The rows of the stretch that meet `where`."""
    holding: Bools
    """Those of them that meet every `item`."""


def trend_of(history: History, views: Views[Settings]) -> Trend:
    question, parts = _parts_for(history, views)
    hold_budget(_BYTES_A_ROW * sum(each.group.size for each in parts), question)
    asked, covered = history.bounds(question), history.covers(question)
    start, end = covered or (0, sum(each.group.size for each in parts))
    first, last = start if asked[0] == NO_TIME else asked[0], end if asked[1] == NEVER else asked[1]
    step = max(-(-(last - first) // question.buckets), 1)
    first += (start - first) // step * step

    matches = [_matches(history, each, views, (start, end)) for each in parts]
    weights = [each.group.column("weights") for each in parts]
    counts, before = np.zeros((3, -(-(end - first) // step)), np.int64), 0
    for found, hits, own in zip(matches, _hits(question, matches, weights), weights, strict=True):
        places = before + np.arange(len(found.rows)) if found.times is None else found.times
        buckets, before = (places - first) // step, before + len(found.rows)
        for line, rows in zip(
            counts, (found.chosen, found.holding, found.holding & hits), strict=True
        ):
            np.add.at(line, buckets[rows], 1 if own is None else own[rows])
    name: Any = iso_time if covered else int
    steps = [Bucket(name(first + step * at), *each) for at, each in enumerate(counts.T.tolist())]
    return Trend(name(start), name(end), step, steps)


def examples_of(history: History, views: Views[Settings], limit: int) -> list[dict[str, Any]]:
    """The newest of the records that meet `where` and every `item`, newest first."""
    question, parts = _parts_for(history, views)
    stretch = history.covers(question) or (NO_TIME, NEVER)
    found: list[tuple[int, int, list[str]]] = []
    for part in sorted(parts, key=lambda each: each.zone.newest)[::-1]:
        if len(found) == limit and part.zone.newest <= found[-1][0] and not question.id_field:
            break
        _, times, _, holding = _matches(history, part, views, stretch)
        places = np.flatnonzero(holding)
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


def _matches(
    history: History, part: Part, views: Views[Settings], stretch: tuple[int, int]
) -> _Matches:
    (question,), conditions = views.questions.values(), views.conditions
    rows = history.regrouped(part.group.about(conditions).rows(), conditions)
    rows, selected = Selection(question.where, None).choose(rows)
    chosen = part.chosen if selected is None else part.chosen & selected
    if (times := part.group.column("times")) is not None:
        chosen = chosen & (stretch[0] <= times) & (times < stretch[1])
    items: Sequence[Condition] = question.item
    holding = np.logical_and.reduce([chosen, *(meeting(each, rows) for each in items)])
    return _Matches(rows, times, chosen, holding)


def _hits(
    question: Settings, matches: Sequence[_Matches], weights: Sequence[Int64s | None]
) -> Sequence[Bools]:
    """A percentile is that of all the chosen rows, as in an explanation."""
    if not (question.target and matches):
        return [np.zeros_like(each.chosen) for each in matches]
    vocabulary = Vocabulary(kept=question.kept_items)
    parts = [
        vocabulary.encode(each.rows)._replace(weights=own)
        for each, own in zip(matches, weights, strict=True)
    ]
    chosen = np.concatenate([each.chosen for each in matches])
    stretches = Stretches(Parts(lambda: parts), vocabulary.names, chosen, None)
    hits = outcomes_of(question.target[0], question.per, stretches).hits
    return np.split(hits, np.cumsum([each.size for each in parts[:-1]], dtype=np.int64))
