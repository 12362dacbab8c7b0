"""One name is one stream, so all ingest workers of a name must read the same topics.

Kafka lets the members of a group subscribe as they please, and the miners would merge it all.
"""

import asyncio
import time
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.coordinator.protocol import ConsumerProtocolMemberMetadata
from aiokafka.errors import KafkaError

from ...models.errors import SettingsError
from ..kafka.topics import group_name
from ..settings import Settings
from .membership import Membership

SPARE_SECONDS = 2


class _Group(NamedTuple):
    rebalancing: bool = False
    """Kafka tells no subscriptions meanwhile."""
    other_topics: str = ""
    """Those of a member that does not read ours."""


async def check_before_joining(admin: AIOKafkaAdminClient, settings: Settings) -> None:
    """Leaves a running pipeline undisturbed. A killed worker stays until its session expires."""
    deadline = time.monotonic() + Membership(settings).session + SPARE_SECONDS
    while (group := await _describe(admin, settings)) != _Group() and time.monotonic() < deadline:
        await asyncio.sleep(0.25)
    _refuse_other_topics(group, settings)


async def check_after_joining(admin: AIOKafkaAdminClient, settings: Settings) -> bool:
    """For a rival that was still starting. False if it takes the next assignment to tell."""
    group = await _describe(admin, settings)
    _refuse_other_topics(group, settings)
    return not group.rebalancing


def _refuse_other_topics(group: _Group, settings: Settings) -> None:
    if group.other_topics:
        raise SettingsError(
            f"--name: a pipeline called {settings.name} is running on {group.other_topics}. "
            f"Give another --name to mine {', '.join(settings.source_topics)} beside it, "
            "or stop it first to change its topics"
        )


async def _describe(admin: AIOKafkaAdminClient, settings: Settings) -> _Group:
    try:
        (answer,) = await admin.describe_consumer_groups([group_name(settings.name, "ingest")])
    except KafkaError:  # A new cluster has no coordinator yet, and joining reports any refusal.
        return _Group()
    _, _, state, _, _, members, *_ = answer.groups[0]
    if state in ("PreparingRebalance", "CompletingRebalance"):
        return _Group(rebalancing=True)
    for _, _, _, metadata, _ in members:
        if metadata:
            topics = set(ConsumerProtocolMemberMetadata.decode(metadata).subscription)
            if topics != set(settings.source_topics):
                return _Group(other_topics=", ".join(sorted(topics)))
    return _Group()
