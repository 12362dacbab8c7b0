"""The agents' producer: messages and offsets go to Kafka through a Faust app."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError, KafkaTimeoutError
from faust.exceptions import ProducerSendError

from ...agents.exchange import Fetch, Message, Partition, Record
from ...models.errors import EbbmineError
from ..kafka.configs import MessageLimits
from ..kafka.connection import client_options
from ..kafka.error_codes import refusal
from ..kafka.settings import KafkaSettings
from .faust_internals import PollingApp

log = logging.getLogger(__name__)

RECORD_OVERHEAD = 32
PATIENCE_SECONDS = 5
OLD_BATCHES_AT_ONCE = 500


class FaustProducer:
    def __init__(self, app: PollingApp, limits: MessageLimits, settings: KafkaSettings) -> None:
        self._settings = settings
        self._reader: AIOKafkaConsumer | None = None
        self.app = app
        self._limits = limits
        self._waiting_since: float | None = None

    @property
    def is_stuck(self) -> bool:
        """aiokafka retries for many seconds before it tells of any failure."""
        since = self._waiting_since
        return since is not None and time.monotonic() - since > PATIENCE_SECONDS

    def room(self, topic: str) -> int:
        return self._limits.room(topic)

    async def deliver(self, messages: Sequence[Message]) -> None:
        """Waits as long as the broker is away."""
        for request in self._requests(messages):
            self._waiting_since = time.monotonic()
            try:
                while error := await self._try(request):
                    topics = ", ".join(sorted({message.topic for message in request}))
                    if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                        raise refusal(topics, error)
                    log.warning(
                        "Kafka has not taken messages for %s (%r). Trying again", topics, error
                    )
                    await asyncio.sleep(1)
            finally:
                self._waiting_since = None

    def _requests(self, messages: Sequence[Message]) -> Iterator[Sequence[Message]]:
        """aiokafka puts all that waits in one request, and Kafka's limits apply to the sum."""
        room = min(map(self.room, {message.topic for message in messages}), default=0)
        first = size = 0
        for position, message in enumerate(messages):
            own = message.size + RECORD_OVERHEAD
            if size and size + own > room:
                yield messages[first:position]
                first, size = position, 0
            size += own
        if size:
            yield messages[first:]

    async def _try(self, messages: Sequence[Message]) -> KafkaError | None:
        """Sending only queues a message. Every answer is awaited, so none can arrive later."""
        answers, failures = [], []
        try:
            for topic, value, key, partition, headers in messages:
                send = self.app.producer.send(topic, key, value, partition, None, list(headers))
                answers.append(await send)
        except ProducerSendError as error:
            failures.append(error.__cause__)
        results = await asyncio.gather(*answers, return_exceptions=True)
        for failure in failures + [each for each in results if isinstance(each, BaseException)]:
            if not isinstance(failure, KafkaError):
                raise EbbmineError(f"Sending to Kafka failed: {failure!r}")
            return failure
        return None

    async def read_back(self, source: Partition, start: int | None, end: int) -> Fetch:
        """With a consumer of its own, outside the group. It waits as long as the broker is away."""
        while True:
            try:
                return await self._read_back(TopicPartition(*source), start, end)
            except KafkaError as error:
                log.warning("Old batches cannot be read (%r). Trying again", error)
                await asyncio.sleep(1)

    async def _read_back(self, partition: TopicPartition, start: int | None, end: int) -> Fetch:
        reader = await self._reader_of(partition)
        first = min(max((await reader.beginning_offsets([partition]))[partition], start or 0), end)
        reader.seek(partition, first)
        fetched = await reader.getmany(timeout_ms=1000, max_records=OLD_BATCHES_AT_ONCE)
        records = [each for each in fetched.get(partition, []) if each.offset < end]
        return Fetch(Partition(*partition), first, first + len(records), records, 0, False)

    async def read_all(self, source: Partition) -> AsyncIterator[Record]:
        """As `read_back`, of a topic whose offsets may have gaps."""
        partition, position, end = TopicPartition(*source), None, None
        while True:
            try:
                reader = await self._reader_of(partition)
                if position is None or end is None:
                    position = (await reader.beginning_offsets([partition]))[partition]
                    end = (await reader.end_offsets([partition]))[partition]
                reader.seek(partition, position)
                while (position := await reader.position(partition)) < end:
                    for record in (await reader.getmany(timeout_ms=1000)).get(partition, []):
                        yield record
            except KafkaError as error:
                log.warning("%s cannot be read (%r). Trying again", source, error)
                await asyncio.sleep(1)
            else:
                return

    async def _reader_of(self, partition: TopicPartition) -> AIOKafkaConsumer:
        if not (reader := self._reader):
            reader = AIOKafkaConsumer(**client_options(self._settings), auto_offset_reset="none")
            await reader.start()
            self._reader = reader
        if reader.assignment() != {partition}:
            reader.assign([partition])
        return reader

    async def commit(self, offsets: Mapping[Partition, int]) -> None:
        await self.app.consumer.commit_offsets(offsets)
