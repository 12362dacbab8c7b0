"""Change detection by sequential covering, which reports each change in a window once.

Slides are gathered into periods, and each new period is compared with the few before it. The
transactions that hold an itemset already reported are left out of the comparison, on both sides.
So its subsets and supersets have nothing left to show, while other changes still stand out.
"""

from itertools import pairwise

import numpy as np
from msgspec import Struct

from ...gpu_kernels.arrays import Bools, Int32s, Words
from ...gpu_kernels.bitmap import NO_ITEM
from ..data.rows import DROPPED, join_rows
from ..data.vocabulary import Vocabulary
from ..index.index import Index
from ..itemsets.genetic import surprising_itemsets
from ..question import Question
from ..store.panes import SubWindow, of_slides, rows_in
from .bitmap_slice import MOST_PERIODS, count_known, share_left_out, slice_bitmap
from .change import Change
from .completion import CompletedChange, complete_change
from .follow_up import TURNED, follow_up
from .periods import Period, index_period
from .search import LONGEST, strongest_change

_ENOUGH_ROWS = 128  # For a period to end before it has lasted its part of the window.
_PERIODS_IN_A_WINDOW = 5
_LEAST_COUNT = 7  # In a period. A change in something rarer is hardly ever significant.
_MOST_BEGINNINGS = 5  # In a period. Others that last are reported in the next.
_MOST_INCIDENTS = 100
_MOST_LEFT_OUT = 0.3  # Past this share the stream is another, and the baseline starts again.


class Incident(Struct, array_like=True):
    """A change that has been reported. It has names, since ids are given away."""

    items: tuple[str, ...]
    rising: bool
    slide: int
    """When it was last seen to be under way."""
    count: int
    size: int
    """Its count at the time, and out of how many."""


class Watch(Struct, array_like=True):
    """What a group has to remember to report its changes."""

    first_slide: int
    bounds: list[int]
    """Each period has the slides from one bound up to the next. The last period is open."""
    incidents: list[Incident]


class _Periods(dict[tuple[SubWindow, ...], Period]):
    """The index of each period, by its panes."""

    @property
    def memory(self) -> int:
        return sum(period.memory for period in self.values())

    def mark_used(self, used: Bools) -> None:
        """It has no ids but those of its panes."""


def find_changes(index: Index, settings: Question, watch: Watch, slide: int) -> tuple[Change, ...]:
    """The changes at a slide's end. The index still has the slide that now leaves the window."""
    slides, bounds, panes = settings.slides, watch.bounds, index.panes
    while bounds[0] < slide - slides:
        bounds[:] = bounds[1:] or [slide - slides]
    rows = rows_in(of_slides(bounds[-1], slide, panes))
    lasted = slide + 1 - bounds[-1] >= slides // _PERIODS_IN_A_WINDOW
    if rows < (1 if lasted else _ENOUGH_ROWS):
        return ()
    bounds[:] = [*bounds[-MOST_PERIODS:], slide + 1]
    if slide - watch.first_slide < slides or len(bounds) < 3:
        return ()

    runs = [tuple(of_slides(start, end - 1, panes)) for start, end in pairwise(bounds)]
    kept = index.cached("periods", _Periods, always=True)
    index.cache["periods"] = periods = _Periods(
        (run, kept.get(run) or _period(run, index, settings)) for run in reversed(runs)
    )
    if not any(len(period.frequent) for period in periods.values()):
        return ()
    horizon = min(bounds[0], slide - slides)
    watch.incidents = [each for each in watch.incidents if each.slide >= horizon]
    seeds = surprising_itemsets(index, settings, slide)
    return _Comparison(index.vocabulary, settings, watch, [*periods.values()], seeds).changes()


def _period(run: tuple[SubWindow, ...], index: Index, settings: Question) -> Period:
    rows = join_rows(list(map(index.read, run)))
    least = settings.threshold(rows.size, unit=1 / settings.slides)
    return index_period(rows, index.vocabulary.universe, max(least, _LEAST_COUNT))


class _Comparison:
    """The newest period against the ones before."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        settings: Question,
        watch: Watch,
        periods: list[Period],
        seeds: Int32s,
    ) -> None:
        self._vocabulary, self._settings = vocabulary, settings
        self._watch = watch
        self._seeds = seeds
        self._slide = watch.bounds[-1] - 1
        self._size = periods[0].size
        self._least_share = settings.share_in_force(self._size * settings.slides)
        self._known = self._ids([incident.items for incident in watch.incidents])
        self._bitmap = slice_bitmap(periods, vocabulary.hashes, self._known, seeds)

    def changes(self) -> tuple[Change, ...]:
        watch, bitmap = self._watch, self._bitmap
        uncovered = bitmap.all_rows.copy()
        changes = self._follow_incidents(uncovered) if watch.incidents else []
        longest = min(self._settings.max_size or LONGEST, LONGEST)
        for _ in range(_MOST_BEGINNINGS):
            candidate = strongest_change(bitmap, uncovered, self._seeds, self._least_share, longest)
            if not len(candidate.slots):
                break
            completed = complete_change(bitmap, uncovered, candidate, self._least_share, longest)
            changes += self._beginning(completed, candidate.rising)
        del watch.incidents[:-_MOST_INCIDENTS]
        if watch.incidents and share_left_out(bitmap, uncovered) > _MOST_LEFT_OUT:
            watch.bounds[:] = [self._slide + 1]
        return tuple(changes)

    def _follow_incidents(self, uncovered: Words) -> list[Change]:
        """Leave out those that the baseline has yet to pass, and see what has become of each."""
        incidents, bounds, changes = self._watch.incidents, self._watch.bounds, []
        states = np.array([(each.rising, each.slide, each.count, each.size) for each in incidents])
        tidsets, counts = count_known(self._bitmap, self._known)
        turns = follow_up(tidsets, counts, states, self._size, (bounds[0], bounds[-2]), uncovered)
        for place in np.flatnonzero(turns).tolist():
            incident = incidents[place]
            baseline = incident.count / incident.size
            incident.count, incident.size = int(counts[place, 0]), self._size
            if turns[place] == TURNED:
                incident.rising = incident.count / incident.size > baseline
                incident.slide = self._slide
                changes.append(self._change(incident, baseline))
        return changes

    def _beginning(self, found: CompletedChange, rising: bool) -> list[Change]:
        names, incidents = self._vocabulary.names, self._watch.incidents
        items = {names[each] for each in found.ids.tolist()}
        new = Incident(tuple(sorted(items)), rising, self._slide, found.newest, self._size)
        related = (each for each in incidents if not items.isdisjoint(each.items))
        same = [each for each in related if self._is_same(each, new, found.overall)]
        for each in same:  # A change that goes on is remembered for longer, and not repeated.
            incidents.remove(each)
        incidents.append(new)
        if any(each.rising == rising for each in same):
            return []
        return [self._change(new, found.baseline)]

    def _is_same(self, old: Incident, new: Incident, count: int) -> bool:
        """Whether they share most of their transactions."""
        _, counts = count_known(self._bitmap, self._ids([old.items, old.items + new.items]))
        own, shared = counts.sum(axis=1).tolist()
        return bool(2 * shared > max(own, count))

    def _ids(self, itemsets: list[tuple[str, ...]]) -> Int32s:
        """Padded with `NO_ITEM`. A forgotten name gets an id that no transaction holds."""
        vocabulary, width = self._vocabulary, max(map(len, itemsets), default=1)
        ids = []
        for items in itemsets:
            for each in map(vocabulary.id_of, items):
                ids.append(vocabulary.universe if each == DROPPED else each)
            ids += [NO_ITEM] * (width - len(items))
        return np.array(ids, np.int32).reshape(-1, width)

    def _change(self, incident: Incident, baseline: float) -> Change:
        items, support = incident.items, incident.count / incident.size
        crossed = min(support, baseline) < self._least_share
        if incident.rising:
            return Change("appeared" if crossed else "surged", items, support, baseline)
        return Change("vanished" if crossed else "dropped", items, support, baseline)
