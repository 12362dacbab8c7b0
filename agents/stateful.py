"""What the miners and the merge share: partitions with state, and when that state is saved.

Reports are delivered before the checkpoint that covers them is written, and offsets are committed
after it. A crash thus repeats reports, with the same content, and loses none.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from ..models.store.journal import Part
from . import metrics
from .checkpoints import Checkpoint, CheckpointWriter, newest_checkpoint
from .exchange import Assignment, Fetch, Partition, Poll, Producer, Table, report_loss

log = logging.getLogger(__name__)


class CheckpointPlan(NamedTuple):
    role: str
    """As messages name it, such as `window miner`."""
    topic: str
    every: int
    accept_loss: bool
    instance: str | None = None
    """A name that no two running workers have, and that a restart keeps."""


class Takeover(NamedTuple):
    """A partition as it comes to a worker."""

    source: Partition
    table: Table
    checkpoint: Checkpoint | None


class StatefulAgent:
    """`load` makes the state of each partition that it takes over."""

    paused: frozenset[Partition] = frozenset()
    stopping = False

    def __init__(
        self,
        plan: CheckpointPlan,
        producer: Producer,
        load: Callable[["StatefulAgent", Takeover], "OwnedPartition"],
    ) -> None:
        self.plan, self.producer, self._load = plan, producer, load
        self._owned: dict[Partition, OwnedPartition] = {}

    @property
    def stored(self) -> int:
        return sum(owned.checkpoints.size for owned in self._owned.values())

    async def assign(self, assignments: Mapping[Partition, Assignment]) -> dict[Partition, int]:
        """A partition that comes straight back goes on from memory, and need not be rewritten."""
        for source, owned in list(self._owned.items()):
            is_alone = owned.checkpoints.is_alone
            if source not in assignments or not await asyncio.to_thread(
                is_alone, assignments[source].table
            ):
                del self._owned[source]
        for source in sorted(assignments.keys() - self._owned.keys()):
            self._owned[source] = await asyncio.to_thread(self._take, source, assignments[source])
        return {source: owned.offset for source, owned in self._owned.items()}

    async def handle(self, poll: Poll) -> None:
        with suppress(_StoppedError):
            for fetch in poll.fetches:
                await self._owned[fetch.source].handle(fetch, poll.now)

    async def save(self) -> None:
        for owned in self._owned.values():
            await owned.save()

    def _take(self, source: Partition, assignment: Assignment) -> "OwnedPartition":
        plan = self.plan
        if stored := newest_checkpoint(assignment.table):
            log.info("The %s goes on from offset %d of %s", plan.role, stored.offset, source)
        elif assignment.committed:
            what = f"The {plan.role} has read {source}, but its state in {plan.topic} is gone"
            report_loss(what, plan.accept_loss)
        return self._load(self, Takeover(source, assignment.table, stored))


class _StoppedError(Exception):
    """A backlog's poll takes minutes, so it is left at a point where the state may be saved."""


class OwnedPartition(ABC):
    """One partition of a worker's input, and the state that reading it has built."""

    def __init__(self, agent: StatefulAgent, takeover: Takeover) -> None:
        source, table, stored = takeover
        self._agent, self._source, self._producer = agent, source, agent.producer
        self.offset = stored.offset if stored else 0
        """The first record that the state does not cover."""
        changelog = Partition(agent.plan.topic, source.partition)
        self.checkpoints = CheckpointWriter(changelog, table, agent.producer, agent.plan.instance)
        self._unsaved_since: int | None = None

    @abstractmethod
    async def handle(self, fetch: Fetch, now: int) -> None: ...

    @abstractmethod
    async def _snapshot(self) -> tuple[Mapping[str, Part], Collection[str]]:
        """The parts that are new since the last call, and the names of those that stay."""

    async def save(self) -> None:
        if self._unsaved_since is not None:
            await self.checkpoints.write(self.offset, *await self._snapshot())
            await self._producer.commit({self._source: self.offset})
            self._unsaved_since = None
            metrics.CHECKPOINT_AGE.labels(self._source.partition).set(0)

    def _note_work(self, now: int) -> None:
        """The state has changed, so a checkpoint will fall due."""
        if self._unsaved_since is None:
            self._unsaved_since = now

    async def _save_if_due(self, now: int) -> None:
        if self._unsaved_since is not None:
            age = abs(now - self._unsaved_since)
            metrics.CHECKPOINT_AGE.labels(self._source.partition).set(age / 1000)
            if age >= self._agent.plan.every:
                await self.save()

    def _stop_if_asked(self) -> None:
        """Call it only where the state may be saved."""
        if self._agent.stopping:
            raise _StoppedError
