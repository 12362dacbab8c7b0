"""A pipeline's topics: their names, and making sure that they exist."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import TopicAlreadyExistsError, for_code

from ...models.errors import EbbmineError, SettingsError
from ...models.report import MinerName

MINERS: tuple[MinerName, ...] = ("window", "fading")
CREATION_SECONDS = 15


@dataclass(frozen=True)
class Topics:
    """The topics of the pipeline called `name`."""

    name: str

    @property
    def batches(self) -> str:
        return f"{self.name}.batches"

    @property
    def dead_letter(self) -> str:
        return f"{self.name}.dead-letter"

    def state(self, miner: MinerName) -> str:
        return f"{self.name}.{miner}.state"

    def output(self, miner: MinerName, event_type: str) -> str:
        """Where a miner's events of type `itemsets`, `rules` or `change` go."""
        suffix = "changes" if event_type == "change" else f"{miner}.{event_type}"
        return f"{self.name}.{suffix}"

    @property
    def outputs(self) -> tuple[str, ...]:
        reports = (self.output(miner, kind) for kind in ("itemsets", "rules") for miner in MINERS)
        return (*reports, self.output("window", "change"))


@dataclass(frozen=True)
class TopicPlan:
    """How to make a topic if it is missing. Replication is the broker's default."""

    name: str
    partitions: int = 1
    config: Mapping[str, str] = field(default_factory=dict)


async def partition_counts(admin: AIOKafkaAdminClient) -> dict[str, int]:
    """Every topic that this account may see. Asking for one by name could create it."""
    topics = await admin.describe_topics()
    return {each["topic"]: len(each["partitions"]) for each in topics if not each["error_code"]}


async def require_topics(admin: AIOKafkaAdminClient, names: Iterable[str]) -> dict[str, int]:
    """The partition counts of topics that the user named."""
    counts = await partition_counts(admin)
    try:
        return {name: counts[name] for name in names}
    except KeyError as missing:
        others = sorted(name for name in counts if not name.startswith("__"))
        listed = ", ".join(others[:10]) + (" and more" if len(others) > 10 else "")
        raise SettingsError(
            f"--topic: {missing} does not exist, or this account may not see it. "
            f"Topics here: {listed or 'none'}"
        ) from None


async def ensure_topics(admin: AIOKafkaAdminClient, plans: Iterable[TopicPlan]) -> dict[str, int]:
    """Create those that are missing, and give the partition counts that all of them really have."""
    wanted = {plan.name: plan for plan in plans}
    counts = await partition_counts(admin)
    if missing := [plan for name, plan in wanted.items() if name not in counts]:
        await _create(admin, missing)
    for _ in range(CREATION_SECONDS * 20):  # Brokers learn of a new topic a moment later.
        if wanted.keys() <= counts.keys():
            return {name: counts[name] for name in wanted}
        await asyncio.sleep(0.05)
        counts = await partition_counts(admin)
    raise EbbmineError(f"This account cannot see {', '.join(wanted.keys() - counts.keys())}")


async def _create(admin: AIOKafkaAdminClient, plans: list[TopicPlan]) -> None:
    topics = [NewTopic(plan.name, plan.partitions, 1, None, dict(plan.config)) for plan in plans]
    for topic in topics:
        topic.replication_factor = -1  # The broker's default, which the constructor refuses.
    response = await admin.create_topics(topics)
    refusals = {
        name: reason or for_code(code).__name__
        for name, code, reason in response.topic_errors
        if code not in (0, TopicAlreadyExistsError.errno)
    }
    if refusals:
        needs = "".join(f"\n  {_describe(plan)}" for plan in plans if plan.name in refusals)
        reason = next(iter(refusals.values())).rstrip(".")
        raise EbbmineError(f"Kafka would not create topics ({reason}). Have these made:{needs}")


def _describe(plan: TopicPlan) -> str:
    """In the flags of Kafka's kafka-topics.sh."""
    config = "".join(f" --config {key}={value}" for key, value in plan.config.items())
    return f"--topic {plan.name} --partitions {plan.partitions}{config}"
