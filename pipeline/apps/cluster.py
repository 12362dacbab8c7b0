"""What must be true of Kafka before a role starts, and while it runs."""

import asyncio
from typing import NoReturn

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from ...agents.batches import SourceTopic, check_layout, decode_batch
from ...models.errors import EbbmineError, SettingsError
from ..kafka.connection import client_options
from ..kafka.topics import (
    CREATION_SECONDS,
    MINERS,
    TopicPlan,
    Topics,
    ensure_topics,
    require_topics,
)
from ..settings import Settings
from .layout import layout_of
from .topic_ids import identify_topics

PARTITIONS_FOR_GROUPS = 4
WATCH_SECONDS = 2
LOOKS_FOR_A_MISSING_TOPIC = 3
LARGEST_OUTPUT = 2**23
"""A dead letter is as large as its message, and an itemset cannot be cut into parts."""
OUTPUT_CONFIG = {"max.message.bytes": str(LARGEST_OUTPUT)}
# Batches are deleted by age alone, whatever the broker's defaults. A changelog is only compacted,
# and in small segments, since the one being written never is and a recovery must read it all.
BATCHES_CONFIG = {"cleanup.policy": "delete", "retention.ms": "604800000", "retention.bytes": "-1"}
CHANGELOG_CONFIG = {
    "cleanup.policy": "compact",
    "segment.bytes": str(2**26),
    "segment.ms": "14400000",
}


def group_name(pipeline: str, role: str) -> str:
    return f"{pipeline}.{role}"


def sources_of(settings: Settings) -> tuple[str, ...]:
    """The topics of transactions that this role reads."""
    sources = settings.source_topics if settings.role in ("all", "ingest") else ()
    topics = Topics(settings.name)
    if own := {topics.batches, topics.dead_letter, *topics.outputs}.intersection(sources):
        raise SettingsError(f"--topic: {min(own)} is written by this pipeline: give another --name")
    return sources


async def prepare(admin: AIOKafkaAdminClient, settings: Settings) -> dict[str, SourceTopic]:
    """Make the role's topics where they are missing, and identify those that it depends on."""
    topics = Topics(settings.name)
    miners = [miner for miner in MINERS if settings.role in ("all", miner)]
    sources = sources_of(settings)
    await require_topics(admin, sources)

    wanted = settings.batch_partitions or (PARTITIONS_FOR_GROUPS if settings.group_by else 1)
    plan = TopicPlan(topics.batches, wanted, BATCHES_CONFIG)
    plans = [plan]
    if sources:
        plans += [TopicPlan(topics.dead_letter, 1, OUTPUT_CONFIG)]
    if miners:
        plans += [TopicPlan(name, 1, OUTPUT_CONFIG) for name in topics.outputs]
    changelogs = [topics.state(miner) for miner in miners]
    count = (await identify_topics(admin, [plan.name])).get(plan.name, plan).partitions
    plans += [TopicPlan(name, count, CHANGELOG_CONFIG) for name in changelogs]
    counts = await ensure_topics(admin, plans)

    count = counts[topics.batches]
    if settings.batch_partitions not in (None, count):
        raise SettingsError(
            f"--batch-partitions: {topics.batches} has {count}, and its groups cannot move. "
            "Leave the setting out, or start afresh after `ebbmine reset`"
        )
    for name in changelogs:
        if counts[name] != count:
            raise SettingsError(
                f"{name} has {counts[name]} partitions and {topics.batches} has {count}, but they "
                "must match. Make them again after `ebbmine reset`"
            )
    names = [*sources, topics.batches, *changelogs]
    found = await _identify_all(admin, names)
    if sources:
        await _check_layout(settings, found[topics.batches])
    return found


async def _identify_all(admin: AIOKafkaAdminClient, names: list[str]) -> dict[str, SourceTopic]:
    for _ in range(CREATION_SECONDS * 10):  # Brokers learn of a new topic one by one.
        if len(found := await identify_topics(admin, names)) == len(names):
            return found
        await asyncio.sleep(0.1)
    raise EbbmineError(f"Kafka does not know the topic {min(set(names) - found.keys())}")


async def _check_layout(settings: Settings, batches: SourceTopic) -> None:
    """Ingest stores nothing, so its last batch shows how it read the messages before."""
    partition = TopicPartition(Topics(settings.name).batches, 0)
    async with AIOKafkaConsumer(**client_options(settings), fetch_max_wait_ms=10) as consumer:
        consumer.assign([partition])
        first = (await consumer.beginning_offsets([partition]))[partition]
        end = (await consumer.end_offsets([partition]))[partition]
        if first < end:
            consumer.seek(partition, end - 1)
            last = decode_batch((await consumer.getone()).value)
            check_layout(last.layout, layout_of(settings, batches))


async def watch_topics(admin: AIOKafkaAdminClient, known: dict[str, SourceTopic]) -> NoReturn:
    """Take in added partitions, and fail if a topic goes. Kafka's clients would just wait."""
    looks = 0
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        try:
            found = await identify_topics(admin, list(known))
        except KafkaError:  # The other clients wait for a broker that is away, and say so.
            continue
        for name, topic in found.items():
            if topic.id != known[name].id:
                raise EbbmineError(f"Topic {name} was deleted and made again while it was in use")
            if topic.partitions > known[name].partitions:
                known[name] = topic
        missing = known.keys() - found.keys()
        looks = looks + 1 if missing else 0
        if looks == LOOKS_FOR_A_MISSING_TOPIC:
            raise EbbmineError(f"Topic {min(missing)} was deleted, or this account lost its rights")
