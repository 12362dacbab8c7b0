"""What mines the demo's orders: the real pipeline, or failing that, its miners in this process."""

import asyncio
import tempfile
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Protocol

from ...models.data.transactions import Transactions
from ...models.errors import EbbmineError
from ...models.miner import Miner, sharing_views
from ..apps.cluster import prepare
from ..apps.supervisor import ROLES, start_role
from ..compiling import announce_compiling
from ..kafka.connection import connect
from ..kafka.reader import POLL_SECONDS, EventReader, Published, open_reader
from ..kafka.sender import Sender, open_sender
from ..kafka.topics import TopicPlan, ensure_topics
from ..live.in_process import as_published
from ..settings import Settings, check
from ..views import views_of
from .shop import REFUND

NAME = "demo"
TOPIC = "orders"
_TEN_DAYS = {"window": "10d", "slide": "1d"}
VIEWS: dict[str, dict[str, object]] = {
    "window": {**_TEN_DAYS, "rules": True},
    "fading": {"half_life": "1d", "every": "1d"},
    "refunds": {**_TEN_DAYS, "target": REFUND},
}


class Engine(Protocol):
    description: str

    async def send(self, orders: Transactions) -> None: ...

    async def poll(self) -> list[Published]:
        """The events since the last call. It waits a moment if there are none."""


def demo_settings(user: Settings, **place: object) -> Settings:
    """Of the user's settings only these few count, so that the demo never meets their cluster."""
    chosen = {"seed": user.seed, "device": user.device, "log_level": "error"}
    return check(Settings, chosen | place | {"name": NAME, "topic": TOPIC, "view": VIEWS}, {})


class InProcess:
    description = "the miners in this process, without Kafka"

    def __init__(self, user: Settings) -> None:
        questions = views_of(demo_settings(user), live=True).questions
        self._miners = list(map(Miner, sharing_views(questions)))
        self._events: list[Published] = []

    async def send(self, orders: Transactions) -> None:
        for miner in self._miners:
            for report in miner.feed(orders):
                self._events += as_published(report)

    async def poll(self) -> list[Published]:
        await asyncio.sleep(0 if self._events else POLL_SECONDS)
        events, self._events = self._events, []
        return events


class OnKafka:
    def __init__(
        self, broker: str, sender: Sender, reader: EventReader, roles: dict[str, Process]
    ) -> None:
        self.description = f"Kafka at {broker}, three Faust workers"
        self._sender, self._reader, self._roles = sender, reader, roles

    async def send(self, orders: Transactions) -> None:
        await self._sender.send(orders)

    async def poll(self) -> list[Published]:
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
        settings = demo_settings(user, broker=broker, state_dir=folder)
        async with connect(settings) as admin:
            await ensure_topics(admin, [TopicPlan(TOPIC)])
            await prepare(admin, settings)
        roles = {}
        for role in ROLES:
            roles[role] = await start_role(role, settings)
            stack.push_async_callback(_kill, roles[role])
        sender = await stack.enter_async_context(open_sender(settings, TOPIC))
        reader = await stack.enter_async_context(open_reader(settings, backlog=None))
        yield OnKafka(broker, sender, reader, roles)


async def _kill(process: Process) -> None:
    """Its state is about to be deleted, so it need not save any."""
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
