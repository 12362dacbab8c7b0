"""Follows a pipeline's output topics. It joins no consumer group, and commits nothing."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.cluster import ClusterMetadata
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from ...models.errors import SettingsError
from ..settings import check
from ..writing.schema import AnyEvent
from .connection import ANSWER_SECONDS, client_options, connect
from .parts import PartJoiner
from .settings import KafkaSettings
from .topics import Topics, partition_counts, wait_for_topics

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
CHECK_SECONDS = 1
PATIENCE_SECONDS = 4


async def read_events(*, backlog: int | None = None, **settings: Any) -> AsyncIterator[AnyEvent]:
    """Give a pipeline's whole reports and its changes, each once, for as long as you ask.

    `settings` are `broker`, `name`, and those of TLS and SASL. Reading starts `backlog` messages
    before the end of each partition, or by default at its beginning.
    """
    async with open_reader(check(KafkaSettings, settings, {}), backlog) as reader:
        await reader.require_topics()
        while True:
            for event in await reader.poll():
                yield event


@asynccontextmanager
async def open_reader(settings: KafkaSettings, backlog: int | None) -> AsyncIterator["EventReader"]:
    async with connect(settings) as admin:
        consumer = AIOKafkaConsumer(
            **client_options(settings), enable_auto_commit=False, auto_offset_reset="earliest"
        )
        consumer._client._metadata_update = partial(_update_metadata, admin)
        try:
            await consumer.start()
            reader = EventReader(admin, consumer, settings, backlog)
            await reader.find_partitions()
            yield reader
        finally:
            await consumer.stop()


async def _update_metadata(
    admin: AIOKafkaAdminClient, cluster: ClusterMetadata, topics: Collection[str]
) -> bool:
    """A consumer's own request would have the broker create a topic that has been deleted."""
    try:
        answer = await admin._send_request(MetadataRequest(list(topics), False))
    except (KafkaError, TimeoutError):
        return False
    cluster.update_metadata(answer)
    return True


class EventReader:
    """Outlasts a broker's outage, and takes up topics and partitions as they appear."""

    def __init__(
        self,
        admin: AIOKafkaAdminClient,
        consumer: AIOKafkaConsumer,
        settings: KafkaSettings,
        backlog: int | None,
    ) -> None:
        self.connected = True
        self.no_topics = (
            f"--name: no pipeline called {settings.name} has run on {settings.broker}, "
            "or this account may not see its topics"
        )
        self._admin, self._consumer, self._backlog = admin, consumer, backlog
        self._topics = Topics(settings.name)
        self._joiner = PartJoiner()
        self._positions: dict[TopicPartition, int] = {}
        self._checked = time.monotonic()

    @property
    def has_topics(self) -> bool:
        return bool(self._positions)

    async def require_topics(self) -> None:
        """Allow a pipeline that was started with us a moment to make its topics."""
        if not self.has_topics:
            await wait_for_topics(self._admin, self._topics.outputs, PATIENCE_SECONDS)
            await self.find_partitions()
        if not self.has_topics:
            raise SettingsError(self.no_topics)

    async def poll(self) -> list[AnyEvent]:
        """The events that have come since the last call. It waits a moment if there are none."""
        if time.monotonic() - self._checked > CHECK_SECONDS:
            await self._check()
        if not self.has_topics:
            await asyncio.sleep(POLL_SECONDS)
            return []
        fetched = await self._consumer.getmany(timeout_ms=POLL_SECONDS * 1000)
        self._positions |= {where: records[-1].offset + 1 for where, records in fetched.items()}
        events = (self._read(record) for records in fetched.values() for record in records)
        return [event for event in events if event]

    async def find_partitions(self) -> None:
        counts = await partition_counts(self._admin, self._topics.outputs)
        found = {TopicPartition(name, n) for name, count in counts.items() for n in range(count)}
        backlog, self._backlog = self._backlog, None  # What appears later is all new.
        if found == self._positions.keys():
            return
        # Zero, once it is out of range, is reset to the earliest offset that is left.
        self._consumer.assign(found)
        positions = {where: self._positions.get(where, 0) for where in found}
        if backlog is not None:
            ends = await self._consumer.end_offsets(list(found))
            positions = {where: max(end - backlog, 0) for where, end in ends.items()}
        for where, offset in positions.items():
            self._consumer.seek(where, offset)
        self._positions = positions

    async def _check(self) -> None:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self.find_partitions()
        except (KafkaError, OSError):
            if self.connected:
                log.warning("Lost Kafka. Trying again until it is back.")
            self.connected = False
        else:
            if not self.connected:
                log.info("Kafka is back.")
            self.connected = True
        self._checked = time.monotonic()

    def _read(self, record: ConsumerRecord[bytes, bytes]) -> AnyEvent | None:
        try:
            return self._joiner.add(record.value) if record.value else None
        except (ValueError, RecursionError) as error:
            log.warning("Skipped offset %d of %s, no event: %s", record.offset, record.topic, error)
            return None
