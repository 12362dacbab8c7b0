"""The real agents on real bytes, with no broker: logs are lists, and the clock is moved by hand.

Every call that an agent makes to Kafka is a point at which a test can kill or freeze it.
"""

import asyncio
import atexit
import json
import random
from collections import defaultdict
from typing import NamedTuple

from pipeline_checks import (
    as_bytes,
    assert_same,
    final_reports,
    items_of,
    quiet_replay,
    rows_by_origin,
)

from ebbmine.agents.batches import SourceTopic
from ebbmine.agents.exchange import Assignment, Fetch, Partition, Poll, TooLargeError
from ebbmine.pipeline.apps.checks import with_run_defaults
from ebbmine.pipeline.apps.roles import ingest_agent, merge_agent, mining_agent
from ebbmine.pipeline.apps.supervisor import ROLES
from ebbmine.pipeline.kafka.topics import MINERS, Topics
from ebbmine.pipeline.settings import Settings
from ebbmine.pipeline.views import views_of

SOURCE = "source"
LOOP = asyncio.new_event_loop()
atexit.register(LOOP.close)


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: tuple = ()


class Log:
    def __init__(self):
        self.records, self.first, self.end = [], 0, 0

    def expire(self, before):
        self.records = [record for record in self.records if record.offset >= before]
        self.first = before


class Table:
    """A changelog, as it is whenever it is looked at."""

    def __init__(self, log):
        self._log, self._data, self._applied = log, {}, 0

    def _current(self):
        for record in self._log.records[self._applied :]:
            self._data[record.key] = record.value
            if record.value is None:
                del self._data[record.key]
        self._applied = len(self._log.records)
        return self._data

    def keys(self):
        return list(self._current())

    def get(self, key):
        return self._current().get(key)


class KilledError(Exception):
    pass


class Worker:
    """One agent and its consumer. It is the agent's producer too."""

    def __init__(self, driver, role, settings, instance=None):
        self.driver, self.role, self.alive = driver, role, True
        self.positions = {}
        self._mishap = self._task = self._thaw = None
        if role == "ingest":
            self.agent = ingest_agent(settings, driver.known, self)
        elif role == "merge":
            self.agent = merge_agent(settings, self)
        else:
            self.agent = mining_agent(role, settings, self, instance)

    @property
    def frozen(self):
        return self._thaw is not None

    def doom(self, mishap, calls):
        """Be killed, or freeze, in the middle of the call to Kafka that follows so many others."""
        self._mishap = [mishap, calls]

    def assign(self, partitions=None):
        driver, assignments = self.driver, {}
        for source in driver.inputs(self.role) if partitions is None else partitions:
            table = Table(driver.logs[driver.topics.state(self.role), source.partition])
            committed = driver.committed.get((self.role, source))
            assignments[source] = Assignment(driver.logs[source].first, committed, table)
        self.positions = LOOP.run_until_complete(self.agent.assign(assignments))
        return self

    def poll(self, most=10_000, only=None):
        """Read up to `most` records of each partition. `only` starves the others."""
        fetches = []
        for source, position in self.positions.items():
            if source not in self.agent.paused:
                log = self.driver.logs[source]
                start = position if log.first <= position <= log.end else log.first
                limit = most if only is None or source.partition in only else 0
                waiting = [record for record in log.records if record.offset >= start]
                end = waiting[limit].offset if limit < len(waiting) else log.end
                drained = end == log.end
                fetches.append(Fetch(source, start, end, waiting[:limit], log.end - end, drained))
                self.positions[source] = end
        self._run(self.agent.handle(Poll(self.driver.now, fetches)))

    def save(self):
        self._run(self.agent.save())

    def thaw(self):
        thaw, self._thaw = self._thaw, None
        thaw.set_result(None)
        self._run(self._task)

    def _run(self, work):
        self._task, self._freezing = asyncio.ensure_future(work, loop=LOOP), LOOP.create_future()
        either = asyncio.wait([self._task, self._freezing], return_when=asyncio.FIRST_COMPLETED)
        LOOP.run_until_complete(either)
        if self._task.done():
            try:
                self._task.result()
            except KilledError:
                self.alive = False

    async def _meet_mishap(self):
        mishap, self._mishap = self._mishap[0], None
        if mishap == "kill":
            raise KilledError
        self._thaw = LOOP.create_future()
        self._freezing.set_result(None)
        await self._thaw

    def _is_doomed(self):
        if self._mishap:
            self._mishap[1] -= 1
        return self._mishap and self._mishap[1] < 0

    def room(self, topic):
        return self.driver.message_limit * 9 // 10

    async def deliver(self, messages):
        if any(message.size > self.driver.message_limit for message in messages):
            raise TooLargeError
        if self._is_doomed():
            # Nothing in one delivery is ordered, so any part of it may have arrived.
            early = [self.driver.random.random() < 0.5 for _ in messages]
            for message in (each for each, sent in zip(messages, early, strict=True) if sent):
                self.driver.append(*message)
            messages = [each for each, sent in zip(messages, early, strict=True) if not sent]
            await self._meet_mishap()
        for message in messages:
            self.driver.append(*message)

    async def read_back(self, source, start, end):
        log = self.driver.logs[source]
        first = max(start or 0, log.first)
        records = [each for each in log.records if first <= each.offset < end][:3]
        return Fetch(source, first, first + len(records), records, 0, False)

    async def read_all(self, source):
        for record in self.driver.logs[source].records.copy():
            yield record

    async def commit(self, offsets):
        if self._is_doomed():
            await self._meet_mishap()
        self.driver.committed |= {(self.role, source): end for source, end in offsets.items()}


class Driver:
    def __init__(self, partitions=1, batch_partitions=1, seed=0, **settings):
        self.given = {"topic": SOURCE, **settings}
        self.settings = with_run_defaults(Settings(**self.given))
        self.questions = views_of(self.settings, live=True).questions
        self.topics = Topics(self.settings.name)
        self.known = {name: SourceTopic("first", partitions) for name in self.settings.topic}
        self.known[self.topics.batches] = SourceTopic(
            "first", max(batch_partitions, self.settings.shards)
        )
        self.known[self.topics.partials] = SourceTopic("first", len(MINERS))
        self.logs = defaultdict(Log)
        self.committed, self.sent = {}, {}
        self.message_limit = 2**20
        self.now = 1_800_000_000_000
        self.random = random.Random(seed)

    def inputs(self, role):
        inputs = {"ingest": self.settings.topic, "merge": [self.topics.partials]}
        names = inputs.get(role, [self.topics.batches])
        return [Partition(name, n) for name in names for n in range(self.known[name].partitions)]

    def start(self, role, partitions=None, instance=None, **changes):
        settings = with_run_defaults(Settings(**self.given | changes))
        return Worker(self, role, settings, instance).assign(partitions)

    def start_all(self, **changes):
        return [self.start(role, **changes) for role in ROLES]

    def poll_through_kills(self, workers, within):
        """Doom each worker of `start_all`, poll it, and replace it if it dies. Counts the kills."""
        kills = 0
        for place, role in enumerate(ROLES):
            workers[place].doom("kill", self.random.randrange(within))
            workers[place].poll()
            while not workers[place].alive:
                workers[place], kills = self.start(role, instance=role), kills + 1
                workers[place].poll()
        return kills

    def append(self, topic, value, key=None, partition=None, headers=()):
        log = self.logs[topic, partition or 0]
        record = Record(topic, partition or 0, log.end, self.now, key, value, tuple(headers))
        log.records.append(record)
        log.end += 1
        return record

    def send(self, messages, partition=0, topic=SOURCE, good=True):
        for message in messages:
            record = self.append(topic, as_bytes(message), None, partition)
            if good:
                self.sent[record[:3]] = items_of(message)

    def run(self, workers, seconds=0):
        """Let the workers read all there is, and then live through so much time."""
        for tick in range(int(seconds * 4) + 1):
            self.now += 250 * bool(tick)
            for worker in workers:
                worker.poll()
                while any(self.logs[each].end > at for each, at in worker.positions.items()):
                    worker.poll()

    def read(self, *topics):
        keys = sorted(key for key in self.logs if key[0] in topics)
        return [record for key in keys for record in self.logs[key].records]

    def events(self, miner, kind="itemsets"):
        return [json.loads(record.value) for record in self.read(self.topics.output(miner, kind))]

    def finals(self, miner):
        kinds = ["itemsets", "rules", *(["change"] if miner == "window" else [])]
        records = self.read(*(self.topics.output(miner, kind) for kind in kinds))
        return final_reports(record.value for record in records)

    def assert_exact(self, miners=MINERS):
        batches = self.read(self.topics.batches)
        assert rows_by_origin(batches) == self.sent
        for miner in miners:
            expected = quiet_replay(miner, self.settings, batches)
            assert expected, "the test gave no final report to compare"
            assert_same(self.finals(miner), expected)
