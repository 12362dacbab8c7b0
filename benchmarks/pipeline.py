"""The pipeline beside its peers on real Kafka: CPU per message, delay, and time to restore.

    EBBMINE_DATA=folder python benchmarks/pipeline.py [--broker HOST:PORT] [--passes 30]

Each contender reads retail's baskets as JSON from four partitions, once for a short topic and once
for a long one. The difference in CPU time, over all its processes, leaves out start-up alone.
"""

import argparse
import gzip
import json
import os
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
from pipeline_peers import SLIDE, SUPPORT_PERCENT, WINDOW

from ebbmine.deploy.local_kafka import local_kafka
from ebbmine.deploy.ports import spare_port

PARTITIONS = 4
RATE = 20_000
LARGE_WINDOW = 1_000_000
BY_COUNT = [f"--window={WINDOW}", f"--slide={SLIDE}", f"--min-support={SUPPORT_PERCENT}%"]
BY_COUNT += ["--decay=0.9999"]
OURS = {"ebbmine, window 50,000 and decay 0.9999": BY_COUNT, "ebbmine, defaults": []}
PEERS = {  # The goal, as a share of its CPU; and how much of the long topic it reads.
    "faust_doing_nothing": ("Faust agent that does nothing", 0.1, 0.15),
    "quix_decoding": ("Quix Streams that only decodes", 1, 1),
    "quix_with_pyfim": ("Quix Streams with pyfim at each slide", 0.25, 0.5),
}


def retail_messages():
    with gzip.open(Path(os.environ["EBBMINE_DATA"], "retail.dat.gz"), "rt") as lines:
        return [json.dumps({"items": line.split()}).encode() for line in lines]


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


def run_peer(peer, broker, topic, count):
    script = Path(__file__).with_name("pipeline_peers.py")
    return cpu_seconds(subprocess.Popen([sys.executable, script, peer, broker, topic, str(count)]))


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


def compare_cpu(broker, messages, passes):
    size = len(messages)
    short = filled_topic(broker, messages, size), size
    long = filled_topic(broker, messages, size * (1 + passes))
    for flags in OURS.values():  # Fills numba's cache, also with what only a long run needs.
        run_ours(flags, broker, long, size * (1 + passes))
    print("| Contender | CPU µs a message | Wall µs | CPU s to start and read retail once |")
    print("|---|---|---|---|")
    contenders = {label: (partial(run_ours, flags), 1) for label, flags in OURS.items()}
    contenders |= {
        label: (partial(run_peer, peer), part) for peer, (label, _, part) in PEERS.items()
    }
    cpu = {}
    for label, (run, part) in contenders.items():
        count = size + round(size * passes * part)
        cpu[label], wall, start = measure(run, broker, short, (long, count))
        print(f"| {label} | {cpu[label]:.2f} | {wall:.2f} | {start:.1f} |", flush=True)
    print()
    for ours in OURS:
        for label, goal, _ in PEERS.values():
            ratio = cpu[ours] / cpu[label]
            verdict = "met" if ratio < goal else "MISSED"
            print(f"{ours}: {ratio:.3f} of {label} (goal {goal}: {verdict})")


def measure_delay(broker, messages, seconds):
    """From sending the message that ends a slide to reading its report from the topic."""
    topic, producer = new_topic(broker), Producer({"bootstrap.servers": broker})
    stream, sent_at, delays = cycle(messages), [], {"window": [], "fading": []}

    def send(count):
        for message in islice(stream, count):
            producer.produce(topic, message, partition=len(sent_at) % PARTITIONS)
            sent_at.append(time.perf_counter())
        producer.poll(0)

    with our_pipeline(broker, topic, BY_COUNT) as ours:
        send(WINDOW + 4 * SLIDE)
        ours.wait_for(warm := len(sent_at))
        consumer = Consumer({"bootstrap.servers": broker, "group.id": topic})
        outputs = [f"{ours.name}.{miner}.itemsets" for miner in delays]
        consumer.assign([TopicPartition(name, 0, OFFSET_BEGINNING) for name in outputs])
        consumer.poll(30)
        cpu_before, started = ours.cpu_so_far(), time.perf_counter()
        reported = dict.fromkeys(delays, 0)
        while min(reported.values()) <= warm + seconds * RATE - SLIDE:
            assert ours.process.poll() is None, "the pipeline failed"
            elapsed = time.perf_counter() - started
            send(warm + int(min(elapsed, seconds) * RATE) - len(sent_at))
            if record := consumer.poll(0.002):
                now, event = time.perf_counter(), json.loads(record.value())
                if event["final"] and event["end"] > warm:
                    reported[event["miner"]] = event["end"]
                    delays[event["miner"]].append((now - sent_at[event["end"] - 1]) * 1000)
        cpu = (ours.cpu_so_far() - cpu_before) * 1e6 / (len(sent_at) - warm)
        consumer.close()
    print(f"Live at {RATE:,} messages a second, in small batches: {cpu:.2f} µs of CPU a message")
    for miner, samples in delays.items():
        median, worst = np.percentile(samples, [50, 99])
        verdict = "met" if worst < 250 else "MISSED"
        print(
            f"{miner} reports at {RATE:,} messages a second: median {median:.0f} ms, "
            f"99th percentile {worst:.0f} ms, of {len(samples)} (goal 250 ms: {verdict})"
        )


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
        f"A window of {LARGE_WINDOW:,} with no state folder gives its next final report "
        f"{seconds:.1f} s after `run` starts (goal 10 s: {'met' if seconds < 10 else 'MISSED'})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--broker", help="default: a local Kafka of its own")
    parser.add_argument("--passes", type=int, default=30, help="copies of retail; 0 skips the CPU")
    parser.add_argument(
        "--seconds", type=int, default=60, help="of live traffic; 0 skips the delay"
    )
    options, messages = parser.parse_args(), retail_messages()
    with nullcontext(options.broker) if options.broker else local_kafka("jvm") as broker:
        if options.passes:
            compare_cpu(broker, messages, options.passes)
        if options.seconds:
            measure_delay(broker, messages, options.seconds)
        measure_restore(broker, messages)


if __name__ == "__main__":
    main()
