"""Reads an index: which stretch a question may cover, and which rows stand in it."""

from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from operator import attrgetter

import numpy as np
from msgspec import structs

from ...gpu_kernels.arrays import Int64s
from ...models.data.conditions import Condition, kept_item
from ...models.data.names import folded
from ...models.data.quantities import NEVER, NO_TIME, Span, iso_time, milliseconds
from ...models.data.selection import Selection
from ...models.data.transactions import Transactions
from ...models.errors import MemoryBudgetError, SettingsError
from ...models.question import Question
from ...models.store.spill import bundle_bytes
from ..reading.assembly import Assembly, Portion
from ..reading.settings import parts_of
from ..reading.sorting.merge_sort import placed, sorted_by
from ..settings import Settings
from ..stretches import StreamTime
from ..views import Views, is_mined
from .manifest import Files, Manifest, ZoneMap
from .parts import Part, standing_parts
from .row_groups import RowGroup
from .stored_fields import check_fields

_ROWS_THAT_TELL_THE_TIME = 1000


class NotIndexedError(SettingsError):
    """A stretch that the index has yet to reach."""


class History:
    """The rows as they were when the manifest was written."""

    def __init__(self, manifest: Manifest, files: Files) -> None:
        self.manifest, self._files = manifest, files

    def covers(self, question: Settings) -> tuple[int, int] | None:
        """The part of its stretch that the history has, or None if the rows have no times.

        A stretch that has partly expired, or that the history has nothing of, is refused.
        """
        manifest = self.manifest
        if not manifest.rows:
            raise NotIndexedError("The pipeline has read nothing of that stretch, or not yet")
        if (span := manifest.span) is None:
            if question.needs_times:
                raise SettingsError("The file was read without --time-field, so it has no times")
            return None
        first, last = span[0], span[1] + _gap_of(question) * (manifest.reached == NEVER)
        start, end = self.bounds(question)
        if end == NO_TIME and question.group_by:
            raise SettingsError(
                f"No record has {question.group_by}, unless it needs --keep-field. "
                f"The fields are: {', '.join(manifest.askable)}"
            )
        refuse_expired(earliest(question, start), manifest.begins)
        if manifest.reached != NEVER and max(start, first) >= last:
            raise NotIndexedError(f"The history from {iso_time(last)} on is not indexed yet")
        if end <= first or start >= last:
            raise SettingsError(
                "That stretch is outside the history, which is from "
                f"{iso_time(first)} to {iso_time(last - 1)}"
            )
        return max(start, first), min(end, last)

    def bounds(self, question: Settings) -> tuple[int, int]:
        """The start and end of its stretch. A `last` that is a time ends at the stream's time."""
        if not (question.last and question.last.timed):
            return question.bounds
        if (now := self._now(question)) == NO_TIME:
            return NO_TIME, NO_TIME
        end = now + _gap_of(question) + 1
        return end - question.last.length, end

    def portions(self, views: Views[Settings]) -> Iterator[Portion]:
        """The rows, as a file's reader gives them. Some are past the stretch, to tell the time."""
        questions, reading = views.questions.values(), views.reading
        start = min(earliest(each, self.bounds(each)[0]) for each in questions)
        end = max(map(_latest, questions))
        if reading.id_field:  # A basket's lines may be any time apart.
            start, end = NO_TIME, NEVER
        end = min([NEVER, *(it.newest + 1 for it in self._zones if it.oldest >= end)])
        parts = self._parts(views, start, end)
        rows: Iterator[Transactions] = (each.group.rows(each.chosen) for each in parts)
        (key, *other_keys) = {each.group_by for each in questions}
        if key and not (reading.group_by or other_keys):
            # A reader would set aside the rows without a group, so they must not tell the time.
            renamed = reading.but(group_by=key).names_in_groups
            rows = filter(len, map(Selection((), key, renamed=renamed), rows))
        if len({each.zone.partition for each in parts}) > 1:
            # Only one source partition has an order of reading.
            by = attrgetter("rows.times" if self.manifest.origins.sources[1:] else "rows.origins")
            room = bundle_bytes(reading.max_memory)
            rows = (each.rows for each in sorted_by(by, placed(rows), room))
        sort = any(each.step.timed for each in questions)
        return Assembly(reading.but(sort=sort, keep_field=())).stream(rows)

    def baskets(self, views: Views[Settings]) -> list[Part]:
        """The whole baskets for one question. Order lines are first chosen by it, and joined."""
        (question,) = views.questions.values()
        if not views.reading.id_field:
            start = earliest(question, self.bounds(question)[0])
            parts = self._parts(views, start, _latest(question))
            if not (question.where and any(each.group.in_lines for each in parts)):
                return parts
        selection = Selection(question.where, None, question.against)
        chosen = (selection(each.baskets_for(selection)) for each in self.portions(views))
        return list(map(Part.of, filter(len, chosen)))

    def _parts(self, views: Views[Settings], start: int, end: int) -> list[Part]:
        """The row groups with rows of this stretch, as a reader of these views would give them."""
        reading, parts = views.reading, []
        kept = [kept_item(each, "") for each in reading.keep_field]
        starts = _group_items(self.manifest.grouped_by, reading)
        for part in self._standing(lambda zone: zone.oldest < end and zone.newest >= start):
            group = reduce(RowGroup.with_groups_as, starts, part.group.keeping(kept))
            group = group if reading.group_by else structs.replace(group, groups=None)
            parts.append(part._replace(group=group))
        check_fields(self.manifest, reading, views.conditions, parts)
        return parts

    @cached_property
    def _zones(self) -> list[ZoneMap]:
        return sorted(self.manifest.row_groups, key=lambda each: each.partition)

    def _standing(self, is_wanted: Callable[[ZoneMap], bool]) -> list[Part]:
        return standing_parts(self._files, list(filter(is_wanted, self._zones)), self._zones)

    def _now(self, question: Settings) -> int:
        """The stream's time, from as few of the newest row groups as can tell it.

        Rows that lack a field of the question's groups do not count.
        """
        by_age = sorted(self._zones, key=lambda each: -each.newest)
        key = question.group_by or self.manifest.grouped_by
        fields = set(parts_of(folded(key))) - set(parts_of(folded(self.manifest.grouped_by)))
        grouped = [Condition(f"{field}~*", field, "~", "*") for field in fields]
        for count in (1, 2, 8, len(by_age)):
            parts = self._standing(by_age[:count].__contains__)
            times = np.concatenate(
                [it.times()[it.chosen & it.group.meeting(grouped)] for it in parts]
            )
            clock = StreamTime(question.grace)
            clock.follow(_newest(times[times != NO_TIME]), None)
            now = clock.final() or NO_TIME
            if len(times) >= _ROWS_THAT_TELL_THE_TIME and all(
                each.newest <= now for each in by_age[count:]
            ):
                break
        return now


def earliest(question: Question, start: int) -> int:
    """The first time that matters to it, baseline included, if its own stretch starts so."""
    if isinstance(against := question.against, Span):
        return max(start - against.length, NO_TIME) if against.timed else NO_TIME
    return min([start, *(question.baseline_bounds or ())])


def _latest(question: Question) -> int:
    """The end of the times that matter to it, baseline included."""
    return NEVER if question.last else max([question.bounds[1], *(question.baseline_bounds or ())])


def refuse_expired(start: int, begins: int) -> None:
    if NO_TIME < start < begins:
        raise SettingsError(
            f"The question reaches back to {iso_time(start)}, but the history before "
            f"{iso_time(begins)} has expired. Ask about a later stretch"
        )


def check_budget(size: int, settings: Question) -> None:
    if size > settings.max_memory:
        raise MemoryBudgetError(
            f"max-memory is {settings.max_memory.human_readable()}, and the history asked "
            "for takes more. Raise it, or give --from or --last"
        )


def _group_items(field: str, reading: Settings) -> list[str]:
    """How the items start that a row's stored group stands for, since ingest made no item of it."""
    named = folded(field) in map(folded, reading.item_fields)
    starts = []
    if len(parts_of(field)) == 1 and field and is_mined(field, reading) and not named:
        starts.append(f"{field}=")
    if reading.keeps(field):
        starts.append(kept_item(field, ""))
    return starts


def _newest(times: Int64s) -> Int64s:
    first = max(len(times) - _ROWS_THAT_TELL_THE_TIME, 0)
    return np.sort(np.partition(times, first)[first:]) if first else np.sort(times)


def _gap_of(question: Settings) -> int:
    """A session's time is that of its last line, plus this."""
    return milliseconds(question.session_gap) if question.session_gap else 0
