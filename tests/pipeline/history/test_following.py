"""The dashboard's index on real Kafka."""

import asyncio
import shutil
from unittest.mock import AsyncMock

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import RecordsToDelete
from driver import Driver
from indexes import ingest_with_repeats, inquire
from kafka_plugin import create_topic, unique_name

from ebbmine import SettingsError
from ebbmine.agents.batches import SourceTopic
from ebbmine.pipeline.history.following import BatchFollower
from ebbmine.pipeline.history.manifest import Manifest
from ebbmine.pipeline.history.reader import History
from ebbmine.pipeline.kafka.connection import connect
from ebbmine.pipeline.kafka.topics import partition_counts
from ebbmine.pipeline.settings import Settings

START = 1_700_000_000


def batches(item, size):
    messages = [{"at": START + n, "items": [item]} for n in range(size)]
    return ingest_with_repeats(Driver(time_field="at"), messages, 100)


def test_an_index_is_outdated_once_its_topic_is_gone_but_not_in_an_outage(monkeypatch):
    follower, manifest = BatchFollower(Settings(), print), Manifest("kafka", topic_id="old")
    answers = [SourceTopic("old", 1), SourceTopic("new", 1), None, ConnectionError()]
    monkeypatch.setattr(follower, "_identify", AsyncMock(side_effect=answers))
    outdated = [asyncio.run(follower.is_outdated(None, manifest)) for _ in answers]
    assert outdated == [False, True, True, False]


def test_the_index_follows_its_topic_through_restarts_damage_expiry_and_a_reset(kafka, tmp_path):
    settings = Settings(broker=kafka, name=unique_name(), state_dir=tmp_path, history_age="3650d")
    topic, folder = f"{settings.name}.batches", tmp_path / settings.name / "history-0"
    teas, jams = batches("tea", 300), batches("jam", 400)

    async def send(records):
        async with AIOKafkaProducer(bootstrap_servers=kafka) as producer:
            for record in records:
                await producer.send_and_wait(topic, record.value)

    async def index_with(admin, rows, *steps):
        """Follow, take the steps once there is an index, and stop when it has so many rows."""
        saved = asyncio.Queue()
        task = asyncio.create_task(BatchFollower(settings, saved.put_nowait).follow(admin))
        try:
            async with asyncio.timeout(240):
                while steps and not await saved.get():
                    pass
                for step in steps:
                    await step
                while not ((index := await saved.get()) and index.manifest.rows == rows):
                    pass
        finally:
            task.cancel()
            await asyncio.wait([task])
        return History(index.folder.manifest(), index.folder)

    async def remake(admin):
        await admin.delete_topics([topic])
        while topic in await partition_counts(admin):
            await asyncio.sleep(0.05)
        await asyncio.to_thread(create_topic, kafka, topic)
        await send(jams)

    def counts(history):
        return {it["items"][0]: it["count"] for it in inquire(history)["events"][0]["itemsets"]}

    async def run():
        async with connect(settings) as admin:
            await send(teas[:1])
            assert counts(await index_with(admin, 100)) == {"tea": 100}
            await send(teas[1:])
            history = await index_with(admin, 300)
            assert counts(history) == {"tea": 300}

            (folder / history.manifest.row_groups[0].name).write_bytes(b"cut short")
            assert counts(await index_with(admin, 300)) == {"tea": 300}
            deleting = asyncio.to_thread(shutil.rmtree, folder)
            assert counts(await index_with(admin, 300, deleting)) == {"tea": 300}
            assert counts(await index_with(admin, 400, remake(admin))) == {"jam": 400}

            await admin.delete_records({TopicPartition(topic, 0): RecordsToDelete(-1)})
            with pytest.raises(SettingsError):
                counts(await index_with(admin, 0))
            assert [each.name for each in folder.iterdir()] == ["manifest"]

    create_topic(kafka, topic)
    asyncio.run(run())
