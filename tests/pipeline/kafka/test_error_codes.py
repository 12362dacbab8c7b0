"""The expected values are those of Kafka's protocol guide, in its table of error codes."""

import pytest
from aiokafka.errors import ReplicaNotAvailableError, for_code

from ebbmine.agents.exchange import InvalidMessageError, TooLargeError
from ebbmine.pipeline.kafka.error_codes import correct_error_codes, refusal


@pytest.mark.parametrize(
    ("code", "name", "retriable"),
    [
        (9, "ReplicaNotAvailableError", True),
        (13, "NetworkExceptionError", True),
        (74, "FencedLeaderEpochError", True),
        (75, "UnknownLeaderEpochError", True),
        (76, "UnsupportedCompressionTypeError", False),
        (87, "InvalidRecordError", False),
        (89, "ThrottlingQuotaExceededError", True),
    ],
)
def test_a_code_has_kafkas_name_and_is_retried_if_kafka_says_so(code, name, retriable):
    correct_error_codes()
    first = for_code(code)
    correct_error_codes()
    assert for_code(code) is first
    assert (first.__name__, first.errno, first().retriable) == (name, code, retriable)


def test_aiokafkas_own_class_still_catches_a_corrected_code():
    correct_error_codes()
    assert issubclass(for_code(9), ReplicaNotAvailableError)


@pytest.mark.parametrize(
    ("code", "kind", "advice"),
    [
        (10, TooLargeError, "--max-message-size"),
        (18, TooLargeError, "--max-message-size"),
        (87, InvalidMessageError, "cleanup.policy"),
        (76, Exception, "--compression"),
    ],
)
def test_a_refusal_says_what_to_change(code, kind, advice):
    correct_error_codes()
    error = refusal("topic", for_code(code)())
    assert isinstance(error, kind)
    assert advice in str(error)
