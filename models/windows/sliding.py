"""The nested sliding window of Zhou, Han and Guo: a ring of sub-windows, whose oldest expires."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..changes.change import NO_NEWS, News
from ..changes.timeline import Timeline
from ..changes.watch import Closing, Watch, find_changes
from ..data.marks import mined_part
from ..index.index import Index
from ..store.keys import Version
from ..store.panes import (
    BYTES,
    RECORDS,
    ROWS,
    Arrivals,
    PaneContents,
    SubWindow,
    compacted,
    of_slides,
    place_of,
    rows_in,
)
from ..store.spill import bundle_bytes
from ..store.store import Series
from .window import Coverage, Moment, Progress, Window, newest_of


class WindowProgress(Progress):
    watch: Watch | None = None
    total: int = 0
    """In the last final report."""


class SlidingWindow(Window[SubWindow, WindowProgress]):
    progress_type = WindowProgress

    @cached_property
    def _length(self) -> int:
        return self.settings.slides

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.slides)

    def due_from(self, series: Series[SubWindow], slide: int) -> int | None:
        if self.progress_of(series).awake:
            return slide
        panes = series.panes
        first = place_of(self.oldest(slide), panes)
        return max(panes[first].slide, slide) if first < len(panes) else None

    def oldest(self, slide: int) -> int:
        return self.slides.oldest(slide, self._length)

    def _forget(self, series: Series[SubWindow], slide: int) -> bool:
        return True

    def _has_nothing_new(self, series: Series[SubWindow], slide: int) -> bool:
        """A group that is too small for any itemset is reported only when its total changes."""
        total = self.progress_of(series).total
        if not 0 < total < self.settings.least_reported(series.group):
            return False
        covered = of_slides(self.oldest(slide), slide, series.panes)
        return rows_in(covered) == total and covered[-1].slide < slide

    def _make_pane(
        self, slide: int, arrivals: Arrivals, position: int, first_open: int
    ) -> SubWindow:
        return self._kept_apart(PaneContents.of(slide, newest_of(arrivals), arrivals, first_open))

    def _kept_apart(self, pane: PaneContents) -> SubWindow:
        if self.vocabulary.has_kept:
            mined = mined_part(pane.rows, self.vocabulary.names)
            pane.rows, pane.with_kept = mined, None if mined is pane.rows else pane.rows
        return SubWindow.of(pane)

    def _take_back_sealed(self, series: Series[SubWindow], versions: Sequence[Version]) -> None:
        serials, slides = [each.serial for each in versions], {each.slide for each in versions}
        panes, gone = [], np.array(serials, np.int64)
        for pane in series.panes:
            if pane.serials is not None and (pane.slide in slides or not self.slides.timed):
                kept = np.flatnonzero(~np.isin(pane.serials, gone))
                if len(kept) < len(pane.serials):
                    rest = pane.contents.arrivals.take(kept)
                    pane = self._kept_apart(
                        PaneContents.of(pane.slide, pane.newest, rest, pane.sealed_in)
                    )
            panes += [pane] if pane.size else []
        series.panes = panes

    def _close(self, series: Series[SubWindow], moment: Moment) -> Coverage:
        panes, progress = series.panes, self.progress_of(series)
        own = slice(place_of(moment.slide, panes), place_of(moment.slide + 1, panes))
        if own.stop - own.start > 1:
            panes[own] = compacted(panes[own], bundle_bytes(self.settings.max_memory))
        coverage = self._cover(panes, progress, moment)
        progress.total = coverage.index.weight
        progress.awake = progress.total > 0
        return coverage

    def _cover(
        self, panes: Sequence[SubWindow], progress: WindowProgress, moment: Moment
    ) -> Coverage:
        step = self.slides
        oldest = self.oldest(moment.slide)
        covered = of_slides(oldest, moment.slide, panes)
        against = self.settings.against
        total = rows_in(covered) if against is None else sum(each.total for each in covered)
        tracked = self._length > 1 and self._worth_tracking(pane.length for pane in covered)
        index = Index(covered, ROWS, self.vocabulary, total, total, incremental=tracked)
        index.read_records = RECORDS
        if against is not None:
            index.earlier = of_slides(oldest - self.settings.earlier_slides, oldest - 1, panes)
        index.bytes = sum(map(BYTES, covered)) + sum(map(BYTES, index.earlier))
        index.read_lines, index.read_origins = SubWindow.weighted_lines, SubWindow.origins
        if step.timed:
            return Coverage(index, step.start(oldest), step.start(moment.slide + 1))
        return Coverage(index, max(step.start(oldest), 0), moment.now)

    def _changes(self, series: Series[SubWindow], index: Index, moment: Moment) -> News:
        progress, slide = self.progress_of(series), moment.slide
        if not self.settings.changes or self.settings.gives_differences:
            progress.watch = None
            return NO_NEWS
        dropped = series.group is not None and not index.weight
        if moment.final:
            watch = progress.watch or Watch(slide, [slide], [])
            progress.watch = None if dropped else watch
        elif progress.watch is not None and slide > progress.slide:
            watch = deepcopy(progress.watch)
        else:
            return NO_NEWS
        # What leaves may hold late rows that only a longer window over the same panes has taken.
        leaving = of_slides(self.oldest(slide - 1), self.oldest(slide) - 1, series.panes)
        panes = [*(each for each in leaving if each.sealed_in < slide), *index.panes]
        closing = Closing(self._timeline, slide, (self.view, series.group), moment.final, dropped)
        return find_changes(replace(index, panes=panes), self.settings, watch, closing)
