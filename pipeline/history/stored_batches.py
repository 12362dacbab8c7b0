"""Reading a pipeline's batches topic, outside its consumer groups."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition
from rich.console import Console
from rich.progress import Progress

from ...agents.batches import Batch, decode_batch
from ...models.errors import EbbmineError, SettingsError
from ..kafka.connection import connect
from ..kafka.reader import open_consumer, partitions_of
from ..kafka.settings import KafkaSettings
from ..kafka.topics import Topics

PATIENCE_MS = 30_000


class StoredBatches:
    """The batches that the topic held when it was opened."""

    def __init__(self, consumer: AIOKafkaConsumer, offsets: dict[TopicPartition, range]) -> None:
        self._consumer, self.offsets = consumer, offsets

    @property
    def has_lost_its_start(self) -> bool:
        return any(offsets.start for offsets in self.offsets.values())

    async def newest(self) -> Batch:
        partition = min(self.offsets)
        return await anext(self._read(partition, self.offsets[partition][-1:]))

    async def oldest(self) -> list[Batch]:
        """The first batch of each partition."""
        return [await anext(self._read(*each)) for each in self.offsets.items()]

    async def since(self, written_at: int) -> dict[TopicPartition, range]:
        """The offsets from the first batch that was written at that time or later."""
        found = await self._consumer.offsets_for_times(dict.fromkeys(self.offsets, written_at))
        return {key: range(at.offset, self.offsets[key].stop) for key, at in found.items() if at}

    async def at(
        self, wanted: dict[TopicPartition, range]
    ) -> AsyncIterator[tuple[int, int, Batch]]:
        """Batches with their partitions and offsets."""
        quiet = not sys.stderr.isatty()
        with Progress(console=Console(stderr=True), transient=True, disable=quiet) as progress:
            task = progress.add_task("Reading history", total=sum(map(len, wanted.values())))
            for partition, offsets in sorted(wanted.items()):
                numbers = iter(offsets)
                async for batch in self._read(partition, offsets):
                    yield partition.partition, next(numbers), batch
                    progress.advance(task)

    async def _read(self, partition: TopicPartition, offsets: range) -> AsyncIterator[Batch]:
        position = offsets.start
        self._consumer.seek(partition, position)
        while position < offsets.stop:
            fetched = await self._consumer.getmany(partition, timeout_ms=PATIENCE_MS)
            records = fetched.get(partition)
            if not records or records[0].offset != position:
                raise EbbmineError(
                    f"{partition.topic} stopped answering, or expired as it was read. Ask again"
                )
            for record in records[: offsets.stop - position]:
                yield decode_batch(record.value)
            position += len(records)


@asynccontextmanager
async def open_batches(settings: KafkaSettings) -> AsyncIterator[StoredBatches]:
    topic = Topics(settings.name).batches
    async with connect(settings) as admin, open_consumer(admin, settings) as consumer:
        if not (partitions := list(await partitions_of(admin, [topic]))):
            raise SettingsError(f"--name: {topic} does not exist, or this account may not see it")
        consumer.assign(partitions)
        first, end = (
            await consumer.beginning_offsets(partitions),
            await consumer.end_offsets(partitions),
        )
        offsets = {each: range(first[each], end[each]) for each in partitions}
        if not all(offsets.values()):
            raise EbbmineError(
                f"{topic} is empty: the pipeline has read nothing, or all has expired"
            )
        yield StoredBatches(consumer, offsets)
