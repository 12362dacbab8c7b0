"""The window agent and the fading agent: the same loop around either miner.

Reports are delivered before the checkpoint that covers them is written, and offsets are committed
after it. A crash thus repeats reports, with the same content, and loses none.
"""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter
from typing import NamedTuple

from ...models.miner import Miner
from ...models.report import Report
from ...models.settings import MinerName
from .. import metrics
from ..checkpoints import CheckpointWriter, newest_checkpoint
from ..exchange import (
    Assignment,
    Fetch,
    Message,
    Partition,
    Poll,
    Producer,
    Record,
    check_offset,
    report_loss,
)
from ..tally import Tally
from .provisional import ProvisionalTimer
from .state import PartitionState

log = logging.getLogger(__name__)


class MiningPlan(NamedTuple):
    miner: MinerName
    make_miner: Callable[[], Miner]
    accept_loss: bool
    encode: Callable[[Report], list[Message]]
    changelog_topic: str
    checkpoint_every: int
    idle_after: int


class MiningAgent:
    paused: frozenset[Partition] = frozenset()

    def __init__(self, plan: MiningPlan, producer: Producer) -> None:
        self._plan = plan
        self._producer = producer
        self._owned: dict[Partition, _OwnedPartition] = {}

    async def assign(self, assignments: Mapping[Partition, Assignment]) -> dict[Partition, int]:
        """A partition that comes straight back goes on from memory, and need not be rewritten."""
        for source, owned in list(self._owned.items()):
            is_alone = owned.checkpoints.is_alone
            if source not in assignments or not await asyncio.to_thread(
                is_alone, assignments[source].table
            ):
                del self._owned[source]
        for source in sorted(assignments.keys() - self._owned.keys()):
            self._owned[source] = await asyncio.to_thread(
                _OwnedPartition, source, assignments[source], self._plan, self._producer
            )
        return {source: owned.offset for source, owned in self._owned.items()}

    async def handle(self, poll: Poll) -> None:
        for fetch in poll.fetches:
            await self._owned[fetch.source].handle(fetch, poll.now)

    async def save(self) -> None:
        for owned in self._owned.values():
            await owned.save()


class _OwnedPartition:
    def __init__(
        self, source: Partition, assignment: Assignment, plan: MiningPlan, producer: Producer
    ) -> None:
        self._source = source
        self._plan = plan
        self._producer = producer
        name = plan.miner
        stored = newest_checkpoint(assignment.table)
        if stored:
            log.info("The %s miner goes on from offset %d of %s", name, stored.offset, source)
        elif assignment.committed:
            what = f"The {name} miner has read {source}, but its state in {plan.changelog_topic}"
            report_loss(f"{what} is gone", plan.accept_loss)
        self.offset = stored.offset if stored else 0
        self.checkpoints = CheckpointWriter(
            Partition(plan.changelog_topic, source.partition), assignment.table, producer
        )
        self._state = PartitionState(
            plan.make_miner, plan.accept_loss, stored.parts if stored else None
        )
        self._timer = ProvisionalTimer(plan.idle_after)
        self._unsaved_since: int | None = None
        self._late = Tally(metrics.LATE_EVENTS, f"Events too late for the {name} miner")
        self._set_aside = Tally(metrics.SET_ASIDE, "Baskets set aside for passing --max-basket")

    async def handle(self, fetch: Fetch, now: int) -> None:
        self._go_to(fetch.start)
        if fetch.records:
            await self._publish(lambda: self._mine_all(fetch.records, now))

        miner, changed = self._state.miner, bool(fetch.records)
        if groups := self._timer.due(miner, now, fetch.drained):
            changed |= await self._publish(lambda: self._encode(miner.provisional(groups == "new")))
        if changed and self._unsaved_since is None:
            self._unsaved_since = now
        if self._unsaved_since is not None:
            age = abs(now - self._unsaved_since)
            metrics.CHECKPOINT_AGE.labels(self._source.partition).set(age / 1000)
            if age >= self._plan.checkpoint_every:
                await self.save()
        self._late.log(now)
        self._set_aside.log(now)

    async def save(self) -> None:
        if self._unsaved_since is None:
            return
        fresh, live = await asyncio.to_thread(self._state.snapshot)
        await self.checkpoints.write(self.offset, fresh, live)
        await self._producer.commit({self._source: self.offset})
        self._unsaved_since = None
        metrics.CHECKPOINT_AGE.labels(self._source.partition).set(0)
        metrics.MEMORY.labels(self._source.partition).set(self._state.miner.memory)

    def _go_to(self, offset: int) -> None:
        check_offset(self._source, self.offset, offset, self._plan.accept_loss)
        self.offset = offset

    async def _publish(self, work: Callable[[], list[Message]]) -> bool:
        # In a thread, so that probes are answered and a long slide cannot expire the session.
        if messages := await asyncio.to_thread(work):
            await self._producer.deliver(messages)
        return bool(messages)

    def _mine_all(self, records: Sequence[Record], now: int) -> list[Message]:
        messages = []
        for record in records:
            self._go_to(record.offset)
            messages += self._mine(record.value, now)
            self.offset += 1
        return messages

    def _mine(self, record: bytes | None, now: int) -> list[Message]:
        state, miner, started = self._state, self._state.miner, perf_counter()
        rows, late, set_aside = state.rows, miner.too_late, miner.set_aside
        messages = []
        for report in state.take(record):
            messages += self._encode([report])
            self._timer.note_final(miner, report)
            metrics.SLIDE_SECONDS.observe(-started + (started := perf_counter()))

        if state.rows > rows:
            self._timer.note_rows(now)
        metrics.TRANSACTIONS.inc(state.rows - rows)
        self._late.add(miner.too_late - late)
        self._set_aside.add(miner.set_aside - set_aside)
        return messages

    def _encode(self, reports: Iterable[Report]) -> list[Message]:
        messages = []
        for report in reports:
            messages += self._plan.encode(report)
            metrics.REPORTS.inc()
            metrics.INCOMPLETE_REPORTS.inc(not report.complete)
        return messages
