"""Miners for an input that ends. They hold rows back until it is known which of them count."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np

from ..gpu_kernels.arrays import Int64s
from ..models.data.baselines import Interval
from ..models.data.marks import marked
from ..models.data.quantities import EPOCH, NEVER, Span, milliseconds
from ..models.data.selection import Selection
from ..models.data.transactions import NO_KEY, Transactions
from ..models.errors import InputError
from ..models.miner import Miner
from ..models.question import Question
from ..models.report import Report
from ..models.windows.clock import RECENT, EventClock
from .reading.sorting.merge_sort import in_place
from .reading.sorting.spool import Spool, room_in
from .reading.sorting.time_order import latest_versions

_HELD_BEFORE_TRIMMING = 2**16


class StreamTime:
    """How far a whole stream has come, as a miner that read it would have it."""

    def __init__(self, grace: timedelta) -> None:
        self.clock = EventClock(milliseconds(grace))
        self._opening: Int64s = np.empty((2, 0), np.int64)

    def follow(self, times: Int64s, keys: Int64s | None) -> None:
        if self.clock.events:
            self.clock.follow(times, keys)
            return
        columns = times, np.full_like(times, NO_KEY) if keys is None else keys
        times, keys = self._opening = np.hstack([self._opening, columns])
        if len(times) >= RECENT:
            self.clock.follow(times, keys, self.clock.ceiling_for(times, keys))

    def final(self) -> int | None:
        """Its time at the end of the input, unless it had no events."""
        if not self.clock.events:
            self.clock.follow(*self._opening)
        return self.clock.final_time() if self.clock.events else None


class WholeInputMiner(Miner):
    """For views with no window. Rows with keys wait for the end, so no key stays in memory."""

    def __init__(self, views: Mapping[str, Question]) -> None:
        super().__init__(views)
        self._room = room_in(self.settings.max_memory)
        self._held = Spool((), self._room)

    def feed(self, rows: Transactions, stream_times: Int64s | None = None) -> Iterator[Report]:
        if rows.keys is None and not self._held:
            return super().feed(rows, stream_times)
        self._held.append(rows)
        return iter(())

    def finish(self) -> Iterator[Report]:
        for rows in _as_they_stand(self._held, self._room):
            yield from super().feed(rows)
        yield from super().finish()


class TailMiner:
    """Stands in for the miner of views with one `last`, and makes it when the input has ended."""

    def __init__(self, views: Mapping[str, Question]) -> None:
        self._views, first = views, next(iter(views.values()))
        assert first.last
        self._last, self._time = first.last, StreamTime(first.grace)
        self.selection = Selection(
            first.where, first.group_by, first.against, first.names_in_groups
        )
        self._bounds = first.baseline_bounds if isinstance(first.against, Interval) else None
        self._reach = first.last.length
        """The length of the tail, and of a baseline just before it."""
        self._reach += first.against.length if isinstance(first.against, Span) else 0
        self._room = room_in(first.max_memory)
        self._held = Spool((), self._room)
        self._fresh, self._trim_at = 0, _HELD_BEFORE_TRIMMING
        self.too_early = self.too_late = 0

    def follow(self, baskets: Transactions) -> None:
        """Every basket tells the time, also those that the views do not choose."""
        if self._last.timed:
            if baskets.times is None:
                raise InputError(f"last {self._last} needs each transaction's time")
            self._time.follow(baskets.times, baskets.keys)

    def feed(self, baskets: Transactions) -> Iterator[Report]:
        if baskets.keys is not None:  # A later row may take back any, so all wait for the end.
            self._trim_at = NEVER
        self._held.append(baskets if self._trim_at == NEVER else self.selection(baskets))
        self._fresh += len(baskets)
        if self._fresh >= self._trim_at:
            self._rewrite(partial(self._trimmed, self._time.clock.now))
            self._fresh, self._trim_at = 0, max(self._held.rows, _HELD_BEFORE_TRIMMING)
        return iter(())

    def finish(self) -> Iterator[Report]:
        stretch: dict[str, object] = {"last": None}
        if (now := self._time.final()) is not None:
            # `last` holds its end and not its start, and `from` and `to` are the other way round.
            stretch = between(now + 1 - self._last.length, now + 1)
        if self._trim_at == NEVER:
            latest = _as_they_stand(self._held, self._room)
            self._held = Spool(map(self.selection, latest), self._room)
        self._rewrite(partial(self._trimmed, now or 0))
        if self._reach > self._last.length and not self._last.timed:
            self._rewrite(self._with_baseline_marked)
        miner = Miner({view: each.model_copy(update=stretch) for view, each in self._views.items()})
        for rows in self._held:
            if now is not None and rows.times is not None:
                self.too_early += int((rows.times > now).sum())
                rows = rows.take(np.flatnonzero(rows.times <= now))
            yield from miner.feed(rows)
        yield from miner.finish()
        self.too_early, self.too_late = self.too_early + miner.too_early, miner.too_late

    def _rewrite(self, change: Callable[[Iterable[Transactions]], Iterator[Transactions]]) -> None:
        """`change` takes and gives the batches newest first."""
        self._held.reverse()
        self._held = Spool(filter(len, change(self._held)), self._room)
        self._held.reverse()

    def _with_baseline_marked(self, batches: Iterable[Transactions]) -> Iterator[Transactions]:
        """A heavy row may be partly in the tail, and partly before it."""
        later: Counter[str] = Counter()
        for rows in batches:
            weights = np.ones(len(rows), np.int64) if rows.weights is None else rows.weights
            own = (self._last.length - _transactions_after(rows, later)).clip(0, weights)
            for part, earlier in (own, False), (weights - own, True):
                some = rows if rows.weights is None else replace(rows, weights=part)
                some = some.take(np.flatnonzero(part))
                marks = np.full(len(some), earlier)
                yield marked(some, ~marks, marks)

    def _trimmed(self, now: int, batches: Iterable[Transactions]) -> Iterator[Transactions]:
        """Let go of what cannot be in the tail any more. A count is of each group's own."""
        later: Counter[str] = Counter()
        for rows in batches:
            if self._last.timed and rows.times is not None:
                needed = rows.times > now - self._reach
                if self._bounds:
                    needed |= (self._bounds[0] <= rows.times) & (rows.times < self._bounds[1])
            else:
                room = self._reach - _transactions_after(rows, later)
                needed = room > 0
                if rows.weights is not None:
                    rows = replace(rows, weights=np.minimum(rows.weights, room))
            yield rows if needed.all() else rows.take(np.flatnonzero(needed))


def between(start: int, end: int) -> dict[str, object]:
    """The settings of a stretch with these bounds."""
    first, last = (EPOCH + timedelta(milliseconds=each) for each in (start, end))
    return {"last": None, "from_": first, "to": last}


def _as_they_stand(held: Spool, room: int) -> Iterator[Transactions]:
    """The latest version of each key, in the order of the input."""
    return (each.rows for each in in_place(latest_versions(iter(held), room), room))


def _transactions_after(rows: Transactions, later: Counter[str]) -> Int64s:
    """How many of its group follow each row. `later` counts those past the batch, and gains it."""
    groups = np.zeros(len(rows), np.int32) if rows.groups is None else rows.groups
    names = rows.group_names or [""]
    weights = np.ones(len(rows), np.int64) if rows.weights is None else rows.weights
    sizes, order = np.zeros(len(names), np.int64), np.argsort(groups, kind="stable")
    np.add.at(sizes, groups, weights)
    ends = sizes.cumsum() + np.array([later[name] for name in names], np.int64)
    after = np.empty(len(rows), np.int64)
    after[order] = ends[groups[order]] - weights[order].cumsum()
    later.update(dict(zip(names, sizes.tolist(), strict=True)))
    return after
