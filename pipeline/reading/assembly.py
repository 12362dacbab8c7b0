"""From the records of a file or a frame to its stream: checked, joined into baskets, in order."""

import logging
import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import chain

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ...models.data.conditions import Condition
from ...models.data.transactions import Transactions, item_texts
from ...models.errors import InputError, SettingsError
from ...models.windows.sessions import Sessions
from .advice import listing, no_such_field
from .ambiguity import FEWEST_LINES
from .extraction import extract, fields_found
from .hints import Hints
from .kept import FieldCheck
from .limits import TOO_LARGE, SetAside, too_far_ahead, too_large, weighed
from .records import ROWS_IN_A_BATCH, Records
from .settings import EVERY_FIELD, ReadingSettings
from .times import refuse_doubtful
from .values import ticks
from .versions import creation_times, latest_versions

log = logging.getLogger(__name__)

LONGEST_LATE_RUN = 100


class Assembly:
    """What a record cannot be read from stops it. What is past a limit is set aside."""

    def __init__(self, settings: ReadingSettings, conditions: Iterable[Condition] = ()) -> None:
        if settings.session_gap and not (settings.id_field and settings.time_field):
            raise SettingsError("without Kafka, session-gap needs id-field and time-field")
        self._settings = settings
        self._hints = Hints()
        self._seen: set[str] = set()
        self.set_aside = SetAside()
        self.fields = FieldCheck(conditions, settings.keep_field)

    def stream(self, rows: Iterator[Transactions]) -> Iterator[Transactions]:
        """The baskets of a whole file's rows."""
        rows = self._to_the_end(rows)
        if self._settings.id_field:
            rows = self._baskets(list(rows))
        for batch in self._in_order(rows) if self._settings.time_field else rows:
            if len(batch):
                yield self.within_limits(batch)

    def rows(self, batches: Iterable[Records], settings: ReadingSettings) -> Iterator[Transactions]:
        """A row for each record. With `id-field`, rows are the lines of baskets."""
        unseen, count = set(settings.fields_read) - {EVERY_FIELD}, 0
        fields: dict[str, None] = {}
        for records in filter(lambda records: records.count, batches):
            found = fields_found(records, settings)
            # A stream's later calls may lack a field that has been seen, but a table may not.
            self._seen |= found
            unseen -= found if records.tabular else self._seen
            fields |= records.fields if unseen else {}
            count += records.count
            (transactions, lacking), faults = extract(records, settings), records.faults
            # In JSON a field may turn up later, unless there is nothing to go on without it.
            if unseen and (records.tabular or len(lacking | faults) == count) and fields:
                raise _no_such_field(unseen, fields, settings)
            if faults:
                raise InputError(f"{records.place(min(faults))}: {faults[min(faults)]}")
            if count == records.count and settings.one_hot and not settings.fields:
                _refuse_ids_as_quantities(records, settings)
            guessed = transactions.times if count == records.count else None
            if guessed is not None and not settings.time_format:
                refuse_doubtful(guessed)
            self.fields.watch(transactions, records)
            if records.tabular and not settings.items_path:  # No later item can spell the field.
                self.fields.finish()
            reasons = too_far_ahead(transactions, settings, _now()) | lacking
            transactions = self.set_aside.drop(transactions, reasons, records.place)
            self._hints.watch(transactions, settings)
            yield transactions
        if unseen and count:
            raise _no_such_field(unseen, fields, settings)

    def within_limits(self, baskets: Transactions) -> Transactions:
        reasons = too_large(baskets, self._settings)
        if baskets.times is not None and not self._settings.session_gap:
            reasons |= too_far_ahead(baskets, self._settings, _now())
        return weighed(self.set_aside.drop(baskets, reasons), self._settings)

    def _to_the_end(self, rows: Iterator[Transactions]) -> Iterator[Transactions]:
        yield from rows
        self.fields.finish()

    def _baskets(self, batches: list[Transactions]) -> Iterator[Transactions]:
        if not batches:
            return
        lines = Transactions.concatenate(batches)
        batches.clear()
        if lines.ids is None:
            yield lines
            return
        if not (gap := self._settings.session_gap):
            yield join_lines(lines)
            return
        sessions = Sessions(gap, timedelta(0), self._settings.max_basket)
        lines = _by_time(lines)
        for start in range(0, len(lines), ROWS_IN_A_BATCH):
            yield sessions.feed(lines[start : start + ROWS_IN_A_BATCH])
        yield sessions.finish()
        self.set_aside.counts[TOO_LARGE] += sessions.set_aside

    def _in_order(self, batches: Iterator[Transactions]) -> Iterator[Transactions]:
        if (first := next(batches, None)) is None:
            return
        sort = self._settings.sort
        if sort is None and (sort := _is_far_from_order(creation_times(first))):
            log.info("the records are not in time order, so they are held in memory and sorted")
        if sort:
            yield _by_time(latest_versions(Transactions.concatenate([first, *batches])))
        else:
            yield from chain([first], batches)


def _by_time(rows: Transactions) -> Transactions:
    return rows if rows.times is None else rows.take(np.argsort(rows.times, kind="stable"))


def join_lines(lines: Transactions) -> Transactions:
    """A basket for each group and id, in the place and with the time of its first line."""
    assert lines.ids is not None
    keys = lines.ids.astype(np.int64)
    if lines.groups is not None:
        keys = keys * len(lines.group_names) + lines.groups
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    firsts, together = order[starts], lines.take(order)
    baskets = Transactions(
        lines.names,
        together.offsets[np.append(starts, len(lines))],
        together.items,
        None if lines.times is None else lines.times[firsts],
        None if lines.groups is None else lines.groups[firsts],
        lines.group_names,
    )
    return baskets.take(np.argsort(firsts))


def _refuse_ids_as_quantities(records: Records, settings: ReadingSettings) -> None:
    for name, (values, _, _) in records.columns.items():
        varied = records.count >= FEWEST_LINES and 2 * len(values) > records.count
        quantities = varied and not settings.is_key_field(name) and name not in settings.bins
        if quantities and ticks(item_texts(values), name).count("") <= (
            len(values) == records.count
        ):
            raise InputError(
                f"{name} has other numbers in most rows, as an id has. Give --id-field {name!r}, "
                "or list the items in --fields"
            )


def _no_such_field(
    missing: set[str], fields: Iterable[str], settings: ReadingSettings
) -> InputError:
    if settings.names_items or settings.items_path not in missing:
        return no_such_field(missing, fields)
    return InputError(
        f"the records have no field 'items', but these: {listing(fields)}. Give --items-field "
        "NAME for an array of items, --fields '*' or --fields A,B for attributes, or "
        "--id-field A --items-field B for order lines"
    )


def _is_far_from_order(times: Int64s) -> bool:
    """Whether this is more than some events being late: newest first, say, or joined files."""
    if len(times) < 2:
        return False
    in_order = np.flatnonzero(np.maximum.accumulate(times) - times <= np.ptp(times) / 10)
    longest_run = np.diff(in_order, append=len(times)).max() - 1
    return bool(
        len(times) - len(in_order) > max(len(times) / 3, 2) or longest_run > LONGEST_LATE_RUN
    )


def _now() -> int:
    return time.time_ns() // 1_000_000
