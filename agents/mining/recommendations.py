"""Keeping each view's compacted topic of suggestions equal to its latest reports.

What a topic holds is read from the topic itself, and is no part of a checkpoint. So whatever an
earlier worker had written when it stopped, the next report puts right.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import islice
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ...models.report import Report
from ..exchange import Message, Partition, Producer

log = logging.getLogger(__name__)

DIGEST = "ebbmine-digest"
MESSAGES_AT_ONCE = 2048


class RecommendationPlan(NamedTuple):
    topics: Mapping[str, str]
    """Of the views that recommend."""
    grouped: Collection[str]
    """Those of them that have groups."""
    encode: Callable[[Report, Int64s], Iterator[bytes]]
    """The events of the items with these codes."""


class RecommendationWriter:
    """Writes to the partitions that have the number of its batches' partition, and alone does."""

    def __init__(self, plan: RecommendationPlan, partition: int, producer: Producer) -> None:
        self._plan, self._partition, self._producer = plan, partition, producer
        self._waiting: dict[tuple[str, str | None], Report] = {}
        self._written: dict[str, defaultdict[bytes, dict[bytes, bytes]]] = {}
        """By view, and by the group's part of the key: each key's digest."""

    def note(self, report: Report) -> None:
        """Only a group's latest report is written, so a backlog costs few tables."""
        if report.view in self._plan.topics:
            self._waiting[report.view, report.group] = report.settled()

    async def write(self) -> None:
        while self._waiting:
            (view, group), report = self._waiting.popitem()
            written = await self._written_of(view)
            await self._deliver(self._changes(report, written[_prefix(group)]))

    async def keep_only(self, view: str, groups: Collection[str | None]) -> None:
        """Delete the entries of all other groups."""
        if view in self._plan.topics:
            written = await self._written_of(view)
            for gone in written.keys() - map(_prefix, groups):
                await self._deliver(self._message(view, key) for key in written.pop(gone))

    async def _written_of(self, view: str) -> defaultdict[bytes, dict[bytes, bytes]]:
        if view not in self._written:
            written = self._written[view] = defaultdict(dict)
            source = Partition(self._plan.topics[view], self._partition)
            async for record in self._producer.read_all(source):
                key = record.key or b""
                prefix = key[: key.find(b"/") + 1] if view in self._plan.grouped else b""
                if record.value is None:
                    written[prefix].pop(key, None)
                else:
                    written[prefix][key] = dict(record.headers).get(DIGEST, b"")
        return self._written[view]

    def _changes(self, report: Report, written: dict[bytes, bytes]) -> Iterator[Message]:
        table, prefix, view = report.recommendations, _prefix(report.group), report.view
        names, room = table.catalogue.names, self._producer.room(self._plan.topics[view])
        now = {prefix + names[code].encode(): (code, digest) for code, digest in table.digests()}
        changed = {key: each for key, each in now.items() if written.get(key) != each[1]}
        events = self._plan.encode(report, np.array([code for code, _ in changed.values()], int))
        for (key, (_, digest)), event in zip(changed.items(), events, strict=True):
            written[key] = digest
            if (message := self._message(view, key, event, digest)).size > room:
                log.error("A list of suggestions is too large for its topic, in %s", report.id)
                message = self._message(view, key)
            yield message
        for key in written.keys() - now.keys():
            del written[key]
            yield self._message(view, key)

    def _message(
        self, view: str, key: bytes, event: bytes | None = None, digest: bytes = b""
    ) -> Message:
        headers = [(DIGEST, digest)] if event else []
        return Message(self._plan.topics[view], event, key, self._partition, headers)

    async def _deliver(self, messages: Iterator[Message]) -> None:
        while some := await asyncio.to_thread(lambda: list(islice(messages, MESSAGES_AT_ONCE))):
            await self._producer.deliver(some)


def _prefix(group: str | None) -> bytes:
    return b"" if group is None else f"{quote(group, safe='')}/".encode()
