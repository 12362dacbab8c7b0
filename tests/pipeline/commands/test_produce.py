import asyncio
import json
import time

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from kafka_plugin import create_topic, unique_name
from published import ebbmine, running

ORDER_LINES = "Order,Item,Shop,Date\n" + "".join(
    f"{order},{item},{shop},2010-12-{1 + order // 8:02}T{order % 8:02}:00:00\n"
    for order in range(48)
    for shop in [("York", "Leeds", "Hull")[order % 3]]
    for item in ("tea", "milk", "jam", "scone")[order % 2 : 2 + order % 5]
)
READING = ["--id-field", "Order", "--items-field", "Item", "--time-field", "Date"]
GROUPED = [*READING, "--group-by", "Shop"]


def records_of(broker, topic, partitions):
    async def read():
        async with AIOKafkaConsumer(bootstrap_servers=broker) as consumer:
            assigned = [TopicPartition(topic, number) for number in range(partitions)]
            consumer.assign(assigned)
            await consumer.seek_to_beginning()
            count = sum((await consumer.end_offsets(assigned)).values())
            return [await consumer.getone() for _ in range(count)]

    return asyncio.run(read())


def test_every_basket_arrives_once_and_in_order_however_many_partitions(kafka, new_topic):
    topic = new_topic(partitions=3)
    baskets = [[f"basket {number}", "x" * 100] for number in range(12_000)]
    lines = "".join(f"{json.dumps(basket)}\n" for basket in baskets)
    done = ebbmine("produce", "-", "--broker", kafka, "--topic", topic, input=lines)
    assert (done.returncode, done.stdout) == (0, "")
    assert "Sent 12,000 transactions" in done.stderr
    assert [json.loads(each.value)["items"] for each in records_of(kafka, topic, 3)] == baskets


def test_groups_stay_in_time_order_and_old_times_do_not_age_the_records(kafka, new_topic):
    topic, started = new_topic(partitions=4), time.time()
    ebbmine("produce", "-", "--broker", kafka, "--topic", topic, *GROUPED, input=ORDER_LINES)
    records = records_of(kafka, topic, 4)
    values = [json.loads(record.value) for record in records]
    assert {record.partition for record in records} == {0}
    assert [value["group"] for value in values] == ["York", "Leeds", "Hull"] * 16
    assert min(value["time"] for value in values) == 1_291_161_600_000
    assert min(record.timestamp for record in records) >= (started - 1) * 1000


@pytest.mark.parametrize(
    ("reading", "repeated"), [(GROUPED, GROUPED), (READING, [])], ids=["the same flags", "no flags"]
)
def test_run_gives_what_mine_gives_whether_or_not_it_repeats_the_reading_flags(
    kafka, new_topic, tmp_path, reading, repeated
):
    mining = ["--window", "2d", "--slide", "1d", "--min-count", 1]
    mined = ebbmine("mine", "-", *reading, *mining, "--format", "jsonl", input=ORDER_LINES)
    expected = [event for event in map(json.loads, mined.stdout.splitlines()) if event["final"]]
    assert len(expected) == (15 if repeated else 5)

    source, output = ["--broker", kafka, "--topic", new_topic(4)], ["--name", unique_name()]
    ebbmine("produce", "-", *source, *reading, input=ORDER_LINES, check=True)
    create_topic(kafka, f"{output[1]}.window.itemsets")
    run = [*source, *output, *repeated, *mining, "--idle-after", "1s", "--state-dir", tmp_path]
    with (
        running("run", *run),
        running("watch", "--broker", kafka, *output, "--format", "jsonl") as watch,
    ):
        events = (each for each in map(json.loads, watch.stdout) if each["type"] == "itemsets")
        finals = (each for each in events if each["final"] and each["miner"] == "window")
        found = [next(finals) for _ in expected]
    assert {event["id"]: event for event in found} == {event["id"]: event for event in expected}


def test_a_topic_that_the_broker_will_not_create_is_named(kafka):
    topic = unique_name()
    done = ebbmine("produce", "-", "--broker", kafka, "--topic", topic, input="tea,milk\n")
    assert done.returncode == 2
    assert [f"{topic} does not exist" in line for line in done.stderr.splitlines()] == [True]


def test_a_message_that_the_topic_refuses_fails_the_command(kafka):
    topic = create_topic(kafka, unique_name(), config={"max.message.bytes": "10000"})
    above_a_batch = json.dumps([f"{number:0100}" for number in range(6000)])
    done = ebbmine("produce", "-", "--broker", kafka, "--topic", topic, input=above_a_batch)
    assert done.returncode == 1
    assert "Sent 0 transactions" in done.stderr
    assert "refused a message as too large" in done.stderr.splitlines()[-1]
