"""One name is one stream, so all ingest workers of a name must read the same topics.

Kafka lets the members of a group subscribe as they please, and the miners would merge it all.
"""

import asyncio
import time
from contextlib import suppress

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from ...models.errors import SettingsError
from ..kafka.groups import describe_group
from ..kafka.topics import group_name
from ..settings import Settings
from .membership import Membership

SPARE_SECONDS = 2


async def check_before_joining(admin: AIOKafkaAdminClient, settings: Settings) -> None:
    """Leaves a running pipeline undisturbed. A killed worker stays until its session expires."""
    deadline = time.monotonic() + Membership(settings).session + SPARE_SECONDS
    while time.monotonic() < deadline:
        with suppress(SettingsError):
            if await check_subscriptions(admin, settings):
                return
        await asyncio.sleep(0.25)
    await check_subscriptions(admin, settings)


async def check_subscriptions(admin: AIOKafkaAdminClient, settings: Settings) -> bool:
    """Refuse if an ingest worker reads other topics. False during a rebalance, which hides that."""
    try:
        group = await describe_group(admin, group_name(settings.name, "ingest"))
    except KafkaError:  # A new cluster has no coordinator yet, and joining reports any refusal.
        return True
    for topics in group.subscriptions:
        if topics != set(settings.source_topics):
            raise SettingsError(
                f"--name: a pipeline called {settings.name} is running on "
                f"{', '.join(sorted(topics))}. Give another --name to mine "
                f"{', '.join(settings.source_topics)} beside it, "
                "or stop it first to change its topics"
            )
    return not group.rebalancing
