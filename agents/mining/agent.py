"""The window agent and the fading agent: the same loop around the miners of their views."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from time import perf_counter
from typing import NamedTuple

from msgspec.structs import astuple

from ...models.question import MinerName
from ...models.report import Report
from ...models.store.journal import Part
from .. import metrics
from ..batches import SHARDS, check_layout, decode_batch
from ..dead_letters import DeadLetters
from ..exchange import Fetch, Message, Record, check_offset
from ..stateful import OwnedPartition, StatefulAgent, Takeover
from ..tally import Tally
from .provisional import ProvisionalTimer
from .recommendations import RecommendationPlan, RecommendationWriter
from .shard import ShardPlan, ShardWriter
from .stalls import StallWatch
from .state import LateEvent, Place, PlacedMiner, ViewPlan, load_miners, snapshot_all

log = logging.getLogger(__name__)

# Mining pauses to deliver its output after so many bytes, or so many seconds.
BURST_BYTES, BURST_SECONDS = 2**23, 0.5
BACKFILL_SECONDS = 1.0
"""How long new views may read old batches before the others have their turn."""
TOO_LATE = "too late for any window still to come"

Work = Iterator[Message | None]
"""None stands wherever the state may be saved."""


class MiningPlan(NamedTuple):
    miner: MinerName
    views: ViewPlan
    encode: Callable[[Report], list[Message]]
    recommendations: RecommendationPlan
    dead_letter_topic: str
    idle_after: int
    sharding: ShardPlan | None


class MinedPartition(OwnedPartition):
    """Its `offset` is the next batch for every miner but those of new views, which are behind."""

    def __init__(self, plan: MiningPlan, agent: StatefulAgent, takeover: Takeover) -> None:
        super().__init__(agent, takeover)
        source, _, stored = takeover
        self._plan, producer = plan, agent.producer
        self._shard = plan.sharding and ShardWriter(plan.sharding, source.partition)
        views = self._shard.views(plan.views) if self._shard else plan.views
        self._miners = load_miners(views, self.offset, stored.parts if stored else None)
        if stored and self.checkpoints.adopt(stored):
            for placed in self._miners:
                if f"{placed.name}:miner" in stored.parts:
                    placed.miner.segments.keep_those_read()
        self._timers = {each: ProvisionalTimer(plan.idle_after) for each in self._miners}
        self._stalls = StallWatch(source)
        self._recommendations = RecommendationWriter(
            plan.recommendations, source.partition, producer
        )
        self._saved = self._places()
        self._dead_letters = DeadLetters(plan.dead_letter_topic, producer)
        self._late = Tally(metrics.LATE_EVENTS, f"Events too late for the {plan.miner} miner")
        self._set_aside = Tally(metrics.SET_ASIDE, "Baskets set aside for passing --max-basket")

    async def handle(self, fetch: Fetch, now: int) -> None:
        began = perf_counter()

        def clock() -> int:
            """A long poll takes time of its own."""
            return now + 1000 * int(perf_counter() - began)

        self._go_to(fetch.start)
        if fetch.records:
            await self._work(self._mine_live(fetch.records, now), clock)
        await self._backfill(clock)
        for placed in self._caught_up():
            await self._preview_if_due(placed, now, fetch.drained, clock)
        if not fetch.waiting:
            await self._write_recommendations()
        self._stalls.watch(self._caught_up(), now)
        await self._save_if_due(clock())
        self._late.log(now)
        self._set_aside.log(now)

    async def _snapshot(self) -> tuple[dict[str, Part], list[str]]:
        await self._recommendations.write()
        snapshot = await asyncio.to_thread(snapshot_all, self._miners)
        self._saved = self._places()
        memory = sum(each.miner.memory for each in self._miners)
        metrics.MEMORY.labels(self._source.partition).set(memory)
        return snapshot

    async def _preview_if_due(
        self, placed: PlacedMiner, now: int, drained: bool, clock: Callable[[], int]
    ) -> None:
        miner, shard = placed.miner, self._shard
        coverage = partial(shard.unreported, placed) if shard else miner.scheduler.coverage
        if groups := self._timers[placed].due(coverage, now, drained):
            reports = shard.provisional(placed) if shard else miner.provisional(groups == "new")
            await self._work(self._messages(reports, placed, closing=False), clock)

    async def _write_recommendations(self) -> None:
        await self._recommendations.write()
        for miner in (each.miner for each in self._caught_up()):
            for view in miner.views:
                await self._recommendations.keep_only(view, miner.scheduler.store.series)

    def _go_to(self, offset: int) -> None:
        check_offset(self._source, self.offset, offset, self._plan.views.accept_loss)
        if offset != self.offset:  # The loss has been accepted.
            for placed in self._caught_up():
                placed.place = Place(offset)
        self.offset = offset

    def _caught_up(self) -> list[PlacedMiner]:
        """After a checkpoint within a batch, some may have finished it."""
        return [
            each for each in self._miners if each.place.offset in (self.offset, self.offset + 1)
        ]

    async def _backfill(self, clock: Callable[[], int]) -> None:
        """Let the views that are new read what the others have read."""
        deadline = perf_counter() + BACKFILL_SECONDS
        for placed in self._miners:
            while (offset := placed.place.offset) is None or offset < self.offset:
                fetch = await self._producer.read_back(self._source, offset, self.offset)
                if offset is not None:
                    check_offset(self._source, offset, fetch.start, self._plan.views.accept_loss)
                placed.place.offset = fetch.start
                mined = (self._mine(each, [placed], clock()) for each in fetch.records)
                await self._work(chain.from_iterable(mined), clock)
                if placed in self._caught_up():
                    log.info("View %s has caught up in %s", placed.name, self._source)
                if perf_counter() > deadline:
                    return

    async def _work(self, work: Work, clock: Callable[[], int]) -> None:
        """In a thread, so that probes are answered and a long slide cannot expire the session."""
        done, letters = False, self._plan.dead_letter_topic
        while not done:
            messages, at_rest, done = await asyncio.to_thread(_burst, work)
            if events := [each for each in messages if each.topic != letters]:
                await self._producer.deliver(events)
            if len(events) < len(messages):
                await self._dead_letters.deliver([m for m in messages if m.topic == letters])
            if self._shard and (marks := self._shard.marks(self._miners)):
                await self._producer.deliver(marks)
            if messages or self._places() != self._saved:
                self._note_work(clock())
            if at_rest:
                self._stop_if_asked()
            if at_rest and not done:
                await self._save_if_due(clock())

    def _places(self) -> object:
        return self.offset, [astuple(each.place) for each in self._miners]

    def _mine_live(self, records: Sequence[Record], now: int) -> Work:
        for record in records:
            self._go_to(record.offset)
            ready = [each for each in self._miners if each.place.offset == record.offset]
            yield from self._mine(record, ready, now)
            self.offset += 1
            yield None

    def _mine(self, record: Record, miners: Sequence[PlacedMiner], now: int) -> Work:
        if not miners:
            return
        batch, shards = decode_batch(record.value), self._plan.sharding
        check_layout(
            {SHARDS: batch.layout.get(SHARDS, "1")}, {SHARDS: str(shards.shards if shards else 1)}
        )
        for placed in miners:
            rows, oversize = placed.rows, placed.miner.oversize
            yield from self._messages(placed.take(record.offset, batch), placed, closing=True)
            if placed.rows > rows:
                self._timers[placed].note_rows(now)
            self._set_aside.add(placed.miner.oversize - oversize)
            metrics.TRANSACTIONS.inc(placed.rows - rows if placed is self._miners[0] else 0)

    def _messages(
        self, outputs: Iterable[Report | LateEvent | None], placed: PlacedMiner, closing: bool
    ) -> Work:
        started = perf_counter()
        for output in outputs:
            if output is None:
                yield None
            elif isinstance(output, LateEvent):
                view, source, offset = output
                self._late.add(1, f"{source}, offset {offset}")
                notes = {"miner": self._plan.miner, "view": view}
                yield self._dead_letters.letter(source, offset, TOO_LATE, b"", None, **notes)
            else:
                shard = self._shard
                if output.settings.examples:
                    output = output.read_from(placed.sources.origins)
                messages = shard.messages(output, placed) if shard else self._plan.encode(output)
                self._recommendations.note(output)
                seconds = perf_counter() - started if closing else None
                metrics.count_report(bool(shard) or output.complete, seconds)
                if closing:
                    self._timers[placed].note_final(placed.miner, output)
                yield from messages
            started = perf_counter()


class _Burst(NamedTuple):
    messages: list[Message]
    at_rest: bool
    """Whether the work has stopped where the state may be saved."""
    done: bool


def _burst(work: Work) -> _Burst:
    messages: list[Message] = []
    size, deadline = 0, perf_counter() + BURST_SECONDS
    for message in work:
        if message is not None:
            messages.append(message)
            size += message.size
        if size >= BURST_BYTES or (message is None and perf_counter() >= deadline):
            return _Burst(messages, at_rest=message is None, done=False)
    return _Burst(messages, at_rest=True, done=True)
