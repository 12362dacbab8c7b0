"""Keeps the latest answers of a pipeline on Kafka, and knows whether more are coming."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiokafka.errors import KafkaError

from ..kafka.lookback import last_reports
from ..kafka.reader import EventReader, open_consumer, open_reader
from ..kafka.settings import KafkaSettings
from ..kafka.topics import MERGE
from ..kafka.waiting import RoleWatch
from .latest import Latest

log = logging.getLogger(__name__)


class Status(NamedTuple):
    name: str
    connected: bool = True
    has_topics: bool = True
    stalled: bool | None = False
    """None if this account may not see the pipeline's consumer groups."""
    stalled_views: tuple[str, ...] = ()
    story: str = ""
    """What the demo has to say of the moment."""
    prompts: tuple[tuple[str, str], ...] = ()
    """The questions that the demo suggests, each with the query of its address."""


class Follower:
    def __init__(self, settings: KafkaSettings, reader: EventReader, roles: RoleWatch) -> None:
        self.latest, self.reader = Latest(), reader
        self.latest.note_views(reader.topics.views)
        self._settings, self._roles = settings, roles
        self._heard: dict[str, float] = {}
        self._has_read_backlog = asyncio.Event()
        self.tasks: list[asyncio.Task[None]] = []

    async def poll(self) -> None:
        """Take in the events that have come. It waits a moment if there are none."""
        for task in (each for each in self.tasks if each.done() and not each.cancelled()):
            task.result()  # A watch that has failed must not pass for one that sees nothing wrong.
        events = await self.reader.poll()
        self.latest.note_views(self.reader.topics.views)
        self.latest.add(events)
        self._heard |= {each.event.view: time.monotonic() for each in events}
        if self.reader.has_read_backlog:
            self._has_read_backlog.set()

    def status(self) -> Status:
        views = tuple(filter(self._has_stalled, self.latest.views))
        stalled = bool(views) if self._roles.may_look else None
        reader = self.reader
        return Status(self._settings.name, reader.connected, reader.has_topics, stalled, views)

    async def look_back(self) -> None:
        """Add the groups whose last report came before the backlog."""
        await self._has_read_backlog.wait()
        latest, topics = self.latest, self.reader.topics
        kinds = {
            topics.output(view, kind): (view, kind)
            for view in topics.views
            if latest.is_grouped(view) or not latest.answers(view, None).report
            for kind in ("itemsets", "rules")
        }
        ends = {where: end for where, end in self.reader.skipped.items() if where.topic in kinds}

        def is_wanted(topic: str, group: str | None) -> bool:
            view, kind = kinds[topic]
            answers = latest.answers(view, group)
            return not (answers.rules if kind == "rules" else answers.report)

        try:
            async with open_consumer(self.reader.admin, self._settings) as consumer:
                async for events in last_reports(consumer, ends, is_wanted):
                    latest.add(events, is_old=True)
        except (KafkaError, OSError) as error:
            log.warning("Groups that are silent may be missing until they report: %s", error)

    def _has_stalled(self, view: str) -> bool:
        roles = filter(None, ("ingest", self.latest.miner_of(view), MERGE))
        return any(self._roles.has_stalled(role, self._heard.get(view, 0)) for role in roles)


@asynccontextmanager
async def follow(settings: KafkaSettings, backlog: int) -> AsyncIterator[Follower]:
    async with (
        open_reader(settings, backlog) as reader,
        open_consumer(reader.admin, settings) as consumer,
    ):
        roles = RoleWatch(reader.admin, consumer, settings.name)
        follower = Follower(settings, reader, roles)
        jobs = [roles.watch(), *([follower.look_back()] if backlog else [])]
        tasks = follower.tasks = list(map(asyncio.create_task, jobs))
        try:
            yield follower
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
