"""The newest period against the ones before, by sequential covering.

The transactions that hold a known change are left out of the search, on both sides. So its
subsets and supersets have nothing left to show, while other changes still stand out.
"""

from collections.abc import Sequence
from itertools import chain, compress
from math import log

import numpy as np

from ...gpu_kernels.arrays import Int32s
from ..causes.subgroups import padded
from .bitmap_slice import BitmapSlice, count_known, count_within, slice_bitmap
from .change import Measure
from .completion import complete_change
from .incidents import Member
from .periods import Period
from .review import Review, Shared
from .search import LONGEST, CandidateChange, strongest_change
from .shadows import KnownChanges
from .shift import Shift, Sides, odds
from .trends import NOTABLE, RATE_KEY, Run, key_of

_MOST_SEARCHES = 5  # In a period. Other changes that last are found by their runs, or in the next.
_MOST_RUNS = 64  # Reviewed in a period.
_MOST_NOTED = 12  # Runs in a period, for the rhythm.
_COMPANY = 5  # Changes that make a large incident.
_MOST_NEAR_MISSES = 16
_MOST_LEFT_OUT = 0.3  # Past this share the stream is another, and the baseline starts again.
_NEEDED_IN_WHOLE = 0.7  # Of what the search needed, since completion gives up a little.
_NEEDED_BY_A_RUN = 8  # And the log of the number of series.
_NEEDED_FOR_AN_ITEM = 5  # After the first.


class Comparison:
    """The evidence of `near_misses`, which the search nearly found, is left to build up."""

    def __init__(
        self,
        shared: Shared,
        periods: Sequence[Period],
        near_misses: list[tuple[str, ...]],
        seeds: Int32s,
    ) -> None:
        self._lookback, self._table, self._rates = shared.lookback, shared.table, shared.rates
        self._rhythm, self._incidents = shared.rhythm, shared.incidents
        self._periods, self._near_misses, self._seeds = periods, near_misses, seeds
        self._longest = min(shared.settings.max_size or LONGEST, LONGEST)
        self._least_share = shared.least_share
        self._oldest = max(self._lookback.start(len(periods)), self._lookback.first_new)
        self._members = members = list(filter(self._is_followed, self._incidents.members))
        self._known = self._ids([*(each.items for each in members), *near_misses])
        bitmap = self._slice()
        tidsets, self._counts = count_known(bitmap, self._known)
        for place, member in enumerate(members):
            if member.measure == "rate" and self._rates is not None:
                tidsets[place] &= self._rates.tidset
                self._counts[place] = count_within(bitmap, tidsets[place], tidsets[place])
        newest: list[float] = self._counts[:, 0].tolist()
        self._newest_counts = dict(zip(members, newest, strict=False))
        self._escalating: list[Member] = []
        parts = np.array([each.part_in_excess for each in members], np.float64)
        known = KnownChanges(tidsets[: len(members)], self._counts[: len(members)], parts)
        self._review, self._uncovered = Review(shared, bitmap, known), bitmap.all_rows.copy()

    def run(self, full: bool) -> None:
        """Nothing new is sought until the window is `full`.

        Rates come first, since their changes would else be told as those of itemsets. A member
        that seems to go further comes last, since a new change may be all that moves it.
        """
        going = (each for each in self._members if each.open)
        for member in sorted(going, key=lambda each: -len(each.items)):
            if self._has_escalated(member, seen := self._newest(member)):
                self._escalating.append(member)
            else:
                self._follow(member, seen, escalated=False)
        runs = self._learn_trends()
        if full:
            self._review_recurrences()
            self._search_rates()
            self._search()
        for member in self._escalating:
            seen = self._newest(member)
            self._follow(member, seen, self._has_escalated(member, seen))
        if full:
            self._review_runs(runs)
        self._note(runs, full)

    def _learn_trends(self) -> list[Run]:
        members, counts = self._members, self._counts
        for member in self._incidents.members:
            if member.settled and member.end >= self._lookback.start(1):
                self._table.forget_levels(self._keys(member))
        others = dict(zip(map(key_of, self._near_misses), counts[len(members) :], strict=True))
        if self._rates is not None:
            hits = self._rates.tidset
            others[RATE_KEY] = count_within(self._review.bitmap, hits, hits)
        frozen = self._frozen("support", "rate")
        return self._table.update(self._periods, others, frozen, self._least_share)

    def _search_rates(self) -> None:
        members = self._incidents.members
        for _ in range(_MOST_SEARCHES):
            followed = len(members)
            if self._rates is not None and (found := self._rates.strongest(members)):
                self._widen([found[0].items])
                self._review.consider(*found)
            if len(members) == followed:
                break

    def _note(self, runs: list[Run], full: bool) -> None:
        """Near misses are part of the rhythm too. Until the window is `full`, all runs are."""
        needed = self._needed(1, 0)
        # Once the window is full, the stronger have been reviewed.
        runs = [each for each in runs if each.strength < needed or not full]
        runs.sort(key=lambda run: -run.strength)
        for key, span, seen, evidence, strength in runs[:_MOST_NOTED]:
            level, start = odds(seen.new, seen.new_size), self._lookback.start(span)
            self._rhythm.note(key, evidence > 0, start, level, min(strength, needed))
        for run in runs:
            if run.strength >= needed:
                self._table.restart(run.key)

    def new_baseline(self) -> int | None:
        """Its first slide, if the changes being followed leave too little to compare.

        One that does so alone has also moved all that it displaces or brings along. The newest
        period is then the level of those, so that what follows at once can still be seen.
        """
        lookback, bitmap = self._lookback, self._review.bitmap
        members = filter(self._is_recent, self._incidents.members)
        if not (recent := [each for each in members if each.measure == "support"]):
            return None
        tidsets, counts = count_known(bitmap, self._ids([each.items for each in recent]))
        large = (counts > _MOST_LEFT_OUT * bitmap.sizes).sum(axis=1).tolist()
        if any(each.slide == lookback.slide for each in compress(recent, large)):
            self._table.start_again(self._frozen("support", "rate"))
            return lookback.start(1)
        covered = np.bitwise_or.reduce(tidsets)
        too_many = count_within(bitmap, covered, covered) > _MOST_LEFT_OUT * bitmap.sizes
        return lookback.slide + 1 if too_many.any() else None

    def _is_followed(self, member: Member) -> bool:
        """A rate is not, once its target has been taken from the settings."""
        measured = member.measure == "support" or (member.measure == "rate" and self._rates)
        return bool(measured) and (member.open or self._is_recent(member))

    def _is_recent(self, member: Member) -> bool:
        """Whether it turned within the periods that are compared."""
        return member.slide >= self._oldest

    def _ids(self, itemsets: Sequence[Sequence[str]]) -> Int32s:
        return padded(list(map(self._lookback.ids, itemsets)))

    def _slice(self) -> BitmapSlice:
        """Every slice of these periods has its transactions in the same places."""
        hashes = self._lookback.vocabulary.hashes
        return slice_bitmap(self._periods, hashes, self._known, self._seeds)

    def _widen(self, wanted: Sequence[Sequence[str]]) -> None:
        """Give these itemsets' items slots in the bitmap."""
        ids = self._lookback.ids(chain.from_iterable(wanted))
        if not set(ids).issubset(self._review.bitmap.ids.tolist()):
            self._known = np.append(self._known, np.array(ids, np.int32))[:, None]
            self._review.bitmap = self._slice()

    def _newest(self, member: Member) -> Sides:
        """Its newest period against its normal."""
        if member.measure == "rate" and self._rates is not None:
            return self._rates.newest(member, self._incidents.members)
        count = self._newest_counts.get(member, member.count)  # One just found has it still.
        return Sides(count, self._periods[0].size, *member.normal)

    def _has_escalated(self, member: Member, seen: Sides) -> bool:
        """Also without what a later change in a superset may have added."""
        return member.has_escalated(seen) and all(
            member.has_escalated(seen._replace(new=max(seen.new - self._newest(each).excess, 0)))
            for each in self._incidents.members
            if each.open and each.rising and member.is_subset_of(each) and each.start > member.start
        )

    def _follow(self, member: Member, seen: Sides, escalated: bool) -> None:
        lookback, (count, size, *_) = self._lookback, seen
        before = member.count / member.size
        least_share = self._least_share if member.measure == "support" else 0
        if member.has_returned(seen, lookback.slide, least_share):
            self._close(member)
            return
        member.excess += seen.excess * lookback.scale
        if member.recovery or not size:
            return
        if member.slide == lookback.start(1) - 1:  # It may have begun late in its own period.
            member.told = (max if member.rising else min)(member.told, count / size)
        elif escalated:
            member.count, member.size, member.told = count, size, count / size
            member.slide = lookback.slide
            if not member.incident and not self._review.is_rhythm(member, seen):
                self._incidents.members.remove(member)
                self._incidents.begin(member, lookback.start(2))
            if member.incident:
                self._review.tell(member, before)
        if self._incidents.timeline.cycles:
            key = key_of(member.items, member.measure)
            evidence = seen.evidence(member.rising) / member.dispersion
            self._rhythm.note(key, member.rising, lookback.start(1), odds(count, size), evidence)

    def _close(self, member: Member) -> None:
        """A subset that changed meanwhile has this change in its normal, so it takes the older."""
        self._incidents.close(member)
        for each in self._incidents.members:
            if each.open and each.is_subset_of(member) and each.start > member.start:
                each.normal = self._table.usual(key_of(each.items)) or each.normal

    def _frozen(self, *measures: Measure) -> set[int]:
        """The series that move with the changes under way."""
        going = (each for each in self._incidents.members if each.open and each.measure in measures)
        return {key for each in going for key in self._keys(each)}

    def _keys(self, member: Member) -> set[int]:
        """With a rate move the items that spell its target."""
        if member.measure != "rate" or self._rates is None:
            return member.keys
        return member.keys.union(self._lookback.vocabulary.hashes[self._rates.hits[0].own].tolist())

    def _review_recurrences(self) -> None:
        """A member that has returned is still left out of the search, so it is tested by itself."""
        for member in self._members:
            if not member.open and member.measure == "support":
                seen = self._newest(member)
                if shift := member.recurrence(seen):
                    self._review.consider(shift, seen)

    def _search(self) -> None:
        review, uncovered = self._review, self._uncovered
        if len(self._periods) < 2:
            return
        if len(tidsets := review.known.tidsets):
            covering = [self._is_recent(it) and it not in self._escalating for it in self._members]
            covering += [True] * (len(tidsets) - len(covering))
            uncovered &= ~np.bitwise_or.reduce(tidsets[covering])
        for _ in range(_MOST_SEARCHES):
            bitmap = review.bitmap
            found = strongest_change(
                bitmap, uncovered, self._seeds, self._least_share, self._longest
            )
            if found.margin <= 0:
                missed = self._names(bitmap.ids[found.slots])
                if len(missed) > 1 and missed not in self._near_misses:
                    self._near_misses[:] = [*self._near_misses[1 - _MOST_NEAR_MISSES :], missed]
                return
            items = self._complete(found)
            whole = self._in_whole(items, found.span)
            evidence, needed = whole.evidence(found.rising), _NEEDED_IN_WHOLE * found.needed
            review.consider(Shift(items, found.rising, found.span, evidence, needed), whole)

    def _review_runs(self, runs: list[Run]) -> None:
        """The minority comes first, as in the search."""
        runs = [each for each in runs if each.key != RATE_KEY and each.strength >= NOTABLE]
        runs.sort(key=lambda run: -run.strength / (4 if run.sides.baseline > 0.5 else 1))
        del runs[_MOST_RUNS:]
        named, in_a_rate = None, self._frozen("rate")
        for run in runs:
            rising, since = run.evidence > 0, self._lookback.start(run.span + 1)
            if run.strength < self._needed(1, len(self._incidents.members)):
                continue
            company = self._incidents.company(rising, since)
            if run.strength < self._needed(1, company):
                continue
            if named is None:
                named = self._name_runs(runs)
                self._widen([*named.values()])
            items = named.get(run.key, ())
            if abs(run.evidence) < (needed := self._needed(len(items), company)):
                continue
            holders = self._holders(items, since)
            if items and not holders and not any(map(self._table.is_short_lived, items)):
                shift = Shift(items, rising, run.span, abs(run.evidence), needed, building=True)
                shift = self._completed_run(shift._replace(in_company=company >= _COMPANY))
                if not self._review.consider(shift, run.sides):
                    continue
                holders = self._holders(items, since)
            if not any(each.open for each in holders) and run.key not in in_a_rate:
                self._table.restart(run.key)

    def _holders(self, items: tuple[str, ...], since: int) -> list[Member]:
        """The members with one of these items that are open, or were after the slide `since`."""
        wanted = set(items)
        return [
            each
            for each in self._incidents.members
            if not wanted.isdisjoint(each.items) and each.measure == "support"
            if each.open or each.last_slide >= since
        ]

    def _needed(self, size: int, company: int) -> float:
        """Where many changes have just been found, each next one is less likely to be false."""
        needed = _NEEDED_BY_A_RUN + log(len(self._table) + 1) + _NEEDED_FOR_AN_ITEM * (size - 1)
        return max(needed - 2 * log(max(company, 1)), NOTABLE)

    def _name_runs(self, runs: list[Run]) -> dict[int, tuple[str, ...]]:
        """A run has no name once its item has left the window."""
        lookback, keys = self._lookback, {each.key for each in runs}
        named = {key: each for each in self._near_misses if (key := key_of(each)) in keys}
        longest = min(max(each.span for each in runs) + 2, len(lookback))
        older = (lookback.rows(age).items for age in range(len(self._periods), longest))
        for held in chain((each.ids for each in self._periods), older):
            if len(named) == len(keys):
                break
            for each in self._table.ids_among(held, keys - named.keys()):
                items = (lookback.vocabulary.names[each],)
                named[key_of(items)] = items
        return named

    def _completed_run(self, shift: Shift) -> Shift:
        """With more items, if the few periods of the bitmap show those more clearly."""
        bitmap, ids = self._review.bitmap, self._lookback.ids(shift.items)
        if shift.span > len(self._periods) - 2:
            return shift
        slots = np.array(list(map(bitmap.ids.tolist().index, ids)), np.int32)
        fuller = self._complete(CandidateChange(slots, shift.rising, shift.span, 0.0, 0.0))
        clearer = self._in_whole(fuller, shift.span).evidence(shift.rising) > shift.evidence
        return shift._replace(items=fuller) if clearer else shift

    def _in_whole(self, items: tuple[str, ...], span: int) -> Sides:
        return Sides.of(self._review.count(items)[1], self._review.bitmap.sizes, span)

    def _complete(self, found: CandidateChange) -> tuple[str, ...]:
        bitmap, longest = self._review.bitmap, max(self._longest, len(found.slots))
        return self._names(
            complete_change(bitmap, self._uncovered, found, self._least_share, longest)
        )

    def _names(self, ids: Int32s) -> tuple[str, ...]:
        return tuple(sorted(self._lookback.vocabulary.names[each] for each in ids.tolist()))
