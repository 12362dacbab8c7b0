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
    # Faust says these when a rebalance outlasts the session. It waits for a checkpoint or a load,
    # and the heartbeats go on.
    "Task timed out",
    "make sure it's hanging",
)


def throttle_library_logs() -> None:
    """Each of their log statements is shown once a minute at most, and a routine one never."""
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
