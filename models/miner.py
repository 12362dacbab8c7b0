"""A miner: transactions in, reports out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..gpu_kernels.arrays import Int64s
from .data.quantities import NO_TIME, Span
from .data.transactions import Transactions
from .errors import InputError, MemoryBudgetError, SettingsError
from .report import Report
from .settings import MinerName, MiningSettings
from .store.segments import Segments
from .windows.scheduler import Scheduler
from .windows.sessions import Sessions

_ENDLESS = Span(2**62, timed=False)
_ROWS_AT_ONCE = 2**17  # A larger batch is cut, so that names can be forgotten along the way.


class Miner:
    """The window miner or the fading miner, for any number of groups.

    Its reports depend on the stream and the settings alone: not on how the stream is cut into
    batches, nor on snapshots, nor on provisional reports. They are made one by one, as they are
    read, and all of one call's must be read before the next call.

    >>> miner = Miner("window", MiningSettings(window=4, slide=2, min_count=2))
    >>> *_, last = miner.feed(Transactions.from_baskets([["a", "b"], ["a"], ["a", "b"], ["c"]]))
    >>> [(each.items, each.count) for each in last.itemsets]
    [(('a',), 3), (('a', 'b'), 2)]
    """

    def __init__(
        self, name: MinerName, settings: MiningSettings, sessions: Sessions | None = None
    ) -> None:
        """The window miner without a window takes the whole stream as one."""
        step = (settings.window_step or _ENDLESS) if name == "window" else settings.fading_step
        if step is None or (name == "fading" and not settings.fades):
            raise SettingsError("the fading miner needs half-life or decay")
        if name == "window" and settings.slide and not settings.window:
            raise SettingsError("slide needs a window")
        self.name, self.settings, self.timed = name, settings, step.timed
        self.sessions = sessions
        self.scheduler = Scheduler(name, [settings], step)
        self.segments = Segments()

    def feed(self, rows: Transactions, stream_times: Int64s | None = None) -> Iterator[Report]:
        """Take baskets, or the lines of sessions, and give the final reports that they complete.

        `stream_times` says how far the stream's time has come at each row. By default that is the
        newest event time so far. A `MemoryBudgetError` carries the baskets that were not taken.
        """
        if self.timed and rows.times is None and len(rows):
            raise InputError("a window or half-life in time needs the time of each transaction")
        if rows.ids is not None:
            assert self.sessions is not None
            rows, stream_times = self.sessions.feed(rows, stream_times), None
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            span = slice(start, start + _ROWS_AT_ONCE)
            batch = rows[span] if len(rows) > _ROWS_AT_ONCE else rows
            try:
                yield from self.scheduler.feed(
                    batch, None if stream_times is None else stream_times[span]
                )
            except MemoryBudgetError as error:
                error.taken += start
                error.rest = rows[error.taken :]
                raise

    def advance(self, stream_time: int) -> Iterator[Report]:
        """Let time pass with no transactions."""
        if self.sessions is not None and self.sessions.memory:
            yield from self.feed(self.sessions.advance(stream_time))
        yield from self.scheduler.advance(stream_time)

    def report(self, group: str | None = None) -> Report:
        """One group as of now."""
        scheduler = self.scheduler
        (report,) = settled(map(self._dated, scheduler.preview(scheduler.windows[0], group)))
        return report

    def provisional(self, new_groups_only: bool = False) -> Iterator[Report]:
        """A report for each group with transactions that no report has covered."""
        return map(self._dated, self.scheduler.provisional(new_groups_only))

    def finish(self) -> Iterator[Report]:
        """The reports at the end of a file, when no event can be late any more."""
        scheduler, counters = self.scheduler, self.scheduler.counters
        if self.timed and counters.newest != NO_TIME:
            counters.stream_time = max(counters.stream_time, counters.newest)
            yield from scheduler.close_before(counters.stream_time // scheduler.step.length)
        yield from self.provisional()
        if not counters.volume:
            yield self.report()

    @property
    def too_late(self) -> int:
        """Events that came when every window that covers them had closed."""
        return self.scheduler.counters.too_late

    @property
    def set_aside(self) -> int:
        """Sessions that grew past `max-basket`."""
        return 0 if self.sessions is None else self.sessions.set_aside

    @property
    def memory(self) -> int:
        """Bytes of state, as reckoned against `max-memory`."""
        sessions = 0 if self.sessions is None else self.sessions.memory
        return self.scheduler.store.memory + self.scheduler.caches.memory + sessions

    def _dated(self, report: Report) -> Report:
        if self.timed and self.scheduler.counters.stream_time == NO_TIME and not report.position:
            return replace(report, start=None, end=None)
        return replace(report, final=True, seq=1) if self.scheduler.step is _ENDLESS else report


def settled(reports: Iterable[Report]) -> list[Report]:
    """Reports to be read later. A `MemoryBudgetError` carries those that came before it."""
    made: list[Report] = []
    try:
        made.extend(map(Report.settled, reports))
    except MemoryBudgetError as error:
        error.reports = made
        raise
    return made
