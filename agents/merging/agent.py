"""The merge agent. Each partition of the partials topic has the shards of one miner.

As a miner does, it delivers reports before the checkpoint that covers them, and commits after it.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import NamedTuple

import msgspec

from ...models.question import Question
from ...models.report import Report
from ...models.shards.merger import Merger
from .. import metrics
from ..checkpoints import CheckpointWriter, newest_checkpoint
from ..exchange import (
    Assignment,
    Fetch,
    Message,
    Partition,
    Poll,
    Producer,
    check_offset,
    report_loss,
)
from ..partials import ChunkRecord, decode_partial, decode_record
from .rounds import Rounds

log = logging.getLogger(__name__)

BYTES_AT_ONCE = 2**23
MOST_HELD = 2**28
"""Bytes of chunks that wait in memory. While a shard is far behind, the rest stay in Kafka."""


class MergePlan(NamedTuple):
    views: Sequence[Mapping[str, Question]]
    """By partition."""
    shards: int
    encode: Callable[[Report], list[Message]]
    changelog_topic: str
    checkpoint_every: int
    accept_loss: bool


class MergeAgent:
    paused: frozenset[Partition] = frozenset()
    stopping = False
    stored = 0
    """It is too little to matter."""

    def __init__(self, plan: MergePlan, producer: Producer) -> None:
        self.plan, self.producer = plan, producer
        self._owned: dict[Partition, _MergedPartition] = {}

    async def assign(self, assignments: Mapping[Partition, Assignment]) -> dict[Partition, int]:
        self._owned = {
            source: await asyncio.to_thread(_MergedPartition, source, assignment, self)
            for source, assignment in assignments.items()
        }
        return {source: owned.offset for source, owned in self._owned.items()}

    async def handle(self, poll: Poll) -> None:
        for fetch in poll.fetches:
            await self._owned[fetch.source].handle(fetch, poll.now)

    async def save(self) -> None:
        for owned in self._owned.values():
            await owned.save()


class _MergedPartition:
    def __init__(self, source: Partition, assignment: Assignment, agent: MergeAgent) -> None:
        self._source, self._agent, self._plan = source, agent, agent.plan
        self._questions = agent.plan.views[source.partition]
        self._views: dict[str, Rounds] = {}
        self.offset = 0
        changelog = Partition(agent.plan.changelog_topic, source.partition)
        if stored := newest_checkpoint(assignment.table):
            log.info("The merge goes on from offset %d of %s", stored.offset, source)
            views = msgspec.msgpack.decode(bytes(stored.parts["rounds"]), type=dict[str, Rounds])
            self._views = {view: each for view, each in views.items() if view in self._questions}
            self.offset = stored.offset
        elif assignment.committed:
            what = f"The merge has read {source}, but its state in {changelog.topic} is gone"
            report_loss(what, agent.plan.accept_loss)
        self._checkpoints = CheckpointWriter(changelog, assignment.table, agent.producer)
        self._unsaved_since: int | None = None
        self._held: dict[int, bytes] = {}
        """The data of chunks, by offset."""

    async def handle(self, fetch: Fetch, now: int) -> None:
        check_offset(self._source, self.offset, fetch.start, self._plan.accept_loss)
        room = MOST_HELD - sum(map(len, self._held.values())) if fetch.records else 0
        for each in fetch.records:
            # A view that is not in the settings waits, in case its shards were restarted first.
            record = decode_record(each.value)
            if record.view not in self._views:
                self._views[record.view] = Rounds.of(self._plan.shards)
            self._views[record.view].add(each.offset, record)
            if isinstance(record, ChunkRecord) and (room := room - len(record.data)) >= 0:
                self._held[each.offset] = record.data
        if self._unsaved_since is None and fetch.end != self.offset:
            self._unsaved_since = now
        self.offset = fetch.end

        for view in self._questions.keys() & self._views.keys():
            merger = Merger(view, self._questions[view], self._views[view].progress)
            for final, groups in self._views[view].due():
                self._unsaved_since = self._unsaved_since or now
                await self._publish(merger, final, groups)
                if self._agent.stopping:
                    return
        if fetch.records:
            waiting = (offset for rounds in self._views.values() for offset in rounds.offsets())
            self._held = {offset: self._held[offset] for offset in waiting if offset in self._held}
        if self._unsaved_since is not None:
            age = abs(now - self._unsaved_since)
            metrics.CHECKPOINT_AGE.labels(self._source.partition).set(age / 1000)
            if age >= self._plan.checkpoint_every:
                await self.save()

    async def save(self) -> None:
        if self._unsaved_since is not None:
            state = {"rounds": msgspec.msgpack.encode(self._views)}
            await self._checkpoints.write(self.offset, state, ())
            await self._agent.producer.commit({self._source: self.offset})
            self._unsaved_since = None
            metrics.CHECKPOINT_AGE.labels(self._source.partition).set(0)

    async def _publish(
        self, merger: Merger, final: bool, groups: Mapping[str | None, list[list[int]]]
    ) -> None:
        """Some groups at a time, in a thread."""
        wanted = {offset for shards in groups.values() for chunks in shards for offset in chunks}
        some: dict[str | None, list[bytes]] = {}
        size = 0
        for left, (group, shards) in enumerate(groups.items(), 1 - len(groups)):
            found = [await self._read(chunks, wanted) for chunks in shards]
            if all(found):
                some[group], size = found, size + sum(map(len, found))
            if size >= BYTES_AT_ONCE or not left:
                messages = await asyncio.to_thread(self._merge, merger, final, some)
                await self._agent.producer.deliver(messages)
                some, size = {}, 0

    async def _read(self, offsets: Sequence[int], wanted: set[int]) -> bytes:
        """A partial result from its chunks. It is empty if their loss has been accepted."""
        for offset in offsets:
            while offset not in self._held:
                fetch = await self._agent.producer.read_back(self._source, offset, self.offset)
                check_offset(self._source, offset, fetch.start, self._plan.accept_loss)
                if fetch.start != offset:
                    return b""
                for each in (each for each in fetch.records if each.offset in wanted):
                    record = decode_record(each.value)
                    assert isinstance(record, ChunkRecord)
                    self._held[each.offset] = record.data
        wanted.difference_update(offsets)
        return b"".join(map(self._held.pop, offsets))

    def _merge(
        self, merger: Merger, final: bool, groups: Mapping[str | None, list[bytes]]
    ) -> list[Message]:
        messages = []
        for group, shards in groups.items():
            started, partials = perf_counter(), list(map(decode_partial, shards))
            if report := (merger.final if final else merger.provisional)(group, partials):
                messages += self._plan.encode(report)
                metrics.count_report(report.complete, perf_counter() - started if final else None)
        return messages
