"""Kafka's clients log every retry: a hundred lines a second while a broker is away."""

import logging

from . import faust_internals

REPEAT_SECONDS = 60
# Faust's services log under the module of their class, and some of those classes are ours.
LIBRARIES = ("aiokafka", "faust", "mode", faust_internals.__name__)
ROUTINE = (
    "GroupCoordinatorNotAvailableError",
    "NotLeaderForPartitionError",
    "because it is rebalancing",
    "Thread keepalive is not responding",
)


def ration_library_logs() -> None:
    """Each line of their code is heard once a minute, and what needs no action never."""
    last_heard: dict[tuple[str, str, int], float] = {}

    def is_due(record: logging.LogRecord) -> bool:
        if not record.name.startswith(LIBRARIES):
            return True
        place = record.name, record.pathname, record.lineno
        if record.created - last_heard.get(place, 0) < REPEAT_SECONDS:
            return False
        if any(words in record.getMessage() for words in ROUTINE):
            return False
        last_heard[place] = record.created
        if not logging.getLogger(__name__).isEnabledFor(logging.DEBUG):
            record.exc_info = None
        return True

    root = logging.getLogger()
    logging.getLogger(faust_internals.__name__).setLevel(root.level)
    for handler in root.handlers:
        handler.addFilter(is_due)
