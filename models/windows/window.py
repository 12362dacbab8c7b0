"""What the sliding and the fading window share: when each group is reported, and as of when."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

from ...gpu_kernels.arrays import Int64s
from ..causes.differences import find_differences
from ..changes.change import NO_NEWS, News
from ..data.quantities import NO_TIME, iso_time
from ..data.vocabulary import Vocabulary
from ..index.caches import Caches
from ..index.device import Device
from ..index.index import Index
from ..question import Question
from ..report import Report
from ..store.keys import Version
from ..store.panes import (
    Arrivals,
    PaneT,
    insert_pane,
    join_arrivals,
    place_of,
    rows_in,
    runs_by,
    up_to,
)
from ..store.store import Series
from .slides import slides_of

# Fewer items than this are mined afresh each time, so that a small group keeps no tables.
_WORTH_TRACKING = 2**14


class Progress(Struct, tag=True, array_like=True):
    """How far a window has come in one group."""

    covered: int = 0
    """How many of the group's transactions some report has covered."""
    seq: int = 0
    slide: int = NO_TIME
    """The last slide that got a final report."""
    newest: int = NO_TIME
    """The newest event time in any final report."""
    awake: bool = False
    """Whether the next slide is reported even if it has no transactions."""


class Moment(NamedTuple):
    """What a report is to cover."""

    slide: int
    now: int
    """A position or a time, as the clock has it: the slide's end, if it is over."""
    seq: int
    final: bool


class Coverage(Struct):
    """What a window covers at a moment."""

    index: Index
    start: int | None
    end: int
    version: Hashable = None
    """Changes whenever the way to read a pane does."""
    error: float = 0.0
    sampled: bool = False


ProgressT = TypeVar("ProgressT", bound=Progress)


class Window(ABC, Generic[PaneT, ProgressT]):
    """Picks the panes of each report, for every group."""

    progress_type: type[ProgressT]

    def __init__(
        self, view: str, settings: Question, vocabulary: Vocabulary, caches: Caches
    ) -> None:
        self.view, self.settings = view, settings
        self.slides = slides_of(settings.step, settings.time_zone)
        """The gaps between fading reports are called slides too."""
        self.vocabulary = vocabulary
        self.progress: dict[str | None, ProgressT] = {}
        self._caches = caches
        self._device = Device(settings.device)

    def progress_of(self, series: Series[PaneT]) -> ProgressT:
        if series.group not in self.progress:
            self.progress[series.group] = self.progress_type()
        return self.progress[series.group]

    def seal(self, series: Series[PaneT], first_open: int) -> None:
        """Make panes of the arrivals.

        This happens at points that the stream alone decides, so the panes do not depend on batch
        sizes, checkpoints or provisional reports.
        """
        for pane in self._cut(series, first_open):
            insert_pane(series.panes, pane)
        series.arrivals.clear()

    def close(self, series: Series[PaneT], slide: int) -> Iterator[Report]:
        """The slide's final report. Its transactions have been sealed."""
        progress = self.progress_of(series)
        if self._has_nothing_new(series, slide):
            return iter(())
        progress.seq, progress.slide = progress.seq + 1, slide
        moment = Moment(slide, self.slides.start(slide + 1), progress.seq, final=True)
        coverage = self._close(series, moment)
        progress.newest = _newest(progress, coverage.index.panes)
        progress.covered = max(progress.covered, _position(series, series.panes, slide))
        return self._report(series, progress, series.panes, moment, coverage, closing=True)

    def preview(
        self, series: Series[PaneT], stream_time: int, first_open: int, ending: bool = False
    ) -> Iterator[Report]:
        """A report as of now, which changes no later one. `ending` is for the input's end."""
        panes, step = series.panes.copy(), self.slides
        for pane in self._cut(series, first_open):
            insert_pane(panes, pane)
        progress = self.progress.get(series.group) or self.progress_type()
        if step.timed:
            waiting = min((each.slide for each in panes if each.slide >= first_open), default=None)
            slide = 0 if stream_time == NO_TIME else step.of(stream_time)
            # Rows that are ahead of the stream's time are shown only if there is nothing else.
            if waiting is not None and (stream_time == NO_TIME or not progress.awake):
                slide = waiting if stream_time == NO_TIME else max(slide, waiting)
            due = first_open if progress.awake else slide if waiting is None else waiting
            newest = _newest(progress, up_to(slide, panes))
            now = max(stream_time, step.start(slide), newest)
            moment = Moment(slide, now, progress.seq + 1 + slide - due, final=False)
        else:
            slide = max(series.position - 1, 0) // step.length
            closed = series.position == (slide + 1) * step.length
            moment = Moment(slide, series.position, progress.seq + (not closed), closed)
        coverage = self._cover(panes, progress, moment)
        return self._report(series, progress, panes, moment, coverage, ending=ending)

    def take_back(self, series: Series[PaneT], versions: Sequence[Version]) -> None:
        """Take out the rows of versions that were replaced or deleted."""
        waiting = join_arrivals(series.arrivals) if series.arrivals else None
        if waiting and waiting.serials is not None:
            gone = np.isin(waiting.serials, [each.serial for each in versions])
            found = set(waiting.serials[gone].tolist())
            versions = [each for each in versions if each.serial not in found]
            series.arrivals = [] if gone.all() else [waiting.take(np.flatnonzero(~gone))]
        self._take_back_sealed(series, versions)

    def horizon(self, slide: int) -> int:
        """The oldest slide whose rows can still matter after this one has closed."""
        return self.oldest(slide + 1) - self.settings.earlier_slides

    def restart_if_empty(self, series: Series[PaneT], slide: int) -> bool:
        """Whether or not its later rows have come yet, an emptied group numbers reports anew."""
        progress = self.progress_of(series)
        if series.group is None or progress.awake or not self._forget(series, slide):
            return False
        self._caches.take((self, series.group))
        progress.seq, progress.newest = 0, NO_TIME
        return True

    @abstractmethod
    def due_from(self, series: Series[PaneT], slide: int) -> int | None:
        """The first slide from this one on that gets a report, if no more transactions come."""

    @abstractmethod
    def oldest(self, slide: int) -> int:
        """The oldest slide whose rows still count in the report on this one."""

    @abstractmethod
    def _forget(self, series: Series[PaneT], slide: int) -> bool:
        """Let go of all that was reported, if none of it can matter from this slide on."""

    @abstractmethod
    def _make_pane(self, slide: int, arrivals: Arrivals, position: int, first_open: int) -> PaneT:
        """`position` is the group's, just after these rows."""

    @abstractmethod
    def _take_back_sealed(self, series: Series[PaneT], versions: Sequence[Version]) -> None: ...

    @abstractmethod
    def _close(self, series: Series[PaneT], moment: Moment) -> Coverage: ...

    @abstractmethod
    def _cover(self, panes: Sequence[PaneT], progress: ProgressT, moment: Moment) -> Coverage: ...

    def _has_nothing_new(self, series: Series[PaneT], slide: int) -> bool:
        return False

    def _changes(self, series: Series[PaneT], index: Index, moment: Moment) -> News:
        return NO_NEWS

    def _slides_of(self, times: Int64s, first_open: int) -> Int64s:
        return self.slides.of_each(times)

    def _worth_tracking(self, items: Iterable[int]) -> bool:
        """Given how many items each pane has."""
        least = max(_WORTH_TRACKING, self.vocabulary.universe // 2)
        return any(so_far >= least for so_far in accumulate(items))

    def _cut(self, series: Series[PaneT], first_open: int) -> list[PaneT]:
        if not series.arrivals:
            return []
        arrivals = join_arrivals(series.arrivals)
        if (times := arrivals.times) is None or not self.slides.timed:
            slide = (series.position - 1) // self.slides.length
            return [self._make_pane(slide, arrivals, series.position, NO_TIME)]
        slides = self._slides_of(times, first_open)
        if (slides == slides[0]).all():
            return [self._make_pane(int(slides[0]), arrivals, series.position, first_open)]
        return [
            self._make_pane(int(slides[run[0]]), arrivals.take(run), series.position, first_open)
            for run in runs_by(slides)
        ]

    def _report(
        self,
        series: Series[PaneT],
        progress: ProgressT,
        panes: Sequence[PaneT],
        moment: Moment,
        coverage: Coverage,
        closing: bool = False,
        ending: bool = False,
    ) -> Iterator[Report]:
        """One report, whose analyses have the group's cache until the next thing is asked for."""
        index, owner = coverage.index, (self, series.group)
        version = coverage.version, index.incremental
        index.cache, index.device = self._caches.take(owner, version), self._device
        index.kept, index.budget = self._caches.memory, self.settings.max_memory
        name = iso_time if self.slides.timed else int
        newest = progress.newest if closing else _newest(progress, up_to(moment.slide, panes))
        worth_keeping = closing or index.incremental or bool(index.cache)
        try:
            news = self._changes(series, index, moment) if closing or ending else NO_NEWS
            if self.settings.gives_differences and (moment.final or not self.settings.window):
                news = News(find_differences(index, self.settings))
            yield Report(
                view=self.view,
                miner=self.settings.miner,
                group=series.group,
                seq=moment.seq,
                time=None if newest == NO_TIME else iso_time(newest),
                final=moment.final,
                start=None if coverage.start is None else name(coverage.start),
                end=name(coverage.end),
                position=_position(series, panes, moment.slide),
                total=index.total,
                error=coverage.error,
                changes=news.changes,
                ended=news.ended,
                settings=self.settings,
                _sampled=coverage.sampled,
                _index=index,
            )
            if worth_keeping:
                self._caches.keep(owner, version, index.cache)
        finally:
            index.detach()


def newest_of(arrivals: Arrivals) -> int:
    return NO_TIME if arrivals.times is None else int(arrivals.times.max())


def _position(series: Series[PaneT], panes: Sequence[PaneT], slide: int) -> int:
    return series.position - rows_in(panes[place_of(slide + 1, panes) :])


def _newest(progress: Progress, panes: Sequence[PaneT]) -> int:
    """Only the last slide is read: earlier panes are older, or `progress` has seen them."""
    last = panes[place_of(panes[-1].slide, panes) :] if panes else ()
    return max([progress.newest, *(pane.newest for pane in last)])
