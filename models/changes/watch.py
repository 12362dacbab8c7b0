"""The analysis behind `--changes`: a group's stored state, and what each slide does to it.

Slides are gathered into periods, and each new period is compared with those before it.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec import Struct, field

from ...gpu_kernels.arrays import Bools
from ..index.index import Index
from ..itemsets.genetic import NO_ITEMSETS, surprising_itemsets
from ..question import Question
from ..store.panes import SubWindow, of_slides, place_of, rows_in
from .bitmap_slice import MOST_PERIODS
from .change import NO_NEWS, News
from .clusters import Clusters
from .comparison import Comparison
from .hits import Hits, find_hits, followed_target
from .incidents import Incidents, Member
from .lookback import Lookback, rows_of
from .periods import LEAST_COUNT, Period, index_period
from .rates import RateSearch
from .review import Shared
from .rhythm import Episodes, Rhythm
from .timeline import Timeline
from .trends import Trends, TrendTable
from .volume import LEAST_VOLUME, Volume, follow_volume, settle_volume

_ENOUGH_ROWS = 128  # For a period to end before it has lasted its part of the window.
_PERIODS_IN_A_WINDOW = 5
_LONGEST_LOOKBACK = 64  # Periods.
_WINDOWS_TO_SETTLE = 4
_LEAST_TO_SETTLE = 32  # Slides.


class Watch(Struct, array_like=True):
    first_slide: int
    """Since when the window has not been empty."""
    bounds: list[int]
    """Each period has the slides from one bound up to the next. The last period is open."""
    members: list[Member]
    trends: Trends | None = None
    near_misses: list[tuple[str, ...]] = []
    episodes: Episodes = field(default_factory=dict)
    volume: Volume | None = None
    emptied: bool = False
    baseline_from: int | None = None
    """The slide before which supports were of another stream. A target's rate looks past it."""


class Closing(NamedTuple):
    """The end of a group's slide."""

    timeline: Timeline
    slide: int
    owner: tuple[str, str | None]
    """The view and the group."""
    whole: bool
    """False for the part of a slide with which the input ends."""
    last: bool
    """Whether the group is about to be dropped."""


_Kept = TypeVar("_Kept", Period, Hits)


class _ByPanes(dict[tuple[SubWindow, ...], _Kept]):
    """Something for each period."""

    @property
    def memory(self) -> int:
        return sum([each.memory for each in self.values()])

    def mark_used(self, used: Bools) -> None:
        """It has no ids but those of its panes."""


def find_changes(index: Index, settings: Question, watch: Watch, closing: Closing) -> News:
    """The index still has the slide that now leaves the window."""
    timeline, slide, owner, whole, last = closing
    slides, target = settings.slides, followed_target(settings)
    if watch.emptied:
        watch.first_slide, watch.bounds = slide, [slide]
    watch.emptied = not index.weight
    full = slide - watch.first_slide >= slides
    incidents = Incidents(watch.members, timeline, slide, owner, str(target) if target else None)
    rhythm = Rhythm(watch.episodes, timeline, slide)

    count = rows_in(of_slides(slide, slide, index.panes))
    if watch.volume is not None and whole:
        design_effect = partial(_design_effect, index, watch)
        follow_volume(watch.volume, count, incidents, rhythm, full, design_effect)
    elif watch.volume is None and timeline.timed and count >= LEAST_VOLUME:
        watch.volume = Volume(slide)  # This slide may have begun late, so it is not counted.
    if _end_period(index, watch, closing, slides):
        _compare(index, settings, watch, incidents, rhythm, full)
    if not watch.members:
        return NO_NEWS

    lasted = max(_WINDOWS_TO_SETTLE * slides, _LEAST_TO_SETTLE)
    for member in incidents.settle(slide + 1 if last else slide - lasted):
        if watch.volume is not None and member.measure == "volume":
            settle_volume(watch.volume, count)
    return incidents.news(horizon=slide - lasted)


def _design_effect(index: Index, watch: Watch, start: int) -> float:
    """That of clusters on the number of transactions from a slide on."""
    if watch.trends is None:
        return 1.0
    rows = rows_of(index.panes[place_of(start, index.panes) :], index.budget)
    clusters = Clusters(rows, TrendTable(watch.trends, index.vocabulary), index.vocabulary)
    return clusters.design_effect(np.ones(rows.size))


def _end_period(index: Index, watch: Watch, closing: Closing, slides: int) -> bool:
    """Gives whether one has ended that is large enough to show anything."""
    bounds, slide = watch.bounds, closing.slide
    while bounds[0] < slide - slides:
        bounds[:] = bounds[1:] or [slide - slides]
    rows = rows_in(of_slides(bounds[-1], slide, index.panes))
    lasted = slide + 1 - bounds[-1] >= slides // _PERIODS_IN_A_WINDOW or not closing.whole
    if rows < (1 if lasted else _ENOUGH_ROWS):
        return False
    bounds[:] = [*bounds[-_LONGEST_LOOKBACK:], slide + 1]
    return rows >= LEAST_COUNT or watch.trends is not None


def _compare(
    index: Index, settings: Question, watch: Watch, incidents: Incidents, rhythm: Rhythm, full: bool
) -> None:
    whole, slide, first = Lookback(index, watch.bounds), incidents.slide, watch.baseline_from
    lookback = whole if first is None else whole.since(first)
    periods = _periods(lookback, settings)
    if watch.trends is None and not len(periods[0].frequent):
        return
    watch.trends = watch.trends or Trends()
    table = TrendTable(watch.trends, index.vocabulary)
    rates = RateSearch(whole, _hits(whole, settings), len(periods)) if settings.target else None
    least_share = settings.share_in_force(periods[0].size * settings.slides)
    shared = Shared(settings, lookback, table, rhythm, incidents, rates, least_share)
    seeds = surprising_itemsets(index, settings, slide) if full else NO_ITEMSETS.itemsets

    comparison = Comparison(shared, periods, watch.near_misses, seeds)
    comparison.run(full)
    if (first := comparison.new_baseline()) is not None:
        watch.baseline_from = first
    table.store()
    if not watch.trends.periods % MOST_PERIODS:
        rhythm.tidy()


def _periods(lookback: Lookback, settings: Question) -> list[Period]:
    def indexed(age: int) -> Period:
        rows = lookback.rows(age)
        least = max(settings.threshold(rows.size, unit=1 / settings.slides), LEAST_COUNT)
        return index_period(rows, lookback.vocabulary.universe, least)

    return _kept(lookback, "periods", min(len(lookback), MOST_PERIODS), indexed)


def _hits(lookback: Lookback, settings: Question) -> list[Hits]:
    def found(age: int) -> Hits:
        return find_hits(lookback.panes(age), lookback.vocabulary.names, settings)

    return _kept(lookback, "hits", len(lookback), found)


def _kept(lookback: Lookback, key: str, periods: int, make: Callable[[int], _Kept]) -> list[_Kept]:
    """For each of the newest periods, what the cache has or else what is made from its age."""
    index = lookback.index
    before: _ByPanes[_Kept] = index.cached(key, _ByPanes, always=True)
    now: _ByPanes[_Kept] = _ByPanes()
    for age in range(periods):
        panes = lookback.panes(age)
        now[panes] = before.get(panes) or make(age)
    index.cache[key] = now
    return list(now.values())
