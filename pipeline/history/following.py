"""Keeps the dashboard's index up with the batches topic, of which it is a cache."""

import asyncio
import logging
import shutil
import time
from collections.abc import Callable
from itertools import chain
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError, OffsetOutOfRangeError, TopicAuthorizationFailedError

from ...agents.batches import SourceTopic, decode_batch
from ...models.data.quantities import NEVER, NO_TIME, milliseconds
from ...models.errors import EbbmineError
from ..apps.state_folder import free_folder
from ..kafka.connection import ANSWER_SECONDS
from ..kafka.reader import open_consumer
from ..kafka.topic_ids import identify_topics
from ..kafka.topics import Topics
from ..settings import Settings
from .manifest import MANIFEST, Folder, Manifest, SavedIndex, ZoneMap
from .writer import IndexWriter

log = logging.getLogger(__name__)

SAVE_SECONDS = 0.5
CATCHING_UP_SECONDS = 2
"""The time between saves during a backlog. It is longer, since each save ends a row group."""
RETRY_SECONDS, REFUSED_SECONDS = 1, 30
_BYTES_AN_ITEM = 16  # Of the budget, so that the oldest row group is a small share of it.


Offsets = dict[TopicPartition, int]


class BatchFollower:
    """`publish` gets the index whenever it is saved, and None while there is no history."""

    def __init__(self, settings: Settings, publish: Callable[[SavedIndex | None], None]) -> None:
        self._settings, self._publish = settings, publish
        self._topic = Topics(settings.name).batches
        self._told = ""

    async def follow(self, admin: AIOKafkaAdminClient) -> None:
        """Whatever fails, it goes on from what was last saved."""
        while True:
            pause = RETRY_SECONDS
            try:
                if topic := await self._identify(admin):
                    with free_folder(self._settings, "history") as path:
                        await self._follow_topic(admin, topic, Folder(path))
                        shutil.rmtree(path)
                self._publish(None)
            except (OffsetOutOfRangeError, FileNotFoundError):  # Of the topic, or of the index.
                self._publish(None)
            except TopicAuthorizationFailedError:
                pause = self._give_up(f"this account may not read {self._topic}")
            except (KafkaError, TimeoutError, ConnectionError) as error:
                log.debug("The index waits for Kafka: %r", error)
            except (EbbmineError, OSError) as error:
                pause = self._give_up(str(error))
            await asyncio.sleep(pause)

    async def is_outdated(self, admin: AIOKafkaAdminClient, manifest: Manifest) -> bool:
        """Whether its topic has gone, which `follow` may be slow to see. False in an outage."""
        try:
            topic = await asyncio.wait_for(self._identify(admin), RETRY_SECONDS)
        except (KafkaError, TimeoutError, ConnectionError):
            return False
        return not topic or topic.id != manifest.topic_id

    def _give_up(self, reason: str) -> int:
        if reason != self._told:
            log.warning("There is no history to ask about: %s", reason)
        self._told = reason
        self._publish(None)
        return REFUSED_SECONDS

    async def _identify(self, admin: AIOKafkaAdminClient) -> SourceTopic | None:
        return (await identify_topics(admin, [self._topic])).get(self._topic)

    async def _follow_topic(
        self, admin: AIOKafkaAdminClient, topic: SourceTopic, folder: Folder
    ) -> None:
        """Returns when the topic has been deleted."""
        folder.path.mkdir(mode=0o700, exist_ok=True)
        manifest = await asyncio.to_thread(folder.sound_manifest)
        partitions = [TopicPartition(self._topic, each) for each in range(topic.partitions)]
        async with open_consumer(admin, self._settings, out_of_range="none") as consumer:
            consumer.assign(partitions)
            async with asyncio.timeout(ANSWER_SECONDS):
                ends = await consumer.end_offsets(partitions)
                if not manifest or manifest.topic_id != topic.id or _is_past(manifest, ends):
                    self._publish(None)
                    manifest = Manifest("kafka", topic_id=topic.id)
                await self._seek(consumer, manifest, ends)
            most_items = self._settings.history_size // _BYTES_AN_ITEM
            writer, changed = IndexWriter(manifest, folder, most_items), True
            while True:
                try:
                    changed |= await self._read(consumer, writer, ends)
                except (EbbmineError, OffsetOutOfRangeError):  # As a new topic would cause.
                    if await self._identify(admin) == topic:
                        raise
                if await self._identify(admin) != topic:
                    return self._publish(None)
                async with asyncio.timeout(ANSWER_SECONDS):
                    firsts = await consumer.beginning_offsets(partitions)
                await asyncio.to_thread(self._save, folder, writer, firsts, ends, changed)
                changed = False

    async def _seek(self, consumer: AIOKafkaConsumer, manifest: Manifest, ends: Offsets) -> None:
        """Go to the first batch that is neither indexed, nor expired, nor too old."""
        found = await consumer.offsets_for_times(dict.fromkeys(ends, self._oldest_wanted()))
        for where, first in found.items():
            number, wanted = where.partition, first.offset if first else ends[where]
            if wanted > manifest.offsets.setdefault(number, 0):
                manifest.offsets[number] = wanted
                manifest.after_loss.add(number)
            consumer.seek(where, manifest.offsets[number])

    async def _read(self, consumer: AIOKafkaConsumer, writer: IndexWriter, ends: Offsets) -> bool:
        """Index batches until it is time to save. Says whether any had new rows."""
        began, behind, changed = time.monotonic(), _lagging(writer.manifest, ends), False
        while time.monotonic() - began < (CATCHING_UP_SECONDS if behind else SAVE_SECONDS):
            fetched = await consumer.getmany(timeout_ms=SAVE_SECONDS * 1000)
            ends |= {where: consumer.highwater(where) for where in fetched}
            changed |= await asyncio.to_thread(_add, writer, fetched)
            if behind and not _lagging(writer.manifest, ends):
                return True
        return changed

    def _save(
        self,
        folder: Folder,
        writer: IndexWriter,
        firsts: Offsets,
        ends: Offsets,
        changed: bool,
    ) -> None:
        manifest, oldest = writer.manifest, self._oldest_wanted()
        if not (changed or (folder.path / MANIFEST).exists()):
            raise FileNotFoundError(folder.path / MANIFEST)

        def is_old(zone: ZoneMap) -> bool:
            first = firsts[TopicPartition(self._topic, zone.partition)]
            return zone.read_to < oldest or zone.next_offset <= first

        writer.flush()
        if writer.drop(is_old, self._settings.history_size) or changed:
            lagging = (manifest.repeats.get(each) for each in _lagging(manifest, ends))
            manifest.reached = min(
                (it.stream_time if it else NO_TIME for it in lagging), default=NEVER
            )
            folder.save(manifest)
            self._publish(SavedIndex(folder, manifest))

    def _oldest_wanted(self) -> int:
        return max(time.time_ns() // 10**6 - milliseconds(self._settings.history_age), 0)


def _add(writer: IndexWriter, fetched: dict[TopicPartition, Any]) -> bool:
    records = chain.from_iterable(fetched.values())
    return (
        sum(writer.add_batch(it.partition, it.offset, decode_batch(it.value)) for it in records) > 0
    )


def _lagging(manifest: Manifest, ends: Offsets) -> list[int]:
    return [at.partition for at, end in ends.items() if manifest.offsets[at.partition] < end]


def _is_past(manifest: Manifest, ends: Offsets) -> bool:
    """Where a broker has no topic ids, only this shows that the topic was made again."""
    return any(manifest.offsets.get(at.partition, 0) > end for at, end in ends.items())
