"""What passes between an agent and Kafka. Agents import no client and read no clock."""

import logging
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from ..models.errors import EbbmineError
from . import metrics

log = logging.getLogger(__name__)


class Partition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}, partition {self.partition}"


class Record(Protocol):
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> Any:
        """Bytes, or None in a tombstone."""

    @property
    def headers(self) -> Sequence[tuple[str, bytes]]: ...


class Fetch(NamedTuple):
    """The records of a partition from offset `start` up to `end`. Kafka may skip offsets."""

    source: Partition
    start: int
    end: int
    records: Sequence[Record]
    waiting: int
    """How many more offsets could be read, by the broker's last word."""
    drained: bool
    """The broker has just said that nothing follows, not even in an open transaction."""


class Poll(NamedTuple):
    """A fetch, perhaps empty, of each partition being read. Polls come in silence too."""

    now: int
    """The wall clock, in milliseconds since the Unix epoch."""
    fetches: Sequence[Fetch]


class Message(NamedTuple):
    topic: str
    value: bytes | None
    key: bytes | None = None
    partition: int | None = None
    headers: Sequence[tuple[str, bytes]] = ()

    @property
    def size(self) -> int:
        size = len(self.value or b"") + len(self.key or b"")
        for name, value in self.headers:
            size += len(name) + len(value)
        return size


class Table(Protocol):
    """One partition of a table, as its changelog left it."""

    def keys(self) -> Iterable[bytes]: ...
    def get(self, key: bytes, /) -> bytes | None: ...


class Assignment(NamedTuple):
    """A partition that has been given to this worker."""

    first: int
    """The oldest offset that Kafka still has."""
    committed: int | None
    table: Table


class TooLargeError(EbbmineError):
    """A message that its topic will not take."""


class InvalidMessageError(EbbmineError):
    """A message that fails its topic's checks, as one without a key does on a compacted topic."""


class Producer(Protocol):
    def room(self, topic: str) -> int:
        """The largest size of a message for this topic, as far as the cluster has told."""

    async def deliver(self, messages: Sequence[Message]) -> None:
        """Return once Kafka has them all. It may get some twice."""

    async def read_back(self, source: Partition, start: int | None, end: int) -> Fetch:
        """Some records before `end`, from `start` or, if it is gone or None, from the oldest."""

    def read_all(self, source: Partition) -> AsyncIterator[Record]:
        """What the partition holds now, oldest first."""

    async def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Record the group's offsets, unless the partitions have gone to another worker."""


class Agent(Protocol):
    """Its methods are never run at the same time, and none is run after one has failed."""

    paused: frozenset[Partition]
    """Partitions that it does not want read for now."""
    stopping: bool
    """Once this is set, it may leave a poll unfinished, and then only `save` may follow."""

    @property
    def stored(self) -> int:
        """Bytes in its last checkpoints."""

    async def assign(self, assignments: Mapping[Partition, Assignment]) -> dict[Partition, int]:
        """Take exactly these partitions, and say from which offset to read each."""

    async def handle(self, poll: Poll) -> None: ...

    async def save(self) -> None:
        """Leave everything so that another worker can go on from here."""


class LossError(EbbmineError):
    """Messages or state that the reports should cover are gone."""


def report_loss(what: str, accepted: bool) -> None:
    """Stop, unless the operator has chosen to go on."""
    if not accepted:
        raise LossError(
            f"{what}. Run once with --accept-loss to go on regardless, "
            "or start afresh after `ebbmine reset`"
        )
    metrics.LOSSES.inc()
    log.error("%s. Going on, as --accept-loss is given", what)


def check_offset(source: Partition, expected: int, found: int, loss_accepted: bool) -> None:
    if found > expected:
        what = f"Offsets {expected} to {found - 1} of {source} were deleted before they were read"
        report_loss(f"{what}, as a short retention does", loss_accepted)
    elif found < expected:
        what = f"Offset {expected} of {source} no longer exists"
        report_loss(f"{what}: the topic was deleted and made again, or cut short", loss_accepted)
