"""A miner: transactions in, reports out."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple, TypeVar

import numpy as np

from ..gpu_kernels.arrays import Bools, Int64s
from .data.conditions import Condition
from .data.marks import marked
from .data.quantities import NEVER, NO_TIME, iso_time, milliseconds
from .data.selection import Selection
from .data.transactions import Transactions
from .errors import DiskFullError, InputError, MemoryBudgetError
from .question import ENDLESS, Question
from .report import Report
from .store.segments import Segments
from .windows.clock import RECENT, EventClock
from .windows.headroom import Headroom
from .windows.scheduler import Scheduler
from .windows.sessions import Sessions

_ROWS_AT_ONCE = 2**18  # A larger batch is cut, so that names can be forgotten along the way.

QuestionT = TypeVar("QuestionT", bound=Question)


class SessionLimits(NamedTuple):
    gap: timedelta
    max_basket: int


class Miner:
    """Answers standing questions, by view, from one store. See `sharing_views`.

    Its reports depend on the stream and the questions alone: not on how the stream is cut into
    batches, nor on snapshots, nor on provisional reports. They are made one by one, as they are
    read, and all of one call's must be read before the next call.

    >>> miner = Miner({"window": Question(window=4, slide=2, min_count=2)})
    >>> *_, last = miner.feed(Transactions.from_baskets([["a", "b"], ["a"], ["a", "b"], ["c"]]))
    >>> [(each.items, each.count) for each in last.itemsets]
    [(('a',), 3), (('a', 'b'), 2)]
    """

    def __init__(
        self, views: Mapping[str, Question], sessions: SessionLimits | None = None
    ) -> None:
        self.views, self.settings = views, next(iter(views.values()))
        self.timed = self.settings.step.timed
        self.selection = Selection(
            self.settings.where,
            self.settings.group_by,
            self.settings.against,
            self.settings.names_in_groups,
        )
        self.opening: list[Transactions] | None = []
        """The first rows, until there are enough to tell whether any of them misled the clock."""
        self.late: dict[str, list[Int64s]] = {}
        """By view: which rows of the last call came too late."""
        self._session_limits = sessions
        self.clock: EventClock
        self._begin()

    def feed(self, rows: Transactions, stream_times: Int64s | None = None) -> Iterator[Report]:
        """Take baskets, or the lines of sessions, and give the final reports that they complete.

        `stream_times` says how far the stream's time has come at each row. By default the miner's
        own clock does. A `MemoryBudgetError` carries the baskets that were not taken.
        """
        self.late = {view: [] for view in self.views}
        if not len(rows):
            return
        if rows.times is None and (self.timed or self.settings.needs_times):
            raise InputError("a window, half-life or stretch in time needs each transaction's time")
        if stream_times is not None or not (self.timed or rows.ids is not None):
            yield from self._feed(rows, stream_times)
            return
        rows, ceiling = self._open(rows)
        assert rows.times is not None
        before = EventClock(self.clock.grace, self.clock.state)
        try:
            yield from self._feed(rows, self.clock.follow(rows.times, rows.keys, ceiling))
        except MemoryBudgetError as error:
            if rows.ids is None:
                self.clock, keys = before, rows[: error.taken].keys
                before.follow(rows.times[: error.taken], keys, ceiling)
            raise

    def headroom(self) -> Headroom | None:
        """For plain baskets. There is none while the first events may yet reset the clock."""
        if self.sessions is not None or self.settings.bounded:
            return None
        opening = self.timed and self.opening is not None
        return None if opening else Headroom(self.scheduler, self.clock)

    def advance(self, stream_time: int) -> Iterator[Report]:
        """Let time pass with no transactions."""
        if self.sessions is not None and self.sessions.memory:
            yield from self._feed_baskets(self.sessions.advance(stream_time))
        yield from self.scheduler.advance(min(stream_time, self._latest))

    def stops_before(self, stream_time: int, slides: int) -> Iterator[int]:
        """Times to `advance` to one by one, so that at most so many slides are reported at once."""
        stride, end = slides * self.settings.step.length, min(stream_time, self._latest)
        while self.timed and (now := self.scheduler.counters.stream_time) + stride < end:
            due = min(
                self.scheduler.next_due(), NEVER if self.sessions is None else self.sessions.oldest
            )
            if (stop := max(now, due) + stride) >= end:
                return
            yield stop

    def report(self, group: str | None = None) -> Report:
        """The first view of one group, as of now."""
        scheduler = self.scheduler
        (report,) = settled(map(self._dated, scheduler.preview(scheduler.windows[0], group)))
        return report

    def provisional(self, new_groups_only: bool = False) -> Iterator[Report]:
        """A report for each group with transactions that no report has covered."""
        return map(self._dated, self.scheduler.provisional(new_groups_only))

    def finish(self) -> Iterator[Report]:
        """The reports at the end of the input, when no event can be late any more."""
        scheduler, clock, gap = self.scheduler, self.clock, 0
        if self.sessions is not None:
            gap, ended = self.sessions.gap, self.sessions.finish()
            assert ended.times is not None
            yield from self._feed_baskets(ended, np.minimum(ended.times, clock.final_time() + gap))
        if self.timed and clock.events:
            reached = min(clock.final_time() + gap, self.settings.bounds[1])
            yield from scheduler.finish(reached, clock.limit() + gap)
        yield from map(self._dated, scheduler.provisional(new_groups_only=False, ending=True))
        if not scheduler.counters.volume:
            for window in scheduler.windows:
                yield from map(self._dated, scheduler.preview(window, None))

    @property
    def too_late(self) -> int:
        """Events that came when every window that covers them had closed."""
        return self.scheduler.counters.too_late

    @property
    def too_early(self) -> int:
        """Events that still waited for their time at the end of the input."""
        return self.scheduler.counters.too_early

    @property
    def oversize(self) -> int:
        """Sessions that grew past `max-basket`."""
        return 0 if self.sessions is None else self.sessions.set_aside

    @property
    def memory(self) -> int:
        """Bytes of state, as reckoned against `max-memory`."""
        sessions = 0 if self.sessions is None else self.sessions.memory
        return self.scheduler.store.memory + self.scheduler.caches.memory + sessions

    @property
    def _latest(self) -> int:
        """Time stands still once the last slide before `to` has closed."""
        end, slides = self.settings.bounds[1], self.scheduler.slides
        if end == NEVER or not self.timed:
            return NEVER
        return slides.start(slides.of(end - 1) + 1) + self.clock.grace

    def _begin(self) -> None:
        grace, limits = self.settings.grace, self._session_limits
        self.clock = EventClock(milliseconds(grace))
        self.sessions = Sessions(limits.gap, grace, limits.max_basket) if limits else None
        self.scheduler, self.segments = Scheduler(self.views), Segments()

    def _open(self, rows: Transactions) -> tuple[Transactions, int]:
        """If one of the first events proves to be far ahead, begin again without believing it."""
        if (earlier := self.opening) is None:
            return rows, NEVER
        if sum(map(len, earlier)) + len(rows) < RECENT:
            earlier.append(rows.take(np.arange(len(rows))))
            return rows, NEVER
        first = Transactions.concatenate([*earlier, rows[:RECENT]]) if earlier else rows
        assert first.times is not None
        self.opening, ceiling = None, self.clock.ceiling_for(first.times, first.keys)
        if earlier and self.clock.now > ceiling:
            self._begin()
            rows = Transactions.concatenate([*earlier, rows])
        return rows, ceiling

    def _feed(self, rows: Transactions, stream_times: Int64s | None) -> Iterator[Report]:
        rows, chosen = self.selection.choose(rows)
        if rows.ids is None:
            return self._feed_baskets(rows, stream_times, chosen)
        assert self.sessions is not None
        places = np.arange(len(rows)) if chosen is None else np.flatnonzero(chosen)
        if chosen is not None and stream_times is not None:
            rows, stream_times = rows.take(places), stream_times[places]
        baskets = self.sessions.feed(rows, stream_times)
        now = np.array(self.sessions.ended_by, np.int64)
        return self._feed_baskets(baskets, now, origins=places[self.sessions.ended_at])

    def _feed_baskets(
        self,
        baskets: Transactions,
        stream_times: Int64s | None = None,
        chosen: Bools | None = None,
        origins: Int64s | None = None,
    ) -> Iterator[Report]:
        """`origins` has the row of the caller's with which each basket came, if not its own."""
        now = baskets.times if stream_times is None else stream_times
        present = baseline = None
        if isinstance(self.settings.against, Condition):
            present, baseline = self.selection.sides(baskets)
        elif bounds := self.settings.baseline_bounds:
            present, baseline = np.ones(len(baskets), np.bool_), _within(baskets, bounds)
        if self.settings.bounded and now is not None:
            within, now = _within(baskets, self.settings.bounds), now.clip(max=self._latest)
            if baseline is not None and self.settings.baseline_bounds:
                present, within = within, within | baseline
            chosen = within if chosen is None else within & chosen
        for start in range(0, len(baskets), _ROWS_AT_ONCE):
            span = slice(start, start + _ROWS_AT_ONCE)
            batch = baskets[span] if len(baskets) > _ROWS_AT_ONCE else baskets
            if present is not None and baseline is not None:
                batch = marked(batch, present[span], baseline[span])
            try:
                yield from self.scheduler.feed(
                    batch,
                    None if now is None else now[span],
                    None if chosen is None else chosen[span],
                )
            except MemoryBudgetError as error:
                error.taken += start
                error.rest = baskets[error.taken :]
                raise
            for view, late in self.scheduler.late.items():
                rows = start + late
                self.late.setdefault(view, []).append(rows if origins is None else origins[rows])

    def _dated(self, report: Report) -> Report:
        if self.timed and self.scheduler.counters.stream_time == NO_TIME and not report.position:
            return replace(report, start=None, end=None)
        return over_its_stretch(report) if self.settings.step is ENDLESS else report


def over_its_stretch(report: Report) -> Report:
    """For a question without a clock, whose one report is final."""
    if report.settings.bounded:
        start, end = (None if abs(at) == NEVER else iso_time(at) for at in report.settings.bounds)
        report = replace(report, start=start, end=end or report.time)
    return replace(report, final=True, seq=1)


def _within(baskets: Transactions, bounds: tuple[int, int]) -> Bools:
    times = np.full(len(baskets), NO_TIME) if baskets.times is None else baskets.times
    return (bounds[0] <= times) & (times < bounds[1])


def sharing_views(views: Mapping[str, QuestionT]) -> list[dict[str, QuestionT]]:
    """The views of each miner. A fading tree is pruned to its threshold, so it serves just one."""
    miners: dict[Hashable, dict[str, QuestionT]] = {}
    for view, question in views.items():
        miners.setdefault(view if question.fades else question.sharing, {})[view] = question
    return list(miners.values())


def settled(reports: Iterable[Report]) -> list[Report]:
    """Reports to be read later. A `MemoryBudgetError` carries those that came before it."""
    made: list[Report] = []
    try:
        for report in reports:
            made.append(report)
            with suppress(DiskFullError):  # The miner goes on, and the report tries again if read.
                report.settled()
    except MemoryBudgetError as error:
        error.reports = made
        raise
    return made
