"""What must be true of Kafka before a role starts, and while it runs."""

import asyncio
import logging
from collections.abc import Mapping
from typing import NamedTuple, NoReturn

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from msgspec import structs

from ...agents.batches import WAY_OUT, SourceTopic
from ...models.errors import EbbmineError, SettingsError
from ..kafka.configs import (
    TOPIC_LIMIT,
    Configs,
    MessageLimits,
    broker_configs,
    has_lowered_limit,
    message_limits,
    topic_configs,
)
from ..kafka.topic_ids import identify_topics, is_real
from ..kafka.topics import (
    CREATION_SECONDS,
    MERGE,
    MINERS,
    TopicPlan,
    ensure_topics,
    partition_counts,
    require_topics,
    topics_of,
)
from ..settings import Settings
from ..views import views_of
from .checks import sources_of
from .resuming import start_or_resume
from .subscriptions import check_before_joining

log = logging.getLogger(__name__)

PARTITIONS_FOR_GROUPS = 4
WATCH_SECONDS = 2
LOOKS_FOR_A_MISSING_TOPIC = 3
POLICY = "cleanup.policy"
# Whatever the broker's defaults: the parts of a report share a key, and compaction would keep one.
OUTPUT_CONFIG = {POLICY: "delete"}
# Batches are deleted by age alone. A changelog is only compacted, and in small segments, since the
# one being written never is and a recovery must read it all.
BATCHES_CONFIG = {POLICY: "delete", "retention.ms": "604800000", "retention.bytes": "-1"}
CHANGELOG_CONFIG = {POLICY: "compact", "segment.bytes": str(2**26), "segment.ms": "14400000"}


class Cluster(NamedTuple):
    known: dict[str, SourceTopic]
    """The topics that the role depends on."""
    limits: MessageLimits


async def prepare(admin: AIOKafkaAdminClient, settings: Settings) -> Cluster:
    """Make the role's topics where they are missing, and identify those that it depends on."""
    batches, sources = topics_of(settings).batches, sources_of(settings)
    await require_topics(admin, sources)
    if sources:
        await check_before_joining(admin, settings)

    merging, broker = await _prepare_merge(admin, settings), await broker_configs(admin)
    existing = await partition_counts(admin, [batches])
    partitions = existing.get(batches) or _batch_partitions(settings)
    compacted = _compacted_topics(settings)
    depended_on = [
        TopicPlan(batches, partitions, BATCHES_CONFIG),
        *(TopicPlan(name, partitions, CHANGELOG_CONFIG) for name in compacted),
        *merging,
    ]
    plans = [*depended_on, *_output_plans(settings, broker)]
    counts = await ensure_topics(admin, plans)
    _check_batch_partitions(settings, batches, counts[batches])
    for name, way_out in compacted.items():
        if counts[name] != counts[batches]:
            raise SettingsError(
                f"{name} has {counts[name]} partitions and {batches} has {counts[batches]}, "
                f"but they must match. {way_out}"
            )

    known = await _identify_all(admin, [*sources, *(plan.name for plan in depended_on)])
    if sources:
        await start_or_resume(settings, known)
    configs = await topic_configs(admin, counts)
    if settings.role != "all":  # Else its children do.
        _warn_of_policies(plans, configs)
    return Cluster(known, message_limits(settings, broker, configs))


def _batch_partitions(settings: Settings) -> int:
    """For a new pipeline."""
    if settings.shards > 1:
        return settings.shards
    grouped = views_of(settings, live=True).reading.group_by
    return settings.batch_partitions or (PARTITIONS_FOR_GROUPS if grouped else 1)


def _compacted_topics(settings: Settings) -> dict[str, str]:
    """Those that need as many partitions as the batches, and what to do about one that differs."""
    topics, views, found = topics_of(settings), views_of(settings, live=True), {}
    for miner in (each for each in MINERS if settings.role in ("all", each)):
        found[topics.state(miner)] = "Make them again after `ebbmine reset`"
        for view in (view for view, question in views.of(miner).items() if question.recommend):
            name = topics.output(view, "recommendations")
            found[name] = f"Delete {name}: the next reports fill it again"
    return found


def _output_plans(settings: Settings, broker: Configs) -> list[TopicPlan]:
    """A dead letter is as large as its message, and an itemset cannot be cut into parts."""
    topics = topics_of(settings)
    roomy = {} if has_lowered_limit(broker) else {TOPIC_LIMIT: str(settings.max_message_size)}
    names = [topics.dead_letter, *(topics.outputs if settings.role != "ingest" else ())]
    return [TopicPlan(name, 1, OUTPUT_CONFIG, roomy) for name in names]


def _check_batch_partitions(settings: Settings, batches: str, count: int) -> None:
    if settings.batch_partitions not in (None, count):
        raise SettingsError(
            f"--batch-partitions: {batches} has {count}, and its groups cannot move. "
            "Leave the setting out, or start afresh after `ebbmine reset`"
        )
    if count > 1 and settings.group_by and settings.shards == 1:
        for view, question in views_of(settings, live=True).questions.items():
            if question.group_by != settings.group_by:
                raise SettingsError(
                    f"View {view} needs all rows in one partition, but {batches} has {count}, by "
                    f"{settings.group_by}. Run it under another --name, or start afresh after "
                    "`ebbmine reset` with --batch-partitions 1"
                )


async def _prepare_merge(admin: AIOKafkaAdminClient, settings: Settings) -> list[TopicPlan]:
    """The partials topic marks a pipeline as sharded, so it is made before the batches topic."""
    topics = topics_of(settings)
    counts = await partition_counts(admin, [topics.batches, topics.partials])
    made_with = counts.get(topics.batches) if topics.partials in counts else 1
    if topics.batches in counts and made_with != settings.shards:
        raise SettingsError(
            f"--shards is {settings.shards}, but this pipeline was made with {made_with}. {WAY_OUT}"
        )
    if settings.shards == 1:
        return []
    configs = {topics.partials: BATCHES_CONFIG, topics.state(MERGE): CHANGELOG_CONFIG}
    plans = [TopicPlan(name, len(MINERS), config) for name, config in configs.items()]
    for name, count in (await ensure_topics(admin, plans)).items():
        if count != len(MINERS):
            raise SettingsError(
                f"{name} has {count} partitions, and needs {len(MINERS)}. "
                "Make it again after `ebbmine reset`"
            )
    return plans


async def _identify_all(admin: AIOKafkaAdminClient, names: list[str]) -> dict[str, SourceTopic]:
    for _ in range(CREATION_SECONDS * 10):  # Brokers learn of a new topic one by one.
        if len(found := await identify_topics(admin, names)) == len(names):
            return found
        await asyncio.sleep(0.1)
    raise EbbmineError(f"Kafka does not know the topic {min(set(names) - found.keys())}")


def _warn_of_policies(plans: list[TopicPlan], configs: Mapping[str, Configs]) -> None:
    for plan in plans:
        wanted = plan.config[POLICY]
        if (found := configs.get(plan.name, {}).get(POLICY, wanted)) != wanted:
            log.warning(
                "%s has %s=%s, so Kafka may delete records that are still needed. Set it to %s",
                *(plan.name, POLICY, found, wanted),
            )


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
            was = known[name].id
            if topic.id != was and is_real(topic.id) and is_real(was):
                raise EbbmineError(f"Topic {name} was deleted and made again while it was in use")
            if topic.partitions > known[name].partitions:
                known[name] = structs.replace(topic, id=was)
        missing = known.keys() - found.keys()
        looks = looks + 1 if missing else 0
        if looks == LOOKS_FOR_A_MISSING_TOPIC:
            raise EbbmineError(f"Topic {min(missing)} was deleted, or this account lost its rights")
