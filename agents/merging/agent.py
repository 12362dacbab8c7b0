"""The merge agent. Each partition of the partials topic has the shards of one miner."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import NamedTuple

import msgspec

from ...models.question import Question
from ...models.report import Report
from ...models.shards.merger import Merger
from .. import metrics
from ..exchange import Fetch, Message, Record, check_offset
from ..partials import ChunkRecord, decode_partial, decode_record
from ..stateful import OwnedPartition, StatefulAgent, Takeover
from .rounds import Rounds

BYTES_AT_ONCE = 2**23
MOST_HELD = 2**28
"""Bytes of chunks that wait in memory. While a shard is far behind, the rest stay in Kafka."""


class MergePlan(NamedTuple):
    views: Sequence[Mapping[str, Question]]
    """By partition."""
    shards: int
    encode: Callable[[Report], list[Message]]


class MergedPartition(OwnedPartition):
    def __init__(self, plan: MergePlan, agent: StatefulAgent, takeover: Takeover) -> None:
        super().__init__(agent, takeover)
        self._plan, self._questions = plan, plan.views[takeover.source.partition]
        self._views: dict[str, Rounds] = {}
        if stored := takeover.checkpoint:
            views = msgspec.msgpack.decode(bytes(stored.parts["rounds"]), type=dict[str, Rounds])
            self._views = {view: each for view, each in views.items() if view in self._questions}
        self._held: dict[int, bytes] = {}
        """The data of chunks, by offset."""

    async def handle(self, fetch: Fetch, now: int) -> None:
        check_offset(self._source, self.offset, fetch.start, self._agent.plan.accept_loss)
        if fetch.records:
            self._add(fetch.records)
        if fetch.end != self.offset:
            self._note_work(now)
        self.offset = fetch.end

        for view in self._questions.keys() & self._views.keys():
            merger = Merger(view, self._questions[view], self._views[view].progress)
            for final, groups in self._views[view].due():
                self._note_work(now)
                await self._publish(merger, final, groups)
                self._stop_if_asked()
        if fetch.records:
            waiting = (offset for rounds in self._views.values() for offset in rounds.offsets())
            self._held = {offset: self._held[offset] for offset in waiting if offset in self._held}
        await self._save_if_due(now)

    async def _snapshot(self) -> tuple[dict[str, bytes], list[str]]:
        return {"rounds": msgspec.msgpack.encode(self._views)}, []

    def _add(self, records: Sequence[Record]) -> None:
        """A view that is not in the settings waits, in case its shards were restarted first."""
        room = MOST_HELD - sum(map(len, self._held.values()))
        for each in records:
            record = decode_record(each.value)
            if record.view not in self._views:
                self._views[record.view] = Rounds.of(self._plan.shards)
            self._views[record.view].add(each.offset, record)
            if isinstance(record, ChunkRecord) and (room := room - len(record.data)) >= 0:
                self._held[each.offset] = record.data

    async def _publish(
        self, merger: Merger, final: bool, groups: Mapping[str | None, list[list[int]]]
    ) -> None:
        """Some groups at a time, in a thread."""
        wanted = {offset for shards in groups.values() for chunks in shards for offset in chunks}
        some: dict[str | None, list[bytes]] = {}
        size = 0
        for number, (group, shards) in enumerate(groups.items(), 1):
            found = [await self._read(chunks, wanted) for chunks in shards]
            if all(found):
                some[group], size = found, size + sum(map(len, found))
            if size >= BYTES_AT_ONCE or number == len(groups):
                messages = await asyncio.to_thread(self._merge, merger, final, some)
                await self._producer.deliver(messages)
                some, size = {}, 0

    async def _read(self, offsets: Sequence[int], wanted: set[int]) -> bytes:
        """A partial result from its chunks. It is empty if their loss has been accepted."""
        for offset in offsets:
            while offset not in self._held:
                fetch = await self._producer.read_back(self._source, offset, self.offset)
                check_offset(self._source, offset, fetch.start, self._agent.plan.accept_loss)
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
