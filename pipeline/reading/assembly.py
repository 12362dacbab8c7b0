"""From the records of a file or a frame to its stream: checked, joined into baskets, in order."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import chain
from typing import NamedTuple, Self

from ...gpu_kernels.arrays import Int64s
from ...models.data.conditions import Condition
from ...models.data.transactions import Transactions, item_texts
from ...models.errors import InputError, SettingsError
from ...models.question import DEFAULT_MEMORY
from ...models.windows.sessions import Sessions
from .advice import FEWEST_LINES, listing, no_such_field
from .extraction import extract, fields_found
from .hints import Hints
from .kept import FieldCheck
from .limits import TOO_LARGE, SetAside, too_far_ahead, too_large, weighed
from .records import DELETE, ROWS_IN_A_BATCH, TOMBSTONE, Records
from .settings import EVERY_FIELD, ReadingSettings
from .sorting.merge_sort import joined, placed
from .sorting.order_lines import join_all_lines
from .sorting.spool import Spool, room_in
from .sorting.time_order import Ordering, by_time
from .times import refuse_doubtful
from .values import ticks

Choosing = Callable[[Transactions], Transactions]


class Portion(NamedTuple):
    """Some of an input's baskets."""

    baskets: Transactions
    baskets_for: Callable[[Choosing], Transactions]
    """Those of the order lines that a selection chooses, if each portion is asked with the same.

    Whole rows all stay.
    """
    lines: Transactions | None = None
    """Some of all the order lines."""

    @classmethod
    def of(cls, baskets: Transactions) -> Self:
        return cls(baskets, lambda _: baskets)


class Assembly:
    """What a record cannot be read from stops it. What is past a limit is set aside."""

    def __init__(self, settings: ReadingSettings, conditions: Iterable[Condition] = ()) -> None:
        if settings.session_gap and not (settings.id_field and settings.time_field):
            raise SettingsError("without Kafka, session-gap needs id-field and time-field")
        self._settings = settings
        self._hints, self._ordering = Hints(), Ordering(settings.sort)
        self._room = room_in(vars(settings).get("max_memory", DEFAULT_MEMORY))
        self._seen: set[str] = set()
        self.set_aside = SetAside()
        self.locate: Callable[[Int64s], Int64s] | None = None
        """Gives the origins of the records at these positions, if rows are to have them."""
        self.fields = FieldCheck(conditions, settings.keep_field)

    @property
    def fields_seen(self) -> set[str]:
        return self._seen | self.fields.seen

    def resume(self, fields_seen: Iterable[str], set_aside: Mapping[str, int]) -> None:
        """Go on with a stream that another has begun."""
        self._seen = set(fields_seen)
        self.fields.meet(self._seen)
        self.set_aside.resume(set_aside)

    def stream(self, rows: Iterator[Transactions], several: bool = False) -> Iterator[Portion]:
        """The baskets of all the rows of one file, or of several."""
        rows, ordering, room = self._to_the_end(rows), self._ordering, self._room
        if self._settings.id_field:
            if lines := Spool(joined(rows, room), room):
                yield from self._orders(lines)
            return
        if (first := next(rows, None)) is None:
            return
        rows = chain([first], rows)
        if first.times is not None:
            rows = (
                ordering.as_a_whole(rows, room, several)
                if several
                else ordering.by_its_start(rows, room)
            )
        yield from map(Portion.of, map(self.within_limits, filter(len, rows)))

    def rows(self, batches: Iterable[Records], settings: ReadingSettings) -> Iterator[Transactions]:
        """A row for each record. With `id-field`, rows are the lines of baskets."""
        unseen, count, deletes = set(settings.fields_read) - {EVERY_FIELD}, 0, 0
        fields: dict[str, None] = {}
        for records in filter(lambda records: records.count, batches):
            found = fields_found(records, settings)
            # A stream's later calls may lack a field that has been seen, but a table may not.
            self._seen |= found
            unseen -= found if records.tabular else self._seen
            fields |= records.fields if unseen else {}
            count += records.count
            deletes += sum(each in (DELETE, TOMBSTONE) for each in records.operations.values())
            (transactions, lacking), faults = extract(records, settings), records.faults
            # In JSON a field may turn up later, unless there is nothing to go on without it.
            if unseen and (records.tabular or len(lacking | faults) == count) and fields:
                raise _no_such_field(unseen, fields, settings)
            if faults:
                raise InputError(f"{records.place(min(faults))}: {faults[min(faults)]}")
            if count == records.count and settings.one_hot and not settings.fields:
                _refuse_ids_as_quantities(records, settings)
            guessed = transactions.times if count == records.count else None
            if guessed is not None and settings.time_field and not settings.time_format:
                refuse_doubtful(guessed)
            self.fields.watch(transactions, records)
            if records.tabular and not settings.items_path:  # No later item can spell the field.
                self.fields.finish()
            if self.locate:
                transactions = replace(transactions, origins=self.locate(records.positions()))
            reasons = too_far_ahead(transactions, settings, _now()) | lacking
            transactions = self.set_aside.drop(transactions, reasons, records.place)
            self._hints.watch(transactions, settings)
            yield transactions
        if unseen and count > deletes:
            raise _no_such_field(unseen, fields, settings)

    def within_limits(self, baskets: Transactions) -> Transactions:
        reasons = too_large(baskets, self._settings)
        if baskets.times is not None and not self._settings.session_gap:
            reasons |= too_far_ahead(baskets, self._settings, _now())
        return weighed(self.set_aside.drop(baskets, reasons), self._settings)

    def _to_the_end(self, rows: Iterator[Transactions]) -> Iterator[Transactions]:
        yield from rows
        self.fields.finish()

    def _orders(self, lines: Spool) -> Iterator[Portion]:
        """Each selection has baskets of its own. What is set aside is counted for the last."""
        counts, room = self.set_aside.counts, self._room if len(lines) > 1 else math.inf

        def baskets_of(chosen: Iterable[Transactions]) -> Spool:
            self.set_aside.counts = counts.copy()
            baskets = self._ordering.as_a_whole(self._joined(iter(chosen), room), room)
            return Spool(map(self.within_limits, joined(baskets, room)), room)

        def baskets_for(number: int, selection: Choosing) -> Transactions:
            if selection not in made:
                first = next(batches := iter(lines))
                own = chain([chosen := selection(first)], map(selection, batches))
                made[selection] = whole if chosen is first else baskets_of(own)
            return made[selection].batch(number)

        whole, number = baskets_of(lines), 0
        made: dict[Choosing, Spool] = {}
        while number < max(map(len, [lines, whole, *made.values()])):
            yield Portion(whole.batch(number), partial(baskets_for, number), lines.batch(number))
            number += 1

    def _joined(self, batches: Iterator[Transactions], room: float) -> Iterator[Transactions]:
        settings, batches = self._settings, chain([first := next(batches)], batches)
        if first.ids is None:
            yield from batches
        elif not (gap := settings.session_gap):
            yield from join_all_lines(batches, room, settings.max_basket)
        else:
            sessions = Sessions(gap, timedelta(0), settings.max_basket)
            for lines in by_time(placed(batches), room):
                for start in range(0, len(lines), ROWS_IN_A_BATCH):
                    yield sessions.feed(lines[start : start + ROWS_IN_A_BATCH])
            yield sessions.finish()
            self.set_aside.counts[TOO_LARGE] += sessions.set_aside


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
        "NAME for an array of items, --fields '*' or --fields A,B for attributes, "
        "--id-field A --items-field B for order lines, or --records-field NAME for an array of "
        "records"
    )


def _now() -> int:
    return time.time_ns() // 1_000_000
