"""What both miners keep for one group."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ..changes.change import Change
from ..data.quantities import NO_TIME, Span, iso_time
from ..data.rows import Rows
from ..data.vocabulary import Vocabulary
from ..itemsets.batch import NO_ITEMS, mine_batch
from ..itemsets.query import Listing, Query
from ..report import MinerName, Report
from ..rules.evidence import WholeList
from ..rules.source import RuleSource, Sample
from ..settings import MiningSettings
from ..store.panes import (
    Arrivals,
    Block,
    PieceT,
    file_piece,
    join_arrivals,
    place_of,
    rows_in,
    up_to,
)

# Fewer items than this are searched from nothing, so that a small group keeps no tables.
_WORTH_TRACKING = 2**14


class Context:
    """What the groups of one miner share."""

    def __init__(self, settings: MiningSettings, vocabulary: Vocabulary, step: Span) -> None:
        self.settings = settings
        self.vocabulary = vocabulary
        self.step = step
        """The length of a slide, or of a gap between fading reports. Both are called slides."""
        self.slides = max(settings.window.length // step.length, 1) if settings.window else 1
        """How many make a window."""
        self.kept = 0
        """Bytes of cache, but for that of the group that is being mined."""

    @property
    def required(self) -> Int32s:
        """The ids of the `include` items."""
        include = self.settings.include
        return self.vocabulary.learn(sorted(set(include))) if include else NO_ITEMS

    def worth_tracking(self, items: Iterable[int]) -> bool:
        """Given how many items each piece has."""
        least = max(_WORTH_TRACKING, self.vocabulary.universe // 2)
        return any(so_far >= least for so_far in accumulate(items))

    def mine_batch(self, rows: Rows, query: Query) -> Listing:
        required = self.required
        rows = rows.holding_all(required) if len(required) else rows
        return mine_batch(rows, self.vocabulary.names, query, required)


class Progress(Struct, tag=True, array_like=True):
    """All of a group's state but its blocks."""

    position: int = 0
    """Transactions received."""
    covered: int = 0
    """How many of them some report has covered."""
    seq: int = 0
    slide: int = NO_TIME
    """The last slide that got a final report."""
    newest: int = NO_TIME
    """The newest event time in any final report."""
    awake: bool = False
    """Whether the next slide is reported even if it has no transactions."""


class Moment(NamedTuple):
    """What a report is to cover."""

    slide: int
    now: int
    """A position or a time, as the clock has it: the slide's end, if it is over."""
    seq: int
    final: bool


class Outcome(NamedTuple):
    """What a miner has to say of a moment."""

    listing: Listing
    sample: Sample
    total: int | float
    start: int | None
    end: int
    raised_to: float | None
    """The threshold as a count, if the budget raised it."""
    complete: bool = True
    error: float = 0.0
    changes: tuple[Change, ...] = ()


ProgressT = TypeVar("ProgressT", bound=Progress)


class Stream(ABC, Generic[PieceT, ProgressT]):
    """Transactions wait in `arrivals` until they are sealed into pieces, by slide.

    Sealing happens at points that the stream alone decides, so the pieces do not depend on batch
    sizes, checkpoints or provisional reports.
    """

    miner: ClassVar[MinerName]

    def __init__(self, context: Context, group: str | None, progress: ProgressT) -> None:
        self.context = context
        self.group = group
        self.progress = progress
        self.arrivals: list[Arrivals] = []
        self.pieces: list[PieceT] = []
        self._rules = RuleSource(context.settings, context.vocabulary)

    def receive(self, arrivals: Arrivals) -> None:
        self.arrivals.append(arrivals)
        self.progress.position += arrivals.rows.size

    def seal(self, first_open: int) -> None:
        for piece in self._cut_arrivals(first_open):
            file_piece(self.pieces, piece)
        self.arrivals = []

    def due_from(self, slide: int) -> int | None:
        """The first slide from this one on that gets a report, if no more transactions come."""
        if self.progress.awake:
            return slide
        unseen = place_of(self.progress.slide + 1, self.pieces)
        return max(self.pieces[unseen].slide, slide) if unseen < len(self.pieces) else None

    def close(self, slide: int) -> Report:
        """The slide's final report. Its transactions have been sealed."""
        progress = self.progress
        progress.seq, progress.slide = progress.seq + 1, slide
        moment = Moment(slide, (slide + 1) * self.context.step.length, progress.seq, final=True)
        outcome = self._close(moment)
        progress.newest = self._newest(slide, self.pieces)
        report = self._report(moment, outcome, self.pieces, progress.newest)
        progress.covered = max(progress.covered, report.position)
        return report

    def preview(self, stream_time: int, first_open: int) -> Report:
        """A report as of now, which changes no later one."""
        pieces = self.pieces.copy()
        for piece in self._cut_arrivals(first_open):
            file_piece(pieces, piece)
        step, progress = self.context.step, self.progress
        if step.timed:
            waiting = min((each.slide for each in pieces if each.slide >= first_open), default=None)
            slide = max(stream_time // step.length, NO_TIME if waiting is None else waiting)
            if stream_time == NO_TIME and waiting is None:
                slide = 0
            due = first_open if progress.awake else slide if waiting is None else waiting
            now = max(stream_time, slide * step.length, self._newest(slide, pieces))
            moment = Moment(slide, now, progress.seq + 1 + slide - due, final=False)
        else:
            slide = max(progress.position - 1, 0) // step.length
            closed = progress.position == (slide + 1) * step.length
            moment = Moment(slide, progress.position, progress.seq + (not closed), closed)
        outcome = self._mine(moment, up_to(slide, pieces))
        return self._report(moment, outcome, pieces, self._newest(slide, pieces))

    def blocks(self) -> Iterator[Block]:
        return chain(self.pieces, self.arrivals)

    @property
    def memory(self) -> int:
        return sum(block.memory for block in self.blocks())

    @property
    def cache_memory(self) -> int:
        return self._rules.memory

    def drop_cache(self) -> None:
        self._rules.drop_cache()

    def mark_cached(self, used: Bools) -> None:
        """Mark the ids that the cache needs to keep their names."""
        self._rules.mark_used(used)

    @abstractmethod
    def has_emptied(self, slide: int) -> bool:
        """Whether nothing that has been reported can matter to this slide or a later one."""

    @abstractmethod
    def start_again(self) -> None:
        """Let go of what has been reported."""

    @abstractmethod
    def _make_piece(self, slide: int, rows: Rows, ticks: Int64s, newest: int) -> PieceT:
        """`ticks` has each row's time, or on a count clock the position just after it."""

    @abstractmethod
    def _close(self, moment: Moment) -> Outcome:
        """Let go of what this slide's end makes too old, and mine."""

    @abstractmethod
    def _mine(self, moment: Moment, pieces: Sequence[PieceT]) -> Outcome: ...

    def _slides_of(self, times: Int64s, first_open: int) -> Int64s:
        return times // self.context.step.length

    def _cut_arrivals(self, first_open: int) -> list[PieceT]:
        if not self.arrivals:
            return []
        arrivals = join_arrivals(self.arrivals)
        rows, times = arrivals.rows, arrivals.times
        if times is None or not self.context.step.timed:
            end = self.progress.position
            ticks = np.arange(end - rows.size + 1, end + 1)
            newest = NO_TIME if times is None else int(times.max())
            return [self._make_piece((end - 1) // self.context.step.length, rows, ticks, newest)]
        slides = self._slides_of(times, first_open)
        if (slides == slides[0]).all():
            return [self._make_piece(int(slides[0]), rows, times, int(times.max()))]
        order = np.argsort(slides, kind="stable")
        return [
            self._make_piece(int(slides[run[0]]), rows.take(run), times[run], int(times[run].max()))
            for run in np.split(order, np.flatnonzero(np.diff(slides[order])) + 1)
        ]

    def _newest(self, slide: int, pieces: Sequence[PieceT]) -> int:
        """Only the last slide is read: earlier pieces are older, or `progress` has seen them."""
        end = place_of(slide + 1, pieces)
        last = pieces[place_of(pieces[end - 1].slide, pieces) : end] if end else ()
        return max([self.progress.newest, *(piece.newest for piece in last)])

    def _report(
        self, moment: Moment, outcome: Outcome, pieces: Sequence[PieceT], newest: int
    ) -> Report:
        settings, listing, total = self.context.settings, outcome.listing, outcome.total
        held = rows_in(pieces[place_of(moment.slide + 1, pieces) :])
        listed = WholeList(
            listing.itemsets(total),
            settings.share_in_force(total, outcome.raised_to),
            outcome.complete and not outcome.raised_to,
        )
        name = iso_time if self.context.step.timed else int
        return Report(
            miner=self.miner,
            group=self.group,
            seq=moment.seq,
            time=None if newest == NO_TIME else iso_time(newest),
            final=moment.final,
            start=None if outcome.start is None else name(outcome.start),
            end=name(outcome.end),
            position=self.progress.position - held,
            kind=settings.kind,
            min_support=listed.min_support,
            complete=listed.complete,
            error=outcome.error,
            itemsets=listed.itemsets,
            changes=outcome.changes,
            _evidence=self._rules.evidence(outcome.sample, listed),
        )
