"""Reads an index: which stretch a question may cover, and which rows stand in it."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cached_property, reduce
from itertools import dropwhile, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from ...gpu_kernels.arrays import Bools, Int64s
from ...models.data.conditions import Condition, kept_item, number_in
from ...models.data.names import folded
from ...models.data.quantities import NEVER, NO_TIME, Span, iso_time, milliseconds
from ...models.data.selection import Selection
from ...models.data.transactions import Transactions
from ...models.errors import MemoryBudgetError, SettingsError
from ...models.question import Question
from ...models.store.spill import bundle_bytes
from ..reading.advice import no_such_field
from ..reading.assembly import Assembly, Portion
from ..reading.settings import RecordSettings
from ..reading.sorting import placed, sorted_by
from ..reading.versions import are_latest
from ..settings import Settings, check
from ..stretches import StreamTime
from ..views import Views, is_mined, views_of
from .manifest import Files, Manifest, ZoneMap
from .row_groups import RowGroup
from .writer import read_row_group, time_range

_OF_THE_ASKER = {"time_zone", "session_gap"}
_ROWS_THAT_TELL_THE_TIME = 1000
_KEY_FILTER = 2**23  # Cells of a Bloom filter with one hash.


class NotIndexedError(SettingsError):
    """A stretch that the index has yet to reach."""


class Part(NamedTuple):
    """Some of a row group's rows."""

    zone: ZoneMap
    group: RowGroup
    chosen: Bools

    @classmethod
    def whole(cls, zone: ZoneMap, group: RowGroup) -> "Part":
        return cls(zone, group, np.ones(group.size, np.bool_))

    @classmethod
    def of(cls, rows: Transactions) -> "Part":
        zone = ZoneMap("", 0, 0, len(rows), len(rows.items), *time_range(rows), (), 0, 0, 0)
        return cls.whole(zone, RowGroup.of(rows))

    def within(self, start: int, end: int) -> Bools:
        if start <= self.zone.oldest and self.zone.newest < end:
            return np.ones(self.group.size, np.bool_)
        times = _filled(self.group, "times", NO_TIME)
        return (start <= times) & (times < end)

    def newest(self, rows: Bools) -> int:
        if rows.all():
            return self.zone.newest
        return int(_filled(self.group, "times", NO_TIME).max(where=rows, initial=NO_TIME))


class History:
    """The rows as they were when the manifest was written."""

    def __init__(self, manifest: Manifest, files: Files) -> None:
        self.manifest, self._files = manifest, files
        self._grouped_by: str = manifest.reading.get("group_by") or ""

    def covers(self, question: Settings) -> tuple[int, int] | None:
        """The part of its stretch that the history has, unless rows have no times."""
        manifest = self.manifest
        if not manifest.rows:
            raise NotIndexedError("The pipeline has read nothing of that stretch, or not yet")
        if (span := manifest.span) is None:
            if question.needs_times:
                raise SettingsError("The file was read without --time-field, so it has no times")
            return None
        first, last = span[0], span[1] + _gap_of(question) * (manifest.reached == NEVER)
        start, end = self.bounds(question)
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
        """As the question's own, with a `last` in time put as two times."""
        if not (question.last and question.last.timed):
            return question.bounds
        end = self._now(question.grace) + _gap_of(question) + 1
        return end - question.last.length, end

    def _check_fields(
        self, reading: Settings, conditions: Sequence[Condition], parts: Sequence[Part]
    ) -> None:
        """A field that was not stored must not pass for one that no record has."""
        mined, binned = set(map(folded, self.manifest.fields)), set(map(folded, reading.bins))
        mined |= set() if reading.one_hot else set(map(folded, reading.fields))
        for condition in conditions:
            field = folded(condition.field or "")
            is_bin = condition.operator in ("=", "!=") and number_in(condition.value) is None
            if field in ("", folded(self._grouped_by)) or (
                is_bin if field in binned else field in mined
            ):
                continue
            lacking = [each.zone for each in parts if field not in each.zone.kept]
            if not lacking or any(condition.text in each.group.others.names() for each in parts):
                continue
            if field not in reading.keep_field:
                raise no_such_field({condition.field or ""}, self.manifest.fields)
            if self.manifest.source == "file":
                raise SettingsError(
                    f"{field} was not read from the file. Give --keep-field {field}"
                )
            raise SettingsError(
                f"The batches of {iso_time(lacking[-1].read_to)} lack the field {field}. "
                f"Give run --keep-field {field}, and ask about later times"
            )

    def portions(self, views: Views[Settings]) -> Iterator[Portion]:
        """As a file of the rows would be read. They reach past the stretch, to tell the time."""
        questions, reading = views.questions.values(), views.reading
        start = min(earliest(each, self.bounds(each)[0]) for each in questions)
        end = max(map(_latest, questions))
        if reading.id_field:  # A basket's lines may be any time apart.
            start, end = NO_TIME, NEVER
        end = min([NEVER, *(it.newest + 1 for it in self._zones if it.oldest >= end)])
        parts = self._parts(views, start, end)
        rows: Iterator[Transactions] = (each.group.rows(each.chosen) for each in parts)
        if len({each.zone.partition for each in parts}) > 1:
            # Only one source partition has an order of reading.
            key = attrgetter("rows.times" if self.manifest.origins.sources[1:] else "rows.origins")
            room = bundle_bytes(reading.max_memory)
            rows = (each.rows for each in sorted_by(key, placed(rows), room))
        sort = any(each.step.timed for each in questions)
        return Assembly(reading.but(sort=sort, keep_field=())).stream(rows)

    def baskets(self, views: Views[Settings]) -> list[Part]:
        """For one question. Order lines are chosen and joined, so the rows are whole baskets."""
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
        reading, field, parts = views.reading, self._grouped_by, []
        kept = [kept_item(each, "") for each in reading.keep_field]
        # `--fields '*'` has left out the stored groups' field, as it would not have without them.
        named = folded(field) in map(folded, reading.item_fields)
        mined = field and "," not in field and not named and is_mined(field, reading)
        starts = [f"{field}="] * bool(mined) + [it for it in kept if it == kept_item(field, "")]
        for part in self._standing([it for it in self._zones if _overlaps(it, start, end)]):
            group = reduce(RowGroup.with_groups_as, starts, part.group.keeping(kept))
            group = group if reading.group_by else structs.replace(group, groups=None)
            parts.append(part._replace(group=group))
        self._check_fields(reading, views.conditions, parts)
        return parts

    @cached_property
    def _zones(self) -> list[ZoneMap]:
        return sorted(self.manifest.row_groups, key=lambda each: each.partition)

    def _standing(self, zones: Sequence[ZoneMap]) -> list[Part]:
        """Rows that have been replaced or deleted are not chosen, and none has its key."""
        parts = [Part.whole(each, read_row_group(self._files, each)) for each in zones]
        keyed = [each for each in parts if "keys" in each.group.numbers]
        for partition, own in groupby(keyed, lambda each: each.zone.partition):
            later = [each for each in self._zones if each.partition == partition]
            self._take_back_replaced({each.zone.name: each for each in own}, later)
        for each in keyed:
            del each.group.numbers["keys"], each.group.numbers["versions"]
        return parts

    def _take_back_replaced(self, parts: Mapping[str, Part], zones: Sequence[ZoneMap]) -> None:
        """A key's versions are in order within a partition, and any later group may hold one."""
        may_be_own = np.zeros(_KEY_FILTER, np.bool_)
        for part in parts.values():
            may_be_own[part.group.numbers["keys"].read() % _KEY_FILTER] = True
        columns: dict[str, tuple[Int64s, Int64s]] = {}
        for zone in dropwhile(lambda each: each.name not in parts, zones):
            if "keys" in (numbers := read_row_group(self._files, zone).numbers):
                wanted = may_be_own[(keys := numbers["keys"].read()) % _KEY_FILTER]
                columns[zone.name] = keys[wanted], numbers["versions"].read()[wanted]
        latest = are_latest(*map(np.concatenate, zip(*columns.values(), strict=True)))
        ends = np.cumsum([len(keys) for keys, _ in columns.values()])
        for name, own in zip(columns, np.split(latest, ends), strict=False):
            if name in parts:
                parts[name].chosen[:] = own

    def _now(self, grace: timedelta) -> int:
        """The stream's time, as the row groups with the newest events tell it."""
        by_age = sorted(self._zones, key=lambda each: -each.newest)
        for count in (1, 2, 8, len(by_age)):
            names = {each.name for each in by_age[:count]}
            parts = self._standing([each for each in self._zones if each.name in names])
            times = np.concatenate([_filled(it.group, "times", NO_TIME)[it.chosen] for it in parts])
            clock = StreamTime(grace)
            clock.follow(_newest(times[times != NO_TIME]), None)
            now = clock.final() or NO_TIME
            if len(times) >= _ROWS_THAT_TELL_THE_TIME and all(
                each.newest <= now for each in by_age[count:]
            ):
                break
        return now


def views_over(reading: dict[str, Any], settings: Settings) -> Views[Settings]:
    """The stored reading settings say what the rows hold, whatever the asker's say."""
    given = settings.model_fields_set - (RecordSettings.model_fields.keys() - _OF_THE_ASKER)
    own = {name: value for name in given if (value := getattr(settings, name)) is not None}
    values = reading | own | {"group_by": settings.group_by}
    if not reading.get("id_field"):
        values.pop("session_gap", None)
    checked = check(Settings, values, {})
    return views_of(checked, reader_groups=checked.group_by == reading.get("group_by"))


def earliest(question: Question, start: int) -> int:
    """No event before this time matters to a question whose own stretch has this start."""
    if isinstance(against := question.against, Span):
        return max(start - against.length, NO_TIME) if against.timed else NO_TIME
    return min([start, *(question.baseline_bounds or ())])


def _latest(question: Question) -> int:
    """No event from this time on matters to it."""
    return (
        max([question.bounds[1], *(question.baseline_bounds or ())]) if not question.last else NEVER
    )


def refuse_expired(start: int, begins: int) -> None:
    if NO_TIME < start < begins:
        raise SettingsError(
            f"The question reaches back to {iso_time(start)}, but the history before "
            f"{iso_time(begins)} has expired. Ask about a later stretch"
        )


def hold_budget(size: int, settings: Question) -> None:
    if size > settings.max_memory:
        raise MemoryBudgetError(
            f"max-memory is {settings.max_memory.human_readable()}, and the history asked "
            "for takes more. Raise it, or give --from or --last"
        )


def _newest(times: Int64s) -> Int64s:
    first = max(len(times) - _ROWS_THAT_TELL_THE_TIME, 0)
    return np.sort(np.partition(times, first)[first:]) if first else np.sort(times)


def _overlaps(zone: ZoneMap, start: int, end: int) -> bool:
    return zone.oldest < end and zone.newest >= start


def _gap_of(question: Settings) -> int:
    """A session's time is that of its last line, plus this."""
    return milliseconds(question.session_gap) if question.session_gap else 0


def _filled(group: RowGroup, name: str, filler: int) -> Int64s:
    return np.full(group.size, filler) if (column := group.column(name)) is None else column
