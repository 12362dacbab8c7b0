"""The ingest agent: checks each message once, and packs the good ones for the miners.

It keeps no state. It sends a partition's offsets only when all before them have been delivered,
so each partition of the batches topic may get a row twice but never misses one.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from ..gpu_kernels.arrays import Int64s
from ..models.quantities import NO_TIME
from ..models.transactions import Decoded
from . import metrics
from .batches import LARGEST_BATCH, Batch, Extent, SourceTopic, encode_batch
from .dead_letters import DeadLetters
from .exchange import Claim, Fetch, Message, Outlet, Partition, Poll, check_offset

COMMIT_EVERY = 1000
MARK_IDLE_EVERY = 1000
LONGEST_LEAD = 10_000
"""Milliseconds of event time by which a partition may lead one with a backlog."""


class IngestPlan(NamedTuple):
    read: Callable[[Sequence[Any], int], Decoded]
    layout: Mapping[str, str]
    topics: Callable[[], Mapping[str, SourceTopic]]
    batches_topic: str
    batch_partitions: int
    dead_letter_topic: str
    idle_after: int
    accept_loss: bool


@dataclass
class _Progress:
    position: int
    committed: int | None
    quiet_since: int | None = None
    idle: bool = False
    behind: bool = False
    latest: int = NO_TIME
    """The newest event time in the last fetch that had any."""


class IngestAgent:
    def __init__(self, plan: IngestPlan, outlet: Outlet) -> None:
        self.paused: frozenset[Partition] = frozenset()
        self._plan = plan
        self._outlet = outlet
        self._progress: dict[Partition, _Progress] = {}
        self._committed_at = self._marked_at = 0
        self._dead_letters = DeadLetters(plan.dead_letter_topic, outlet)

    async def assign(self, claims: Mapping[Partition, Claim]) -> dict[Partition, int]:
        self.paused = frozenset()
        self._progress = {
            source: _Progress(first if committed is None else committed, committed)
            for source, (first, committed, _) in claims.items()
        }
        return {source: progress.position for source, progress in self._progress.items()}

    async def handle(self, poll: Poll) -> None:
        """If reading fails nothing has changed, and the same poll may be handled again."""
        records = list(chain.from_iterable(fetch.records for fetch in poll.fetches))
        decoded = await asyncio.to_thread(self._plan.read, records, poll.now) if records else None
        for source, start, *_ in poll.fetches:
            check_offset(source, self._progress[source].position, start, self._plan.accept_loss)

        self._note_silence(poll)
        marking = abs(poll.now - self._marked_at) >= MARK_IDLE_EVERY
        news = [
            fetch
            for fetch in poll.fetches
            if fetch.end > fetch.start or (marking and self._progress[fetch.source].idle)
        ]
        if marking:
            self._marked_at = poll.now
        if news:
            await self._forward(poll.now, news, decoded or self._plan.read([], poll.now))

        for fetch in poll.fetches:
            progress = self._progress[fetch.source]
            progress.position, progress.behind = fetch.end, fetch.waiting > 0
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
            await self._outlet.commit({source: each.position for source, each in moved.items()})
        for progress in moved.values():
            progress.committed = progress.position

    def _note_silence(self, poll: Poll) -> None:
        # After a silence of the whole topic, the first partition to speak must not set the time
        # for those that are about to.
        waking = any(fetch.records for fetch in poll.fetches) and all(
            progress.idle for progress in self._progress.values()
        )
        for fetch in poll.fetches:
            progress = self._progress[fetch.source]
            quiet = fetch.drained and not fetch.records and not waking
            if not quiet or progress.quiet_since is None:
                progress.quiet_since = poll.now
            progress.idle = quiet and poll.now - progress.quiet_since >= self._plan.idle_after

    def _pause_leaders(self) -> None:
        """Miners wait for the slowest partition, and must hold all rows that are ahead of it."""
        progress = self._progress
        slowest = min((each.latest for each in progress.values() if each.behind), default=None)
        self.paused = frozenset(
            source
            for source, each in progress.items()
            if slowest is not None and each.latest > slowest + LONGEST_LEAD
        )

    async def _forward(self, now: int, fetches: Sequence[Fetch], decoded: Decoded) -> None:
        batch = self._batch(now, fetches, decoded)
        oversize: set[tuple[Partition, int]] = set()
        pieces = [_encode_in_pieces(share, oversize) for share in self._shares(batch)]
        if decoded.rejected or oversize:
            read = [(fetch.source, record) for fetch in fetches for record in fetch.records]
            rejected = [(*read[position], reason) for position, reason in decoded.rejected]
            rejected += [
                (source, record, f"its items take more than {LARGEST_BATCH:,} bytes")
                for source, record in read
                if (source, record.offset) in oversize
            ]
            await self._dead_letters.send(rejected)
        for turn in zip_longest(*pieces):
            topic = self._plan.batches_topic
            await self._outlet.deliver(
                [Message(topic, data, None, number) for number, data in enumerate(turn) if data]
            )

    def _batch(self, now: int, fetches: Sequence[Fetch], decoded: Decoded) -> Batch:
        rows, kept = decoded.transactions, decoded.kept
        times = np.zeros(0, np.int64) if rows.times is None else rows.times
        offsets, watermarks, extents = np.empty_like(kept), np.empty_like(times), []
        first_record = 0
        for fetch in fetches:
            progress = self._progress[fetch.source]
            bounds = first_record, first_record + len(fetch.records)
            span = slice(*np.searchsorted(kept, bounds).tolist())
            offsets[span] = _offsets_within(fetch)[kept[span] - first_record]
            watermarks[span] = np.maximum.accumulate(times[span])
            count, newest = span.stop - span.start, int(times[span].max(initial=NO_TIME))
            extents.append(
                Extent(*fetch.source, fetch.start, fetch.end, count, newest, progress.idle)
            )
            if count:
                progress.latest = newest
            first_record = bounds[1]
        return Batch(
            self._plan.layout, self._plan.topics(), now, extents, rows, offsets, watermarks
        )

    def _shares(self, batch: Batch) -> list[Batch]:
        """A batch for each partition, even with no rows: all miners must learn how time goes."""
        count, rows = self._plan.batch_partitions, batch.rows
        if count == 1:
            return [batch]
        homes = np.zeros(len(rows), np.int64)
        if rows.groups is not None:
            hashes = [xxh3_64_intdigest(name.encode()) % count for name in rows.group_names]
            homes = np.array(hashes, np.int64)[rows.groups]
        return [batch.only(homes == partition) for partition in range(count)]


def _offsets_within(fetch: Fetch) -> Int64s:
    count = len(fetch.records)
    if count == fetch.end - fetch.start:
        return np.arange(count)
    return np.fromiter(map(attrgetter("offset"), fetch.records), np.int64, count) - fetch.start


def _encode_in_pieces(batch: Batch, oversize: set[tuple[Partition, int]]) -> list[bytes]:
    """Records that Kafka will take. The origin of a row too large for any goes to `oversize`."""
    data = encode_batch(batch)
    if len(data) <= LARGEST_BATCH or not len(batch.rows):
        return [data]
    if len(batch.rows) > 1:
        return [piece for half in batch.halves() for piece in _encode_in_pieces(half, oversize)]
    extent = next(extent for extent in batch.extents if extent.rows)
    oversize.add((extent.source, extent.start + int(batch.offsets[0])))
    return [encode_batch(batch.only(np.zeros(1, np.bool_)))]
