"""One partition of the batches topic, and all the state that mining it builds up."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from ...gpu_kernels.arrays import Int64s
from ...models.errors import MemoryBudgetError, SettingsError
from ...models.miner import Miner, SessionLimits, sharing_views
from ...models.question import Question
from ...models.report import Report
from ...models.snapshot import restore, snapshot, stored_views
from ...models.store.journal import Part
from .. import metrics
from ..batches import WAY_OUT, Batch
from ..exchange import Partition
from .sources import Sources

log = logging.getLogger(__name__)

SLIDES_IN_A_STEP = 32
"""A batch that closes more is mined in steps, between which a checkpoint can be made."""
FEWEST_IN_A_STEP = 1024
"""Transactions, on a count clock."""


class ViewPlan(NamedTuple):
    questions: Mapping[str, Question]
    kept: Mapping[str, Collection[str]]
    """By view: the fields that a batch must have kept for it."""
    sessions: SessionLimits
    accept_loss: bool


class LateEvent(NamedTuple):
    view: str
    source: Partition
    offset: int


class Place(Struct):
    """How far a miner has come in the batches. It is None until a new one has found its first."""

    offset: int | None
    rows_done: int = 0
    """Of the batch at that offset. Its `Sources` are then stored as they were before it."""


class PlacedMiner:
    """Its final reports are a function of the batches and the settings, and of nothing else."""

    def __init__(self, miner: Miner, plan: ViewPlan, place: Place, sources: Sources) -> None:
        self.miner, self.place, self.sources = miner, place, sources
        self.name = next(iter(miner.views))
        self.rows = 0
        """How many it has taken since it was made or restored."""
        self._kept, self._accept_loss = set(plan.kept[self.name]), plan.accept_loss
        self._sources_before: bytes | None = None
        self._has_warned = False

    def take(self, offset: int, batch: Batch) -> Iterator[Report | LateEvent | None]:
        """Gives None wherever the state may be saved."""
        miner, self._sources_before = self.miner, msgspec.msgpack.encode(self.sources)
        self.place.offset, size = offset, len(batch.rows)
        batch, stream_times = self.sources.admit(batch, self._accept_loss)
        metrics.REPEATS.inc(size - len(batch.rows))
        if any(each.examples for each in miner.views.values()):
            batch = batch.located(self.sources.origins)
        steps = self._steps(stream_times, batch.rows.weights)
        for start, end in steps if self._is_served_by(batch) else ():
            yield from self._approach(int(stream_times[start]))
            whole = end - start == len(batch.rows)
            yield from miner.feed(
                batch.rows if whole else batch.rows[start:end], stream_times[start:end]
            )
            self.rows += end - start
            for view, parts in miner.late.items():
                for row in np.concatenate(parts).tolist() if parts else ():
                    yield LateEvent(view, *batch.origin_of(start + row))
            self.place.rows_done = end
            yield None
        if miner.sessions is not None and miner.sessions.memory > miner.settings.max_memory:
            raise MemoryBudgetError(
                f"{len(miner.sessions):,} open baskets take {miner.sessions.memory:,} bytes: "
                "raise --max-memory or shorten --session-gap. Nothing is lost"
            )
        yield from self._approach(self.sources.stream_time)
        yield from miner.advance(self.sources.stream_time)
        self._sources_before, self.place = None, Place(offset + 1)

    def snapshot(self) -> tuple[dict[str, Part], list[str]]:
        parts, needed = snapshot(self.miner)
        parts["sources"] = self._sources_before or msgspec.msgpack.encode(self.sources)
        parts["place"] = msgspec.msgpack.encode(self.place)
        return parts, needed

    def _approach(self, stream_time: int) -> Iterator[Report | None]:
        """A partition that has held the time back may release any number of slides at once."""
        for stop in self.miner.stops_before(stream_time, SLIDES_IN_A_STEP):
            yield from self.miner.advance(stop)
            yield None

    def _steps(self, stream_times: Int64s, weights: Int64s | None) -> Iterator[tuple[int, int]]:
        first, size, step = self.place.rows_done, len(stream_times), self.miner.settings.step
        ticks, length = stream_times, SLIDES_IN_A_STEP * step.length
        if not step.timed:
            ticks = np.arange(size) if weights is None else weights.cumsum()
            length = max(length, FEWEST_IN_A_STEP)
        if first == size or int(ticks[-1] - ticks[first]) < length:
            return pairwise(sorted({first, size}))
        cuts = first + 1 + np.flatnonzero(np.diff(ticks[first:] // length))
        return pairwise([first, *cuts.tolist(), size])

    def _is_served_by(self, batch: Batch) -> bool:
        if (missing := self._kept.difference(batch.kept)) and len(batch.rows):
            if not self._has_warned:
                log.warning(
                    "View %s passes over the batches that were made without --keep-field %s",
                    *(self.name, min(missing)),
                )
            self._has_warned = True
        return not missing


def load_miners(plan: ViewPlan, offset: int, parts: Mapping[str, Part] | None) -> list[PlacedMiner]:
    """The stored views go on. The others are new, and begin with the oldest batch."""
    miners, new = [], dict(plan.questions)
    for own in _by_miner(parts or {}, offset):
        stored = stored_views(own)
        for view in (view for view in stored if view not in new):
            log.warning("View %s is no longer in the settings, so its state is dropped", view)
        try:
            for views in sharing_views({view: new.pop(view) for view in stored if view in new}):
                place = msgspec.msgpack.decode(bytes(own["place"]), type=Place)
                sources = msgspec.msgpack.decode(bytes(own["sources"]), type=Sources)
                miners.append(PlacedMiner(restore(views, plan.sessions, own), plan, place, sources))
        except SettingsError as error:
            raise SettingsError(f"{error}. {WAY_OUT}") from None
    return miners + [
        PlacedMiner(Miner(views, plan.sessions), plan, Place(None if offset else 0), Sources())
        for views in sharing_views(new)
    ]


def snapshot_all(miners: Sequence[PlacedMiner]) -> tuple[dict[str, Part], list[str]]:
    """The parts that are new since the last snapshot, and the names of all that are needed."""
    parts: dict[str, Part] = {"miners": msgspec.msgpack.encode([each.name for each in miners])}
    needed = []
    for miner in miners:
        fresh, live = miner.snapshot()
        parts |= {f"{miner.name}:{name}": data for name, data in fresh.items()}
        needed += [f"{miner.name}:{name}" for name in live]
    return parts, needed


def _by_miner(parts: Mapping[str, Part], offset: int) -> list[Mapping[str, Part]]:
    if "miners" not in parts:  # Format 1 has one miner, which is at the checkpoint's offset.
        return [{**parts, "place": msgspec.msgpack.encode(Place(offset))}] if parts else []
    starts = [f"{name}:" for name in msgspec.msgpack.decode(bytes(parts["miners"]))]
    return [
        {name.removeprefix(start): data for name, data in parts.items() if name.startswith(start)}
        for start in starts
    ]
