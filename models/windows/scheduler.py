"""Baskets into one store, and each window's reports out, as slides close."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from msgspec import Struct

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ..data.amounts import Lines
from ..data.quantities import NEVER, NO_TIME, milliseconds
from ..data.transactions import Transactions
from ..data.vocabulary import Vocabulary
from ..errors import MemoryBudgetError
from ..index.caches import Caches
from ..question import Question
from ..report import Report
from ..store.panes import Arrivals, place_of, rows_in
from ..store.store import Series, Store
from .budget import hold_budget, refuse_too_many_groups
from .corrections import new_versions, take_back_replaced
from .fading import FadingWindow
from .sliding import SlidingWindow
from .window import Window

ROW_VOLUME = 4  # A row's offset and time take as much room as this many items.


class Counters(Struct):
    """What is known of the stream as a whole."""

    stream_time: int = NO_TIME
    volume: int = 0
    """Rows and items so far."""
    too_late: int = 0
    too_early: int = 0


class Scheduler:
    """Its windows have the same slide and grace. A slide closes at its end plus the grace."""

    def __init__(self, views: Mapping[str, Question]) -> None:
        first = next(iter(views.values()))
        kind = FadingWindow if first.fades else SlidingWindow
        kept = {item for each in views.values() for item in each.kept_items}
        self.store, self.caches = Store(Vocabulary(first.exclude, kept)), Caches()
        self.windows: list[Window[Any, Any]] = [
            kind(view, each, self.store.vocabulary, self.caches) for view, each in views.items()
        ]
        self.slides = self.windows[0].slides
        self.counters = Counters()
        self.first_open = NO_TIME
        """On a time clock, the first slide that has not closed."""
        self.late: dict[str, Int64s] = {}
        """By view: which rows of the last batch came too late, if any did."""
        self._grace, self.budget = milliseconds(first.grace), first.max_memory
        # Whenever the stream has grown by this volume, all rows are sealed and the budget is held.
        self.seal_every = min(first.max_memory // 128, 2**22)

    def feed(
        self, baskets: Transactions, now: Int64s | None, chosen: Bools | None
    ) -> Iterator[Report]:
        """`now` is the stream's time at each basket, also at those that are not chosen.

        A `MemoryBudgetError` says how many baskets were taken.
        """
        store, size, self.late = self.store, len(baskets), {}
        closings: list[tuple[int, int]] = []
        store.tidy(self.caches.mark_used)
        for column in baskets.weights, baskets.versions:  # A zero in either is no transaction.
            if column is not None:
                chosen = column != 0 if chosen is None else (column != 0) & chosen
        if self.slides.timed:
            assert baskets.times is not None
            assert now is not None
            now = np.maximum(np.maximum.accumulate(now), self.counters.stream_time)
            chosen, closings = self._follow_time(baskets.times, now, chosen)
        kept = None if chosen is None or chosen.all() else np.flatnonzero(chosen)
        if baskets.keys is not None and not (store.keys or baskets.keys[chosen].any()):
            baskets = replace(baskets, keys=None, versions=None)  # There is nothing to delete.
        if baskets.versions is not None and chosen is not None:
            # A version that is not chosen still removes the one before.
            baskets, kept = replace(baskets, versions=baskets.versions * chosen), None
        elif kept is not None:
            baskets = baskets.take(kept)
            closings = [(int(kept.searchsorted(row)), slide) for row, slide in closings]
        rows = store.vocabulary.encode(baskets)
        weighted = (
            rows if baskets.weights is None else rows._replace(weights=baskets.weights.copy())
        )
        arrivals, numbers = Arrivals(weighted, baskets.times), store.intake.number(baskets)
        if any(window.settings.examples for window in self.windows):
            arrivals.origins = baskets.origins
        if self.windows[0].settings.value_field:
            arrivals.lines = Lines.of(baskets, store.vocabulary)
        add = self._add if baskets.keys is None else partial(self._correct, baskets)

        start = 0
        seals = [(place, None) for place in self._seal_places(arrivals)]
        try:
            for place, closing in sorted([*seals, *closings], key=lambda event: event[0]):
                yield from add(arrivals, numbers, start, place)
                start = place
                if closing is None:
                    self._seal_all()
                    hold_budget(store, self.windows, self.caches)
                else:
                    yield from self.close_before(closing)
        except MemoryBudgetError as error:
            error.taken = start if kept is None or not start else int(kept[start - 1]) + 1
            self._count_in(arrivals, start, now, error.taken)
            raise
        yield from add(arrivals, numbers, start, len(numbers))
        self._count_in(arrivals, len(numbers), now, size)
        if store.groups > 1:
            refuse_too_many_groups(store, self.budget, taken=size)

    def gather(self) -> Iterable[Series[Any]]:
        """Every series, with its rows as they now stand."""
        groups = self.store.gather()
        take_back_replaced(self.store, self.windows)
        return groups

    def advance(self, stream_time: int) -> Iterator[Report]:
        """Let time pass with no transactions."""
        if self.slides.timed and stream_time > self.counters.stream_time:
            self.counters.stream_time = stream_time
            yield from self.close_before(self.slides.of(stream_time - self._grace))

    def next_due(self) -> int:
        """When the first slide that needs a report begins. Ask only if one is about to close."""
        self._seal_all()
        readers = product(self.windows, self.store.series.values())
        due = {window.due_from(series, self.first_open) for window, series in readers}
        return min((self.slides.start(each) for each in due if each is not None), default=NEVER)

    def finish(self, reached: int, limit: int) -> Iterator[Report]:
        """Go on to the time reached, or to any later row within the limit. Set the others aside."""
        self._seal_all()
        counters, groups = self.counters, self.store.series.values()
        newest = (pane.newest for series in groups for pane in series.panes if pane.newest <= limit)
        counters.stream_time = max(counters.stream_time, reached, *newest)
        last = self.slides.of(counters.stream_time)
        for series in groups:
            waiting = slice(place_of(last + 1, series.panes), None)
            counters.too_early += rows_in(series.panes[waiting])
            series.position -= rows_in(series.panes[waiting])
            del series.panes[waiting]
        yield from self.close_before(last)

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
                self.store.keys.expire(series.group, NEVER)
                for window in self.windows:
                    del window.progress[series.group]

    def preview(
        self, window: Window[Any, Any], group: str | None, ending: bool = False
    ) -> Iterator[Report]:
        self.gather()
        series = self.store.series.get(group) or Series(group)
        return window.preview(series, self.counters.stream_time, self.first_open, ending)

    def provisional(self, new_groups_only: bool, ending: bool = False) -> Iterator[Report]:
        for series in self._by_name():
            for window in self.windows:
                progress = window.progress_of(series)
                if series.position > progress.covered and not (
                    new_groups_only and progress.covered
                ):
                    for report in self.preview(window, series.group, ending):
                        if report.position > progress.covered:
                            progress.covered = report.position
                            yield report

    def coverage(self) -> tuple[int, int]:
        """How many transactions no report has covered, and how many groups have had none."""
        if self.store.keys.replaced:
            self.gather()
        intake, known = self.store.intake, self.store.series
        rows, groups = intake.waiting, sum(each not in known for each in intake.waiting_groups())
        for series in known.values():
            covered = min([window.progress_of(series).covered for window in self.windows])
            rows, groups = rows + series.position - covered, groups + (not covered)
        return rows, groups

    def _add(self, arrivals: Arrivals, numbers: Int32s, start: int, end: int) -> Iterator[Report]:
        """On a count clock, close each slide that fills. A heavy row may fill several."""
        store, weights = self.store, arrivals.rows.weights
        while start < end and not self.slides.timed:
            own = None if weights is None else weights[start:end]
            row, left = store.intake.count_in(numbers[start:end], own, self.slides.length)
            if (row := start + row) == end:
                break
            if weights is not None:
                weights[row] -= left
            store.add(arrivals, numbers, start, row + 1)
            if weights is not None:
                weights[row] = left
            yield from self._close_full(int(numbers[row]))
            start = row + (not left)
        store.add(arrivals, numbers, start, end)

    def _correct(
        self, baskets: Transactions, arrivals: Arrivals, numbers: Int32s, start: int, end: int
    ) -> Iterator[Report]:
        for new, serials in new_versions(self.store, self.slides, baskets, numbers, start, end):
            rows = arrivals.take(new)
            rows.serials = serials
            yield from self._add(rows, numbers[new], 0, len(new))

    def _by_name(self) -> list[Series[Any]]:
        return sorted(self.gather(), key=lambda series: series.group or "")

    def _seal_all(self) -> None:
        for series in self.gather():
            self.windows[0].seal(series, self.first_open)

    def _close_full(self, number: int) -> Iterator[Report]:
        """On a count clock: report the slide that the group with this number has just filled."""
        series = self.store.draw(number)
        if self.store.keys.replaced:
            self.gather()
        self.windows[0].seal(series, self.first_open)
        slide = series.position // self.slides.length - 1
        for window in self.windows:
            yield from window.close(series, slide)
        self._expire([series], slide)

    def _oldest(self, slide: int) -> int:
        return min([each.oldest(slide) - each.settings.earlier_slides for each in self.windows])

    def _expire(self, groups: Sequence[Series[Any]], slide: int) -> None:
        oldest, keys = self._oldest(slide), self.store.keys
        horizon = min([window.horizon(slide) for window in self.windows]) if keys else 0
        for series in groups:
            keys.expire(series.group, horizon)
            del series.panes[: place_of(oldest, series.panes)]

    def _follow_time(
        self, times: Int64s, now: Int64s, chosen: Bools | None
    ) -> tuple[Bools | None, list[tuple[int, int]]]:
        """The chosen rows that are in time, and the rows before which slides close."""
        rows, opened = [], []
        if self.slides.of(int(now[-1]) - self._grace) > self.first_open:
            first_open = np.maximum(self.slides.of_each(now - self._grace), self.first_open)
            rows = np.flatnonzero(np.diff(first_open, prepend=self.first_open)).tolist()
            opened = first_open[rows].tolist()
        earliest, late = self.slides.of(int(times.min())), self.late
        for window in self.windows:
            oldest = [window.oldest(slide) for slide in (self.first_open, *opened)]
            if earliest < oldest[-1]:
                runs = np.diff([0, *rows, len(times)])
                past = self.slides.of_each(times) < np.repeat(oldest, runs)
                late[window.view] = np.flatnonzero(past if chosen is None else past & chosen)
        if len(late) == len(self.windows):
            chosen = np.ones(len(times), np.bool_) if chosen is None else chosen.copy()
            chosen[min(late.values(), key=len)] = False
        return chosen, list(zip(rows, opened, strict=True))

    def _seal_places(self, arrivals: Arrivals) -> list[int]:
        rows, before, every = arrivals.rows, self.counters.volume, self.seal_every
        if (before + len(rows.items) + ROW_VOLUME * rows.size) // every == before // every:
            return []
        volumes = before + rows.offsets + ROW_VOLUME * np.arange(rows.size + 1)
        places: list[int] = (np.flatnonzero(np.diff(volumes // every)) + 1).tolist()
        return places

    def _count_in(self, arrivals: Arrivals, kept: int, now: Int64s | None, taken: int) -> None:
        """Move past a batch's first `taken` rows, of which so many were kept."""
        counters = self.counters
        counters.volume += int(arrivals.rows.offsets[kept]) + ROW_VOLUME * kept
        counters.too_late += max([0, *(int(at.searchsorted(taken)) for at in self.late.values())])
        if self.slides.timed and now is not None and taken:
            counters.stream_time = int(now[taken - 1])
