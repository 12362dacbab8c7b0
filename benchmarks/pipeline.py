"""The pipeline beside its peers on real Kafka: CPU per message, delay, and time to restore.

    EBBMINE_DATA=folder python benchmarks/pipeline.py [--broker HOST:PORT] [--passes 30]

Each contender reads JSON from four partitions, once for a short topic and once for a long one:
retail's baskets, and then generated requests. The difference in CPU time, over all its
processes, leaves out start-up alone.
"""

import argparse
import gzip
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from pipeline_peers import SLIDE, SUPPORT_PERCENT, TARGET, WINDOW

from ebbmine.deploy.local_kafka import local_kafka
from ebbmine.deploy.ports import spare_port

PARTITIONS = 4
RATE = 20_000
LARGE_WINDOW = 1_000_000
BY_COUNT = [f"--window={WINDOW}", f"--slide={SLIDE}", f"--min-support={SUPPORT_PERCENT}%"]
BY_COUNT += ["--decay=0.9999"]
ON_BASKETS = {"ebbmine, window 50,000 and decay 0.9999": BY_COUNT, "ebbmine, defaults": []}
PEERS_ON_BASKETS = {  # Each one's label, and how much of the long topic it reads.
    "faust_doing_nothing": ("Faust agent that does nothing", 0.15),
    "quix_decoding": ("Quix Streams that only decodes", 1),
    "quix_with_pyfim": ("Quix Streams with pyfim at each slide", 0.5),
}
EXPLAINING = ["--fields=*", f"--target={TARGET}"]
ON_REQUESTS = {
    "ebbmine, window 50,000 and decay 0.9999": EXPLAINING + BY_COUNT,
    "ebbmine, defaults": EXPLAINING,
}
PEERS_ON_REQUESTS = {
    "quix_decoding": ("Quix Streams that only decodes", 1),
    "quix_with_pyfim_on_requests": ("Quix Streams with pyfim at each slide", 0.25),
}
REQUEST_FIELDS = {  # How many values each has.
    "http": {"method": 4, "route": 40},
    "service": {"name": 8, "version": 3, "host": 60},
    "client": {"region": 6, "browser": 5, "system": 4, "plan": 3},
}


def retail_messages():
    with gzip.open(Path(os.environ["EBBMINE_DATA"], "retail.dat.gz"), "rt") as lines:
        return [json.dumps({"items": line.split()}).encode() for line in lines]


def request_messages(count=90_000):
    """Nested records of ten fields, by Zipf's law. One version fails more in one region."""
    rng, messages = random.Random(0), []

    def draw(field, values):
        return f"{field}-{rng.choices(range(values), [1 / (n + 1) for n in range(values)])[0]}"

    for _ in range(count):
        request = {
            part: {field: draw(field, values) for field, values in fields.items()}
            for part, fields in REQUEST_FIELDS.items()
        }
        where = request["service"]["version"], request["client"]["region"]
        fails = rng.random() < (0.2 if where == ("version-1", "region-2") else 0.01)
        request["http"]["status"] = 500 if fails else 200
        messages.append(json.dumps(request).encode())
    return messages


def new_topic(broker):
    name, admin = f"bench-{uuid.uuid4().hex[:12]}", AdminClient({"bootstrap.servers": broker})
    admin.create_topics([NewTopic(name, PARTITIONS)])[name].result()
    return name


def filled_topic(broker, messages, count):
    """A backlog whose timestamps are those of a live topic at `RATE`."""
    topic, producer = new_topic(broker), Producer({"bootstrap.servers": broker})
    start = time.time_ns() // 10**6 - count * 1000 // RATE
    for position, message in enumerate(islice(cycle(messages), count)):
        timestamp = start + position * 1000 // RATE
        producer.produce(topic, message, partition=position % PARTITIONS, timestamp=timestamp)
        if position % 50_000 == 0:
            producer.flush()
    producer.flush()
    return topic


def cpu_seconds(process):
    """Waits for it. Its children count too."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, f"{process.args} failed"
    return usage.ru_utime + usage.ru_stime


def start_peer(peer, broker, topic, count):
    script = Path(__file__).with_name("pipeline_peers.py")
    command = [sys.executable, script, peer, broker, topic, str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def run_peer(*arguments):
    return cpu_seconds(start_peer(*arguments))


class Ours:
    def __init__(self, broker, topic, flags, folder, name):
        self.name, self.port = name or f"{topic}-{uuid.uuid4().hex[:6]}", spare_port(3)
        where = [f"--broker={broker}", f"--topic={topic}", f"--name={self.name}"]
        how = [f"--state-dir={folder}", f"--metrics-port={self.port}"]
        self.log = Path(folder, "log")
        with self.log.open("w") as log:
            command = [sys.executable, "-m", "ebbmine", "run", *where, *how, *flags]
            self.process = subprocess.Popen(command, stderr=log)

    def until(self, condition):
        while not condition():
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.25)

    def wait_for(self, count):
        """Until both miners have taken so many transactions."""
        taken = partial(self.metric, name="ebbmine_transactions_total")
        self.until(lambda: taken(1) >= count and taken(2) >= count)

    def cpu_so_far(self):
        return sum(self.metric(role, "process_cpu_seconds_total") for role in range(3))

    def metric(self, role, name):
        address = f"http://127.0.0.1:{self.port + role}/metrics"
        with urllib.request.urlopen(address) as page:
            return float(re.search(rf"\n{name} (\S+)", page.read().decode())[1])


@contextmanager
def our_pipeline(broker, topic, flags, name=None):
    with tempfile.TemporaryDirectory() as folder:
        ours = Ours(broker, topic, flags, folder, name)
        try:
            ours.until(lambda: ours.log.read_text().count("Metrics and probes") == 3)
            yield ours
        finally:
            ours.process.terminate()
            ours.process.wait()


def run_ours(flags, broker, topic, count):
    with our_pipeline(broker, topic, flags) as ours:
        ours.wait_for(count)
        ours.process.terminate()  # The last checkpoints count too.
        return cpu_seconds(ours.process)


def measure(run, broker, short, long):
    """Microseconds of CPU and of wall time a message, and seconds of CPU for the short topic."""
    figures = []
    for topic, count in (short, long):
        started = time.perf_counter()
        figures.append((run(broker, topic, count), time.perf_counter() - started))
    cpu, wall = np.subtract(figures[1], figures[0]) * 1e6 / (long[1] - short[1])
    return cpu, wall, figures[0][0]


def compare_cpu(broker, messages, passes, ours, peers):
    size = len(messages)
    short = filled_topic(broker, messages, size), size
    long = filled_topic(broker, messages, size * (1 + passes))
    for flags in ours.values():  # Fills numba's cache, also with what only a long run needs.
        run_ours(flags, broker, long, size * (1 + passes))
    print("\n| Contender | CPU µs a message | Wall µs | CPU s for the short topic |")
    print("|---|---|---|---|")
    contenders = {label: (partial(run_ours, flags), 1) for label, flags in ours.items()}
    contenders |= {label: (partial(run_peer, peer), part) for peer, (label, part) in peers.items()}
    for label, (run, part) in contenders.items():
        count = size + round(size * passes * part)
        cpu, wall, start = measure(run, broker, short, (long, count))
        print(f"| {label} | {cpu:.2f} | {wall:.2f} | {start:.1f} |", flush=True)


class LiveTopic:
    def __init__(self, broker, messages):
        self.name, self.sent_at = new_topic(broker), []
        self._producer, self._stream = Producer({"bootstrap.servers": broker}), cycle(messages)

    def send(self, count):
        for message in islice(self._stream, count):
            self._producer.produce(self.name, message, partition=len(self.sent_at) % PARTITIONS)
            self.sent_at.append(time.perf_counter())
        self._producer.poll(0)

    def at_rate(self, seconds):
        """Each step sends what is due. The steps go on when all is sent."""
        before, started = len(self.sent_at), time.perf_counter()
        while True:
            elapsed = min(time.perf_counter() - started, seconds)
            yield self.send(before + int(elapsed * RATE) - len(self.sent_at))


def quix_at_rate(broker, messages, seconds):
    topic = LiveTopic(broker, messages)
    topic.send(WINDOW)
    peer = start_peer("quix_live", broker, topic.name, WINDOW + seconds * RATE)
    before = float(peer.stdout.readline())
    for _ in topic.at_rate(seconds):
        if peer.poll() is not None:
            break
        time.sleep(0.002)
    return (float(peer.stdout.readline()) - before) * 1e6 / (seconds * RATE)


def ours_at_rate(broker, messages, seconds, flags):
    """CPU µs a message, and on a count clock, ms from a slide's last message to its report."""
    topic, delays = LiveTopic(broker, messages), {"window": [], "fading": []}
    with our_pipeline(broker, topic.name, flags) as ours:
        topic.send(warm := WINDOW + 4 * SLIDE)
        ours.wait_for(warm)
        consumer = Consumer({"bootstrap.servers": broker, "group.id": topic.name})
        outputs = [f"{ours.name}.{miner}.itemsets" for miner in delays]
        consumer.assign([TopicPartition(name, 0, OFFSET_BEGINNING) for name in outputs])
        consumer.poll(30)
        before, total = ours.cpu_so_far(), warm + seconds * RATE
        for _ in topic.at_rate(seconds):
            if record := consumer.poll(0.002):
                now, event = time.perf_counter(), json.loads(record.value())
                if flags and event["final"] and event["end"] > warm:
                    delays[event["miner"]].append((now - topic.sent_at[event["end"] - 1]) * 1000)
            if len(topic.sent_at) == total:
                break
        ours.wait_for(total)
        consumer.close()
        return (ours.cpu_so_far() - before) * 1e6 / (total - warm), delays


def compare_at_rate(broker, messages, seconds):
    print(f"\nAt a steady {RATE:,} messages a second")
    for label, flags in ON_BASKETS.items():
        cpu, delays = ours_at_rate(broker, messages, seconds, flags)
        print(f"{label}: {cpu:.2f} µs of CPU a message", flush=True)
        for miner, samples in delays.items() if flags else ():
            median, worst = np.percentile(samples, [50, 99])
            print(f"  {miner} reports: median {median:.0f} ms, 99th percentile {worst:.0f} ms")
    print(f"Quix Streams that only decodes: {quix_at_rate(broker, messages, seconds):.2f} µs")


def measure_restore(broker, messages):
    """With no local copy, so that the whole window comes from the changelog."""
    topic = filled_topic(broker, messages, LARGE_WINDOW)
    flags = [f"--window={LARGE_WINDOW}", "--slide=10000", "--decay=0.9999"]
    with our_pipeline(broker, topic, flags, name=topic) as ours:
        ours.wait_for(LARGE_WINDOW)
    producer = Producer({"bootstrap.servers": broker})
    for message in messages[:10_000]:
        producer.produce(topic, message)
    producer.flush()
    started = time.perf_counter()
    with our_pipeline(broker, topic, flags, name=topic) as ours:
        ours.until(lambda: ours.metric(1, "ebbmine_slide_seconds_count"))
        seconds = time.perf_counter() - started
    print(
        f"\nA window of {LARGE_WINDOW:,} with no state folder gives its next final report "
        f"{seconds:.1f} s after `run` starts"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--broker", help="default: a local Kafka of its own")
    parser.add_argument("--passes", type=int, default=30, help="copies of the short topic")
    parser.add_argument("--seconds", type=int, default=60, help="of live traffic")
    parts = ["baskets", "requests", "steady", "restore"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options, messages = parser.parse_args(), retail_messages()
    with nullcontext(options.broker) if options.broker else local_kafka("jvm") as broker:
        if "baskets" in options.only:
            compare_cpu(broker, messages, options.passes, ON_BASKETS, PEERS_ON_BASKETS)
        if "requests" in options.only:
            compare_cpu(broker, request_messages(), options.passes, ON_REQUESTS, PEERS_ON_REQUESTS)
        if "steady" in options.only:
            compare_at_rate(broker, messages, options.seconds)
        if "restore" in options.only:
            measure_restore(broker, messages)


if __name__ == "__main__":
    main()
