"""Whether a shift is to be told.

It is not if it is only another change's effect (a shadow), lies within the series' overdispersion,
comes from one visitor, or recurs daily or weekly (the rhythm).
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int64s, Words
from ..causes.scores import log_chance
from ..data.rows import join_rows
from ..question import Question
from ..store.panes import of_slides
from .bitmap_slice import MOST_PERIODS, BitmapSlice, count_known, count_within
from .change import ChangeKind
from .clusters import Clusters
from .contrast import LEAST_ODDS_RATIO, has_moved
from .hits import find_hits
from .incidents import Incidents, Member
from .lookback import Lookback, rows_of
from .rates import LONGEST_SPAN, RateSearch
from .rhythm import BEYOND_USUAL, Rhythm
from .shadows import KnownChanges
from .shift import Shift, Sides, factor, odds
from .trends import RATE_KEY, TrendTable, key_of

_SHADOW = 0.25  # Of its evidence, the most that a shadow has outside the other change.
_SHADOW_IN_COMPANY = 0.05  # The members of a large incident share many transactions.
_DOMINANT = 2 / 3  # The share of a field's usual value.
_LEAST_LACKING = 0.01  # What nearly all hold moves only by what is too rare to be told.
_LEAST_NEAR = 0.1  # Of the evidence needed, against the few periods before the start.
_LEAST_BEFORE = 4  # Periods, for them to take the place of a run's level.
_USUAL = 0.4  # Of the move, the part that an earlier day must have made for it to be rhythm.
_LOG_WHERE = log(0.01)  # Of the p-value, for a rise to be concentrated in an item.
_WHERE_RATIO = 2
_MOST_WHERE = 3
_KINDS: dict[str, tuple[ChangeKind, ChangeKind]] = {
    "crossed": ("vanished", "appeared"),
    "frequent": ("dropped", "surged"),
    "rate": ("fell", "rose"),
}


class Shared(NamedTuple):
    """What a period's detectors share."""

    settings: Question
    lookback: Lookback
    table: TrendTable
    rhythm: Rhythm
    incidents: Incidents
    rates: RateSearch | None
    least_share: float


class Review:
    """Reviews the shifts of one period, strongest first."""

    def __init__(self, shared: Shared, bitmap: BitmapSlice, known: KnownChanges) -> None:
        self._settings, self._least_share = shared.settings, shared.least_share
        self._lookback, self._table, self._rates = shared.lookback, shared.table, shared.rates
        self._rhythm, self._incidents = shared.rhythm, shared.incidents
        self.bitmap, self.known = bitmap, known
        self._counted: dict[tuple[str, ...], tuple[Words, Int64s]] = {}
        self._clusters: dict[int, Clusters] = {}

    def consider(self, shift: Shift, seen: Sides) -> bool:
        """Tell of it, follow it in silence, or drop it. `seen` is what its detector compared.

        Gives whether that is final. Otherwise more evidence could still make it news.
        """
        tidset, counts = self.count(shift.items)
        newest: tuple[float, float] = int(counts[0]), int(self.bitmap.sizes[0])
        if self._rates is not None and shift.measure == "rate":
            tidset = tidset & self._rates.tidset
            counts, newest = count_within(self.bitmap, tidset, tidset), seen[:2]
        elif self._is_told_otherwise(shift, seen, tidset, counts):
            return True
        self.known.add(tidset, counts)
        if any(map(self._table.is_short_lived, shift.items)):
            return True

        # The rhythm comes first, or it would be learnt as a habit of wandering.
        lookback, key = self._lookback, key_of(shift.items, shift.measure)
        start, level = lookback.start(shift.span), odds(*newest)
        expected = self._rhythm.expects(key, shift.rising, start, level)
        dispersion = 1.0 if expected else self._dispersion(shift, counts)
        if shift.evidence < shift.needed * dispersion:
            return False
        if shift.measure == "support":
            before = len(lookback) - shift.span
            if not shift.recurring and before >= (_LEAST_BEFORE if shift.building else 1):
                seen = self._just_before(shift, counts)
            if not self._shows_now(Sides(*newest, *seen[2:]), shift):
                return False
        evidence = min(shift.evidence, seen.evidence(shift.rising) / _LEAST_NEAR)
        if evidence < shift.needed * (dispersion + self._design_effect(shift) - 1):
            return True

        member = Member(shift.items, shift.rising, lookback.slide, *newest, seen[2:], shift.measure)
        member.start, member.dispersion, member.without = start, dispersion, shift.without
        member.excess = seen.excess * lookback.scale
        if expected or self.is_rhythm(member, seen):
            self._incidents.begin(member, None)
            self._table.forget_surprise(member.keys)
        else:
            self._incidents.begin(member, lookback.start(min(shift.span + 1, MOST_PERIODS)))
            self.tell(member, seen.baseline, self._where(shift))
        self._rhythm.note(key, shift.rising, start, level, shift.evidence)
        return True

    def tell(self, member: Member, baseline: float, where: tuple[str, ...] = ()) -> None:
        share = member.count / member.size
        support = "crossed" if min(share, baseline) < self._least_share else "frequent"
        kinds = _KINDS.get(member.measure) or _KINDS[support]
        self._incidents.tell(member, kinds[member.rising], share, baseline, where)

    def is_rhythm(self, member: Member, seen: Sides) -> bool:
        """By the rows of a day or a week ago while the window has them, and by the episodes."""
        rising, start, level = member.rising, member.start, odds(member.count, member.size)
        cycles, expects = self._incidents.timeline.cycles, self._rhythm.expects
        now, before = sqrt(member.count / member.size), sqrt(seen.baseline)
        for then in (self._share_earlier(member, cycle) for cycle in cycles):
            if then is not None and (sqrt(then) - before) / (now - before or 1) > _USUAL:
                return True
        if expects(key_of(member.items, member.measure), rising, start, level):
            return True
        # An itemset also follows the rhythm of an item that has moved about as much.
        moved = factor(level, odds(seen.old, seen.old_size), rising)
        for item in member.items if cycles and member.measure == "support" else ():
            own = self._sides(self.count((item,))[1], 1)
            level = odds(own.new, own.new_size)
            as_much = BEYOND_USUAL * factor(level, odds(own.old, own.old_size), rising) > moved
            if as_much and expects(key_of((item,)), rising, start, level):
                return True
        return False

    def count(self, items: tuple[str, ...]) -> tuple[Words, Int64s]:
        """The tidset and the counts by period of items that have slots in the bitmap."""
        if items not in self._counted:
            tidsets, counts = count_known(
                self.bitmap, np.array([self._lookback.ids(items)], np.int32)
            )
            self._counted[items] = tidsets[0], counts[0]
        return self._counted[items]

    def _sides(self, counts: Int64s, span: int) -> Sides:
        span = min(span, max(len(counts) - 1, 1))
        return Sides.of(counts, self.bitmap.sizes, span)

    def _is_told_otherwise(self, shift: Shift, seen: Sides, tidset: Words, counts: Int64s) -> bool:
        """As another change, as a rate, or by a value that is less usual."""
        shadow = _SHADOW_IN_COMPANY if shift.in_company else _SHADOW
        if self.known.least_left(self.bitmap, tidset, shift, seen) < shadow:
            return True
        rates = self._rates
        if rates is not None and shift.span <= LONGEST_SPAN and not (tidset & ~rates.tidset).any():
            self.known.add(tidset, counts)
            return True
        if (usual := next(filter(self._is_usual_value, shift.items), None)) is None:
            return False
        if minority := self._as_minority(shift, usual, counts):
            self.consider(*minority)
        return bool(minority) or shift.building  # The other values have runs of their own.

    def _is_usual_value(self, item: str) -> bool:
        sizes = self.bitmap.sizes
        return "=" in item and bool(self.count((item,))[1].sum() >= _DOMINANT * sizes.sum())

    def _as_minority(self, shift: Shift, usual: str, counts: Int64s) -> tuple[Shift, Sides] | None:
        """A move in a field's usual value is better told by the value that moves against it."""
        bitmap, names, rising = self.bitmap, self._lookback.vocabulary.names, not shift.rising
        start, rest = usual[: usual.index("=") + 1], {*shift.items} - {usual}
        best, least = None, _SHADOW * self._sides(counts, shift.span).evidence(shift.rising)
        for other in map(names.__getitem__, bitmap.ids[: bitmap.searched].tolist()):
            if other.startswith(start) and not self._is_usual_value(other):
                items = tuple(sorted({*rest, other}))
                seen = self._sides(self.count(items)[1], shift.span)
                if (evidence := seen.evidence(rising)) > least:
                    best = Shift(items, rising, shift.span, evidence, shift.needed), seen
                    least = evidence
        return best

    def _dispersion(self, shift: Shift, counts: Int64s) -> float:
        """An itemset has its part of each item's overdispersion, which grows with the count.

        What makes a series wander also lasts, so more periods tell less than they seem to.
        """
        table, high = self._table, slice(shift.span) if shift.rising else slice(None)
        if self._rates is not None and shift.measure == "rate":
            hits = self._rates.tidset
            wholes = {RATE_KEY: count_within(self.bitmap, hits, hits)}
        else:
            wholes = {key_of((item,)): self.count((item,))[1] for item in shift.items}
            wholes[key_of(shift.items)] = counts
        beyond = 0.0
        for key, whole in wholes.items():
            if (usual := table.dispersion(key) - 1) > 0:
                own = float(whole[high].sum())
                if not shift.rising:
                    own = min(own, table.level(key) * float(self.bitmap.sizes.sum()))
                beyond = max(beyond, usual * float(counts[high].sum()) / max(own, 1))
        return 1 + beyond * (1 if shift.in_company else sqrt(shift.span))

    def _just_before(self, shift: Shift, counts: Int64s) -> Sides:
        """Against the few periods before it began, whatever its detector compared it with."""
        lookback = self._lookback
        older = range(len(counts), min(shift.span + MOST_PERIODS - 1, len(lookback)))
        masks = [lookback.holding(shift.items, lookback.rows(age)) for age in older]
        counts = np.array([*counts.tolist(), *map(np.count_nonzero, masks)])
        return Sides.of(counts, np.array([*self.bitmap.sizes, *map(len, masks)]), shift.span)

    def _shows_now(self, newest: Sides, shift: Shift) -> bool:
        """A run has shown the size of its move already, and against a surer level."""
        low, high = sorted((newest.share, newest.baseline))
        frequent = high >= self._least_share and 1 - low >= min(self._least_share, _LEAST_LACKING)
        ratio = 1 if shift.building else LEAST_ODDS_RATIO
        return frequent and has_moved(*newest, shift.rising, ratio)

    def _clusters_in(self, periods: int) -> Clusters:
        if periods not in self._clusters:
            rows = join_rows([*map(self._lookback.rows, range(periods))])
            self._clusters[periods] = Clusters(rows, self._table, self._lookback.vocabulary)
        return self._clusters[periods]

    def _design_effect(self, shift: Shift) -> float:
        lookback = self._lookback
        if not self._table.has_churn or len(lookback) < 2:
            return 1.0
        periods = min(MOST_PERIODS * ((shift.span + 3) // MOST_PERIODS + 1), len(lookback))
        if shift.measure == "rate" and not shift.rising:  # Its evidence lies in the baseline.
            periods = len(lookback)
        clusters = self._clusters_in(periods)
        hits = lookback.holding(shift.items, clusters.rows)
        pool = np.ones_like(hits)
        if self._rates is not None and shift.measure == "rate":
            pool, hits = hits, np.concatenate([each.mask for each in self._rates.hits[:periods]])
        ages = range(min(shift.span, periods - 1))
        new = np.arange(len(pool)) < sum(lookback.rows(age).size for age in ages)
        after, before = (side / max(side.sum(), 1) for side in (pool & new, pool & ~new))
        return clusters.design_effect((after - before) * (hits - hits[pool].mean()))

    def _share_earlier(self, member: Member, cycle: int) -> float | None:
        """At the newest period's time, one cycle ago."""
        lookback, earlier = self._lookback, self._incidents.timeline.earlier
        start, end = earlier(lookback.start(1), cycle), earlier(lookback.slide, cycle)
        if end >= member.start or not (panes := of_slides(start, end, lookback.index.panes)):
            return None
        hits = lookback.holding(member.items, rows_of(panes, lookback.index.budget))
        if member.measure == "rate":
            hits = find_hits(panes, lookback.vocabulary.names, self._settings).mask[hits]
        return float(hits.mean()) if len(hits) else None

    def _where(self, shift: Shift) -> tuple[str, ...]:
        """The items in whose transactions what has risen is twice as common as elsewhere.

        A rate's are sought within its segment, and must have risen by more than the rest of it.
        """
        if not shift.rising:
            return ()
        bitmap, names = self.bitmap, self._lookback.vocabulary.names
        hits, pool = self.count(shift.items)[0], bitmap.all_rows
        cut, own = bitmap.starts[min(shift.span, len(bitmap.sizes))], {*shift.items}
        stretches = [slice(cut)]
        if self._rates is not None and shift.measure == "rate":
            hits, pool = hits & self._rates.tidset, hits & pool
            own |= {names[each] for each in self._rates.hits[0].own}
            stretches += [slice(cut, len(pool))] if shift.span < len(bitmap.sizes) else []
        columns = np.vstack((bitmap.columns[: bitmap.searched], pool))
        kinds = [columns[:, words] & rows[words] for words in stretches for rows in (hits, pool)]
        counts = np.array([np.bitwise_count(each).sum(axis=1) for each in kinds], np.float64)
        (joint, alone, *_), (total, size, *_) = counts, counts[:, -1]
        # An item that only its own transactions hold is part of it, and no place.
        likely = (joint < alone) & (joint * (size - alone) > _WHERE_RATIO * (total - joint) * alone)
        if not likely.any():
            return ()
        log_p = log_chance(counts[:, likely], counts[:, -1]) + log(len(columns))
        found = zip(log_p, map(names.__getitem__, bitmap.ids[likely.nonzero()]), strict=True)
        places = [name for each, name in sorted(found) if each < _LOG_WHERE and name not in own]
        return tuple(places[:_MOST_WHERE])
