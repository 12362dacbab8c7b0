"""A pipeline's stored rows, as an input for the questions of `mine`."""

import ast
import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from ...agents.mining.sources import Sources
from ...models.data.conditions import kept_item
from ...models.data.names import folded
from ...models.data.quantities import NO_TIME, Span, iso_time, milliseconds
from ...models.data.transactions import Transactions
from ...models.errors import MemoryBudgetError, SettingsError
from ...models.question import Question
from ..reading.assembly import Assembly, Portion
from ..reading.settings import RecordSettings
from ..reading.versions import latest_versions
from ..settings import Settings, check, field_name
from ..views import Views, views_of
from .stored_batches import StoredBatches, open_batches

log = logging.getLogger(__name__)


def read_history(settings: Settings) -> tuple[Views[Settings], Iterator[Portion]]:
    """The questions as they apply to the stored rows, and those of the rows that they need."""
    with ThreadPoolExecutor() as thread:  # A notebook's own thread has an event loop running.
        views, rows = thread.submit(asyncio.run, _load(settings)).result()
    # A count of transactions follows the order of reading, which only one partition has.
    mixed = len(rows) > 1 and not views.reading.group_by
    sort = mixed or any(each.step.timed for each in views.questions.values())
    assembly = Assembly(views.reading.but(sort=sort), views.conditions)
    for each in rows:
        assembly.fields.watch(each)
    return views, assembly.stream(iter(rows))


async def _load(settings: Settings) -> tuple[Views[Settings], list[Transactions]]:
    async with open_batches(settings) as stored:
        newest = await stored.newest()
        views, grouped_by = _views_over(newest.layout, settings), newest.layout.get("--group-by")
        needed = set(views.reading.keep_field) - {folded(grouped_by or "")}
        watermark = max([NO_TIME, *(extent.newest for extent in newest.extents)])
        start = min(_earliest(each, watermark) for each in views.questions.values())
        start = NO_TIME if views.reading.id_field else start  # A session may be of any length.
        await _refuse_expired(stored, start)

        sources: defaultdict[int, Sources] = defaultdict(Sources)
        held: defaultdict[int, list[Transactions]] = defaultdict(list)
        size = 0
        # An event is read at most so long before its time, and any later batch may hold one.
        async for partition, batch in stored.since(
            max(start - milliseconds(settings.max_ahead), 0)
        ):
            rows = sources[partition].admit(batch, loss_accepted=True)[0].rows
            if not len(rows):
                continue
            if missing := needed.difference(batch.kept):
                raise SettingsError(
                    f"The batches of {iso_time(batch.read_at)} lack the field {min(missing)}. "
                    f"Give run --keep-field {min(missing)}, and ask about later times"
                )
            held[partition].append(rows := _regrouped(rows, grouped_by, views))
            if (size := size + rows.items.nbytes + 24 * len(rows)) > settings.max_memory:
                raise MemoryBudgetError(
                    f"max-memory is {settings.max_memory.human_readable()}, and the history asked "
                    "for takes more. Raise it, or give --from or --last"
                )
    # A key's versions are in order only within one partition.
    rows_held = [latest_versions(Transactions.concatenate(each)) for each in held.values()]
    _say_what_is_covered(rows_held, views)
    return views, rows_held


def _views_over(layout: Mapping[str, str], settings: Settings) -> Views[Settings]:
    """The pipeline's reading settings say what its rows hold, whatever the asker's say."""
    stored: dict[str, Any] = {field_name(key[2:]): value for key, value in layout.items()}
    stored = {name: value for name, value in stored.items() if name in RecordSettings.model_fields}
    stored |= {"bins": ast.literal_eval(stored.get("bins", "{}")), "group_by": settings.group_by}
    stored["time_field"] = stored.get("time_field", "Kafka's timestamp")
    stored["session_gap"] = (settings.session_gap or "30m") if "id_field" in stored else None
    given = settings.model_fields_set - (RecordSettings.model_fields.keys() - {"time_zone"})
    own = check(Settings, {name: getattr(settings, name) for name in given} | stored, {})
    return views_of(own, reader_groups=own.group_by == layout.get("--group-by"))


def _earliest(question: Question, watermark: int) -> int:
    """No event before this time matters to the question."""
    start, last, against = question.bounds[0], question.last, question.against
    if last and last.timed:
        start = max(watermark - last.length, NO_TIME)
    if isinstance(against, Span):
        return max(start - against.length, NO_TIME) if against.timed else NO_TIME
    return min([start, *(question.baseline_bounds or ())])


async def _refuse_expired(stored: StoredBatches, start: int) -> None:
    if start == NO_TIME or not stored.has_lost_its_start:
        return
    oldest = await stored.oldest()
    begins = max(max([each.newest for each in batch.extents] + [NO_TIME]) for batch in oldest)
    begins = max(batch.read_at for batch in oldest) if begins == NO_TIME else begins
    if start < begins:
        raise SettingsError(
            f"The question reaches back to {iso_time(start)}, but the history before "
            f"{iso_time(begins)} has expired. Ask about a later stretch"
        )


def _regrouped(rows: Transactions, grouped_by: str | None, views: Views[Settings]) -> Transactions:
    """With the pipeline's group as a kept field, and as the group only if that was asked for."""
    if rows.groups is None or not grouped_by:
        return rows
    if folded(grouped_by) in (folded(each.field or "") for each in views.conditions):
        names = [*rows.names, *(kept_item(grouped_by, group) for group in rows.group_names)]
        items = np.insert(rows.items, rows.offsets[1:], rows.groups + len(rows.names))
        offsets = rows.offsets + np.arange(len(rows) + 1)
        rows = replace(rows, names=names, offsets=offsets, items=items)
    return rows if views.reading.group_by else replace(rows, groups=None, group_names=())


def _say_what_is_covered(held: list[Transactions], views: Views[Settings]) -> None:
    times = np.concatenate([np.empty(0, np.int64), *(r.times for r in held if r.times is not None)])
    if not len(times):
        raise SettingsError("The pipeline has read nothing of that stretch, or not yet")
    first, last = int(times.min()), int(times.max())
    span = f"from {iso_time(first)} to {iso_time(last)}"
    for start, end in (each.bounds for each in views.questions.values()):
        if end <= first or start > last:
            raise SettingsError(f"That stretch is outside the history that was read, {span}")
    log.info("read %s rows of history, %s", f"{len(times):,}", span)
