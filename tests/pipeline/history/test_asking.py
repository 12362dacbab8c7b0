"""`ask` answers as `mine` does on the same rows."""

import asyncio
import json
import time

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import RecordsToDelete
from command_line import ebbmine
from driver import Driver
from kafka_plugin import create_topic, unique_name
from orders import START, envelope, history, standing

from ebbmine import SettingsError, ask
from ebbmine.agents.batches import decode_batch
from ebbmine.pipeline.kafka.connection import connect
from ebbmine.pipeline.kafka.settings import KafkaSettings

EVENTS = history(6, 600)
READING = {"items_field": "lines.sku", "time_field": "at"}
QUESTIONS = [
    [],
    ["--group-by=store", "--rules"],
    ["--group-by=status", f"--from={START + 100}", f"--to={START + 250}"],
    ["--where=store=x", "--last=2m", "--kind=maximal"],
    ["--target=status=cancelled", "--last=2m", "--against=3m"],
    ["--window=2m", "--slide=1m", "--where=status!=cancelled"],
]


def stored(kafka):
    """The name of a pipeline in two partitions, whose ingest sent some rows twice."""
    name, settings = unique_name(), {"key_field": "id", "group_by": "store", "keep_field": "status"}
    driver = Driver(1, 2, **READING, **settings)
    for start in range(0, len(EVENTS), 200):
        driver.send([envelope(*each) for each in EVENTS[start : start + 200]], good=False)
        driver.committed.clear()
        driver.run([driver.start("ingest")])
    topic = create_topic(kafka, f"{name}.batches", 2)

    async def send():
        async with AIOKafkaProducer(bootstrap_servers=kafka) as producer:
            for record in driver.read(driver.topics.batches):
                await producer.send_and_wait(topic, record.value, partition=record.partition)

    asyncio.run(send())
    return name


def test_each_answer_equals_that_of_mine_on_the_same_rows(kafka, tmp_path):
    name, file = stored(kafka), tmp_path / "orders.jsonl"
    file.write_text("\n".join(map(json.dumps, standing(EVENTS))))
    for question in QUESTIONS:
        shared = ["--format=jsonl", "--min-count=2", *question]
        expected = ebbmine("mine", file, "--items-field=lines.sku", "--time-field=at", *shared)
        found = ebbmine("ask", f"--broker={kafka}", f"--name={name}", *shared)
        assert found.events == expected.events, question
        assert found.events[0]["itemsets"]


def test_what_the_history_lacks_is_refused_and_never_given_as_empty(kafka):
    where = {"broker": kafka, "name": stored(kafka)}
    with pytest.raises(SettingsError, match="--keep-field colour"):
        ask(**where, where="colour=red")
    with pytest.raises(SettingsError, match="outside the history"):
        ask(**where, to=START - 1)

    async def expire():
        async with connect(KafkaSettings(**where)) as admin:
            partitions = (TopicPartition(f"{where['name']}.batches", n) for n in range(2))
            await admin.delete_records(dict.fromkeys(partitions, RecordsToDelete(1)))

    asyncio.run(expire())
    with pytest.raises(SettingsError, match="has expired"):
        ask(**where, from_=START)


def test_reading_only_the_topics_end_changes_no_answer(kafka):
    name, began = unique_name(), int(time.time()) - 5 * 3600
    records = [{"at": began + 600 * n, "error": "x"} for n in range(3)]
    records += [{"at": began + 600 * n, "os": "tv"} for n in range(20, 24)]
    driver = Driver(fields="*", time_field="at")
    driver.now = (began + 5 * 3600) * 1000
    ingest = driver.start("ingest")
    for some in records[:3], records[3:]:
        driver.send(some, good=False)
        driver.run([ingest])
    topic = create_topic(kafka, f"{name}.batches")

    async def send():
        async with AIOKafkaProducer(bootstrap_servers=kafka) as producer:
            for record in driver.read(driver.topics.batches):
                written = int(decode_batch(record.value).rows.times.max())
                await producer.send_and_wait(topic, record.value, timestamp_ms=written)

    asyncio.run(send())
    (report,) = ask(broker=kafka, name=name, group_by="error", last="15m")
    assert (report.group, report.total) == ("x", 2)
    (quiet,) = ask(broker=kafka, name=name, from_=began + 2 * 3600, to=began + 3 * 3600)
    assert quiet.total == 0
