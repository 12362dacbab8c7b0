"""What mines the demo's orders: the real pipeline, or failing that, its miners in this process."""

import asyncio
import tempfile
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Protocol

from ...models.data.transactions import Transactions
from ...models.errors import EbbmineError
from ...models.miner import Miner
from ..apps.cluster import prepare
from ..apps.supervisor import ROLES, start_role
from ..compiling import announce_compiling
from ..kafka.connection import connect
from ..kafka.parts import PartJoiner
from ..kafka.reader import POLL_SECONDS, EventReader, open_reader
from ..kafka.sender import Sender, open_sender
from ..kafka.topics import MINERS, TopicPlan, ensure_topics
from ..settings import Settings, check
from ..views import views_of
from ..writing.events import encode_events
from ..writing.schema import AnyEvent
from .shop import ORDERS_A_DAY, REFUND

NAME = "demo"
TOPIC = "orders"
CLOCKS = {
    "window": 10 * ORDERS_A_DAY,
    "slide": ORDERS_A_DAY,
    "half_life": ORDERS_A_DAY,
    "every": ORDERS_A_DAY,
}
# A miner gives general rules or a target's, so the two share out the three jobs.
JOBS: dict[str, dict[str, object]] = {
    "window": {"target": REFUND, "changes": True},
    "fading": {"rules": True},
}


class Engine(Protocol):
    description: str

    async def send(self, orders: Transactions) -> None: ...

    async def poll(self) -> list[AnyEvent]:
        """The events since the last call. It waits a moment if there are none."""


def role_settings(role: str, user: Settings, **place: object) -> Settings:
    """Of the user's settings only these few count, so that the demo never meets their cluster."""
    chosen = {"seed": user.seed, "device": user.device, "log_level": "error"}
    values = chosen | CLOCKS | JOBS.get(role, {}) | place
    return check(Settings, values | {"name": NAME, "topic": TOPIC}, {})


class InProcess:
    description = "both miners in this process, without Kafka"

    def __init__(self, user: Settings) -> None:
        self._miners = [Miner(views_of(role_settings(name, user)).of(name)) for name in MINERS]
        self._joiner = PartJoiner()
        self._messages: list[bytes] = []

    async def send(self, orders: Transactions) -> None:
        for miner in self._miners:
            for report in miner.feed(orders):
                self._messages += (each.payload for each in encode_events(report, miner.settings))

    async def poll(self) -> list[AnyEvent]:
        await asyncio.sleep(0 if self._messages else POLL_SECONDS)
        messages, self._messages = self._messages, []
        return [event for event in map(self._joiner.add, messages) if event]


class OnKafka:
    def __init__(
        self, broker: str, sender: Sender, reader: EventReader, roles: dict[str, Process]
    ) -> None:
        self.description = f"Kafka at {broker}, three Faust workers"
        self._sender, self._reader, self._roles = sender, reader, roles

    async def send(self, orders: Transactions) -> None:
        await self._sender.send(orders)

    async def poll(self) -> list[AnyEvent]:
        events = await self._reader.poll()
        ended = [role for role, process in self._roles.items() if process.returncode is not None]
        if ended or not self._reader.connected:
            raise EbbmineError(f"The demo lost {f'its {ended[0]} worker' if ended else 'Kafka'}")
        return events


@asynccontextmanager
async def open_engine(user: Settings, broker: str | None) -> AsyncIterator[Engine]:
    if broker is None:
        announce_compiling()
        yield InProcess(user)
        return
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ebbmine-demo-"))
        settings = role_settings("all", user, broker=broker)
        async with connect(settings) as admin:
            await ensure_topics(admin, [TopicPlan(TOPIC)])
            await prepare(admin, settings)
        roles = {}
        for role in ROLES:
            own = role_settings(role, user, broker=broker, state_dir=folder)
            roles[role] = await start_role(role, own)
            stack.push_async_callback(_kill, roles[role])
        sender = await stack.enter_async_context(open_sender(settings, TOPIC))
        reader = await stack.enter_async_context(open_reader(settings, backlog=None))
        yield OnKafka(broker, sender, reader, roles)


async def _kill(process: Process) -> None:
    """Its state is about to be deleted, so it need not save any."""
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
