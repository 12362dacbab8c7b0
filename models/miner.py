"""A miner: transactions in, reports out."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ..gpu_kernels.arrays import Int64s
from .data.quantities import NO_TIME, Span, milliseconds
from .data.transactions import Transactions
from .data.vocabulary import Vocabulary
from .errors import InputError, MemoryBudgetError, SettingsError
from .index.device import Device
from .report import MinerName, Report
from .settings import MiningSettings
from .store.budget import cache_memory, hold_budget, state_memory
from .store.groups import Groups
from .store.journal import Snapshot
from .store.panes import Arrivals
from .store.snapshot import Counters, Segments
from .windows.fading import FadingStream
from .windows.sliding import WindowStream
from .windows.stream import Context

_ENDLESS = Span(2**62, timed=False)
_ROWS_AT_ONCE = 2**17  # A larger batch is cut, so that names can be forgotten along the way.
_ROW_VOLUME = 4  # A row's offset and time take as much room as this many items.


class _Clock(NamedTuple):
    """A batch on a time clock."""

    times: Int64s
    now: Int64s
    """How far the stream's time has come at each row."""
    in_time: Int64s
    """The rows that are not too late."""


class Miner:
    """The window miner or the fading miner, for any number of groups.

    Its reports depend on the stream and the settings alone: not on how the stream is cut into
    batches, nor on snapshots, nor on provisional reports.

    >>> miner = Miner("window", MiningSettings(window=4, slide=2, min_count=2))
    >>> reports = miner.feed(Transactions.from_baskets([["a", "b"], ["a"], ["a", "b"], ["c"]]))
    >>> [(each.items, each.count) for each in reports[-1].itemsets]
    [(('a',), 3), (('a', 'b'), 2)]
    """

    def __init__(self, name: MinerName, settings: MiningSettings) -> None:
        """The window miner without a window takes the whole stream as one."""
        step = (settings.window_step or _ENDLESS) if name == "window" else settings.fading_step
        if step is None or (name == "fading" and not settings.fades):
            raise SettingsError("the fading miner needs half-life or decay")
        if name == "window" and settings.slide and not settings.window:
            raise SettingsError("slide needs a window")
        self.name = name
        self.settings = settings
        self.timed = step.timed
        self._step = step
        self._grace = milliseconds(settings.grace)
        # Whenever the stream has grown by this volume, all rows are sealed and the budget is held.
        self._seal_every = min(settings.max_memory // 128, 2**22)
        self._counters = Counters(NO_TIME, NO_TIME)
        self._segments = Segments()
        context = Context(settings, Vocabulary(settings.exclude), step)
        if name == "window":
            self._groups = Groups(context, partial(WindowStream, device=Device(settings.device)))
        else:
            self._groups = Groups(context, FadingStream)

    def feed(self, transactions: Transactions, stream_times: Int64s | None = None) -> list[Report]:
        """Take transactions, and give the final reports that they complete.

        `stream_times` says how far the stream's time has come at each row. By default that is the
        newest event time so far. A slide closes when it reaches the slide's end plus `grace`.
        A `MemoryBudgetError` carries the reports so far, and the transactions that were not taken.
        """
        if self.timed and transactions.times is None and len(transactions):
            raise InputError("a window or half-life in time needs the time of each transaction")
        reports: list[Report] = []
        for start in range(0, len(transactions), _ROWS_AT_ONCE):
            span = slice(start, start + _ROWS_AT_ONCE)
            batch = transactions[span] if len(transactions) > _ROWS_AT_ONCE else transactions
            try:
                self._feed(batch, None if stream_times is None else stream_times[span], reports)
            except MemoryBudgetError as error:
                error.reports, error.taken = reports, start + error.taken
                error.rest = transactions[error.taken :]
                raise
        return reports

    def advance(self, stream_time: int) -> list[Report]:
        """Let time pass with no transactions."""
        if not self.timed or stream_time <= self._counters.stream_time:
            return []
        self._counters.stream_time = stream_time
        return self._groups.close_before((stream_time - self._grace) // self._step.length)

    def report(self, group: str | None = None) -> Report:
        """One group as of now."""
        report = self._groups.preview(group, self._counters.stream_time)
        if self.timed and self._counters.stream_time == NO_TIME and not report.position:
            return replace(report, start=None, end=None)
        return replace(report, final=True, seq=1) if self._step is _ENDLESS else report

    def provisional(self, new_groups_only: bool = False) -> list[Report]:
        """A report for each group with transactions that no report has covered."""
        reports = []
        for stream in sorted(self._groups.gather(), key=lambda stream: stream.group or ""):
            progress = stream.progress
            if progress.position > progress.covered and not (new_groups_only and progress.covered):
                report = self.report(stream.group)
                if report.position > progress.covered:
                    progress.covered = report.position
                    reports.append(report)
        return reports

    def finish(self) -> list[Report]:
        """The reports at the end of a file, when no event can be late any more."""
        counters, reports = self._counters, []
        if self._step is _ENDLESS:
            return self.provisional() or [self.report()]
        if self.timed and counters.newest != NO_TIME:
            counters.stream_time = max(counters.stream_time, counters.newest)
            reports = self._groups.close_before(counters.stream_time // self._step.length)
        return reports + self.provisional()

    @property
    def unreported(self) -> int:
        """Transactions that no report has covered."""
        known = (stream.progress for stream in self._groups.streams.values())
        return self._groups.intake.waiting + sum(each.position - each.covered for each in known)

    @property
    def groups_never_reported(self) -> int:
        groups = self._groups
        new = sum(group not in groups.streams for group in groups.intake.waiting_groups())
        return new + sum(not stream.progress.covered for stream in groups.streams.values())

    @property
    def too_late(self) -> int:
        """Events that came when every window that covers them had closed."""
        return self._counters.too_late

    @property
    def memory(self) -> int:
        """Bytes of state, as reckoned against `max-memory`."""
        return state_memory(self._groups) + cache_memory(self._groups)

    def snapshot(self) -> Snapshot:
        return self._segments.snapshot(self._groups, self._basis(), self._counters)

    @classmethod
    def restore(
        cls, name: MinerName, settings: MiningSettings, head: bytes, segments: Mapping[int, bytes]
    ) -> Self:
        """Go on from a snapshot. Raises `SettingsError` if its state cannot serve the settings."""
        miner = cls(name, settings)
        miner._counters = miner._segments.restore(miner._groups, miner._basis(), head, segments)
        return miner

    def _basis(self) -> dict[str, str]:
        settings = self.settings
        if self.name == "window":
            clock = {"window": str(settings.window), "slide": str(self._step)}
        else:
            rate = str(settings.half_life or settings.decay)
            clock = {"half-life or decay": rate, "every": str(self._step)}
        return {"miner": self.name, **clock, "exclude": str(sorted(settings.exclude))}

    def _feed(
        self, transactions: Transactions, stream_times: Int64s | None, reports: list[Report]
    ) -> None:
        groups, times = self._groups, transactions.times
        groups.tidy()
        arrivals = Arrivals(groups.context.vocabulary.encode(transactions), times)
        numbers = groups.intake.number(transactions)
        clock = None
        if self.timed and times is not None:
            clock, closings = self._follow_time(times, stream_times)
            if len(clock.in_time) < len(times):
                arrivals, numbers = arrivals.take(clock.in_time), numbers[clock.in_time]
        else:
            ends = groups.intake.slide_ends(numbers, self._step.length)
            closings = [(end, int(numbers[end - 1])) for end in ends]

        start = 0
        seals = [(place, None) for place in self._seal_places(arrivals)]
        try:
            for place, closing in sorted([*seals, *closings], key=lambda event: event[0]):
                groups.add(arrivals, numbers, start, place)
                start = place
                if closing is None:
                    groups.seal()
                    hold_budget(groups)
                elif self.timed:
                    reports += groups.close_before(closing)
                else:
                    reports.append(groups.close_full(closing))
        except MemoryBudgetError as error:
            if clock is None:
                reports += [groups.close_full(number) for end, number in closings if end == start]
                groups.renumber()  # The intake has counted the whole batch towards its slides.
            error.taken = start if clock is None else int(clock.in_time[start - 1]) + 1
            self._count_in(arrivals, clock, error.taken, start)
            raise
        groups.add(arrivals, numbers, start, len(numbers))
        self._count_in(arrivals, clock, len(transactions), len(numbers))

    def _follow_time(
        self, times: Int64s, stream_times: Int64s | None
    ) -> tuple[_Clock, list[tuple[int, int]]]:
        """Find the rows that are in time, and those among them before which slides close."""
        step = self._step.length
        now = np.maximum.accumulate(times if stream_times is None else stream_times)
        now = np.maximum(now, self._counters.stream_time)
        first_open = np.maximum((now - self._grace) // step, self._groups.first_open)
        rows = np.flatnonzero(np.diff(first_open, prepend=self._groups.first_open))
        if self.name == "window":
            in_time = np.flatnonzero(times // step > first_open - self._groups.context.slides)
        else:
            in_time = np.arange(len(times))
        closings = zip(in_time.searchsorted(rows).tolist(), first_open[rows].tolist(), strict=True)
        return _Clock(times, now, in_time), list(closings)

    def _seal_places(self, arrivals: Arrivals) -> list[int]:
        rows, before, every = arrivals.rows, self._counters.volume, self._seal_every
        if (before + len(rows.items) + _ROW_VOLUME * rows.size) // every == before // every:
            return []
        volumes = before + rows.offsets + _ROW_VOLUME * np.arange(rows.size + 1)
        places: list[int] = (np.flatnonzero(np.diff(volumes // every)) + 1).tolist()
        return places

    def _count_in(self, arrivals: Arrivals, clock: _Clock | None, taken: int, kept: int) -> None:
        """Move past a batch's first `taken` rows, of which `kept` were in time."""
        counters = self._counters
        counters.volume += int(arrivals.rows.offsets[kept]) + _ROW_VOLUME * kept
        counters.too_late += taken - kept
        if clock is not None:
            counters.stream_time = int(clock.now[taken - 1])
            counters.newest = max(counters.newest, int(clock.times[:taken].max()))
