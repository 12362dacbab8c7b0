"""A cluster of three brokers that loses one."""

import asyncio

import pytest
from cluster import addresses_of, three_brokers
from live_pipeline import BRISK, LivePipeline
from pipeline_checks import BY_SHOP, sales

from ebbmine.pipeline.kafka.connection import connect
from ebbmine.pipeline.kafka.settings import KafkaSettings
from ebbmine.pipeline.kafka.topics import TopicPlan, ensure_topics, partition_counts


@pytest.fixture(scope="module")
def brokers(java):
    with three_brokers() as running:
        yield running


def test_a_dead_broker_that_is_still_listed_fails_no_request(brokers):
    async def ask():
        async with connect(KafkaSettings(broker=addresses_of(brokers))) as admin:
            victim = brokers[admin._client.cluster.controller.nodeId - 1]
            victim.kill()
            try:
                await ensure_topics(admin, [TopicPlan("made-meanwhile", 2)])
                return [await partition_counts(admin, ["made-meanwhile"]) for _ in range(30)]
            finally:
                victim.start()

    assert asyncio.run(ask()) == [{"made-meanwhile": 2}] * 30


def test_workers_ride_out_a_failover_and_can_start_during_one(brokers, tmp_path):
    with LivePipeline(addresses_of(brokers), tmp_path, 4, **BY_SHOP, **BRISK) as pipeline:
        workers = [pipeline.start("ingest"), pipeline.start("window")]
        pipeline.until_ready(*workers)
        with pipeline.under_load(sales(0)):
            pipeline.until(lambda: pipeline.finals("window"), *workers)
            brokers[0].kill()
            workers.append(pipeline.start("fading"))
            pipeline.until_ready(*workers)
            brokers[0].start()
        pipeline.assert_exact(*workers)
