"""Finds the last reports of groups that have been silent since before a reader's backlog."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from msgspec import DecodeError, Struct, json

from .parts import PartJoiner
from .reader import POLL_SECONDS, Published, read_record

MOST_BYTES = 2**30
"""Read in all. Each partition has an equal share of what those before it have left."""
CHUNK_BYTES = 2**23


class _Head(Struct):
    """Enough of an event to tell which report it belongs to."""

    seq: int
    final: bool
    time: str | None
    part: int
    target: str | None = None


async def last_reports(
    consumer: AIOKafkaConsumer,
    ends: Mapping[TopicPartition, int],
    is_wanted: Callable[[str, str | None], bool],
) -> AsyncIterator[list[Published]]:
    """The events of each group's last report before `ends`, if `is_wanted(topic, group)`."""
    budget = MOST_BYTES
    for done, where in enumerate(sorted(ends, key=ends.__getitem__)):
        floor = budget - budget // (len(ends) - done)
        gathered: dict[str | None, _LastReport] = {}
        found: set[str | None] = set()
        async with aclosing(_backwards(consumer, where, ends[where])) as records:
            async for record in records:
                group = (record.key or b"").decode(errors="replace") or None
                is_sought = group not in found and is_wanted(where.topic, group)
                if is_sought and not gathered.setdefault(group, _LastReport()).take(record):
                    found.add(group)
                    yield gathered.pop(group).events()
                if (budget := budget - _size(record)) < floor:
                    break
        for group, report in gathered.items():
            if is_wanted(where.topic, group):
                yield report.events()


class _LastReport:
    """Takes one group's records, newest first, until it has passed a whole report."""

    def __init__(self) -> None:
        self._records: list[ConsumerRecord] = []
        self._begun: list[_Head] = []

    def take(self, record: ConsumerRecord) -> bool:
        """False if the record is of an earlier report than a whole one."""
        try:
            head = json.decode(record.value or b"", type=_Head)
        except (DecodeError, RecursionError):
            return True
        if any(_is_earlier(head, each) for each in self._begun):
            if self.events():
                return False
            self._records, self._begun = [], []  # Its miner died while sending it.
        self._records.append(record)
        self._begun += [head] if head.part == 1 else []
        return True

    def events(self) -> list[Published]:
        joiner = PartJoiner()
        return list(filter(None, (read_record(joiner, each) for each in self._records[::-1])))


def _is_earlier(head: _Head, begun: _Head) -> bool:
    """A report has one event on a topic, or one for each target."""
    same_moment = (head.seq, head.final, head.time) == (begun.seq, begun.final, begun.time)
    return not same_moment or head.target == begun.target


async def _backwards(
    consumer: AIOKafkaConsumer, where: TopicPartition, end: int
) -> AsyncGenerator[ConsumerRecord, None]:
    """Kafka reads only forwards, so this goes back by chunks."""
    consumer.assign([where])
    first, length = (await consumer.beginning_offsets([where]))[where], 8
    while end > first:
        start, records = max(end - length, first), []
        consumer.seek(where, start)
        while await consumer.position(where) < end:
            records += (await consumer.getmany(timeout_ms=POLL_SECONDS * 1000)).get(where, [])
        records = [each for each in records if each.offset < end]
        for record in reversed(records):
            yield record
        end = start
        length = length * 2 if sum(map(_size, records)) < CHUNK_BYTES else max(length // 2, 1)


def _size(record: ConsumerRecord) -> int:
    return len(record.value or b"")
