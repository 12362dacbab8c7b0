"""Changes in a target's rate, overall or in a segment.

Segments are sought among the few transactions that hold the target, by a beam search. Only the
best are then counted in all the others.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import inf

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ..causes.scores import beyond_common_rise
from ..data.ragged import owners_of
from ..data.rows import Rows, join_rows, numbering
from .bitmap_slice import MOST_PERIODS
from .contrast import LEAST_ODDS_RATIO, has_moved
from .hits import Hits
from .incidents import Member
from .lookback import Lookback
from .shift import Shift, Sides

LONGEST_SPAN = 8
_LONGEST_SEGMENT = 3
_MOST_ITEMS = 24  # Of the newest hits, and as many of all.
_ENOUGH_HITS = 2**14  # For the baseline to need no older periods.
_BEAM = 3
_NEEDED = 10
_NEEDED_FOR_AN_ITEM = 3
_CLEAR_LEAD = 3  # Evidence beyond the next best segment's.
_BEYOND_OUTAGE = 6  # Evidence that a segment has risen by more than the rest.
_SURE = 8  # Evidence beyond what is needed.

Segment = tuple[str, ...]


class RateSearch:
    def __init__(self, lookback: Lookback, hits: Sequence[Hits]) -> None:
        self._lookback, self.hits = lookback, hits
        """By period, newest first."""
        self.tidset = np.concatenate([each.tidset for each in hits[:MOST_PERIODS]])
        """Of the hits, in a slice of the bitmap."""

    def counts(
        self, segment: Segment, ages: Sequence[int], without: Sequence[Segment] = ()
    ) -> tuple[Int64s, Int64s]:
        """By period, the segment's hits and its size, leaving out some other segments."""
        counts = np.zeros((2, len(ages)), np.int64)
        for place, age in enumerate(ages):
            rows = self._lookback.rows(age)
            inside = self._lookback.holding(segment, rows) & self._outside(without, rows)
            counts[:, place] = np.count_nonzero(inside & self.hits[age].mask), inside.sum()
        return counts[0], counts[1]

    def strongest(self, members: Sequence[Member]) -> tuple[Shift, Sides] | None:
        """The best shift outside the open members' segments, against periods with no incident."""
        rates = [each for each in members if each.measure == "rate"]
        without = [each.items for each in rates if each.open]
        ages = self._ages([each for each in rates if not each.open])
        unbroken = sum(age == place for place, age in enumerate(ages))
        if not (spans := min(LONGEST_SPAN, unbroken, len(ages) // 2)) or () in without:
            return None
        segments = self._screen(ages, spans, without)
        tests = (self._test(segment, ages, spans, without) for segment in segments)
        ranked = sorted(filter(None, tests), key=lambda test: -test[0].margin)
        if ranked and (whole := self._outage(*ranked[0], ages, without)):
            return whole
        best, second, *_ = *(shift.margin for shift, _ in ranked), -inf, -inf
        # Where two segments fit about as well, one more period usually tells them apart.
        return ranked[0] if best > _SURE or (best > 0 and best > second + _CLEAR_LEAD) else None

    def _outage(
        self, shift: Shift, seen: Sides, ages: list[int], without: list[Segment]
    ) -> tuple[Shift, Sides] | None:
        """The overall rise, if the segment only shows it most clearly, having failed least."""
        if not (shift.items and shift.rising and shift.margin > 0):
            return None
        whole = Sides.of(*self.counts((), ages, without), shift.span)
        overall = shift._replace(items=(), evidence=whole.evidence(True), needed=_NEEDED)
        beyond = beyond_common_rise(np.array(seen), np.array(whole), outage=True)
        return (overall, whole) if overall.margin > 0 and beyond < _BEYOND_OUTAGE else None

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

    def _screen(self, ages: list[int], spans: int, without: list[Segment]) -> list[Segment]:
        """The segments whose hits have moved most as a share of all transactions."""
        parts, vocabulary = [self.hits[age] for age in ages], self._lookback.vocabulary
        ends, sizes = np.cumsum([(each.rows.size, len(each.mask)) for each in parts], axis=0).T
        rows = join_rows([each.rows for each in parts])
        ids = self._commonest(rows, int(ends[min(spans, 2) - 1]))
        held = np.zeros((len(ids) + 1, rows.size), np.float32)  # Other items fall in the last row.
        owners = owners_of(rows.offsets)
        held[numbering(ids, vocabulary.universe)[rows.items], owners] = 1
        held[-1] = 1
        held *= self._outside(without, rows)
        within = (np.arange(rows.size)[:, None] < ends[[*range(spans), -1]]).astype(np.float32)

        found: list[tuple[float, tuple[int, ...]]] = []  # Margins, and the rows of `held`.
        beam: list[tuple[float, tuple[int, ...]]] = [(0, ())]
        for length in range(1, _LONGEST_SEGMENT + 1):
            wider = {}
            for _, slots in beam:
                counts = held @ (within * held[[*slots, -1]].prod(axis=0)[:, None])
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
        return [
            tuple(sorted(vocabulary.names[ids[slot]] for slot in slots))
            for margin, slots in sorted(found, reverse=True)[: 2 * _BEAM]
            if margin > -_NEEDED_FOR_AN_ITEM
        ]

    def _commonest(self, rows: Rows, newest: int) -> Int32s:
        """Of the first `newest` rows and of all. Ties go by hashes, as ids must decide nothing."""
        chosen: dict[int, None] = {}
        for items in rows.items[: rows.offsets[newest]], rows.items:
            ids, counts = np.unique(items, return_counts=True)
            order = np.lexsort((self._lookback.vocabulary.hashes[ids], -counts))
            chosen |= dict.fromkeys(ids[order[:_MOST_ITEMS]].tolist())
        return np.array([*chosen], np.int32)

    def _test(
        self, segment: Segment, ages: list[int], spans: int, without: list[Segment]
    ) -> tuple[Shift, Sides] | None:
        hits, sizes = (each.cumsum().tolist() for each in self.counts(segment, ages, without))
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
                tests.append((shift, sides))
        return max(tests, key=lambda test: test[0].evidence, default=None)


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
