"""The nested sliding window of Zhou, Han and Guo: a ring of sub-windows, whose oldest expires."""

from collections.abc import Sequence
from dataclasses import replace

from ...gpu_kernels.arrays import Int64s
from ..changes.change import Change
from ..changes.watch import Watch, find_changes
from ..data.rows import Rows
from ..index.index import Index
from ..store.panes import ROWS, SubWindow, join_sub_windows, of_slides, place_of, rows_in
from ..store.store import Series
from .window import Coverage, Moment, Progress, Window


class WindowProgress(Progress):
    watch: Watch | None = None


class SlidingWindow(Window[SubWindow, WindowProgress]):
    miner = "window"
    progress_type = WindowProgress

    def due_from(self, series: Series[SubWindow], slide: int) -> int | None:
        if self.progress_of(series).awake:
            return slide
        panes = series.panes
        first = place_of(self.oldest(slide), panes)
        return max(panes[first].slide, slide) if first < len(panes) else None

    def oldest(self, slide: int) -> int:
        return slide - self.settings.slides + 1

    def _forget(self, series: Series[SubWindow], slide: int) -> bool:
        return True

    def _make_pane(self, slide: int, rows: Rows, ticks: Int64s, newest: int) -> SubWindow:
        return SubWindow(slide, rows.size, newest, rows)

    def _close(self, series: Series[SubWindow], moment: Moment) -> Coverage:
        panes, progress = series.panes, self.progress_of(series)
        own = slice(place_of(moment.slide, panes), place_of(moment.slide + 1, panes))
        if own.stop - own.start > 1:
            panes[own] = [join_sub_windows(panes[own])]
        coverage = self._cover(panes, progress, moment)
        progress.awake = coverage.index.weight > 0
        return coverage

    def _cover(
        self, panes: Sequence[SubWindow], progress: WindowProgress, moment: Moment
    ) -> Coverage:
        slides, step = self.settings.slides, self.step
        oldest = self.oldest(moment.slide)
        covered = of_slides(oldest, moment.slide, panes)
        total = rows_in(covered)
        tracked = slides > 1 and self._worth_tracking(len(pane.ids) for pane in covered)
        index = Index(covered, ROWS, self.vocabulary, total, total, incremental=tracked)
        if step.timed:
            return Coverage(index, oldest * step.length, (moment.slide + 1) * step.length)
        return Coverage(index, moment.now - total, moment.now)

    def _changes(self, series: Series[SubWindow], index: Index, slide: int) -> tuple[Change, ...]:
        progress, settings = self.progress_of(series), self.settings
        watch, progress.watch = progress.watch or Watch(slide, [slide], []), None
        if not settings.changes:
            return ()
        if progress.awake:
            progress.watch = watch
        with_leaving = replace(index, panes=of_slides(self.oldest(slide - 1), slide, series.panes))
        return find_changes(with_leaving, settings, watch, slide)
