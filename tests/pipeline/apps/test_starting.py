"""Where a pipeline begins, who may join it, and how it ends."""

import asyncio
import os
import signal
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewPartitions
from kafka_plugin import create_topic
from live_pipeline import BRISK, LivePipeline
from streams import drifting

from ebbmine.models.errors import SettingsError
from ebbmine.pipeline.apps import supervisor
from ebbmine.pipeline.apps.cluster import prepare
from ebbmine.pipeline.settings import Settings, as_written, check

HOUR = 3_600_000


def prepared(pipeline, **changes):
    """All that `run` does before it starts a worker."""
    settings = check(Settings, pipeline.given | changes, {})
    return pipeline.admin(lambda admin: prepare(admin, settings))


def hours_ago(hours):
    return (datetime.now(UTC) - timedelta(hours=hours)).isoformat()


@pytest.mark.parametrize(
    ("start", "offsets"),
    [("latest", [3, 1]), ("90m", [2, 1]), ("2.5 hours ago", [1, 1]), ("9999d", [0, 0])],
)
def test_a_start_is_fixed_before_anything_is_read(kafka, tmp_path, start, offsets):
    async def send():
        async with AIOKafkaProducer(bootstrap_servers=kafka) as producer:
            for partition, age in ((0, 3), (0, 2), (0, 1), (1, 3)):
                stamp = int(time.time() * 1000) - age * HOUR
                await producer.send_and_wait(pipeline.source, b"[]", None, partition, stamp)

    pipeline = LivePipeline(kafka, tmp_path, partitions=2)
    asyncio.run(send())
    start = hours_ago(2.5) if start.endswith("ago") else start
    for _ in range(2):  # As if it were killed, and more came before the restart.
        prepared(pipeline, start=start)
        assert [offset for _, offset in sorted(pipeline.committed("ingest").items())] == offsets
        pipeline.send([["tea"]])


def test_a_start_in_the_future_is_refused(kafka, tmp_path):
    with pytest.raises(SettingsError, match=r"--start: .* is yet to come"):
        prepared(LivePipeline(kafka, tmp_path), start=hours_ago(-1))


@pytest.mark.parametrize("start", ["soon", "500", "-1h"])
def test_a_start_that_is_no_time_is_refused(start):
    with pytest.raises(SettingsError, match="earliest, latest, a time"):
        check(Settings, {"start": start}, {})


@pytest.mark.parametrize("start", ["latest", "6h", "2024-03-01", "2024-03-01T12:00+02:00"])
def test_a_child_gets_the_start_of_its_parent(start):
    given = Settings(start=start).start
    assert Settings(start=as_written(given)).start == given


def test_latest_skips_only_what_came_before_the_first_start(kafka, tmp_path):
    with LivePipeline(kafka, tmp_path, start="latest", **BRISK) as pipeline:
        pipeline.send(drifting(0, 50), good=False)
        first = pipeline.start("ingest")
        pipeline.until_ready(first)
        pipeline.send(drifting(1, 50))
        pipeline.assert_exact(first, miners=())
        first.stop()

        pipeline.admin(lambda admin: admin.create_partitions({pipeline.source: NewPartitions(2)}))
        added = create_topic(kafka, f"{pipeline.source}-2")
        pipeline.send(drifting(2, 50), lambda position: position % 2)
        pipeline.send(drifting(3, 50), topic=added)
        pipeline.assert_exact(
            pipeline.start("ingest", topic=f"{pipeline.source},{added}"), miners=()
        )


def test_a_name_serves_one_set_of_topics_at_a_time(kafka, tmp_path):
    with LivePipeline(kafka, tmp_path, partitions=2, **BRISK) as pipeline:
        other = create_topic(kafka, f"{pipeline.source}-2")
        pipeline.send(drifting(0, 50))
        pipeline.send(drifting(1, 50), topic=other, good=False)
        first, second = pipeline.start("ingest"), pipeline.start("ingest")
        pipeline.until_ready(first, second)
        second.stop()

        # The second rival was still starting when it looked, and so saw nobody.
        rivals = pipeline.start(topic=other), pipeline.start("ingest", "blind", topic=other)
        for rival in rivals:
            status, log = rival.outcome()
            assert (status, f"--name: a pipeline called {pipeline.topics.name}" in log) == (2, True)
            assert f"is running on {pipeline.source}." in log
        pipeline.assert_exact(first, miners=())

        first.crash()
        prepared(pipeline, topic=other)


@pytest.mark.parametrize(
    ("program", "status"),
    [
        ("sys.stdin.read()", 0),
        ("time.sleep(60)", 1),
        ("sys.stdin.read(); os.kill(os.getpid(), 9)", 1),
        ("sys.stdin.read(); os.kill(os.getpid(), 15)", 0),
    ],
    ids=["stops", "hangs", "is killed while it saves", "has no handler yet"],
)
def test_a_shutdown_succeeds_only_if_each_child_ends_well(
    kafka, tmp_path, monkeypatch, program, status
):
    async def start_role(role, *_):
        own = program if role == "window" else "sys.stdin.read()"
        code = f"import os, sys, time; print(flush=True); {own}"
        pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE)
        child = await asyncio.create_subprocess_exec(sys.executable, "-S", "-c", code, **pipes)
        await child.stdout.readline()
        if role == supervisor.ROLES[-1]:
            os.kill(os.getpid(), signal.SIGTERM)
        return child

    monkeypatch.setattr(supervisor, "start_role", start_role)
    monkeypatch.setattr(supervisor, "STOP_SECONDS", 1 if "sleep" in program else 20)
    assert asyncio.run(supervisor.supervise(LivePipeline(kafka, tmp_path).settings)) == status
