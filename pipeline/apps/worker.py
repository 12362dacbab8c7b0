"""An agent, wired to the events and the rebalances of its Faust app."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from faust.types import TP

from ...agents import metrics
from ...agents.exchange import Agent
from ...models.errors import EbbmineError, RegistryUnavailableError
from .faust_internals import Delivery, RawSchema
from .lag import Lag
from .producer import FaustProducer

log = logging.getLogger(__name__)

LONGEST_RETRY_SECONDS = 10


class Worker:
    """Lets one thing at a time reach the agent, and nothing once it has failed.

    `admit` is asked at each assignment until it agrees, and nothing is read before that.
    """

    def __init__(
        self,
        producer: FaustProducer,
        agent: Agent,
        topics: Sequence[str],
        role: str,
        admit: Callable[[], Awaitable[bool]] | None = None,
    ) -> None:
        self._ready = False
        self._waits_for_registry = False
        self.lag = Lag()
        self.failure: asyncio.Future[None] = asyncio.Future()
        self.app = app = producer.app
        self.agent = agent
        self._producer = producer
        self._role = role
        self._admit = admit
        self._lock = asyncio.Lock()
        app.paused, app.fail = lambda: agent.paused, self._fail
        app.agent(app.topic(*topics, schema=RawSchema(), acks=False), name=role)(self._consume)
        app.on_rebalance_complete.connect(self._resume)
        app.on_partitions_revoked.connect(self._suspend)

    def why_not_ready(self) -> str | None:
        reasons = {
            "compiling, joining or restoring": not self._ready,
            "waiting for the Schema Registry": self._waits_for_registry,
            "waiting for Kafka to answer": not self.lag.kafka_answers,
            "waiting for Kafka to take messages": self._producer.is_stuck,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    async def stop(self) -> None:
        """The lock is never given back, so the checkpoint is the last thing that the agent does."""
        self._ready, self.agent.stopping = False, True
        await self._lock.acquire()
        await self.agent.save()

    def _fail(self, error: Exception) -> None:
        if not self.failure.done():
            self.failure.set_exception(error)

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """A failure keeps the lock: half a batch must never be saved."""
        await self._lock.acquire()
        try:
            yield
        except Exception as error:
            self._fail(error)
        except asyncio.CancelledError:
            self._fail(EbbmineError(f"Faust stopped the {self._role} agent"))
            raise
        else:
            self._lock.release()

    async def _consume(self, stream: Any) -> None:
        async for event in stream.noack().events():
            pause = 0.5
            while outage := await self._handle(event.value):
                self._waits_for_registry = True
                log.warning("%s. Ingest waits, and tries again", outage)
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_RETRY_SECONDS)
            self._waits_for_registry = False

    async def _handle(self, delivery: Delivery) -> RegistryUnavailableError | None:
        async with self._turn():
            if delivery.epoch == self.app.consumer.epoch:
                self.lag.note_fetched(delivery.poll.fetches)
                try:
                    await self.agent.handle(delivery.poll)
                except RegistryUnavailableError as outage:
                    return outage
                self.lag.note_handled(delivery.poll.fetches)
        return None

    async def _suspend(self, *_: object, **__: object) -> None:
        self._ready = False
        async with self._turn():
            await self.agent.save()

    async def _resume(self, *_: object, **__: object) -> None:
        # Faust cancels this when another rebalance starts, but a load must not be left half done.
        await asyncio.shield(self._load())

    async def _load(self) -> None:
        consumer = self.app.consumer
        async with self._turn():
            epoch = consumer.epoch
            assignments = await consumer.assignments()
            if assignments is None or (self._admit and not await self._admit()):
                return
            self._admit = None
            offsets = await self.agent.assign(assignments)
            await self.agent.save()  # So that no batch precedes ingest's first commit.
            if epoch == consumer.epoch:
                await consumer.seek_wait({TP(*each): at for each, at in offsets.items()})
                metrics.forget_partitions()
                self.lag.assign(offsets)
                self._ready = True
                log.info("%s is ready. Partitions: %d", self._role.capitalize(), len(assignments))
