"""The ingest agent: checks each message once, and packs the good ones for the miners.

It keeps no state. It sends a partition's offsets only when all before them have been delivered,
so each partition of the batches topic may get a row twice but never misses one.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from typing import NamedTuple

from msgspec import structs
from xxhash import xxh32_intdigest

from ...models.data.quantities import NO_TIME, iso_time
from ...models.data.transactions import Decoded
from .. import metrics
from ..batches import LARGEST_BATCH, Batch, Extent, SourceTopic
from ..dead_letters import DeadLetters
from ..exchange import Assignment, Message, Partition, Poll, Producer, Record, check_offset
from ..tally import Tally
from .packing import encode_in_pieces, make_batch, split_by_group, split_into_shards
from .watermarks import Watermarks

COMMIT_EVERY = 1000
MARK_IDLE_EVERY = 1000
LONGEST_LEAD = 10_000
"""Milliseconds of event time by which a partition may lead one with a backlog."""
PATIENCE_IN_A_REPLAY = 4
"""Times `idle-after`. Old events come fast, so a partition that is passed over loses many."""


class IngestPlan(NamedTuple):
    read: Callable[[Sequence[Record], int], Decoded]
    layout: Mapping[str, str]
    kept: Sequence[str]
    keys_by_topic: bool
    """Whether the same key in two topics names two records, as with Kafka's own message keys."""
    topics: Callable[[], Mapping[str, SourceTopic]]
    batches_topic: str
    batch_partitions: int
    sharded: bool
    """Whether each partition of the batches topic is a shard. If not, each has whole groups."""
    dead_letter_topic: str
    idle_after: int
    grace: int
    accept_loss: bool


@dataclass
class _Progress:
    position: int
    committed: int | None
    quiet_since: int | None = None
    idle: bool = False
    behind: bool = False
    latest: int = NO_TIME
    """Its watermark."""


class IngestAgent:
    stopping = False
    stored = 0

    def __init__(self, plan: IngestPlan, producer: Producer) -> None:
        self.paused: frozenset[Partition] = frozenset()
        self._plan = plan
        self._producer = producer
        self._progress: dict[Partition, _Progress] = {}
        self._committed_at = self._marked_at = 0
        self._watermarks = Watermarks(plan.grace)
        self._early = Tally(metrics.EARLY_EVENTS, "Events ahead of the others, which wait for them")
        self._dead_letters = DeadLetters(plan.dead_letter_topic, producer)

    async def assign(self, assignments: Mapping[Partition, Assignment]) -> dict[Partition, int]:
        self.paused = frozenset()
        self._watermarks = Watermarks(self._plan.grace)
        self._progress = {
            source: _Progress(first if committed is None else committed, committed)
            for source, (first, committed, _) in assignments.items()
        }
        return {source: progress.position for source, progress in self._progress.items()}

    async def handle(self, poll: Poll) -> None:
        """If reading fails nothing has changed, and the same poll may be handled again."""
        plan = self._plan
        records = list(chain.from_iterable(fetch.records for fetch in poll.fetches))
        read = partial(plan.read, records, poll.now)
        decoded = await asyncio.to_thread(read) if records else read()
        for source, start, *_ in poll.fetches:
            check_offset(source, self._progress[source].position, start, plan.accept_loss)

        batch = make_batch(poll, decoded, self._watermarks)
        batch = replace(batch, layout=plan.layout, topics=plan.topics(), kept=plan.kept)
        if plan.keys_by_topic and (keys := batch.rows.keys) is not None:
            for extent, span in batch.spans():
                keys[span] *= xxh32_intdigest(extent.topic.encode()) | 1
        self._note_silence(poll, batch)
        if news := self._news(batch):
            await self._forward(replace(batch, extents=news), poll, decoded.rejected)

        for fetch in poll.fetches:
            progress = self._progress[fetch.source]
            progress.position, progress.behind = fetch.end, fetch.waiting > 0
            progress.latest = self._watermarks.now(fetch.source)
        self._count_early(batch)
        metrics.MESSAGES.inc(len(records))
        self._dead_letters.tally.log(poll.now)
        self._pause_leaders()
        if abs(poll.now - self._committed_at) >= COMMIT_EVERY:
            self._committed_at = poll.now
            await self.save()

    async def save(self) -> None:
        moved = {
            key: each for key, each in self._progress.items() if each.position != each.committed
        }
        if moved:
            await self._producer.commit({source: each.position for source, each in moved.items()})
        for progress in moved.values():
            progress.committed = progress.position

    def _count_early(self, batch: Batch) -> None:
        assert batch.rows.times is not None
        for extent, span in batch.spans():
            times = batch.rows.times[span]
            if extent.rows and (early := self._watermarks.ahead(extent.source, times)):
                self._early.add(early, f"{extent.source}, at {iso_time(int(times.max()))}")
        self._early.log(batch.read_at)

    def _note_silence(self, poll: Poll, batch: Batch) -> None:
        """Bad messages and stuck clocks tell no time, so a partition with no other is silent."""
        # After a silence of the whole topic, the first partition to speak must not set the time
        # for those that are about to.
        moved = any(extent.newest != NO_TIME for extent in batch.extents)
        waking = moved and all(each.idle for each in self._progress.values())
        patience = self._plan.idle_after * (
            PATIENCE_IN_A_REPLAY if self._watermarks.replaying else 1
        )
        for fetch, extent in zip(poll.fetches, batch.extents, strict=True):
            progress = self._progress[fetch.source]
            quiet = fetch.drained and extent.newest == NO_TIME and not waking
            if not quiet or progress.quiet_since is None:
                progress.quiet_since = poll.now
            progress.idle = quiet and poll.now - progress.quiet_since >= patience

    def _news(self, batch: Batch) -> list[Extent]:
        """The extents that have moved, and now and then those that are idle."""
        marking = abs(batch.read_at - self._marked_at) >= MARK_IDLE_EVERY
        if marking:
            self._marked_at = batch.read_at
        marked = (
            structs.replace(each, idle=True, newest=self._watermarks.when_idle(each.source))
            if self._progress[each.source].idle
            else each
            for each in batch.extents
        )
        return [each for each in marked if each.end > each.start or (marking and each.idle)]

    def _pause_leaders(self) -> None:
        """Miners wait for the slowest partition, and must hold all rows that are ahead of it."""
        progress = self._progress
        slowest = min((each.latest for each in progress.values() if each.behind), default=None)
        self.paused = frozenset(
            source
            for source, each in progress.items()
            if slowest is not None and each.latest > slowest + LONGEST_LEAD
        )

    async def _forward(self, batch: Batch, poll: Poll, rejected: list[tuple[int, str]]) -> None:
        oversize: set[tuple[Partition, int]] = set()
        split = split_into_shards if self._plan.sharded else split_by_group
        shares = split(batch, self._plan.batch_partitions)
        room = min(LARGEST_BATCH, self._producer.room(self._plan.batches_topic))
        pieces = [encode_in_pieces(share, room, oversize) for share in shares]
        if rejected or oversize:
            read = [(fetch.source, record) for fetch in poll.fetches for record in fetch.records]
            too_large = f"its items take more than {room:,} bytes"
            await self._dead_letters.send(
                [(*read[position], reason) for position, reason in rejected]
                + [(at, each, too_large) for at, each in read if (at, each.offset) in oversize]
            )
        for turn in zip_longest(*pieces):
            topic = self._plan.batches_topic
            await self._producer.deliver(
                [Message(topic, data, None, number) for number, data in enumerate(turn) if data]
            )
