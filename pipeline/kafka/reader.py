"""Follows a pipeline's output topics. It joins no consumer group, and commits nothing."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.cluster import ClusterMetadata
from aiokafka.errors import KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from ...models.errors import SettingsError
from ..settings import check
from ..writing.headers import QUESTION, SEEKS_CHANGES
from ..writing.schema import AnyEvent
from .connection import ANSWER_SECONDS, client_options, connect
from .parts import PartJoiner
from .settings import KafkaSettings
from .topics import Topics, partition_counts

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
CHECK_SECONDS = 1
PATIENCE_SECONDS = 4
LISTING_SECONDS = 3
"""Between looks for new views. It takes a list of all topics, which may be long."""


class Published(NamedTuple):
    """An event, and what its Kafka record says of it."""

    event: AnyEvent
    sent: float
    """Seconds since the Unix epoch."""
    seeks_changes: bool | None = None
    """Whether its view gives changes, if the record tells."""
    query: str = ""
    """Its view's records and thresholds, as the query of an address."""


def read_record(joiner: PartJoiner, record: ConsumerRecord[bytes, bytes]) -> Published | None:
    """The event that the record completes."""
    try:
        event = joiner.add(record.value) if record.value else None
    except (ValueError, RecursionError) as error:
        log.warning("Skipped offset %d of %s, no event: %s", record.offset, record.topic, error)
        return None
    headers = dict(record.headers)
    told, query = headers.get(SEEKS_CHANGES), headers.get(QUESTION) or b""
    about = told == b"1" if told else None, query.decode(errors="replace")
    return Published(event, record.timestamp / 1000, *about) if event else None


async def read_events(*, backlog: int | None = None, **settings: Any) -> AsyncIterator[AnyEvent]:
    """Give the whole reports and the changes of all views, each once, for as long as you ask.

    `settings` are `broker`, `name`, and those of TLS and SASL. Reading starts `backlog` messages
    before the end of each partition, or by default at its beginning.
    """
    async with open_reader(check(KafkaSettings, settings, {}), backlog) as reader:
        await reader.require_topics()
        while True:
            for published in await reader.poll():
                yield published.event


@asynccontextmanager
async def open_reader(settings: KafkaSettings, backlog: int | None) -> AsyncIterator["EventReader"]:
    async with connect(settings) as admin, open_consumer(admin, settings) as consumer:
        reader = EventReader(admin, consumer, settings, backlog)
        await reader.find_partitions()
        yield reader


@asynccontextmanager
async def open_consumer(
    admin: AIOKafkaAdminClient, settings: KafkaSettings, out_of_range: str = "earliest"
) -> AsyncIterator[AIOKafkaConsumer]:
    consumer = AIOKafkaConsumer(
        **client_options(settings), enable_auto_commit=False, auto_offset_reset=out_of_range
    )
    consumer._client._metadata_update = partial(_update_metadata, admin)
    try:
        await consumer.start()
        await asyncio.sleep(0)  # Stopping it raises CancelledError until its tasks have begun.
        yield consumer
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


async def partitions_of(admin: AIOKafkaAdminClient, topics: Iterable[str]) -> set[TopicPartition]:
    counts = await partition_counts(admin, topics)
    return {TopicPartition(name, n) for name, count in counts.items() for n in range(count)}


class EventReader:
    """Outlasts a broker's outage, and takes up views and partitions as they appear."""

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
        self.admin, self.topics = admin, Topics(settings.name, views=())
        self.skipped: dict[TopicPartition, int] = {}
        """The partitions that were longer than the backlog, and where they ended at the start."""
        self._consumer, self._backlog = consumer, backlog
        self._joiner = PartJoiner()
        self._positions: dict[TopicPartition, int] = {}
        self._checked, self._listed = time.monotonic(), -float("inf")

    @property
    def has_topics(self) -> bool:
        return bool(self._positions)

    @property
    def has_read_backlog(self) -> bool:
        return all(self._positions.get(where, end) >= end for where, end in self.skipped.items())

    async def require_topics(self) -> None:
        """Allow a pipeline that was started with us a moment to make its topics."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.has_topics:
            if time.monotonic() > deadline:
                raise SettingsError(self.no_topics)
            await asyncio.sleep(POLL_SECONDS)
            await self.find_partitions()

    async def poll(self) -> list[Published]:
        """The events that have come since the last call. It waits a moment if there are none."""
        if time.monotonic() - self._checked > CHECK_SECONDS:
            await self._check()
        if not self.has_topics:
            await asyncio.sleep(POLL_SECONDS)
            return []
        fetched = await self._consumer.getmany(timeout_ms=POLL_SECONDS * 1000)
        self._positions |= {where: records[-1].offset + 1 for where, records in fetched.items()}
        read = (read_record(self._joiner, each) for part in fetched.values() for each in part)
        return [published for published in read if published]

    async def find_partitions(self) -> None:
        if not self.topics.views or time.monotonic() - self._listed > LISTING_SECONDS:
            self.topics = self.topics.with_views_in(await partition_counts(self.admin))
            self._listed = time.monotonic()
        found = await partitions_of(self.admin, self.topics.outputs)
        backlog, self._backlog = self._backlog, None  # What appears later is all new.
        if found == self._positions.keys():
            return
        # Zero, once it is out of range, is reset to the earliest offset that is left.
        self._consumer.assign(found)
        positions = {where: self._positions.get(where, 0) for where in found}
        if backlog is not None:
            ends = await self._consumer.end_offsets(list(found))
            positions = {where: max(end - backlog, 0) for where, end in ends.items()}
            firsts = await self._consumer.beginning_offsets(list(found))
            self.skipped = {at: end for at, end in ends.items() if positions[at] > firsts[at]}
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
