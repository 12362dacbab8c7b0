"""What the cluster says of its own configuration, and how large a message may therefore be."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import IncompatibleBrokerVersion

from ...models.errors import SettingsError
from .settings import LEAST_MESSAGE_LIMIT, KafkaSettings

Configs = Mapping[str, str]
TOPIC_LIMIT = "max.message.bytes"
KAFKAS_DEFAULT_LIMIT = 1_000_000  # The least that any release has had.


class MessageLimits(NamedTuple):
    request: int
    """The most bytes of messages that one request may carry."""
    topics: Mapping[str, int]
    """For the topics whose limit the cluster has told."""

    def room(self, topic: str) -> int:
        """Leaves a tenth for framing, and for a codec that makes its input longer."""
        return min(self.request, self.topics.get(topic, self.request)) * 9 // 10


def message_limits(
    settings: KafkaSettings, broker: Configs, topics: Mapping[str, Configs]
) -> MessageLimits:
    told = {name: int(each[TOPIC_LIMIT]) for name, each in topics.items() if TOPIC_LIMIT in each}
    for name, limit in told.items():
        if limit < LEAST_MESSAGE_LIMIT:
            raise SettingsError(
                f"{name} has {TOPIC_LIMIT}={limit}: raise it to {LEAST_MESSAGE_LIMIT} or more"
            )
    # A broker answers a larger request by hanging up, which a client would retry for ever.
    request = int(broker.get("socket.request.max.bytes", 2**31)) * 9 // 10
    return MessageLimits(min(settings.max_message_size, request), told)


def has_lowered_limit(broker: Configs) -> bool:
    return int(broker.get("message.max.bytes", KAFKAS_DEFAULT_LIMIT)) < KAFKAS_DEFAULT_LIMIT


async def broker_configs(admin: AIOKafkaAdminClient) -> Configs:
    """Those of one broker that is up. Empty if this account may not know."""
    for broker in admin._client.cluster.brokers():
        if await admin._client.ready(broker.nodeId):
            node = str(broker.nodeId)
            return (await _describe(admin, ConfigResourceType.BROKER, [node])).get(node, {})
    return {}


async def topic_configs(admin: AIOKafkaAdminClient, names: Collection[str]) -> dict[str, Configs]:
    """Topics that this account may not ask about are left out."""
    return await _describe(admin, ConfigResourceType.TOPIC, names)


async def _describe(
    admin: AIOKafkaAdminClient, kind: ConfigResourceType, names: Collection[str]
) -> dict[str, Configs]:
    try:
        answers = await admin.describe_configs([ConfigResource(kind, name) for name in names])
    except IncompatibleBrokerVersion:  # Not all that speak Kafka's protocol have this request.
        return {}
    return {
        name: {key: value for key, value, *_ in entries if value is not None}
        for answer in answers
        for error, _, _, name, entries in answer.resources
        if not error
    }
