"""From the records of a file or of Python to a stream: checked, joined into baskets, in order."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple, Self

from ...gpu_kernels.arrays import Int64s
from ...models.data.conditions import Condition
from ...models.data.transactions import Transactions
from ...models.errors import InputError, SettingsError
from ...models.question import DEFAULT_MEMORY
from .decimal_marks import settle_numbers
from .extraction import extract
from .hints import Hints, refuse_doubtful_start
from .limits import TOO_LARGE, SetAside, too_far_ahead, too_large, with_weights
from .missing_fields import AskedFields, RequiredFields
from .records import Records
from .settings import ReadingSettings
from .sorting.merge_sort import rebatched
from .sorting.order_lines import join_all_lines, join_sessions
from .sorting.spool import Spool, room_in
from .sorting.time_order import TimeOrder
from .times import now_ms

Choosing = Callable[[Transactions], Transactions]


class Portion(NamedTuple):
    """A batch of an input's baskets."""

    baskets: Transactions
    baskets_for: Callable[[Choosing], Transactions]
    """A batch of the baskets that are made of only the order lines that a selection chooses.

    Ask each portion with the same selections. Without order lines, this gives `baskets`.
    """
    lines: Transactions | None = None
    """A batch of the order lines, before any is chosen or joined."""

    @classmethod
    def of(cls, baskets: Transactions) -> Self:
        return cls(baskets, lambda _: baskets)


class Assembly:
    """`rows` makes a row of each record, and `stream` makes baskets of all the rows.

    A record that cannot be read is an error. One that lacks a field or is past a limit is only
    set aside.
    """

    def __init__(
        self,
        settings: ReadingSettings,
        conditions: Iterable[Condition] = (),
        optional: Container[Condition] = (),
    ) -> None:
        """The records need not have the fields of the `optional` conditions."""
        if settings.session_gap and not (settings.id_field and settings.time_field):
            raise SettingsError("without Kafka, session-gap needs id-field and time-field")
        self._settings, self._conditions = settings, list(conditions)
        self.hints, self._time_order = Hints(), TimeOrder(settings.sort)
        self._room = room_in(getattr(settings, "max_memory", DEFAULT_MEMORY))
        self._required_seen: set[str] = set()
        self.set_aside = SetAside()
        self.locate: Callable[[Int64s], Int64s] | None = None
        """Gives the origins of the records at these positions, if rows are to have them."""
        self.under_way = False
        """Whether the next records go on with a stream, and so are not the start of anything."""
        needed = [each for each in self._conditions if each not in optional]
        self.fields = AskedFields(needed, settings.keep_field)

    @property
    def fields_seen(self) -> set[str]:
        return self._required_seen | self.fields.seen

    def resume(self, fields_seen: Iterable[str], set_aside: Mapping[str, int]) -> None:
        """Go on with the stream of a saved miner."""
        self._required_seen = set(fields_seen)
        self.under_way = bool(self._required_seen)
        self.fields.mark_seen(self._required_seen)
        self.set_aside.resume(set_aside)

    def rows(self, batches: Iterable[Records], settings: ReadingSettings) -> Iterator[Transactions]:
        """For one file or one call. With `id-field`, the rows are the lines of baskets."""
        required = RequiredFields(settings, self._required_seen)
        for number, records in enumerate(each for each in batches if each.count):
            is_first = number == 0 and not self.under_way
            if records.tabular:
                settle_numbers(records, settings, self._conditions, is_first)
            rows, lacking = extract(records, settings)
            required.watch(records, unusable=len(lacking | records.faults))
            if records.faults:
                row, reason = min(records.faults.items())
                raise InputError(f"{records.place(row)}: {reason}")
            if is_first:
                refuse_doubtful_start(records, rows, settings)
            self.fields.watch(rows, records)
            if records.tabular and not settings.items_path:  # No later item can spell the field.
                self.fields.finish()
            if self.locate:
                rows = replace(rows, origins=self.locate(records.positions()))
            reasons = too_far_ahead(rows, settings, now_ms()) | lacking
            rows = self.set_aside.drop(rows, reasons, records.place)
            self.hints.watch(rows, settings)
            yield rows
        required.finish()

    def stream(self, rows: Iterator[Transactions], several: bool = False) -> Iterator[Portion]:
        """The baskets of all the rows of one file, or of `several`."""
        rows = self._checking_fields_at_end(rows)
        if (first := next(rows, None)) is None:
            return
        rows = chain([first], rows)
        if self._settings.id_field:
            yield from self._orders(Spool(rebatched(rows, self._room), self._room))
            return
        if first.times is not None and several:
            rows = self._time_order.judged_by_all(rows, self._room, several)
        elif first.times is not None:
            rows = self._time_order.judged_by_first(first, rows, self._room)
        yield from map(Portion.of, map(self.within_limits, filter(len, rows)))

    def within_limits(self, baskets: Transactions) -> Transactions:
        reasons = too_large(baskets, self._settings)
        if baskets.times is not None and not self._settings.session_gap:
            reasons |= too_far_ahead(baskets, self._settings, now_ms())
        return with_weights(self.set_aside.drop(baskets, reasons), self._settings)

    def _checking_fields_at_end(self, rows: Iterator[Transactions]) -> Iterator[Transactions]:
        yield from rows
        self.fields.finish()

    def _orders(self, lines: Spool) -> Iterator[Portion]:
        """Each selection has baskets of its own. What is set aside is counted for the last."""
        counts, room = self.set_aside.counts, self._room if len(lines) > 1 else math.inf

        def baskets_of(chosen: Iterable[Transactions]) -> Spool:
            self.set_aside.counts = counts.copy()
            baskets = self._time_order.judged_by_all(self._joined(iter(chosen), room), room)
            return Spool(map(self.within_limits, rebatched(baskets, room)), room)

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
        elif gap := settings.session_gap:
            oversize = yield from join_sessions(batches, room, settings.max_basket, gap)
            self.set_aside.counts[TOO_LARGE] += oversize
        else:
            yield from join_all_lines(batches, room, settings.max_basket)
