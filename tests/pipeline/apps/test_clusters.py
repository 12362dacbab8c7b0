"""Clusters that are not set up as Kafka comes: small limits, compaction, no topic ids."""

import asyncio
import json
import random
import signal

import pytest
from aiokafka.record.default_records import DefaultRecordBatch
from command_line import ebbmine
from kafka_plugin import create_topic, unique_name
from live_pipeline import STEADY, LivePipeline, get, metric
from pipeline_checks import BY_COUNT
from published import itemsets_event, new_pipeline, publish
from streams import drifting

from ebbmine.deploy.ports import spare_port
from ebbmine.pipeline.kafka.configs import topic_configs
from ebbmine.pipeline.kafka.parts import PartJoiner
from ebbmine.pipeline.kafka.reader import open_reader
from ebbmine.pipeline.kafka.settings import KafkaSettings
from ebbmine.pipeline.kafka.topics import TopicPlan, Topics, ensure_topics, partition_counts

LIMIT = 20_000
UNUSUAL = {
    "message.max.bytes": str(LIMIT),
    "socket.request.max.bytes": str(3 * LIMIT),
    "log.cleanup.policy": "compact",
    "log.cleaner.enable": "false",
    "auto.create.topics.enable": "true",
}
ROOMY_SOURCE = {"max.message.bytes": str(3 * LIMIT), "cleanup.policy": "delete"}


@pytest.fixture(scope="module")
def unusual(jvm_kafka):
    return jvm_kafka(properties=UNUSUAL)


def codecs_of(broker, topic):
    """From the attributes of the first record batch in each of the topic's files."""
    files = broker.log.parent.glob(f"data/{topic}-*/*.log")
    return {data[22] & DefaultRecordBatch.CODEC_MASK for f in files if (data := f.read_bytes())}


def test_small_limits_and_a_compacting_broker_cost_no_report_and_no_letter(unusual, tmp_path):
    rng = random.Random(0)
    names = [rng.randbytes(200).hex() for _ in range(120)]
    settings = {"window": 400, "slide": 200, "compression": "gzip", "batch_partitions": 4}
    with LivePipeline(unusual.address, tmp_path, **settings, **STEADY) as pipeline:
        source = create_topic(unusual.address, f"{pipeline.source}-2", config=ROOMY_SOURCE)
        topics = pipeline.topics
        create_topic(unusual.address, topics.dead_letter)  # Compacted, like all of this broker's.
        baskets = [[*rng.sample(names, 2), rng.randbytes(200).hex()] for _ in range(400)]
        huge = rng.randbytes(25_000)
        pipeline.send(baskets, topic=source)
        pipeline.send([b"{oops", huge, names[:60]], topic=source, good=False, key=None)
        pipeline.send(baskets[:1], topic=source)
        workers = [pipeline.start(role, topic=source) for role in ("ingest", "window")]
        pipeline.catch_up(*workers, miners=["window"])

        joiner = PartJoiner()
        parts = pipeline.read(topics.output("window", "itemsets"))
        reports = [each for part in parts if (each := joiner.add(part.value)) and each.final]
        counts = {name: sum(name in each for each in baskets) for name in names}
        assert {each.items[0]: each.count for each in reports[-1].itemsets} == {
            name: count for name, count in counts.items() if count >= 5
        }
        assert len(parts) > len(reports) == 2

        small, cut, wide = pipeline.read(topics.dead_letter)
        assert (small.value, small.key) == (b"{oops", f"{source}/0/400".encode())
        assert (huge.startswith(cut.value), dict(cut.headers)["truncated"]) == (True, b"true")
        assert b"more than 18,000 bytes" in dict(wide.headers)["reason"]
        assert f"{topics.dead_letter} has cleanup.policy=compact" in workers[0].log
        made = pipeline.admin(lambda admin: topic_configs(admin, topics.outputs))
        assert [each["cleanup.policy"] for each in made.values()] == ["delete"] * 5
        for topic in (topics.batches, topics.state("window"), topics.outputs[0]):
            assert codecs_of(unusual, topic) == {DefaultRecordBatch.CODEC_GZIP}

        workers[1].stop()
        again = pipeline.start("window", state_dir=tmp_path / "other")
        pipeline.until_ready(again)
        assert "goes on from offset" in again.log


def test_produce_keeps_to_the_limit_and_the_codec_and_names_a_compacted_topic(unusual, tmp_path):
    (file := tmp_path / "baskets.jsonl").write_text(f"{json.dumps(['x' * 1000, 'tea'])}\n" * 100)
    command = "produce", file, f"--broker={unusual.address}", "--compression=none", "--topic"
    topic = create_topic(unusual.address, unique_name(), config={"cleanup.policy": "delete"})
    assert "Sent 100 transactions" in ebbmine(*command, topic).errors
    assert codecs_of(unusual, topic) == {DefaultRecordBatch.CODEC_NONE}
    assert "cleanup.policy" in ebbmine(*command, unique_name()).errors


def test_a_reader_does_not_bring_back_topics_that_are_deleted(unusual):
    settings = KafkaSettings(broker=unusual.address, name=new_pipeline(unusual.address))
    outputs = Topics(settings.name).outputs
    publish(unusual.address, settings.name, itemsets_event({"a": 5}))

    async def read_on():
        async with asyncio.timeout(60), open_reader(settings, None) as reader:
            while not await reader.poll():
                pass
            await reader.admin.delete_topics(list(outputs))
            for _ in range(10):
                await reader.poll()
            return await partition_counts(reader.admin, outputs)

    assert asyncio.run(read_on()) == {}


def test_a_topic_is_made_without_the_optional_config_that_the_cluster_refuses(kafka, tmp_path):
    pipeline = LivePipeline(kafka, tmp_path)
    plan = TopicPlan(pipeline.topics.dead_letter, 2, optional={"max.message.bytes": "-5"})
    assert pipeline.admin(lambda admin: ensure_topics(admin, [plan])) == {plan.name: 2}


def test_a_broker_without_topic_ids_serves_through_an_upgrade_and_no_loss_is_silent(
    kafka, tmp_path
):
    with LivePipeline(kafka, tmp_path, **BY_COUNT, **STEADY) as pipeline:
        pipeline.send(drifting(0, 150))
        ingest, miner = (pipeline.start(role, "no_topic_ids") for role in ("ingest", "window"))
        pipeline.catch_up(ingest, miner, miners=["window"])
        ingest.stop()
        pipeline.send(drifting(1, 100))
        ingest = pipeline.start("ingest")
        pipeline.assert_exact(ingest, miner, miners=["window"])
        ingest.stop()

        pipeline.admin(lambda admin: admin.delete_topics([pipeline.source]))
        pipeline.until(lambda: not pipeline.committed("ingest"))
        create_topic(kafka, pipeline.source)
        pipeline.send(drifting(2, 300))
        status, log = pipeline.start("ingest", "no_topic_ids").outcome()
        assert (status, "was deleted and made again" in log) == (1, True)
        pipeline.start("ingest", "no_topic_ids", accept_loss=True)
        status, log = miner.outcome()
        assert (status, "was deleted and made again" in log) == (1, True)


def test_an_ingest_that_kafka_holds_up_is_not_ready_and_shows_all_that_waits(kafka, tmp_path):
    port = spare_port()
    with LivePipeline(kafka, tmp_path, metrics_port=port, **STEADY) as pipeline:
        pipeline.send(drifting(0, 300))
        ingest = pipeline.start("ingest", "refused_until_signal")
        pipeline.until_ready(ingest)
        pipeline.until(lambda: get(port, "/ready")[0] == 503, ingest)
        pipeline.send(drifting(1, 200))
        pipeline.until(lambda: metric(port, "lag") == 500, ingest, seconds=30)
        ingest.send_signal(signal.SIGUSR1)
        pipeline.assert_exact(ingest, miners=())
        assert (get(port, "/ready")[0], metric(port, "lag")) == (200, 0)
