"""Whether transactions wait for a pipeline's roles, as their consumer groups tell from outside."""

import asyncio
import time
from collections.abc import Mapping
from typing import NamedTuple, NoReturn

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import GroupAuthorizationFailedError, KafkaError

from .connection import ANSWER_SECONDS
from .groups import has_workers
from .reader import partitions_of
from .topics import MERGE, MINERS, Topics, group_name

_ROLES = "ingest", *MINERS, MERGE
LOOK_SECONDS = 2.0
REFUSED_SECONDS = 60  # The broker logs every refusal.
UNATTENDED_SECONDS, ATTENDED_SECONDS = 5.0, 120.0
"""A role may commit nothing for so long. One that has workers may be compiling, or busy."""


class _Wait(NamedTuple):
    since: Mapping[tuple[TopicPartition, int], float]
    """By partition and committed offset. One shard that stands still holds all the others."""
    patience: float


class RoleWatch:
    def __init__(self, admin: AIOKafkaAdminClient, consumer: AIOKafkaConsumer, name: str) -> None:
        self.may_look = True
        self._admin, self._consumer, self._name = admin, consumer, name
        self._waits: dict[str, _Wait] = {}
        self._looked = time.monotonic()

    def has_stalled(self, role: str, heard: float = 0.0) -> bool:
        """`heard` is when it last gave another sign of life, by the monotonic clock."""
        wait = self._waits.get(role)
        return (
            wait is not None
            and self._looked - max(min(wait.since.values()), heard) >= wait.patience
        )

    async def watch(self) -> NoReturn:
        while True:
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    waits = {role: await self._wait_for(role) for role in _ROLES}
                self._waits = {role: wait for role, wait in waits.items() if wait}
                self.may_look, self._looked = True, time.monotonic()
            except GroupAuthorizationFailedError:
                self.may_look, self._waits = False, {}
            except (KafkaError, OSError):
                pass  # The reader tells of an outage.
            await asyncio.sleep(LOOK_SECONDS if self.may_look else REFUSED_SECONDS)

    async def _wait_for(self, role: str) -> _Wait | None:
        group = group_name(self._name, role)
        offsets = await self._admin.list_consumer_group_offsets(group)
        committed = {where: each.offset for where, each in offsets.items()}
        own = Topics(self._name).partials if role == MERGE else Topics(self._name).batches
        topics = {each.topic for each in committed} if role == "ingest" else {own}
        if not topics or not (partitions := list(await partitions_of(self._admin, topics))):
            return None
        firsts = await self._consumer.beginning_offsets(partitions)
        ends = await self._consumer.end_offsets(partitions)
        places = [(where, committed.get(where, 0)) for where in ends]
        waiting = [(where, at) for where, at in places if ends[where] > max(at, firsts[where])]
        if not waiting:
            return None
        before = self._waits[role].since if role in self._waits else {}
        since = {place: before.get(place, time.monotonic()) for place in waiting}
        attended = await has_workers(self._admin, group)
        return _Wait(since, ATTENDED_SECONDS if attended else UNATTENDED_SECONDS)
