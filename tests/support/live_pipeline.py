"""`ebbmine run` as real processes on a real broker, and the means to feed, harm and check it."""

import asyncio
import json
import math
import os
import re
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import GroupCoordinatorNotAvailableError, NotCoordinatorForGroupError
from kafka_plugin import create_topic, unique_name
from pipeline_checks import (
    as_bytes,
    assert_same,
    final_reports,
    items_of,
    lone_replay,
    replayed_events,
    rows_by_origin,
)

from ebbmine.pipeline.apps.checks import with_run_defaults
from ebbmine.pipeline.apps.supervisor import workers_of
from ebbmine.pipeline.kafka.connection import connect
from ebbmine.pipeline.kafka.topics import MINERS, Topics, partition_counts
from ebbmine.pipeline.settings import Settings

BRISK = {"checkpoint_every": "300ms", "session_timeout": "2s", "idle_after": "1s"}
STEADY = BRISK | {"session_timeout": "30s"}  # On a busy machine no worker loses its partition.
PATIENCE = 240  # Seconds. It covers a first compilation on a busy machine.


def flags_of(settings):
    return [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in settings.items()
    ]


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return sorted(int(child) for each in lists for child in each.read_text().split())


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def is_frozen(worker):
    return bool(os.waitid(os.P_PID, worker.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT))


def get(port, path):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""


def metric(port, name):
    return float(re.search(rf"^ebbmine_{name}\S* (\S+)$", get(port, "/metrics")[1], re.M)[1])


class Worker(subprocess.Popen):
    def __init__(self, command, log_file):
        self.log_file = log_file
        with log_file.open("wb") as log:
            super().__init__(command, stderr=log, start_new_session=True)

    @property
    def log(self):
        return self.log_file.read_text()

    def crash(self):
        """`kill -9`, its children too."""
        if self.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.wait()

    def stop(self):
        self.terminate()
        assert self.wait(30) == 0, self.log

    def outcome(self):
        """Wait for it to end by itself."""
        return self.wait(PATIENCE), self.log


class LivePipeline:
    def __init__(self, broker, folder, partitions=1, **settings):
        self.broker, self.folder, name = broker, Path(folder), unique_name()
        self.source = create_topic(broker, f"{name}-source", partitions)
        self.topics = Topics(name)
        self.given = {"broker": broker, "name": name, "topic": self.source}
        self.given |= {"state_dir": self.folder / "state", **settings}
        self.settings = with_run_defaults(Settings(**self.given))
        self.sent = {}
        """The items of each good message, by topic, partition and offset."""
        self.workers = []
        self._positions = {}
        self._records = defaultdict(list)
        self._parse = cache(json.loads)  # A test may look at the same events hundreds of times.

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for worker in self.workers:
            worker.crash()
            if failure:
                print(f"{worker.log_file.name} ({worker.returncode}):\n{worker.log[-3000:]}")

    def start(self, role="all", rig=None, **changes):
        """`rig` names a mischief of rigged_worker.py."""
        flags = flags_of(self.given | {"role": role} | changes)
        program = [Path(__file__).with_name("rigged_worker.py"), rig] if rig else ["-m", "ebbmine"]
        log_file = self.folder / f"{role}-{len(self.workers)}.log"
        command = [sys.executable, *program, "run", *flags]
        self.workers.append(Worker(command, log_file))
        return self.workers[-1]

    def send(self, messages, partition=0, topic=None, good=True, key=b""):
        """JSON values, or bytes. `partition` may be a function of a message's position."""
        asyncio.run(self._send([messages], partition, topic or self.source, good, key))

    @contextmanager
    def under_load(self, messages, rate=250, seconds=math.inf):
        """Send so many of them a second, round the partitions, for as long as the block runs.

        After `seconds` it is a tenth, so that workers that had to compile can catch up.
        """
        done, partitions = threading.Event(), self.admin(partition_counts)[self.source]

        def bursts():
            started = time.monotonic()
            while not done.wait(0.1 if time.monotonic() - started < seconds else 1):
                yield list(islice(messages, rate // 10))

        with ThreadPoolExecutor() as thread:
            sending = self._send(bursts(), lambda at: at % partitions, self.source, good=True)
            outcome = thread.submit(asyncio.run, sending)
            try:
                yield
            finally:
                done.set()
            outcome.result()

    async def _send(self, bursts, partition, topic, good, key=b""):
        options = {"enable_idempotence": True, "max_request_size": 2**25, "linger_ms": 5}
        async with AIOKafkaProducer(bootstrap_servers=self.broker, **options) as producer:
            for messages in bursts:
                answers = []
                for position, message in enumerate(messages):
                    where = partition(position) if callable(partition) else partition
                    answers.append(await producer.send(topic, as_bytes(message), key, where))
                for message, answer in zip(messages, await asyncio.gather(*answers), strict=True):
                    if good:
                        self.sent[topic, answer.partition, answer.offset] = items_of(message)

    def admin(self, job):
        async def run():
            async with connect(self.settings) as admin:
                return await job(admin)

        return asyncio.run(run())

    def read(self, *topics, afresh=False):
        """All that the topics have held, in order within each partition."""
        counts = self.admin(partition_counts)
        partitions = [
            TopicPartition(name, n) for name in topics for n in range(counts.get(name, 0))
        ]
        for partition in partitions if afresh else ():
            self._positions[partition], self._records[partition] = 0, []
        if partitions:
            asyncio.run(self._catch_up(partitions))
        return [record for partition in partitions for record in self._records[partition]]

    async def _catch_up(self, partitions):
        options = {"fetch_max_wait_ms": 20, "auto_offset_reset": "earliest"}
        async with AIOKafkaConsumer(bootstrap_servers=self.broker, **options) as consumer:
            consumer.assign(partitions)
            for partition in self._positions.keys() & set(partitions):
                consumer.seek(partition, self._positions[partition])
            for partition, end in (await consumer.end_offsets(partitions)).items():
                while (position := await consumer.position(partition)) < end:
                    fetched = await consumer.getmany(partition, timeout_ms=100)
                    self._records[partition] += fetched.get(partition, [])
                self._positions[partition] = position

    def ends(self, topic):
        """By topic and partition, without reading the records."""
        partitions = [TopicPartition(topic, n) for n in range(self.admin(partition_counts)[topic])]

        async def ask():
            async with AIOKafkaConsumer(bootstrap_servers=self.broker) as consumer:
                return await consumer.end_offsets(partitions)

        return {tuple(partition): end for partition, end in asyncio.run(ask()).items()}

    def events(self, miner, kind="itemsets"):
        return [self._parse(each.value) for each in self.read(self.topics.output(miner, kind))]

    def finals(self, miner):
        kinds = ["itemsets", "rules", *(["change"] if miner == "window" else [])]
        records = self.read(*(self.topics.output(miner, kind) for kind in kinds))
        return final_reports(record.value for record in records)

    def committed(self, role):
        group = f"{self.topics.name}.{role}"

        async def ask(admin):
            # A new broker sets its coordinator up when it is first asked for.
            with suppress(GroupCoordinatorNotAvailableError, NotCoordinatorForGroupError):
                return [await admin.list_consumer_group_offsets(group)]

        (offsets,) = self.until(lambda: self.admin(ask))
        return {tuple(partition): each.offset for partition, each in offsets.items()}

    def until(self, condition, *alive, seconds=PATIENCE):
        """Wait for a true value, and fail at once if a worker in `alive` ends."""
        started = time.monotonic()
        while not (value := condition()):
            for worker in alive:
                assert worker.poll() is None, f"{worker.log_file.name} ended:\n{worker.log}"
            waited = time.monotonic() - started
            assert waited < seconds, "the pipeline did not get there in time"
            time.sleep(min(0.1 + waited / 10, 0.6))  # Most looks cost new connections.
        return value

    def until_ready(self, *workers):
        for worker in workers:
            roles = len(workers_of(self.settings)) if "--role=all" in worker.args else 1
            self.until(lambda w=worker, roles=roles: w.log.count("is ready") >= roles, worker)

    def catch_up(self, *alive, miners=MINERS):
        """Wait until checkpoints cover all that was sent. Gives the batches that they cover."""
        ends = {(topic, partition): offset + 1 for topic, partition, offset in sorted(self.sent)}
        self.until_committed("ingest", ends, *alive)
        batches = self.read(self.topics.batches)
        ends = {(record.topic, record.partition): record.offset + 1 for record in batches}
        for miner in miners:
            self.until_committed(miner, ends, *alive)
        return batches

    def until_committed(self, role, ends, *alive, seconds=PATIENCE):
        def reached():
            committed = self.committed(role)
            return all(committed.get(partition, 0) >= end for partition, end in ends.items())

        self.until(reached, *alive, seconds=seconds)

    def assert_as_one_worker(self, *alive):
        """The shards' window reports are those of one miner that is given all their rows."""
        self.catch_up(*alive, miners=["window"])
        self.until_committed("merge", self.ends(self.topics.partials), *alive)
        found, batches = self.finals("window"), self.read(self.topics.batches)
        assert rows_by_origin(batches) == self.sent
        last = max(name.rpartition("/")[2] for _, name in found)

        def settled(finals):
            """The newest slide may have been merged only in part."""
            merged = (key for key in finals if key[0] in ("itemsets", "rules"))
            return {key: finals[key] for key in merged if key[1].rpartition("/")[2] < last}

        due = settled(lone_replay(self.settings, batches))
        assert due, "the test gave no final report to compare"
        assert_same(settled(found), due)
        return due

    def assert_exact(self, *alive, miners=MINERS):
        """Every message is in the batches topic, and the reports are those of a quiet replay."""
        covered = {(each.partition, each.offset) for each in self.catch_up(*alive, miners=miners)}
        found = {miner: self.finals(miner) for miner in miners}
        batches = self.read(self.topics.batches)
        assert rows_by_origin(batches) == self.sent
        for miner, finals in found.items():
            # Idle marks go on, so a time clock may have closed more slides in the meantime.
            events = replayed_events(miner, self.settings, batches)
            expected = final_reports(data for _, data in events)
            due = final_reports(data for place, data in events if place in covered)
            assert due, "the test gave no final report to compare"
            assert_same(finals, {key: expected.get(key) for key in finals.keys() | due.keys()})
        return found
