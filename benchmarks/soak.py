"""The pipeline under load on real Kafka, killed and rebalanced again and again, and still exact.

    python benchmarks/soak.py [--kills 100] [--rebalances 500] [--failovers 30]

It mines time windows for six groups, from four source partitions through four partitions of
batches. At the end of each part the batches topic must hold every message, the final reports must
equal a quiet replay of that topic, and every repeated report must have the same content.
The failovers are on a local cluster of their own. First of all, one restart is timed.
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
from operator import gt
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from cluster import addresses_of, three_brokers
from live_pipeline import BRISK, LivePipeline
from pipeline_checks import BY_SHOP, sales

from ebbmine.deploy.local_kafka import local_kafka
from ebbmine.pipeline.apps.supervisor import ROLES
from ebbmine.pipeline.kafka.connection import silence_client_logs
from ebbmine.pipeline.kafka.topics import MINERS

ABSENCE = 0.6


def kill_again_and_again(pipeline, rng, kills):
    """Most kills land on a worker at work, and one in five on one that starts or restores."""
    workers = {role: pipeline.start(role) for role in ROLES}
    for kill in range(kills):
        role = ROLES[kill % len(ROLES)]
        if rng.random() < 0.8:
            pipeline.until_ready(workers[role])
        time.sleep(rng.uniform(0, 1.5))
        assert workers[role].poll() is None, workers[role].log
        workers[role].crash()
        workers[role] = pipeline.start(role)
        yield f"{kill + 1} kills", workers.values()


def rebalance_again_and_again(pipeline, rng, rebalances, rig):
    """Each role has two workers. One leaves its partitions to the other, and comes back."""
    pairs = {role: [pipeline.start(role, rig=rig) for _ in range(2)] for role in ROLES}
    workers = [worker for pair in pairs.values() for worker in pair]
    pipeline.until_ready(*workers)

    def generations():
        logs = {role: "".join(worker.log for worker in pair) for role, pair in pairs.items()}
        return Counter(
            {role: len({*re.findall(r"generation (\d+)\n", logs[role])}) for role in logs}
        )

    before = generations()
    while (done := generations() - before).total() < rebalances:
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


def soak(broker, seed, mishaps):
    with (
        tempfile.TemporaryDirectory() as folder,
        LivePipeline(broker, folder, partitions=4, **BY_SHOP, **BRISK) as pipeline,
    ):
        with pipeline.under_load(sales(seed)):
            for progress, workers in mishaps(pipeline, random.Random(seed)):  # noqa: B007
                print(progress, end="\r", file=sys.stderr, flush=True)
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
            print(f"Both miners report {time.monotonic() - started:.1f} s after a kill (goal 20 s)")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--broker", help="default: a local Kafka of its own")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--rebalances", type=int, default=500)
    parser.add_argument("--failovers", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--without-overrides",
        action="store_true",
        help="rebalance with Faust's own seeks and flow control, which should fail",
    )
    options = parser.parse_args()
    silence_client_logs()
    rig = f"restless:{ABSENCE}" + (",unprotected" if options.without_overrides else "")
    parts = [
        (options.rebalances, lambda *run: rebalance_again_and_again(*run, options.rebalances, rig)),
        (options.kills, lambda *run: kill_again_and_again(*run, options.kills)),
    ]
    with nullcontext(options.broker) if options.broker else local_kafka("jvm") as broker:
        time_restart(broker, options.seed)
        for wanted, mishaps in parts:
            if wanted:
                soak(broker, options.seed, mishaps)
    if options.failovers:
        with three_brokers() as brokers:
            soak(
                addresses_of(brokers),
                options.seed,
                lambda *run: fail_over_again_and_again(*run, options.failovers, brokers),
            )


if __name__ == "__main__":
    main()
