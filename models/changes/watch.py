"""Telling of each change in one group's window, once.

Slides are gathered into periods, and each new period is compared with the few before it. The
transactions that hold an itemset already told of are left out of the comparison, on both sides.
So its subsets and supersets have nothing left to show, while other changes still stand out.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec import Struct

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ..rows import DROPPED, join_rows
from ..stream import Context
from .change import Change
from .contrast import Panel, divergence, holders_of, matters
from .periods import MOST_PERIODS, Period, index_period, lay_out
from .search import LONGEST, strongest_change

_ENOUGH_ROWS = 128  # For a period to end before it has lasted its part of the window.
_PERIODS_IN_A_WINDOW = 5
_LEAST_COUNT = 5  # What is rarer in every period can never be significant.
_MOST_CHANGES = 10  # In a period.
_MOST_INCIDENTS = 100
_MOST_LEFT_OUT = 0.3  # Past this share the stream is another, and the baseline starts again.
_EVIDENCE_OF_END = 12


class Incident(Struct, array_like=True):
    """A change that has been told of. It has names, since ids are given away."""

    items: tuple[str, ...]
    rising: bool
    slide: int
    """When it was last seen to be under way."""
    count: int
    size: int
    """Its count at the time, and out of how many."""


class Watch(Struct, array_like=True):
    """What a group has to remember to tell of its changes."""

    first_slide: int
    bounds: list[int]
    """Each period has the slides from one bound up to the next. The last period is open."""
    incidents: list[Incident]


class Watcher:
    """Keeps the periods' indexes, which are only a cache."""

    __slots__ = ("_context", "_periods")

    def __init__(self, context: Context) -> None:
        self._context = context
        self._periods: dict[tuple[Any, ...], Period] = {}

    @property
    def memory(self) -> int:
        return sum(period.memory for period in self._periods.values())

    def drop_cache(self) -> None:
        self._periods = {}

    def look(
        self,
        watch: Watch,
        slide: int,
        pieces: Mapping[int, Sequence[Any]],
        finds: Callable[[], Int32s],
    ) -> tuple[Change, ...]:
        """The changes at a slide's end. `pieces` still has the slide that now leaves the window."""
        slides, bounds = self._context.slides, watch.bounds
        while bounds[0] < slide - slides:
            bounds[:] = bounds[1:] or [slide - slides]
        rows = sum([piece.size for piece in _between(pieces, bounds[-1], slide + 1)])
        lasted = slide + 1 - bounds[-1] >= slides // _PERIODS_IN_A_WINDOW
        if rows < (1 if lasted else _ENOUGH_ROWS):
            return ()
        bounds[:] = [*bounds[-MOST_PERIODS:], slide + 1]
        if slide - watch.first_slide < slides or len(bounds) < 3:
            return ()

        runs = [_between(pieces, start, end) for start, end in pairwise(bounds)]
        self._periods = {run: self._periods.get(run) or self._index(run) for run in reversed(runs)}
        periods = list(self._periods.values())
        if not any(len(period.frequent) for period in periods):
            return ()
        horizon = min(bounds[0], slide - slides)
        watch.incidents = [each for each in watch.incidents if each.slide >= horizon]
        return _Comparison(self._context, watch, periods, finds()).changes()

    def _index(self, run: tuple[Any, ...]) -> Period:
        context, rows = self._context, join_rows([piece.rows for piece in run])
        least = context.settings.threshold(rows.size, unit=1 / context.slides)
        return index_period(rows, context.vocabulary.universe, max(least, _LEAST_COUNT))


def _between(pieces: Mapping[int, Sequence[Any]], start: int, end: int) -> tuple[Any, ...]:
    if end - start == 1:
        return tuple(pieces.get(start, ()))
    slides = sorted(each for each in pieces if start <= each < end)
    return tuple([piece for each in slides for piece in pieces[each]])


class _Comparison:
    """The newest period against the ones before."""

    def __init__(
        self, context: Context, watch: Watch, periods: list[Period], finds: Int32s
    ) -> None:
        self._context = context
        self._watch = watch
        self._finds = finds
        self._slide = watch.bounds[-1] - 1
        vocabulary = context.vocabulary
        names = [name for incident in watch.incidents for name in incident.items]
        known = [each for each in map(vocabulary.id_of, names) if each != DROPPED]
        self._panel: Panel = lay_out(periods, vocabulary.hashes, np.array(known, np.int32), finds)
        self._least_share = context.settings.share_in_force(periods[0].size * context.slides)

    def changes(self) -> tuple[Change, ...]:
        watch, panel, changes = self._watch, self._panel, []
        among = panel.everyone.copy()
        for incident in watch.incidents:
            holders, counts = self._holders(incident.items)
            changes += self._ending(incident, int(counts[0]))
            if incident.slide >= watch.bounds[0]:
                among &= ~holders

        longest = min(self._context.settings.max_size or LONGEST, LONGEST)
        for _ in range(_MOST_CHANGES):
            slots, evidence, span = strongest_change(
                panel, among, self._finds, self._least_share, longest
            )
            if not len(slots):
                break
            holders, counts = holders_of(panel, slots)
            changes += self._beginning(slots, counts, evidence > 0, span)
            among &= ~holders
        del watch.incidents[:-_MOST_INCIDENTS]

        if watch.incidents and self._too_much_left_out(among):
            watch.bounds[:] = [self._slide + 1]
        return tuple(changes)

    def _ending(self, incident: Incident, count: int) -> list[Change]:
        """An incident's own transactions are left out, so its end is looked for apart."""
        counts = count, int(self._panel.sizes[0]), incident.count, incident.size
        if abs(divergence(*counts)) < _EVIDENCE_OF_END or not matters(*counts, not incident.rising):
            return []
        baseline = incident.count / incident.size
        incident.rising, incident.slide = not incident.rising, self._slide
        incident.count, incident.size = counts[:2]
        return [self._change(incident, baseline)]

    def _beginning(self, slots: Int32s, counts: Int64s, rising: bool, span: int) -> list[Change]:
        panel, names, incidents = self._panel, self._context.vocabulary.names, self._watch.incidents
        items = tuple(sorted(names[each] for each in panel.ids[slots].tolist()))
        new = Incident(items, rising, self._slide, int(counts[0]), int(panel.sizes[0]))
        told = [each for each in incidents if self._is_same(each, new, int(counts.sum()))]
        # A change that goes on is remembered for longer, and not told again.
        incidents[:] = [*(each for each in incidents if each not in told), new]
        if any(each.rising == rising for each in told):
            return []
        return [self._change(new, int(counts[span:].sum()) / int(panel.sizes[span:].sum()))]

    def _is_same(self, old: Incident, new: Incident, count: int) -> bool:
        """Whether they share an item, and most of their transactions."""
        if set(old.items).isdisjoint(new.items):
            return False
        either = max(count, int(self._holders(old.items)[1].sum()))
        return 2 * int(self._holders(old.items + new.items)[1].sum()) > either

    def _holders(self, items: tuple[str, ...]) -> tuple[Words, Int64s]:
        ids, panel = list(map(self._context.vocabulary.id_of, items)), self._panel
        if DROPPED in ids:
            return np.zeros_like(panel.everyone), np.zeros_like(panel.sizes)
        return holders_of(panel, np.array(list(map(panel.ids.tolist().index, ids)), np.int32))

    def _change(self, incident: Incident, baseline: float) -> Change:
        items, support = incident.items, incident.count / incident.size
        crossed = min(support, baseline) < self._least_share
        if incident.rising:
            return Change("appeared" if crossed else "surged", items, support, baseline)
        return Change("vanished" if crossed else "dropped", items, support, baseline)

    def _too_much_left_out(self, among: Words) -> bool:
        panel = self._panel
        kept = np.add.reduceat(np.bitwise_count(among), panel.starts[:-1], dtype=np.int64)
        return bool((kept < (1 - _MOST_LEFT_OUT) * panel.sizes).any())
