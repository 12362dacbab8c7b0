"""What Kafka's error codes mean, where aiokafka does not know or the operator must act.

The tables follow Kafka's own `Errors`, for the requests that ebbmine makes.
"""

from aiokafka import errors

from ...agents.exchange import InvalidMessageError, TooLargeError
from ...models.errors import EbbmineError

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


def refusal(topics: str, error: errors.KafkaError) -> EbbmineError:
    """What a failure that no retry mends means for the operator."""
    if isinstance(error, errors.MessageSizeTooLargeError | errors.RecordListTooLargeError):
        return TooLargeError(
            f"{topics} refused a message as too large. Give the topic's max.message.bytes as "
            "--max-message-size, or let this account DescribeConfigs"
        )
    refused = f"Kafka refused to take messages for {topics}: {error!r}"
    code = getattr(error, "errno", None)
    if code in (INVALID_RECORD, CORRUPT_MESSAGE):  # Old brokers give the second for both.
        return InvalidMessageError(f"{refused}. Check that its cleanup.policy is delete")
    if code in (UNSUPPORTED_COMPRESSION_TYPE, errors.UnsupportedForMessageFormatError.errno):
        return EbbmineError(f"{refused}. Try another --compression, such as gzip or none")
    return EbbmineError(refused)
