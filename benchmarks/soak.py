"""The pipeline under load on real Kafka, killed and rebalanced again and again, and still exact.

    python benchmarks/soak.py [--kills 100] [--rebalances 500] [--failovers 30] [--sharded 30]

It mines time windows for six groups, from four source partitions through four partitions of
batches. At the end of each part the batches topic must hold every message, the final reports must
equal a quiet replay of that topic, and every repeated report must have the same content.
The failovers are on a local cluster of their own. First of all, one restart is timed.

`--sharded` makes so many kills, and four times as many rebalances, of a pipeline with four shards.
Its window reports and rules must equal those of one miner that is given all the rows. `shards.py`
measures the shards' CPU and memory.
"""

import argparse
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from functools import partial
from itertools import islice
from operator import gt
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from cluster import addresses_of, three_brokers
from live_pipeline import BRISK, LivePipeline
from pipeline_checks import BY_SHOP, BY_TIME, sales

from ebbmine.deploy.local_kafka import local_kafka
from ebbmine.pipeline.apps.supervisor import ROLES
from ebbmine.pipeline.kafka.connection import silence_client_logs
from ebbmine.pipeline.kafka.topics import MINERS

ABSENCE = 0.6
SHARDED = BY_TIME | {"shards": 4, "window": "20m", "min_support": "2%", "rules": True}
BACKLOG = 60_000  # It fills that window, so that shards send their rows at first, and then lists.
SHARDED_ROLES = ("ingest", "merge", *["window"] * 4)


def kill_again_and_again(pipeline, rng, times, roles):
    """Most kills land on a worker at work, and one in five on one that starts or restores."""
    workers = list(map(pipeline.start, roles))
    for kill in range(times):
        worker = workers[place := kill % len(roles)]
        if rng.random() < 0.8:
            pipeline.until_ready(worker)
        time.sleep(rng.uniform(0, 1.5))
        assert worker.poll() is None, worker.log
        worker.crash()
        workers[place] = pipeline.start(roles[place])
        yield f"{kill + 1} kills", workers


def rebalance_again_and_again(pipeline, rng, times, roles, rig):
    """Each role has two workers or more. One leaves its partitions to the rest, and comes back."""
    sizes = {role: max(count, 2) for role, count in Counter(roles).items()}
    pairs = {role: [pipeline.start(role, rig=rig) for _ in range(n)] for role, n in sizes.items()}
    workers = [worker for pair in pairs.values() for worker in pair]
    pipeline.until_ready(*workers)

    def generations():
        logs = {role: "".join(worker.log for worker in pair) for role, pair in pairs.items()}
        return Counter(
            {role: len({*re.findall(r"generation (\d+)\n", logs[role])}) for role in logs}
        )

    before = generations()
    while (done := generations() - before).total() < times:
        yield f"{done.total()} rebalances", workers
        for worker in workers:
            assert worker.poll() is None, f"after {done.total()} rebalances:\n{worker.log[-1000:]}"
        for pair in pairs.values():
            rng.choice(pair).send_signal(signal.SIGUSR1)
        time.sleep(ABSENCE + rng.uniform(0.2, 1.6))
    yield f"{done.total()} rebalances {dict(done)}", workers


def fail_over_again_and_again(pipeline, rng, failovers, brokers):
    """The brokers are killed in turn. Workers ride that out, but every other time one dies too."""
    workers = {role: pipeline.start(role) for role in ROLES}
    pipeline.until_ready(*workers.values())
    for failover in range(failovers):
        broker = brokers[failover % len(brokers)]
        broker.kill()
        if failover % 2:
            time.sleep(rng.uniform(0, 6))
            role = rng.choice(ROLES)
            workers[role].crash()
            workers[role] = pipeline.start(role)
        time.sleep(rng.uniform(4, 10))
        broker.start()
        time.sleep(rng.uniform(4, 8))
        for worker in workers.values():
            assert worker.poll() is None, worker.log
        yield f"{failover + 1} failovers", workers.values()


def soak(broker, seed, mishaps, settings=BY_SHOP):
    with (
        tempfile.TemporaryDirectory() as folder,
        LivePipeline(broker, folder, partitions=4, **settings, **BRISK) as pipeline,
    ):
        messages = sales(seed)
        if settings is SHARDED:
            pipeline.send(list(islice(messages, BACKLOG)), lambda position: position % 4)
        with pipeline.under_load(messages, rate=500):
            for progress, workers in mishaps(pipeline, random.Random(seed)):  # noqa: B007
                print(progress, end="\r", file=sys.stderr, flush=True)
        if settings is SHARDED:
            progress, reports = f"{progress}, sharded", len(pipeline.assert_as_one_worker(*workers))
        else:
            reports = sum(map(len, pipeline.assert_exact(*workers).values()))
        print(f"Exact after {progress}: {len(pipeline.sent):,} messages, {reports:,} final events")


def time_restart(broker, seed):
    """With default settings, under which the dead workers keep their partitions longest."""
    with tempfile.TemporaryDirectory() as folder, LivePipeline(broker, folder) as pipeline:

        def reports():
            return [len(pipeline.events(miner)) for miner in MINERS]

        with pipeline.under_load(sales(seed), rate=20):
            worker = pipeline.start()
            pipeline.until(lambda: all(reports()), worker)
            worker.crash()
            started, worker, before = time.monotonic(), pipeline.start(), reports()
            pipeline.until(lambda: all(map(gt, reports(), before)), worker)
            print(f"Both miners report {time.monotonic() - started:.1f} s after a kill")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--broker", help="default: a local Kafka of its own")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--rebalances", type=int, default=500)
    parser.add_argument("--failovers", type=int, default=30)
    parser.add_argument("--sharded", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--without-overrides",
        action="store_true",
        help="rebalance with Faust's own seeks and flow control, which should fail",
    )
    options = parser.parse_args()
    silence_client_logs()
    rig = f"restless:{ABSENCE}" + (",unprotected" if options.without_overrides else "")
    rebalancing = partial(rebalance_again_and_again, rig=rig)
    parts = [
        (options.rebalances, rebalancing, ROLES, BY_SHOP),
        (options.kills, kill_again_and_again, ROLES, BY_SHOP),
        (4 * options.sharded, rebalancing, SHARDED_ROLES, SHARDED),
        (options.sharded, kill_again_and_again, SHARDED_ROLES, SHARDED),
    ]
    with nullcontext(options.broker) if options.broker else local_kafka("jvm") as broker:
        time_restart(broker, options.seed)
        for times, mishaps, roles, settings in parts:
            if times:
                soak(broker, options.seed, partial(mishaps, times=times, roles=roles), settings)
    if options.failovers:
        with three_brokers() as brokers:
            soak(
                addresses_of(brokers),
                options.seed,
                lambda *run: fail_over_again_and_again(*run, options.failovers, brokers),
            )


if __name__ == "__main__":
    main()
