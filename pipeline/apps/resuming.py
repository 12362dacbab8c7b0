"""Where ingest starts, and whether it can go on from where it stopped.

Ingest stores nothing, so its last batch and its group's offsets show what it has read. A new
pipeline gets its `--start` as committed offsets, before any worker joins the group. Thus a restart
finds them, and a partition that is added later has none and is read from its beginning.
"""

import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CommitFailedError
from msgspec import structs

from ...agents.batches import Batch, SourceTopic, check_layout, decode_batch
from ...agents.exchange import report_loss
from ...models.data.names import folded
from ...models.data.quantities import EPOCH, iso_time, milliseconds
from ...models.errors import SettingsError
from ..kafka.connection import client_options
from ..kafka.topic_ids import NO_ID, is_real
from ..kafka.topics import Topics, group_name
from ..settings import Settings
from ..views import views_of
from .layout import BATCHES_ID, layout_of

log = logging.getLogger(__name__)

CLOCK_SKEW = timedelta(minutes=1)


async def start_or_resume(settings: Settings, known: dict[str, SourceTopic]) -> None:
    """Begin, or check that ingest can go on. `known` gets the ids that the miners know."""
    batches = Topics(settings.name).batches
    written, last = await _last_batch(settings)
    if not written and settings.start != "earliest":
        await _commit_start(settings, known)
    if not last:
        return
    ids = {name: topic.id for name, topic in last.topics.items() if name in known}
    for name, was in (ids | {batches: last.layout[BATCHES_ID]}).items():
        if is_real(was) and is_real(known[name].id):
            continue
        # Kafka drops a topic's offsets with it, which is the only sign where there are no ids.
        if name != batches and not await _has_offsets(settings, {name: known[name]}):
            what = f"Topic {name} was deleted and made again, or ingest's offsets have expired"
            report_loss(what, settings.accept_loss)
            was = f"{NO_ID}-{written}"
        known[name] = structs.replace(known[name], id=was)
    reading = views_of(settings, live=True).reading
    check_layout(last.layout, layout_of(reading, known[batches]))
    if missing := set(reading.keep_field).difference(last.kept, map(folded, settings.keep_field)):
        raise SettingsError(
            f"A question needs the field {min(missing)}, which this pipeline has not stored. "
            f"Give --keep-field {min(missing)} to store it from now on, or another --name"
        )


async def _last_batch(settings: Settings) -> tuple[int, Batch | None]:
    """How many batches a partition has ever held, and the last unless it has expired."""
    partition = TopicPartition(Topics(settings.name).batches, 0)
    async with AIOKafkaConsumer(**client_options(settings), fetch_max_wait_ms=10) as consumer:
        consumer.assign([partition])
        first = (await consumer.beginning_offsets([partition]))[partition]
        end = (await consumer.end_offsets([partition]))[partition]
        if first == end:
            return end, None
        consumer.seek(partition, end - 1)
        return end, decode_batch((await consumer.getone()).value)


async def _commit_start(settings: Settings, known: Mapping[str, SourceTopic]) -> None:
    sources = {name: known[name] for name in settings.source_topics}
    if await _has_offsets(settings, sources):
        return
    moment = _moment_of(settings)
    async with _ingest_consumer(settings, sources) as consumer:
        # The ends come first, so that a message which arrives in between is not skipped.
        offsets = await consumer.end_offsets(list(consumer.assignment()))
        if moment is not None:
            found = await consumer.offsets_for_times(dict.fromkeys(offsets, moment))
            offsets |= {partition: at.offset for partition, at in found.items() if at}
        with suppress(CommitFailedError):  # Another worker has begun, and joined the group.
            await consumer.commit(offsets)
    where = "the end of its topics" if moment is None else iso_time(moment)
    log.info("The pipeline is new, and starts at %s", where)


def _moment_of(settings: Settings) -> int | None:
    now = datetime.now(UTC)
    match settings.start:
        case timedelta() as length:
            return max(0, milliseconds(now - EPOCH) - milliseconds(length))
        case datetime() as moment:
            if settings.epoch_ms(moment) > settings.epoch_ms(now + CLOCK_SKEW):
                raise SettingsError(f"--start: {moment.isoformat()} is yet to come")
            return max(0, settings.epoch_ms(moment))
    return None


async def _has_offsets(settings: Settings, topics: Mapping[str, SourceTopic]) -> bool:
    async with _ingest_consumer(settings, topics) as consumer:
        for partition in consumer.assignment():
            if await consumer.committed(partition) is not None:
                return True
    return False


@asynccontextmanager
async def _ingest_consumer(
    settings: Settings, topics: Mapping[str, SourceTopic]
) -> AsyncIterator[AIOKafkaConsumer]:
    """It has the group's offsets for all partitions of these topics, but is no member."""
    async with AIOKafkaConsumer(
        **client_options(settings),
        group_id=group_name(settings.name, "ingest"),
        enable_auto_commit=False,
        isolation_level="read_committed",
        fetch_max_wait_ms=10,
    ) as consumer:
        partitions = [
            TopicPartition(name, n) for name, each in topics.items() for n in range(each.partitions)
        ]
        consumer.assign(partitions)
        consumer.pause(*partitions)
        yield consumer
