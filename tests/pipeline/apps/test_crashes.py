"""Workers and brokers killed, frozen, robbed and rebalanced on real Kafka. The soak does more."""

import random
import re
import shutil
import signal
import time
from pathlib import Path

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete
from kafka_plugin import create_topic
from live_pipeline import BRISK, STEADY, LivePipeline, get, is_frozen, metric
from pipeline_checks import BY_COUNT, BY_SHOP, BY_VISIT, sales
from streams import drifting

from ebbmine.deploy.ports import spare_port
from ebbmine.pipeline.apps.cluster import CHANGELOG_CONFIG
from ebbmine.pipeline.apps.supervisor import ROLES
from ebbmine.pipeline.kafka.topics import MINERS, partition_counts


def test_a_kill_at_each_step_of_a_checkpoint_or_at_random_loses_nothing(kafka, tmp_path):
    """With sessions, groups and time windows. The two miners share the steps between them."""
    rng = random.Random(0)
    with LivePipeline(kafka, tmp_path, 4, **BY_VISIT, **BRISK, batch_partitions=2) as pipeline:

        def die_at(**steps):
            doomed = [pipeline.start(role, f"die:{step}") for role, step in steps.items()]
            assert {worker.outcome()[0] for worker in doomed} == {-signal.SIGKILL}

        def die_at_random(worker):
            pipeline.until_ready(worker)
            time.sleep(rng.random())
            worker.crash()

        with pipeline.under_load(sales(0, step=100), seconds=40):
            die_at(ingest="batches")
            die_at(ingest="all-but-commit")
            ingest = pipeline.start("ingest")
            die_at(window="manifest", fading="parts")
            die_at(window="reports", fading="deletions")
            die_at(window="all-but-commit")
            for worker in (ingest, pipeline.start("window"), pipeline.start("fading")):
                die_at_random(worker)
        pipeline.assert_exact(pipeline.start())


def test_workers_that_join_leave_or_wake_after_losing_their_partitions_do_no_harm(kafka, tmp_path):
    with LivePipeline(kafka, tmp_path, 4, **BY_SHOP, **BRISK) as pipeline:
        with pipeline.under_load(sales(1, step=100)):
            steps = {"ingest": "batches", "window": "parts", "fading": "manifest"}
            sleepers = [pipeline.start(role, f"freeze:{step}") for role, step in steps.items()]
            pipeline.until(lambda: all(map(is_frozen, sleepers)), *sleepers)
            before = {miner: pipeline.committed(miner).items() for miner in MINERS}
            heirs = [pipeline.start(role) for role in ROLES]

            def taken_over():
                moved = (pipeline.committed(miner).items() - before[miner] for miner in MINERS)
                return all(len(partitions) == 4 for partitions in moved)

            pipeline.until(taken_over, *heirs)
            for sleeper in sleepers:
                sleeper.send_signal(signal.SIGCONT)
            pipeline.until(
                lambda: all("Partitions: 2" in each.log for each in heirs), *sleepers, *heirs
            )
            time.sleep(1)
            for heir in heirs:
                heir.stop()
            time.sleep(1)
        pipeline.assert_exact(*sleepers)


def test_a_broker_killed_under_load_loses_nothing(jvm_kafka, tmp_path):
    broker = jvm_kafka()
    with LivePipeline(broker.address, tmp_path, 2, **BY_SHOP, **BRISK) as pipeline:
        worker = pipeline.start()
        with pipeline.under_load(sales(2, step=100)):
            pipeline.until(
                lambda: pipeline.events("window") and pipeline.committed("fading"), worker
            )
            broker.kill()
            time.sleep(1)
            broker.start()
            time.sleep(1)
        pipeline.assert_exact(worker)
        assert len(worker.log.splitlines()) < 200
    broker.kill()


def damage(folder):
    files = [each for each in folder.rglob("*.db/*") if each.suffix in (".sst", ".log")]
    assert files
    for file in files:
        data = file.read_bytes()
        file.write_bytes(data[: len(data) // 3] + b"\xff" * 64 + data[len(data) // 3 + 64 :])


def test_state_comes_back_from_a_compacted_changelog(kafka, tmp_path):
    eager = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0.01", "delete.retention.ms": "0"}
    with LivePipeline(kafka, tmp_path, **BY_COUNT, **BRISK) as pipeline:
        changelog = create_topic(
            kafka, pipeline.topics.state("window"), 1, CHANGELOG_CONFIG | eager
        )

        def compacted():
            records = pipeline.read(changelog, afresh=True)
            return records and len(records) < records[-1].offset / 2

        ingest, miner = pipeline.start("ingest"), pipeline.start("window")
        with pipeline.under_load(sales(3), rate=200):
            pipeline.until(compacted, ingest, miner)
            for harm in (shutil.rmtree, damage):
                miner.stop()
                harm(tmp_path / "state")
                miner = pipeline.start("window")
                pipeline.until_ready(miner)
                assert "goes on from offset" in miner.log
        pipeline.assert_exact(ingest, miner, miners=["window"])


def test_a_report_a_sub_window_and_a_tree_of_several_megabytes_all_get_through(kafka, tmp_path):
    rng = random.Random(0)
    stock = [rng.randbytes(800).hex() for _ in range(2400)]
    rare = list(map(str, range(160_000)))
    baskets = [[stock[row % len(stock)], *rng.choices(rare, k=12)] for row in range(24_000)]
    settings = {"window": 24_000, "slide": 12_000, "half_life": 10**6, "every": 12_000}
    with LivePipeline(kafka, tmp_path, **settings, **BRISK, min_count=4, max_size=2) as pipeline:
        pipeline.send(baskets[:13_000])
        worker = pipeline.start(checkpoint_every="2s")
        pipeline.catch_up(worker)
        worker.crash()
        shutil.rmtree(tmp_path / "state")
        pipeline.send(baskets[13_000:])
        pipeline.assert_exact(pipeline.start())
        for miner in ("window", "fading"):
            assert max(event["parts"] for event in pipeline.events(miner)) > 3
            keys = [record.key for record in pipeline.read(pipeline.topics.state(miner))]
            assert any(re.search(rb":miner\.\d+/6$", key) for key in keys)


def delete_records(pipeline, topic, before):
    wanted = {TopicPartition(topic, 0): RecordsToDelete(before)}
    pipeline.admin(lambda admin: admin.delete_records(wanted))


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")
def test_a_slow_miner_gains_lag_but_no_memory_and_fails_loudly_if_overtaken(kafka, tmp_path):
    rng, port = random.Random(0), spare_port()
    with LivePipeline(kafka, tmp_path, **BY_COUNT, **STEADY) as pipeline:
        pipeline.send([[rng.randbytes(2000).hex()] for _ in range(200)])
        ingest, miner = (
            pipeline.start("ingest"),
            pipeline.start("window", "slow:0.2,slow_to_load:2", metrics_port=port),
        )
        pipeline.until(lambda: "Metrics and probes" in miner.log, miner)
        assert [get(port, probe)[0] for probe in ("/live", "/ready")] == [200, 503]
        batches = pipeline.catch_up(ingest, miner, miners=["window"])
        assert get(port, "/ready")[0] == 200
        ingest.stop()
        largest = max((record.value for record in batches), key=len)
        assert len(largest) > 500_000

        def megabytes():
            return int(Path(f"/proc/{miner.pid}/statm").read_text().split()[1]) / 256

        pipeline.send([largest] * 40, topic=pipeline.topics.batches, good=False)
        pipeline.until(lambda: metric(port, "repeats_total") > 1000, miner)
        before = megabytes()
        pipeline.send([largest] * 300, topic=pipeline.topics.batches, good=False)
        pipeline.until(lambda: metric(port, "lag") > 200, miner)
        assert megabytes() < before + 40

        delete_records(pipeline, pipeline.topics.batches, 335)
        status, log = miner.outcome()
        assert (status, "Traceback" in log) == (1, False)
        assert "were deleted before they were read" in log


def test_a_source_that_lost_messages_or_was_made_again_stops_ingest(kafka, tmp_path):
    with LivePipeline(kafka, tmp_path, **BY_COUNT, **BRISK) as pipeline:
        pipeline.send(drifting(0, 100))
        ingest = pipeline.start("ingest")
        pipeline.catch_up(ingest, miners=())
        ingest.stop()
        pipeline.send(drifting(1, 100))
        delete_records(pipeline, pipeline.source, 150)
        status, log = pipeline.start("ingest").outcome()
        assert (status, f"Offsets 100 to 149 of {pipeline.source}" in log) == (1, True)

        ingest = pipeline.start("ingest", accept_loss=True)
        pipeline.catch_up(ingest, miners=())
        pipeline.admin(lambda admin: admin.delete_topics([pipeline.source]))
        pipeline.until(lambda: pipeline.source not in pipeline.admin(partition_counts))
        create_topic(kafka, pipeline.source)
        status, log = ingest.outcome()
        assert (status, "deleted and made again" in log) == (1, True)
