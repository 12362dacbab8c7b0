"""Sends canonical transactions to a topic, in the shape that `run` reads whatever its settings."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import pairwise, repeat

import msgspec
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from aiokafka.producer.message_accumulator import BatchBuilder

from ...models.data.transactions import DELETED, Transactions
from ...models.errors import EbbmineError
from ..reading.kept import is_kept
from ..reading.messages.canonical import CANONICAL_HEADER, CanonicalMessage
from .configs import broker_configs, message_limits, topic_configs
from .connection import client_options, connect
from .error_codes import refusal
from .settings import KafkaSettings
from .topics import partition_counts, require_topics, wait_for_topics

log = logging.getLogger(__name__)

BATCH_BYTES = 2**19
DELIVERY_SECONDS = 30


@asynccontextmanager
async def open_sender(settings: KafkaSettings, topic: str) -> AsyncIterator["Sender"]:
    async with connect(settings) as admin:
        await _find_topic(admin, topic)
        configs = await broker_configs(admin), await topic_configs(admin, [topic])
        producer = AIOKafkaProducer(
            **client_options(settings),
            enable_idempotence=True,
            compression_type=settings.codec,
            max_batch_size=min(BATCH_BYTES, message_limits(settings, *configs).room(topic)),
        )
        try:
            await producer.start()
            yield Sender(producer, topic)
        finally:
            with suppress(TimeoutError):  # With the broker gone, it would retry for ever.
                await asyncio.wait_for(producer.stop(), 1)


class Sender:
    """Sends everything to the first partition, since only there is the order kept.

    Spread out, days of one partition's events could be mined before another's had been sent, which
    would then be late. Event times travel in the value: as the records' timestamps, old ones would
    have the broker's retention delete them within minutes.
    """

    def __init__(self, producer: AIOKafkaProducer, topic: str) -> None:
        self.sent = 0
        self._producer, self._topic = producer, topic

    async def send(self, transactions: Transactions) -> None:
        """Return once the broker has them all."""
        batch, headers = self._producer.create_batch(), [CANONICAL_HEADER]
        for value in _encode(transactions):
            # An empty batch takes a message of any size.
            while not batch.append(timestamp=None, key=None, value=value, headers=headers):
                await self._deliver(batch)
                batch = self._producer.create_batch()
        if batch.record_count():
            await self._deliver(batch)

    async def _deliver(self, batch: BatchBuilder) -> None:
        try:
            async with asyncio.timeout(DELIVERY_SECONDS):
                await (await self._producer.send_batch(batch, self._topic, partition=0))
        except TimeoutError:
            raise EbbmineError(f"Kafka took nothing for {DELIVERY_SECONDS} seconds") from None
        except KafkaError as error:
            raise refusal(self._topic, error) from None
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
    canonical = CanonicalMessage.of if any(map(is_kept, transactions.names)) else CanonicalMessage
    messages = list(map(canonical, baskets, times, groups))
    for field in ("weight", "key", "version"):
        if (column := getattr(transactions, f"{field}s")) is not None:
            for message, number in zip(messages, column.tolist(), strict=True):
                setattr(message, field, number)
    for message in messages if transactions.keys is not None else ():
        message.time = None if message.version == DELETED else message.time
    return map(msgspec.json.Encoder().encode, messages)


async def _find_topic(admin: AIOKafkaAdminClient, topic: str) -> None:
    """Like any producer, let the broker create a missing topic if that is its policy."""
    if not await partition_counts(admin, [topic]):
        await partition_counts(admin, [topic], auto_create=True)
        if await wait_for_topics(admin, [topic], seconds=2):
            log.info("The broker created the topic %s.", topic)
    await require_topics(admin, [topic])
