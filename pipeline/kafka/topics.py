"""A pipeline's topics: their names, and making sure that they exist."""

import asyncio
import re
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import (
    InvalidConfigurationError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    for_code,
)
from aiokafka.protocol.metadata import MetadataRequest

from ...models.errors import EbbmineError, SettingsError
from ...models.question import MinerName
from ..settings import Settings

MINERS: tuple[MinerName, ...] = ("window", "fading")
MERGE = "merge"
"""The role that only a sharded pipeline has."""
CREATION_SECONDS = 15
CONFIG_REFUSED = InvalidConfigurationError.errno, PolicyViolationError.errno


def group_name(pipeline: str, role: str) -> str:
    return f"{pipeline}.{role}"


@dataclass(frozen=True)
class Topics:
    """The topics of the pipeline called `name`."""

    name: str
    views: tuple[str, ...] = MINERS

    @property
    def batches(self) -> str:
        return f"{self.name}.batches"

    @property
    def dead_letter(self) -> str:
        return f"{self.name}.dead-letter"

    @property
    def partials(self) -> str:
        """It has a partition for each of `MINERS`."""
        return f"{self.name}.partials"

    def state(self, role: str) -> str:
        return f"{self.name}.{role}.state"

    def output(self, view: str, event_type: str) -> str:
        """Where a view's events of a type go."""
        suffix = "changes" if event_type in ("change", "ended") else f"{view}.{event_type}"
        return f"{self.name}.{suffix}"

    @property
    def outputs(self) -> tuple[str, ...]:
        reports = (self.output(view, kind) for kind in ("itemsets", "rules") for view in self.views)
        return (*reports, self.output("window", "change"))

    def with_views_in(self, topics: Iterable[str]) -> "Topics":
        """A view's name has no dot, so no topic of the pipeline `NAME.other` is taken for one."""
        pattern = re.compile(rf"{re.escape(self.name)}\.([^.]+)\.itemsets")
        found = {match[1] for match in map(pattern.fullmatch, topics) if match}
        return replace(self, views=tuple(sorted(found.union(self.views))))


def topics_of(settings: Settings) -> Topics:
    return Topics(settings.name, tuple(settings.view) or MINERS)


@dataclass(frozen=True)
class TopicPlan:
    """How to make a topic if it is missing. Replication is the broker's default."""

    name: str
    partitions: int = 1
    config: Mapping[str, str] = field(default_factory=dict)
    optional: Mapping[str, str] = field(default_factory=dict)
    """More configuration, unless the cluster refuses it."""


async def partition_counts(
    admin: AIOKafkaAdminClient, names: Iterable[str] | None = None, auto_create: bool = False
) -> dict[str, int]:
    """Those of the named topics, or of all, that exist and that this account may see."""
    # The public describe_topics would always let the broker create what it is asked about.
    request = MetadataRequest(None if names is None else list(names), auto_create)
    topics = (await admin._send_request(request)).to_object()["topics"]
    return {each["topic"]: len(each["partitions"]) for each in topics if not each["error_code"]}


async def require_topics(admin: AIOKafkaAdminClient, names: Collection[str]) -> dict[str, int]:
    """The partition counts of topics that the user named."""
    counts = await partition_counts(admin, names)
    if missing := [name for name in names if name not in counts]:
        others = sorted(name for name in await partition_counts(admin) if name[:2] != "__")
        listed = ", ".join(others[:10]) + (" and more" if len(others) > 10 else "")
        raise SettingsError(
            f"--topic: {missing[0]} does not exist, or this account may not see it. "
            f"Topics here: {listed or 'none'}"
        )
    return counts


async def ensure_topics(admin: AIOKafkaAdminClient, plans: Iterable[TopicPlan]) -> dict[str, int]:
    """Create those that are missing, and give the partition counts that all of them really have."""
    wanted = {plan.name: plan for plan in plans}
    counts = await partition_counts(admin, wanted)
    if missing := [plan for name, plan in wanted.items() if name not in counts]:
        await _create(admin, missing)
        counts = await wait_for_topics(admin, wanted, CREATION_SECONDS)
    if unseen := wanted.keys() - counts.keys():
        raise EbbmineError(f"This account may not see {', '.join(sorted(unseen))}")
    return counts


async def wait_for_topics(
    admin: AIOKafkaAdminClient, names: Collection[str], seconds: float
) -> dict[str, int]:
    """The partition counts, once all exist or time is up. Brokers hear of a new topic late."""
    deadline = time.monotonic() + seconds
    while len(counts := await partition_counts(admin, names)) < len(names):
        if time.monotonic() > deadline:
            break
        await asyncio.sleep(0.1)
    return counts


async def _create(admin: AIOKafkaAdminClient, plans: list[TopicPlan]) -> None:
    topics = [
        NewTopic(plan.name, plan.partitions, 1, None, {**plan.config, **plan.optional})
        for plan in plans
    ]
    for topic in topics:
        topic.replication_factor = -1  # The broker's default, which the constructor refuses.
    response = await admin.create_topics(topics)
    codes = {name: code for name, code, _ in response.topic_errors}
    if any(plan.optional and codes[plan.name] in CONFIG_REFUSED for plan in plans):
        return await _create(admin, [replace(plan, optional={}) for plan in plans])
    refusals = {
        name: reason or for_code(code).__name__
        for name, code, reason in response.topic_errors
        if code not in (0, TopicAlreadyExistsError.errno)
    }
    if refusals:
        needs = "".join(f"\n  {_describe(plan)}" for plan in plans if plan.name in refusals)
        reason = next(iter(refusals.values())).rstrip(".")
        raise EbbmineError(f"Kafka would not create topics ({reason}). Have these made:{needs}")
    return None


def _describe(plan: TopicPlan) -> str:
    """In the flags of Kafka's kafka-topics.sh."""
    values = {**plan.config, **plan.optional}
    config = "".join(f" --config {key}={value}" for key, value in values.items())
    return f"--topic {plan.name} --partitions {plan.partitions}{config}"
