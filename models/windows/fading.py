"""The fading window of Dai and Chen: a pattern tree in panes, pruned at the end of each gap."""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ..data.amounts import Lines
from ..data.marks import mined_part
from ..data.quantities import NO_TIME
from ..data.rows import Rows
from ..index.index import Index
from ..question import Question
from ..store.keys import Version
from ..store.panes import Arrivals, by_slide, place_of, up_to
from ..store.pattern_tree import TreePane, grow_tree
from ..store.store import Series
from .thinning import merge_small, sampling_level, thin, thin_lines, thinning_error
from .window import Coverage, Moment, Progress, Window, newest_of

_PRUNED_SHARE = 0.01  # Of the threshold: the most density that pruning may have dropped.
_FORGOTTEN = 1e-12  # A group this faint changes no later support by a digit that is compared.
_FRESH_BITS, _MOST_BITS = 45, 61  # The total weight's size, when a scale is chosen and at most.


class Scale(NamedTuple):
    """Densities as integers, so that the search compares them exactly.

    A transaction at tick `anchor` weighs `2 ** exponent`, and later ones weigh more. Weights then
    stay as they are while time passes, until their sum nears what an integer holds.
    """

    anchor: int
    exponent: int

    def bits_at(self, tick: int, settings: Question) -> float:
        return self.exponent + (tick - self.anchor) * settings.halvings_per_tick


class FadingProgress(Progress):
    dropped: float = 0.0
    """The density of all that was pruned, as of `updated`."""
    updated: int = 0
    scale: Scale | None = None
    thinnings: int = 0
    replaced: dict[int, float] = {}  # noqa: RUF012
    """By slide: at most the density, at its end, of the replaced rows that the tree still has."""


class FadingWindow(Window[TreePane, FadingProgress]):
    progress_type = FadingProgress

    def due_from(self, series: Series[TreePane], slide: int) -> int | None:
        progress, panes = self.progress_of(series), series.panes
        if progress.awake:
            return slide
        unseen = place_of(progress.slide + 1, panes)
        return max(panes[unseen].slide, slide) if unseen < len(panes) else None

    def oldest(self, slide: int) -> int:
        return NO_TIME

    def horizon(self, slide: int) -> int:
        halvings = self.slides.length * self.settings.halvings_per_tick
        return slide + math.floor(math.log2(_FORGOTTEN) / halvings)

    def shrink(self, series: Series[TreePane], size: int) -> None:
        """Merge panes, and if the tree still takes more than `size` bytes, thin it."""
        settings, vocabulary, progress = self.settings, self.vocabulary, self.progress_of(series)
        self._caches.take((self, series.group))
        # Panes that have been reported may be merged with each other, and the rest by slide.
        runs: defaultdict[int, deque[TreePane]] = defaultdict(deque)
        for pane in series.panes:
            runs[max(pane.slide, progress.slide)].append(pane)
        panes: list[TreePane] = []
        series.panes = panes
        for run in runs.values():
            panes += merge_small(settings, vocabulary, run, size)
        now = max((pane.updated for pane in panes), default=0)
        lines = sum(pane.lines.memory for pane in panes if pane.lines)
        tree = series.memory - lines
        if lines > (room := max(size - tree, size // 2)):
            progress.thinnings += 1
            panes[:] = thin_lines(settings, panes, now, room / lines, progress.thinnings)
        if tree > (room := size - min(lines, size // 2)):
            level = sampling_level(settings, panes, now, room / tree)
            for place, pane in enumerate(panes):
                progress.thinnings += 1
                panes[place] = thin(settings, vocabulary, pane, level, now, progress.thinnings)

    def _forget(self, series: Series[TreePane], slide: int) -> bool:
        progress = self.progress_of(series)
        seen = up_to(progress.slide, series.panes)
        if self._density(seen, progress, self.slides.start(slide)) >= _FORGOTTEN:
            return False
        del series.panes[: len(seen)]
        progress.dropped = 0.0
        progress.replaced = {at: each for at, each in progress.replaced.items() if at >= slide}
        return True

    def _slides_of(self, times: Int64s, first_open: int) -> Int64s:
        """A late event joins the open gap, with the density that it has by now."""
        return np.maximum(super()._slides_of(times, first_open), first_open)

    def _make_pane(
        self, slide: int, arrivals: Arrivals, position: int, first_open: int
    ) -> TreePane:
        rows, rate = arrivals.rows, self.settings.halvings_per_tick
        weights: Any = 1 if rows.weights is None else rows.weights
        if self.slides.timed and arrivals.times is not None:
            ticks = arrivals.times
        elif rows.weights is None:
            ticks = np.arange(position - rows.size + 1, position + 1)
        else:  # A row's transactions come one after another, and the earlier have faded more.
            ticks = position - rows.total + np.cumsum(weights)
            weights = np.expm1(-math.log(2) * rate * weights) / math.expm1(-math.log(2) * rate)
        updated = int(ticks.max())
        densities = np.exp2((ticks - updated) * rate) * weights
        tree = grow_tree(Rows(rows.offsets, rows.items), densities, self.vocabulary)
        size, newest = rows.total, newest_of(arrivals)
        lines = arrivals.lines and arrivals.lines.times(densities)
        return TreePane(slide, size, newest, *tree, float(densities.sum()), updated, lines=lines)

    def _take_back_sealed(self, series: Series[TreePane], versions: Sequence[Version]) -> None:
        """A tree cannot give a row back, so all that the row may weigh goes into the error."""
        replaced = self.progress_of(series).replaced
        for version in versions:
            replaced[version.slide] = replaced.get(version.slide, 0) + version.weight

    def _replaced(self, progress: FadingProgress, slide: int, tick: int) -> float:
        """The most that the replaced rows up to this slide weigh, if none is after the tick."""
        return sum(
            weight * self.settings.fade(max(tick - self.slides.start(own + 1), 0))
            for own, weight in sorted(progress.replaced.items())
            if own <= slide
        )

    def _merge_replaced(self, progress: FadingProgress, slide: int) -> None:
        if merged := self._replaced(progress, slide, self.slides.start(slide + 1)):
            later = {own: weight for own, weight in progress.replaced.items() if own > slide}
            progress.replaced = {slide: merged} | later

    def _close(self, series: Series[TreePane], moment: Moment) -> Coverage:
        progress = self.progress_of(series)
        self._prune(series, progress, moment.slide)
        progress.scale = self._scale_for(up_to(moment.slide, series.panes), progress)
        coverage = self._cover(series.panes, progress, moment)
        # In a silence supports stand still, so reports end once not one transaction is left.
        # A group's end sooner, once it is too faint for any itemset.
        progress.awake = coverage.index.total >= self.settings.least_reported(series.group)
        return coverage

    def _prune(self, series: Series[TreePane], progress: FadingProgress, slide: int) -> None:
        """Drop the oldest gaps, whose paths are the lightest, as far as the error allows."""
        settings, panes = self.settings, up_to(slide, series.panes)
        latest = max(pane.updated for pane in panes)
        self._merge_replaced(progress, self.slides.of(latest) - 1)
        threshold = float(settings.least_share) * self._density(panes, progress, latest)
        allowed = _PRUNED_SHARE * (threshold or settings.least_count)
        for gap in by_slide(up_to(panes[-1].slide - 1, panes)):
            dropped = self._density(gap, progress, latest)
            if dropped > allowed or any(pane.updated == latest for pane in gap):
                break
            progress.dropped, progress.updated = dropped, latest
            del series.panes[: len(gap)]

    def _density(self, panes: Sequence[TreePane], progress: FadingProgress, tick: int) -> float:
        """Of these panes and of all that was pruned."""
        fade = self.settings.fade
        density = progress.dropped and progress.dropped * fade(tick - progress.updated)
        return density + sum([pane.density * fade(tick - pane.updated) for pane in panes])

    def _scale_for(self, panes: Sequence[TreePane], progress: FadingProgress) -> Scale:
        latest, scale = max(pane.updated for pane in panes), progress.scale
        bits = math.log2(max(self._density(panes, progress, latest), _FORGOTTEN))
        if scale and _FRESH_BITS - 2 < bits + scale.bits_at(latest, self.settings) < _MOST_BITS:
            return scale
        return Scale(latest, _FRESH_BITS - math.ceil(bits))

    def _cover(
        self, panes: Sequence[TreePane], progress: FadingProgress, moment: Moment
    ) -> Coverage:
        settings, panes = self.settings, up_to(moment.slide, panes)
        if not panes:
            return Coverage(Index((), TreePane.paths, self.vocabulary, 0, 0, 1.0), None, moment.now)
        scale, latest = self._scale_for(panes, progress), max(pane.updated for pane in panes)
        density = self._density(panes, progress, latest)
        # Kish's effective sample size, on the safe side: no weight in a pane is above one.
        squares = [(p.density + p.variance) * settings.fade(latest - p.updated) ** 2 for p in panes]
        index = Index(
            panes,
            partial(_weighted_paths, settings, scale),
            self.vocabulary,
            weight=round(density * 2 ** scale.bits_at(latest, settings)),
            observations=density**2 / max(sum(squares), _FORGOTTEN),
            # A very long silence is cut short, so that densities stay above zero.
            unit=2 ** min(scale.bits_at(moment.now, settings), 900),
            incremental=self._worth_tracking(len(pane.nodes) for pane in panes),
            read_lines=partial(_weighted_lines, settings, scale),
        )
        if self.vocabulary.has_kept:  # A cache would outlive the names that tell what is kept.
            read, names = index.read, self.vocabulary.names
            index.read, index.read_records = lambda pane: mined_part(read(pane), names), read
            index.incremental = False
        strayed = thinning_error(settings, panes, latest)
        replaced = self._replaced(progress, moment.slide, latest)
        error = min((self._density((), progress, latest) + strayed + replaced) / density, 1.0)
        return Coverage(index, None, moment.now, scale, error, sampled=strayed > 0)


def _weighted_lines(settings: Question, scale: Scale, pane: TreePane) -> Lines | None:
    return pane.lines and pane.lines.times(2 ** scale.bits_at(pane.updated, settings))


def _weighted_paths(settings: Question, scale: Scale, pane: TreePane) -> Rows:
    weights = np.rint(pane.densities * 2 ** scale.bits_at(pane.updated, settings))
    return pane.paths()._replace(weights=np.maximum(weights.astype(np.int64), 1))
