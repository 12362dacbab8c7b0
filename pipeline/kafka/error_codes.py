"""Kafka's error codes that aiokafka lacks or misjudges, as Kafka's own `Errors` table has them."""

from aiokafka import errors

CORRUPT_MESSAGE, UNSUPPORTED_COMPRESSION_TYPE, INVALID_RECORD = 2, 76, 87

FINAL = {
    73: "TopicDeletionDisabled",
    UNSUPPORTED_COMPRESSION_TYPE: "UnsupportedCompressionType",
    81: "GroupMaxSizeReached",
    82: "FencedInstanceId",
    86: "GroupSubscribedToTopic",
    INVALID_RECORD: "InvalidRecord",
}
RETRIABLE = {
    75: "UnknownLeaderEpoch",
    78: "OffsetNotAvailable",
    88: "UnstableOffsetCommit",
    89: "ThrottlingQuotaExceeded",
}
RETRIABLE_WITH_NEW_METADATA = {
    9: "ReplicaNotAvailable",
    13: "NetworkException",
    72: "ListenerNotFound",
    74: "FencedLeaderEpoch",
    80: "PreferredLeaderNotAvailable",
    83: "EligibleLeadersNotAvailable",
    100: "UnknownTopicId",
    103: "InconsistentTopicId",
}


def correct_error_codes() -> None:
    """For every aiokafka client in the process. A class that is replaced still catches its code."""
    for code, name in (FINAL | RETRIABLE | RETRIABLE_WITH_NEW_METADATA).items():
        facts = {
            "errno": code,
            "message": name,
            "retriable": code not in FINAL,
            "invalid_metadata": code in RETRIABLE_WITH_NEW_METADATA,
        }
        base = errors.kafka_errors.get(code, errors.BrokerResponseError)
        if base.__name__ != f"{name}Error" or base.retriable != facts["retriable"]:
            errors.kafka_errors[code] = type(f"{name}Error", (base,), facts)
