import asyncio
import json
import subprocess
from contextlib import aclosing

from kafka_plugin import create_topic, unique_name
from published import (
    change_event,
    ebbmine,
    itemsets_event,
    new_pipeline,
    publish,
    rules_event,
    running,
)

from ebbmine.pipeline.kafka.reader import open_reader, read_events
from ebbmine.pipeline.kafka.settings import KafkaSettings
from ebbmine.pipeline.kafka.topics import Topics


def first_events(count, **options):
    async def read():
        async with asyncio.timeout(30), aclosing(read_events(**options)) as events:
            return [await anext(events) for _ in range(count)]

    return asyncio.run(read())


def test_the_reader_skips_repeats_and_foreign_messages(kafka):
    name = new_pipeline(kafka)
    first, second = itemsets_event({"a": 5}), itemsets_event({"a": 6}, seq=2)
    publish(kafka, name, first, b"\xff not json", b"", first, second)
    assert [event.seq for event in first_events(2, broker=kafka, name=name)] == [1, 2]


def test_a_backlog_starts_that_far_before_the_end(kafka):
    name = new_pipeline(kafka)
    publish(kafka, name, *(itemsets_event({"a": 5}, seq=seq) for seq in range(1, 6)))
    assert [event.seq for event in first_events(2, broker=kafka, name=name, backlog=2)] == [4, 5]


def test_a_view_that_appears_later_is_read_from_its_start_whatever_the_backlog(kafka):
    settings = KafkaSettings(broker=kafka, name=new_pipeline(kafka))
    topic = Topics(settings.name).output("week", "itemsets")
    report = itemsets_event({"a": 5}, seq=7, view="week")

    async def read():
        async with asyncio.timeout(30), open_reader(settings, backlog=0) as reader:
            await asyncio.to_thread(create_topic, kafka, topic)
            await asyncio.to_thread(publish, kafka, settings.name, report)
            while not (events := await reader.poll()):
                pass
            return events

    assert [each.event.seq for each in asyncio.run(read())] == [7]


def test_the_views_are_found_among_the_topics_of_pipelines_with_like_names():
    own = Topics("shop.eu", ("day", "store-week", "rules"))
    others = Topics("shop", ("eu", "day")), Topics("shop.eu.day"), Topics("shop-eu", ("month",))
    topics = [*own.outputs, "shop.eu.pricing.rules", *(t for each in others for t in each.outputs)]
    assert set(Topics("shop.eu", ()).with_views_in(topics).views) == set(own.views)
    assert Topics("shop", ()).with_views_in(topics).views == ("day", "eu")


def test_watch_prints_one_groups_and_views_events_as_json_lines_until_it_is_ended(kafka):
    name = new_pipeline(kafka)
    wanted = itemsets_event({"tea+milk": 5}, group="Leeds")
    other_view = itemsets_event({"jam": 5}, group="Leeds", miner="fading")
    publish(kafka, name, itemsets_event({"jam": 5}, group="York"), other_view, wanted)
    flags = ["--broker", kafka, "--name", name, "--format", "jsonl", "--group", "Leeds"]
    flags += ["--only-view", "window"]
    with running("watch", *flags, stderr=subprocess.PIPE) as watch:
        assert json.loads(watch.stdout.readline()) == wanted
        watch.terminate()
        assert watch.communicate() == ("", "")
    assert watch.returncode == 0


def test_watch_shows_all_three_kinds_of_event_with_names_as_text(kafka):
    name = new_pipeline(kafka, views=("window", "fading", "stores"))
    publish(
        kafka,
        name,
        itemsets_event({"[bold]tea+\x1b[2Jmilk": 12}),
        itemsets_event({"ham+egg": 7}, miner="fading"),
        itemsets_event({"pie+peas": 7}, view="stores", group="York"),
        rules_event("scone", "jam"),
        change_event("ice", "lime"),
        change_event(change="fell", measure="volume", baseline=1200, support=30, seq=2),
    )
    shown = ebbmine("watch", "--broker", kafka, "--name", name, "--duration", "5s").stdout
    for text in (r"\x1b[2Jmilk + [bold]tea", "12.0%", "egg + ham", "scone → jam", "ice + lime"):
        assert text in shown
    assert "1,200 → 30" in shown
    assert "stores: York" in shown
    assert "peas + pie" in shown
    assert "\x1b" not in shown


def test_watch_names_a_pipeline_that_has_never_run(kafka):
    name = unique_name()
    done = ebbmine("watch", "--broker", kafka, "--name", name)
    assert done.returncode == 2
    assert [f"no pipeline called {name}" in line for line in done.stderr.splitlines()] == [True]


def test_no_broker_is_one_message_from_each_command(refusing_address):
    for command in (["watch"], ["dashboard"], ["produce", "-", "--topic", "t"]):
        done = ebbmine(*command, "--broker", refusing_address, input="tea,milk\n")
        assert done.returncode == 1
        assert [f"{refusing_address} refuses" in line for line in done.stderr.splitlines()] == [
            True
        ]
