"""Sends finished transactions to a topic, in the shape that `run` reads whatever its settings."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import pairwise, repeat

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.partitioner import DefaultPartitioner

from ...models.errors import EbbmineError
from ...models.transactions import Transactions
from ..reading.finished import FINISHED_HEADER, Finished
from .connection import client_options, connect
from .settings import KafkaSettings
from .topics import partition_counts, require_topics, wait_for_topics

log = logging.getLogger(__name__)

BATCH_BYTES = 2**19
DELIVERY_SECONDS = 30


@asynccontextmanager
async def open_sender(settings: KafkaSettings, topic: str) -> AsyncIterator["Sender"]:
    async with connect(settings) as admin:
        partitions = await _partitions(admin, topic)
        producer = AIOKafkaProducer(
            **client_options(settings),
            enable_idempotence=True,
            compression_type="snappy",  # aiokafka runs lz4 at a level twenty times as slow.
            max_batch_size=BATCH_BYTES,
        )
        try:
            await producer.start()
            yield Sender(producer, topic, partitions)
        finally:
            with suppress(TimeoutError):  # With the broker gone, it would retry for ever.
                await asyncio.wait_for(producer.stop(), 1)


class Sender:
    """Keeps each group in one partition, and so in order. No groups are one group.

    Event times travel in the value. As the records' timestamps, old ones would have the broker's
    retention delete them within minutes.
    """

    def __init__(self, producer: AIOKafkaProducer, topic: str, partitions: int) -> None:
        self.sent = 0
        self._producer, self._topic, self._partitions = producer, topic, list(range(partitions))

    async def send(self, transactions: Transactions) -> None:
        """Return once the broker has them all."""
        try:
            for partition, messages in self._by_partition(transactions).items():
                await self._deliver(partition, messages)
        except TimeoutError:
            raise EbbmineError(f"Kafka took nothing for {DELIVERY_SECONDS} seconds") from None

    def _by_partition(self, transactions: Transactions) -> dict[int, list[bytes]]:
        messages = _encode(transactions)
        if transactions.groups is None:
            return {0: list(messages)}
        choose, choices = DefaultPartitioner(), self._partitions
        homes = [choose(name.encode(), choices, choices) for name in transactions.group_names]
        spread: dict[int, list[bytes]] = {}
        for group, message in zip(transactions.groups.tolist(), messages, strict=True):
            spread.setdefault(homes[group], []).append(message)
        return spread

    async def _deliver(self, partition: int, messages: list[bytes]) -> None:
        headers, done = [FINISHED_HEADER], 0
        while done < len(messages):
            batch = self._producer.create_batch()
            for position in range(done, len(messages)):
                value = messages[position]
                if not batch.append(timestamp=None, key=None, value=value, headers=headers):
                    break
            async with asyncio.timeout(DELIVERY_SECONDS):
                await (await self._producer.send_batch(batch, self._topic, partition=partition))
            done += batch.record_count()
            self.sent += batch.record_count()


def _encode(transactions: Transactions) -> Iterator[bytes]:
    items = list(map(transactions.names.__getitem__, transactions.items.tolist()))
    baskets = [items[start:end] for start, end in pairwise(transactions.offsets.tolist())]
    times = repeat(None) if transactions.times is None else transactions.times.tolist()
    groups = (
        repeat(None)
        if transactions.groups is None
        else map(transactions.group_names.__getitem__, transactions.groups.tolist())
    )
    return map(msgspec.json.Encoder().encode, map(Finished, baskets, times, groups))


async def _partitions(admin: AIOKafkaAdminClient, topic: str) -> int:
    """Like any producer, let the broker create a missing topic if that is its policy."""
    if not await partition_counts(admin, [topic]):
        await partition_counts(admin, [topic], auto_create=True)
        if await wait_for_topics(admin, [topic], seconds=2):
            log.info("The broker created the topic %s.", topic)
    return (await require_topics(admin, [topic]))[topic]
