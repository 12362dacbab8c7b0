"""Kafka's topic ids, which aiokafka does not ask for. Kafka before 2.8 has none, nor do
some other brokers.
"""

from io import BytesIO

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Schema,
    TaggedFields,
)

from ...agents.batches import SourceTopic
from .topics import partition_counts

NO_ID = "0" * 32  # As Kafka itself writes the lack of one.
_TEXT = CompactString("utf-8")
_TAGS = ("tags", TaggedFields)


class _Uuid:
    @staticmethod
    def decode(data: BytesIO) -> str:
        return data.read(16).hex()


class _Response(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 10
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        (
            "brokers",
            CompactArray(("id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT), _TAGS),
        ),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        (
            "topics",
            CompactArray(
                ("error_code", Int16),
                ("name", _TEXT),
                ("id", _Uuid),
                ("is_internal", Boolean),
                (
                    "partitions",
                    CompactArray(
                        ("error_code", Int16),
                        *((name, Int32) for name in ("index", "leader", "leader_epoch")),
                        *((name, CompactArray(Int32)) for name in ("replicas", "isr", "offline")),
                        _TAGS,
                    ),
                ),
                ("authorized_operations", Int32),
                _TAGS,
            ),
        ),
    )


class _RequestStruct(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, FLEXIBLE_VERSION = 3, 10, True
    RESPONSE_TYPE = _Response
    SCHEMA = Schema(
        (
            "topics",
            CompactArray(*((f"id_{word}", Int32) for word in range(4)), ("name", _TEXT), _TAGS),
        ),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
        _TAGS,
    )


class _Request(Request[_RequestStruct]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, names: list[str]) -> None:
        self._topics: list[object] = [(0, 0, 0, 0, name, {}) for name in names]

    def build(self, request_struct_class: type[_RequestStruct]) -> _RequestStruct:
        return request_struct_class(self._topics, False, False, False, {})


def is_real(topic_id: str) -> bool:
    return not topic_id.startswith(NO_ID)


async def identify_topics(admin: AIOKafkaAdminClient, names: list[str]) -> dict[str, SourceTopic]:
    """Those that do not exist are left out."""
    try:
        response = await admin._send_request(_Request(names))
    except NotImplementedError:
        counts = await partition_counts(admin, names)
        return {name: SourceTopic(NO_ID, count) for name, count in counts.items()}
    return {
        name: SourceTopic(topic_id, len(partitions))
        for error, name, topic_id, _, partitions, *_ in response.topics
        if not error
    }
