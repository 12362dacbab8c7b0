"""Who is in a consumer group, as seen from outside it."""

from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.coordinator.protocol import ConsumerProtocolMemberMetadata


class ConsumerGroup(NamedTuple):
    members: int
    rebalancing: bool
    subscriptions: list[set[str]]
    """The topics that each member reads. Kafka tells none during a rebalance."""


async def describe_group(admin: AIOKafkaAdminClient, group: str) -> ConsumerGroup:
    # One group at a time: aiokafka misreads an answer that describes several.
    (answer,) = await admin.describe_consumer_groups([group])
    _, _, state, _, _, members, *_ = answer.groups[0]
    rebalancing = state in ("PreparingRebalance", "CompletingRebalance")
    told = [metadata for _, _, _, metadata, _ in members if metadata and not rebalancing]
    subscriptions = [set(ConsumerProtocolMemberMetadata.decode(each).subscription) for each in told]
    return ConsumerGroup(len(members), rebalancing, subscriptions)


async def has_workers(admin: AIOKafkaAdminClient, group: str) -> bool:
    return (await describe_group(admin, group)).members > 0
