"""Follows the views' topics of suggestions from their start, whatever the backlog."""

import asyncio
import logging
import time
from typing import NoReturn

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from ..kafka.reader import CHECK_SECONDS, POLL_SECONDS, EventReader, partitions_of
from ..live.suggestions import ViewLists

log = logging.getLogger(__name__)

RECORDS_AT_ONCE = 500  # Requests are answered in between.


class SuggestionReader:
    def __init__(
        self, reader: EventReader, consumer: AIOKafkaConsumer, lists: dict[str, ViewLists]
    ) -> None:
        """Fills `lists`, by view. `reader` knows the views."""
        self._reader, self._consumer, self._lists = reader, consumer, lists
        self._views: dict[str, str] = {}
        self._positions: dict[TopicPartition, int] = {}
        self._ends: dict[TopicPartition, int] = {}

    async def follow(self) -> NoReturn:
        while True:
            try:
                await self.find_partitions()
                deadline = time.monotonic() + CHECK_SECONDS
                while time.monotonic() < deadline:
                    await (self._poll() if self._positions else asyncio.sleep(POLL_SECONDS))
            except (KafkaError, OSError):  # The reader of the reports tells of an outage.
                await asyncio.sleep(CHECK_SECONDS)

    async def find_partitions(self) -> None:
        topics = self._reader.topics
        views = {topics.output(view, "recommendations"): view for view in topics.views}
        found = await partitions_of(self._reader.admin, views)
        if found == self._positions.keys():
            return
        self._consumer.assign(found)
        self._positions, positions = {}, {at: self._positions.get(at, 0) for at in found}
        self._ends = await self._consumer.end_offsets(list(found)) if found else {}
        for where, offset in positions.items():
            self._consumer.seek(where, offset)
            self._lists.setdefault(views[where.topic], ViewLists())
        for view in self._lists.keys() - {views[where.topic] for where in found}:
            del self._lists[view]
        self._views, self._positions = views, positions

    async def _poll(self) -> None:
        wait = POLL_SECONDS * 1000
        fetched = await self._consumer.getmany(timeout_ms=wait, max_records=RECORDS_AT_ONCE)
        for where, records in fetched.items():
            lists = self._lists[self._views[where.topic]]
            for record in records:
                try:
                    lists.put(record.key or b"", record.value)
                except (ValueError, RecursionError) as error:
                    log.warning("Skipped offset %d of %s: %s", record.offset, where.topic, error)
            self._positions[where] = records[-1].offset + 1
            own = (at for at in self._ends if at.topic == where.topic)
            lists.is_read |= all(self._positions[at] >= self._ends[at] for at in own)
        await asyncio.sleep(0)
