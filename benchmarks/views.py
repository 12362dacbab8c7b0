"""Six views in one pipeline against six pipelines, and the cost of corrections, on real Kafka.

    EBBMINE_DATA=folder python benchmarks/views.py [--messages 300000]

Retail's baskets are spread over 90 days and 5 stores. CPU and peak memory are summed over all
processes, start-up included.
"""

import argparse
import json
import random
import re
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from confluent_kafka import Producer

from ebbmine.deploy.local_kafka import local_kafka
from pipeline import cpu_seconds, new_topic, our_pipeline, retail_messages

DAY = 86_400_000
VIEWS = {
    f"{name}-{level}": f'window = "{window}"\nslide = "1d"\n{grouping}'
    for name, window in (("day", "1d"), ("week", "7d"), ("quarter", "91d"))
    for level, grouping in (("chain", ""), ("store", 'group-by = "store"\n'))
}


def orders(count, days):
    start = time.time_ns() // 10**6 - days * DAY
    for number, message in enumerate(islice(cycle(retail_messages()), count)):
        at = start + int(number * days * DAY / count)
        yield json.loads(message) | {"id": number, "store": number % 5, "at": int(at)}


def filled(broker, messages):
    topic, producer = new_topic(broker), Producer({"bootstrap.servers": broker})
    for position, message in enumerate(messages):
        producer.produce(topic, json.dumps(message).encode(), partition=message["id"] % 4)
        if position % 50_000 == 0:
            producer.flush()
    producer.flush()
    return topic


def run(broker, topic, count, flags, roles=(1,)):
    """CPU seconds and peak MiB."""
    with our_pipeline(broker, topic, ["--time-field=at", *flags]) as ours:
        ours.until(
            lambda: all(ours.metric(n, "ebbmine_transactions_total") >= count for n in roles)
        )
        pid = ours.process.pid
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        processes = [pid, *(child for each in lists for child in each.read_text().split())]
        statuses = (Path(f"/proc/{each}/status").read_text() for each in processes)
        peak = sum(int(re.search(r"VmHWM:\s*(\d+)", each)[1]) for each in statuses)
        ours.process.terminate()
        return cpu_seconds(ours.process), peak / 1024


def compare_views(broker, count):
    topic = filled(broker, orders(count, 90))

    def with_views(*views):
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
            config.write("".join(f"[view.{view}]\n{VIEWS[view]}" for view in views))
            config.flush()
            return run(broker, topic, count, [f"--config={config.name}"])

    with_views(*VIEWS)  # Fills numba's cache.
    together = with_views(*VIEWS)
    apart = [sum(each) for each in zip(*map(with_views, VIEWS), strict=True)]
    for label, (cpu, memory) in ("Six views", together), ("Six pipelines", apart):
        print(f"{label}: {cpu:.1f} s of CPU, {memory:,.0f} MiB")


def compare_corrections(broker, count):
    """The difference between a short topic and a long one leaves out start-up."""

    def with_updates(size):
        made, rng = [], random.Random(0)
        for order in orders(size, 1 / 24):
            made.append(order)
            yield order
            if len(made) % 3 == 0:
                recent = rng.randrange(max(0, len(made) - size // 10), len(made))
                yield made[recent] | {"items": order["items"]}

    sizes = count // 30 * 3, count // 3 * 9
    topics = [filled(broker, with_updates(size)) for size in sizes]
    for label, flags in ("Without keys", []), ("A third of orders updated", ["--key-field=id"]):
        short, long = (
            run(broker, topic, size * 4 // 3, flags, (1, 2))[0]
            for topic, size in zip(topics, sizes, strict=True)
        )
        print(f"{label}: {(long - short) * 1e6 / (sizes[1] - sizes[0]) * 3 / 4:.1f} µs a message")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=300_000)
    messages = parser.parse_args().messages
    with local_kafka("jvm") as address:
        compare_views(address, messages)
        compare_corrections(address, messages)
