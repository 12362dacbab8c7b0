"""Baskets into one store, and each window's reports out, as slides close."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from ...gpu_kernels.arrays import Int64s
from ..data.quantities import NO_TIME, Span, milliseconds
from ..data.transactions import Transactions
from ..data.vocabulary import Vocabulary
from ..errors import MemoryBudgetError
from ..index.caches import Caches
from ..report import Report
from ..settings import MinerName, MiningSettings
from ..store.panes import Arrivals, place_of
from ..store.store import Series, Store
from .budget import hold_budget
from .fading import FadingWindow
from .sliding import SlidingWindow
from .window import Window

_ROW_VOLUME = 4  # A row's offset and time take as much room as this many items.


class Counters(Struct):
    """What is known of the stream as a whole."""

    stream_time: int = NO_TIME
    newest: int = NO_TIME
    volume: int = 0
    """Rows and items so far."""
    too_late: int = 0


class _Timing(NamedTuple):
    """A batch on a time clock."""

    times: Int64s
    now: Int64s
    """How far the stream's time has come at each row."""
    in_time: Int64s
    """The rows that are not too late."""


class Scheduler:
    """Its windows have the same slide and grace. A slide closes at its end plus the grace."""

    def __init__(self, name: MinerName, questions: Sequence[MiningSettings], step: Span) -> None:
        kind, first = SlidingWindow if name == "window" else FadingWindow, questions[0]
        self.store, self.caches, self.step = Store(Vocabulary(first.exclude)), Caches(), step
        self.windows: list[Window[Any, Any]] = [
            kind(each, step, self.store.vocabulary, self.caches) for each in questions
        ]
        self.counters = Counters()
        self.first_open = NO_TIME
        """On a time clock, the first slide that has not closed."""
        self._grace = milliseconds(first.grace)
        # Whenever the stream has grown by this volume, all rows are sealed and the budget is held.
        self._seal_every = min(first.max_memory // 128, 2**22)

    def feed(self, baskets: Transactions, stream_times: Int64s | None) -> Iterator[Report]:
        """A `MemoryBudgetError` says how many baskets were taken."""
        store, times = self.store, baskets.times
        store.tidy(self.caches.mark_used)
        arrivals = Arrivals(store.vocabulary.encode(baskets), times)
        numbers = store.intake.number(baskets)
        timing = None
        if self.step.timed and times is not None:
            timing, closings = self._follow_time(times, stream_times)
            if len(timing.in_time) < len(times):
                arrivals, numbers = arrivals.take(timing.in_time), numbers[timing.in_time]
        else:
            ends = store.intake.slide_ends(numbers, self.step.length)
            closings = [(end, int(numbers[end - 1])) for end in ends]

        start = 0
        seals = [(place, None) for place in self._seal_places(arrivals)]
        try:
            for place, closing in sorted([*seals, *closings], key=lambda event: event[0]):
                store.add(arrivals, numbers, start, place)
                start = place
                if closing is None:
                    self._seal_all()
                    hold_budget(store, self.windows, self.caches)
                elif self.step.timed:
                    yield from self.close_before(closing)
                else:
                    yield from self._close_full(closing)
        except MemoryBudgetError as error:
            if timing is None:
                for number in (number for end, number in closings if end == start):
                    yield from self._close_full(number)
                store.renumber()  # The intake has counted the whole batch towards its slides.
            error.taken = start if timing is None else int(timing.in_time[start - 1]) + 1
            self._count_in(arrivals, timing, error.taken, start)
            raise
        store.add(arrivals, numbers, start, len(numbers))
        self._count_in(arrivals, timing, len(baskets), len(numbers))

    def advance(self, stream_time: int) -> Iterator[Report]:
        """Let time pass with no transactions."""
        if self.step.timed and stream_time > self.counters.stream_time:
            self.counters.stream_time = stream_time
            yield from self.close_before((stream_time - self._grace) // self.step.length)

    def close_before(self, end: int) -> Iterator[Report]:
        """On a time clock: report the open slides before this one, passing over the empty."""
        if end <= self.first_open:
            return
        self._seal_all()
        groups = self._by_name()
        readers = [(window, series) for series in groups for window in self.windows]
        while self.first_open < end:
            due = [window.due_from(series, self.first_open) for window, series in readers]
            slide = min([end, *(each for each in due if each is not None)])
            if slide < end:
                for (window, series), each in zip(readers, due, strict=True):
                    if each == slide:
                        window.restart_if_empty(series, slide)
                        yield from window.close(series, slide)
                self._expire(groups, slide)
            self.first_open = min(slide + 1, end)
        for series in groups:
            emptied = [window.restart_if_empty(series, end) for window in self.windows]
            if all(emptied) and not series.panes:
                del self.store.series[series.group]
                for window in self.windows:
                    del window.progress[series.group]

    def preview(self, window: Window[Any, Any], group: str | None) -> Iterator[Report]:
        self.store.gather()
        series = self.store.series.get(group) or Series(group)
        return window.preview(series, self.counters.stream_time, self.first_open)

    def provisional(self, new_groups_only: bool) -> Iterator[Report]:
        for series in self._by_name():
            for window in self.windows:
                progress = window.progress_of(series)
                if series.position > progress.covered and not (
                    new_groups_only and progress.covered
                ):
                    for report in self.preview(window, series.group):
                        if report.position > progress.covered:
                            progress.covered = report.position
                            yield report

    def coverage(self) -> tuple[int, int]:
        """How many transactions no report has covered, and how many groups have had none."""
        intake, known = self.store.intake, self.store.series
        rows, groups = intake.waiting, sum(each not in known for each in intake.waiting_groups())
        for series in known.values():
            covered = min([window.progress_of(series).covered for window in self.windows])
            rows, groups = rows + series.position - covered, groups + (not covered)
        return rows, groups

    def _by_name(self) -> list[Series[Any]]:
        return sorted(self.store.gather(), key=lambda series: series.group or "")

    def _seal_all(self) -> None:
        for series in self.store.gather():
            self.windows[0].seal(series, self.first_open)

    def _close_full(self, number: int) -> Iterator[Report]:
        """On a count clock: report the slide that the group with this number has just filled."""
        series = self.store.draw(number)
        self.windows[0].seal(series, self.first_open)
        slide = series.position // self.step.length - 1
        for window in self.windows:
            yield from window.close(series, slide)
        self._expire([series], slide)

    def _oldest(self, slide: int) -> int:
        return min([window.oldest(slide) for window in self.windows])

    def _expire(self, groups: Sequence[Series[Any]], slide: int) -> None:
        oldest = self._oldest(slide)
        for series in groups:
            del series.panes[: place_of(oldest, series.panes)]

    def _follow_time(
        self, times: Int64s, stream_times: Int64s | None
    ) -> tuple[_Timing, list[tuple[int, int]]]:
        """Find the rows that are in time, and those among them before which slides close."""
        step = self.step.length
        now = np.maximum.accumulate(times if stream_times is None else stream_times)
        now = np.maximum(now, self.counters.stream_time)
        first_open = np.maximum((now - self._grace) // step, self.first_open)
        rows = np.flatnonzero(np.diff(first_open, prepend=self.first_open))
        opened = first_open[rows].tolist()
        oldest = [self._oldest(slide) for slide in (self.first_open, *opened)]
        runs = np.diff(rows, prepend=0, append=len(times))
        in_time = np.flatnonzero(times // step >= np.repeat(oldest, runs))
        closings = zip(in_time.searchsorted(rows).tolist(), opened, strict=True)
        return _Timing(times, now, in_time), list(closings)

    def _seal_places(self, arrivals: Arrivals) -> list[int]:
        rows, before, every = arrivals.rows, self.counters.volume, self._seal_every
        if (before + len(rows.items) + _ROW_VOLUME * rows.size) // every == before // every:
            return []
        volumes = before + rows.offsets + _ROW_VOLUME * np.arange(rows.size + 1)
        places: list[int] = (np.flatnonzero(np.diff(volumes // every)) + 1).tolist()
        return places

    def _count_in(self, arrivals: Arrivals, timing: _Timing | None, taken: int, kept: int) -> None:
        """Move past a batch's first `taken` rows, of which `kept` were in time."""
        counters = self.counters
        counters.volume += int(arrivals.rows.offsets[kept]) + _ROW_VOLUME * kept
        counters.too_late += taken - kept
        if timing is not None:
            counters.stream_time = int(timing.now[taken - 1])
            counters.newest = max(counters.newest, int(timing.times[:taken].max()))
