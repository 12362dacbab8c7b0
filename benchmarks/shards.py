"""Four shards beside one worker on a large window, on real Kafka: CPU, memory, and equal reports.

    EBBMINE_DATA=folder python benchmarks/shards.py [--broker HOST:PORT] [--minutes 8]

The topic has retail's baskets at 20,000 a second of event time, for a window and a quarter. Workers
start first, and go idle. Each figure is given as it is, and less what an idle process takes: its
memory, its start, and its polling for as long.
Memory is the peak, by `VmHWM`. Then the lone worker is killed, and its return is timed.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from live_pipeline import LivePipeline
from pipeline_checks import assert_same

from ebbmine.deploy.local_kafka import local_kafka
from ebbmine.pipeline.kafka.connection import silence_client_logs
from ebbmine.pipeline.kafka.topics import MINERS
from pipeline import RATE, filled_topic, retail_messages

WORKERS = 4
LOOK_SECONDS = 8


def usage(worker):
    """CPU seconds so far, and the peak of memory in MiB."""
    ticks = Path(f"/proc/{worker.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[1]
    return np.array([sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1024])


def when_idle(workers):
    """Their usage once they have compiled, and the CPU that each then takes in a second."""
    before = 0
    while True:
        time.sleep(LOOK_SECONDS)
        now = np.array(list(map(usage, workers)))
        if (rates := (now - before)[:, 0] / LOOK_SECONDS).max() < 0.03:
            return now, rates
        before = now


def run(pipeline, miner, count):
    """By role: each worker's usage when idle, and once all the messages are in a checkpoint."""
    shards = pipeline.settings.shards
    roles = [*[miner] * min(shards, WORKERS), *["merge"] * (shards > 1)]
    workers = [pipeline.start(role) for role in roles]
    pipeline.until_ready(*workers)
    (idle, rates), started = when_idle(workers), time.monotonic()
    workers.append(ingest := pipeline.start("ingest"))
    pipeline.until_ready(ingest)
    idle = np.vstack((idle, usage(ingest)))
    inputs = {"ingest": pipeline.given["topic"], miner: pipeline.topics.batches}
    for role, topic in (
        inputs | ({"merge": pipeline.topics.partials} if shards > 1 else {})
    ).items():
        pipeline.until_committed(role, pipeline.ends(topic), *workers, seconds=3600)
    idle[:-1, 0] += rates * (time.monotonic() - started)
    busy, roles = np.array(list(map(usage, workers))), np.array([*roles, "ingest"])
    for role, (cpu, memory), (more_cpu, more) in zip(roles, busy, busy - idle, strict=True):
        print(
            f"  {role:7}{cpu:6.1f} s and {memory:5,.0f} MiB. Beyond idle {more_cpu:6.1f} s and "
            f"{more:5,.0f} MiB: {1e6 * more_cpu / count:.2f} µs a message"
        )
    miners = roles == miner
    return busy[miners].max(axis=0), (busy - idle)[miners].max(axis=0), workers


def time_return(pipeline, miner, worker):
    """Time goes on in a silence, so slides keep closing."""
    topic = pipeline.topics.output(miner, "itemsets")
    worker.crash()
    started, before, worker = time.monotonic(), pipeline.ends(topic), pipeline.start(miner)
    pipeline.until(lambda: pipeline.ends(topic) != before, worker)
    seconds, cpu = time.monotonic() - started, usage(worker)[0]
    print(f"  It reports {seconds:.1f} s after a kill, on {cpu:.1f} s of CPU")


def compare(lone, sharded):
    """The silence at the end closes more slides in one run than in the other."""
    both = [key for key in lone.keys() & sharded.keys() if key[0] in ("itemsets", "rules")]
    assert both
    for key in both:
        one, other = lone[key], sharded[key]
        if one["miner"] == "window":
            assert_same(other, one)
        elif key[0] == "itemsets":
            supports = {tuple(each["items"]): each["support"] for each in one["itemsets"]}
            for each in other["itemsets"]:
                gap = each["support"] - supports.get(tuple(each["items"]), one["min_support"])
                assert abs(gap) <= max(one["error"], other["error"]) + 1e-9, (key, each)
    print(f"{len(both):,} final events agree")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--broker", help="default: a local Kafka of its own")
    parser.add_argument("--minutes", type=int, default=8, help="of the window")
    parser.add_argument("--slide", default="10s")
    parser.add_argument("--min-support", default="1%")
    parser.add_argument("--miner", choices=MINERS, default="window")
    parser.add_argument("--shards", type=int, default=WORKERS, help="four workers share them")
    options = parser.parse_args()
    silence_client_logs()
    count = 75 * RATE * options.minutes
    given = {"window": f"{options.minutes}m", "slide": options.slide, "rules": True}
    given |= {"half_life": given["window"], "every": options.slide}
    given["min_support"], miner = options.min_support, options.miner
    figures, finals = {}, {}
    with nullcontext(options.broker) if options.broker else local_kafka("jvm") as broker:
        given["topic"] = filled_topic(broker, retail_messages(), count)
        for shards in (1, options.shards):
            print(f"{count:,} messages, --shards {shards}")
            with (
                tempfile.TemporaryDirectory() as folder,
                LivePipeline(broker, folder, **given, shards=shards) as pipeline,
            ):
                *figures[shards], workers = run(pipeline, miner, count)
                finals[shards] = pipeline.finals(miner)
                if shards == 1:
                    time_return(pipeline, miner, workers[0])
    compare(*finals.values())
    shares = np.divide(figures[options.shards], figures[1])
    for label, (cpu, memory) in zip(("in all", "beyond idle"), shares, strict=True):
        print(f"The busiest worker, {label}: CPU {cpu:.0%}, memory {memory:.0%}")


if __name__ == "__main__":
    main()
