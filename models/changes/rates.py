"""Changes in a target's rate, overall or in a segment.

Segments are sought among the few transactions that hold the target, by a beam search. Only the
best are then counted in all the others.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import inf

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ..causes.scores import beyond_common_rise, is_only_multiplied, likelihood_ratio
from ..data.ragged import owners_of
from ..data.rows import Rows, join_rows, numbering
from .contrast import LEAST_ODDS_RATIO, has_moved
from .hits import Hits
from .incidents import Member
from .lookback import Lookback
from .shift import Segment, Shift, Sides

LONGEST_SPAN = 8
_LONGEST_SEGMENT = 3
_MOST_ITEMS = 24  # Of the newest hits, and as many of all.
_ENOUGH_HITS = 2**14  # For the baseline to need no older periods.
_BEAM = 3
_NEEDED = 10
_NEEDED_FOR_AN_ITEM = 3
_CLEAR_LEAD = 3  # Evidence beyond the next best segment's.
_BEYOND_OUTAGE = 6  # Evidence that a segment has risen by more than the rest.
_BEYOND_FOR_AN_ITEM = 2
_NEARLY_ALL = 0.9  # Of a fall's evidence, for a narrower segment to take its place.
_NARROWER = 0.75  # Of the transactions, the most that it may then have.
_SURE = 8  # Evidence beyond what is needed.

_Test = tuple[Shift, Sides]


class RateSearch:
    def __init__(self, lookback: Lookback, hits: Sequence[Hits], in_bitmap: int) -> None:
        self._lookback, self.hits = lookback, hits
        """By period, newest first."""
        self.tidset = np.concatenate([each.tidset for each in hits[:in_bitmap]])
        """Of the hits, in a slice of the bitmap."""

    def newest(self, member: Member, members: Sequence[Member]) -> Sides:
        """A member's newest period against its normal.

        A later change that contains its segment moves its normal. Where one only overlaps it,
        the transactions that they share count as they normally would.
        """
        rows, mask = self._lookback.rows(0), self.hits[0].mask
        own = self._lookback.holding(member.items, rows) & self._outside(member.without, rows)
        hits, size, added, foreign = int((own & mask).sum()), int(own.sum()), 0.0, 0.0
        for other in members[members.index(member) + 1 :]:
            if not other.open or other.measure != "rate":
                continue
            if not {*other.items} <= {*member.items}:
                shared = own & self._lookback.holding(other.items, rows)
                usual = max(member.normal_share, other.normal_share)
                foreign += int((shared & mask).sum()) - usual * int(shared.sum())
                own &= ~shared
            else:
                (count,), (among,) = self._counts(other.items, [0], other.without)
                added = max(added, count / among - other.normal_share if among else 0, key=abs)
        normal, out_of = member.normal
        normal = min(max(normal + float(added) * out_of, 0), out_of)
        return Sides(hits - foreign, size, normal, out_of)

    def strongest(self, members: Sequence[Member]) -> _Test | None:
        """The best shift outside the open members' segments, against periods with no incident.

        Or else the last change if it is back, or the best rise in a part of an open member's
        segment, against the periods since that one began.
        """
        rates = [each for each in members if each.measure == "rate"]
        going = [each for each in rates if each.open]
        ages = self._ages([each for each in rates if not each.open])
        known = tuple(each.items for each in going)
        if found := self._search((), ages, known):
            return found
        if rates and not going:
            return self._recurrence(max(rates, key=lambda each: each.end))
        for member in going:
            since = [age for age in ages if self._lookback.start(age + 1) >= member.start]
            without = tuple(each.items for each in going if not {*each.items} <= {*member.items})
            if found := self._search(member.items, since, without, narrower=True):
                return found
        return None

    def _recurrence(self, member: Member) -> _Test | None:
        """Against its own normal, since the incident has left the window few periods to compare."""
        lookback, without = self._lookback, member.without
        if not member.normal[1] or member.end <= lookback.bounds[-1]:
            return None
        spans = min(sum(start >= member.end for start in lookback.bounds[1:]), LONGEST_SPAN)
        hits, sizes = (
            it.cumsum().tolist() for it in self._counts(member.items, range(spans), without)
        )
        tests = []
        for span, new in enumerate(zip(hits, sizes, strict=True), 1):
            seen = Sides(*new, *member.normal)
            shift = Shift(
                member.items, member.rising, span, seen.evidence(member.rising), _NEEDED, "rate"
            )
            if shift.margin > 0 and has_moved(*seen, member.rising, LEAST_ODDS_RATIO):
                tests.append((shift._replace(without=without), seen))
        return max(tests, key=lambda test: test[0].evidence, default=None)

    def _search(
        self, within: Segment, ages: list[int], without: tuple[Segment, ...], narrower: bool = False
    ) -> _Test | None:
        unbroken = sum(age == place for place, age in enumerate(ages))
        if not (spans := min(LONGEST_SPAN, unbroken, len(ages) // 2)) or () in without:
            return None
        segments = self._screen(within, ages, spans, without)
        tests = (self._test(segment, ages, spans, without) for segment in segments)
        ranked = sorted(filter(None, tests), key=lambda test: -test[0].margin)
        if narrower:
            ranked = [
                (shift, seen)
                for shift, seen in ranked
                if shift.rising and self._stands_out(shift._replace(items=within), shift, ages)
            ]
        if not ranked or ranked[0][0].margin <= 0:
            return None
        if not narrower and (whole := self._outage(*ranked[0], ages)):
            return whole
        best, second, *_ = *(shift.margin for shift, _ in ranked), -inf
        # Where two segments fit about as well, one more period usually tells them apart.
        if best <= _SURE and best <= second + _CLEAR_LEAD:
            return None
        found = ranked[0]
        for shift, seen in ranked[1:]:
            if self._stands_out(found[0], shift, ages):
                found = shift._replace(needed=min(shift.needed, shift.evidence)), seen
        return found

    def _stands_out(self, wider: Shift, shift: Shift, ages: list[int]) -> bool:
        """Whether it is the part of a wider segment that has moved, and the rest far less."""
        if not {*wider.items} < {*shift.items} or wider.rising != shift.rising:
            return False
        part, whole = (self._sides(shift._replace(items=it.items), ages) for it in (shift, wider))
        if not shift.rising:
            narrow = part.old_size <= _NARROWER * whole.old_size
            return narrow and shift.evidence >= _NEARLY_ALL * wider.evidence
        if whole.old_size < whole.new_size / 2:  # It is new, so there is no rise to compare.
            beyond = likelihood_ratio(np.array(part[:2]), np.array(whole[:2]))
        elif is_only_multiplied(np.array(part), np.array(whole)):
            return False
        else:
            beyond = beyond_common_rise(np.array(part), np.array(whole), outage=True)
        needed = _BEYOND_OUTAGE if _rest_rose(part, whole) else _CLEAR_LEAD
        return bool(beyond >= needed + _BEYOND_FOR_AN_ITEM * (len(shift.items) - len(wider.items)))

    def _counts(
        self, segment: Segment, ages: Sequence[int], without: Sequence[Segment]
    ) -> tuple[Int64s, Int64s]:
        """By period, the segment's hits and its size, leaving out some other segments."""
        counts = np.zeros((2, len(ages)), np.int64)
        for place, age in enumerate(ages):
            rows = self._lookback.rows(age)
            inside = self._lookback.holding(segment, rows) & self._outside(without, rows)
            counts[:, place] = np.count_nonzero(inside & self.hits[age].mask), inside.sum()
        return counts[0], counts[1]

    def _sides(self, shift: Shift, ages: list[int]) -> Sides:
        return Sides.of(*self._counts(shift.items, ages, shift.without), shift.span)

    def _outage(self, shift: Shift, seen: Sides, ages: list[int]) -> _Test | None:
        """The overall rise, if the segment only shows it most clearly, having failed least."""
        if not (shift.items and shift.rising):
            return None
        whole = self._sides(shift._replace(items=()), ages)
        overall = shift._replace(items=(), evidence=whole.evidence(True), needed=_NEEDED)
        beyond = beyond_common_rise(np.array(seen), np.array(whole), outage=True)
        shared = beyond < _BEYOND_OUTAGE and _rest_rose(seen, whole)
        return (overall, whole) if overall.margin > 0 and shared else None

    def _ages(self, ended: Sequence[Member]) -> list[int]:
        returned = [(each.start, each.end) for each in ended if not each.settled]
        settled = max((each.start for each in ended if each.settled), default=-inf)
        ages: list[int] = []
        hits = 0
        for age, (end, start) in enumerate(pairwise(self._lookback.bounds)):
            if start <= settled or (hits > _ENOUGH_HITS and len(ages) >= LONGEST_SPAN):
                break
            if not (returned and any(start < last and first < end for first, last in returned)):
                ages.append(age)
                hits += self.hits[age].rows.size
        return ages

    def _outside(self, segments: Sequence[Segment], rows: Rows) -> Bools:
        outside = np.ones(rows.size, np.bool_)
        for segment in segments:
            outside &= ~self._lookback.holding(segment, rows)
        return outside

    def _screen(
        self, within: Segment, ages: list[int], spans: int, without: Sequence[Segment]
    ) -> list[Segment]:
        """The segments whose hits have moved most as a share of all transactions."""
        parts, vocabulary = [self.hits[age] for age in ages], self._lookback.vocabulary
        ends, sizes = np.cumsum([(each.rows.size, len(each.mask)) for each in parts], axis=0).T
        rows = join_rows([each.rows for each in parts])
        ids = self._commonest(rows, int(ends[min(spans, 2) - 1]))
        held = np.zeros((len(ids) + 1, rows.size), np.float32)  # Other items fall in the last row.
        owners = owners_of(rows.offsets)
        held[numbering(ids, vocabulary.universe)[rows.items], owners] = 1
        held[-1] = 1
        held *= self._lookback.holding(within, rows) & self._outside(without, rows)
        in_span = (np.arange(rows.size)[:, None] < ends[[*range(spans), -1]]).astype(np.float32)

        found: list[tuple[float, tuple[int, ...]]] = []  # Margins, and the rows of `held`.
        beam: list[tuple[float, tuple[int, ...]]] = [(0, ())]
        for length in range(1, _LONGEST_SEGMENT - len(within) + 1):
            wider = {}
            for _, slots in beam:
                counts = held @ (in_span * held[[*slots, -1]].prod(axis=0)[:, None])
                evidence = _poisson_evidence(counts, sizes[:spans] / sizes[-1]).max(axis=1)
                if not slots:
                    found.append((evidence[-1] - _NEEDED, ()))
                margins = evidence[:-1] - _NEEDED - length * _NEEDED_FOR_AN_ITEM
                margins[[*slots]] = -inf
                for slot in (-margins).argsort(kind="stable")[:_BEAM].tolist():
                    wider[tuple(sorted({*slots, slot}))] = margins[slot]
            ranked = sorted(((margin, slots) for slots, margin in wider.items()), reverse=True)
            beam = [each for each in ranked[:_BEAM] if each[0] > -_NEEDED]
            found += beam
        segments = (
            tuple(sorted({*within, *(vocabulary.names[ids[slot]] for slot in slots)}))
            for margin, slots in sorted(found, reverse=True)[: 2 * _BEAM]
            if margin > -_NEEDED_FOR_AN_ITEM
        )
        return [*dict.fromkeys(segments)]

    def _commonest(self, rows: Rows, newest: int) -> Int32s:
        """Of the first `newest` rows and of all. Ties go by hashes, as ids must decide nothing."""
        chosen: dict[int, None] = {}
        for items in rows.items[: rows.offsets[newest]], rows.items:
            ids, counts = np.unique(items, return_counts=True)
            order = np.lexsort((self._lookback.vocabulary.hashes[ids], -counts))
            chosen |= dict.fromkeys(ids[order[:_MOST_ITEMS]].tolist())
        return np.array([*chosen], np.int32)

    def _test(
        self, segment: Segment, ages: list[int], spans: int, without: tuple[Segment, ...]
    ) -> _Test | None:
        hits, sizes = (each.cumsum().tolist() for each in self._counts(segment, ages, without))
        tests, needed = [], _NEEDED + _NEEDED_FOR_AN_ITEM * len(segment)
        for span, new, new_size in zip(range(1, spans + 1), hits, sizes, strict=False):
            sides = Sides(new, new_size, hits[-1] - new, sizes[-1] - new_size)
            if sides.old_size < new_size / 2:  # A new segment is held to the whole stream's rate.
                older = np.concatenate([self.hits[age].mask for age in ages[span:]])
                sides = Sides(new, new_size, int(older.sum()), len(older))
            rising = sides.excess > 0
            backed = (hits[0] - sides.baseline * sizes[0]) * sides.excess > 0
            if backed and has_moved(*sides, rising, LEAST_ODDS_RATIO):
                shift = Shift(segment, rising, span, sides.evidence(rising), needed, "rate")
                tests.append((shift._replace(without=without), sides))
        return max(tests, key=lambda test: test[0].evidence, default=None)


def _rest_rose(part: Sides, whole: Sides) -> bool:
    """Also where there is no rest, since the part then says nothing."""
    rest = Sides(*np.subtract(whole, part).clip(0).tolist())
    return not rest.new_size or rest.evidence(True) > _CLEAR_LEAD


def _poisson_evidence(counts: Floats, shares: Floats) -> Floats:
    """`counts` has a column for each span and then the totals, and `shares` each span's part."""
    new, total = counts[:, :-1].astype(np.float64), counts[:, -1:]
    sides = (new, shares), (total - new, 1 - shares)
    new_term, old_term = (
        count * np.log(np.maximum(count, 1e-9) / (np.maximum(total, 1) * share))
        for count, share in sides
    )
    evidence: Floats = new_term + old_term
    return evidence
