"""`ebbmine run` as a user runs it, on real Kafka."""

import asyncio
import csv
import gzip
import json
import os
import re
import signal
import threading
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

import naive
import pytest
from aiokafka import AIOKafkaProducer
from command_line import ebbmine
from kafka_plugin import create_topic
from live_pipeline import (
    BRISK,
    STEADY,
    LivePipeline,
    children_of,
    flags_of,
    get,
    is_running,
    metric,
)
from pipeline_checks import BY_COUNT, assert_same, final_reports, sales
from streams import drifting, fimi

from ebbmine.deploy.ports import spare_port
from ebbmine.models.data.quantities import iso_time
from ebbmine.pipeline.commands import reset
from ebbmine.pipeline.kafka.topics import partition_counts

needs_proc = pytest.mark.skipif(not Path("/proc/self/net/tcp").exists(), reason="needs Linux")


def listening(pid):
    """The addresses on which a process listens, as the kernel writes them."""
    sockets = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # It has just been closed.
            sockets.add(descriptor.readlink().name)
    tables = [each for each in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if each.exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def test_retail_gives_the_reports_of_mine_across_a_stop_and_a_start(kafka, tmp_path, data):
    shared, window = {"min_support": "1%"}, {"window": 20_000, "slide": 5000, "changes": True}
    fading, baskets = {"half_life": 10_000}, fimi(data, "retail")
    with LivePipeline(kafka, tmp_path, **shared, **window, **fading) as pipeline:
        pipeline.send(baskets[:47_000])
        first = pipeline.start(checkpoint_every="1h")
        pipeline.until(lambda: len(pipeline.events("window")) >= 9, first)
        first.stop()
        assert pipeline.committed("window"), "SIGTERM made no checkpoint"
        pipeline.send(baskets[47_000:])
        found = pipeline.assert_exact(pipeline.start(**BRISK))
        ends = [each["end"] for each in pipeline.events("window") if each["final"]]

    assert ends == list(range(5000, 88_162, 5000))
    for miner, own in (("window", window), ("fading", fading)):
        outcome = ebbmine("mine", data / "retail.dat.gz", "--format=jsonl", *flags_of(shared | own))
        timeless = re.sub(r'"time": "[^"]+"', '"time": null', json.dumps([*found[miner].values()]))
        expected = final_reports(outcome.output.splitlines())
        assert_same(dict(zip(found[miner], json.loads(timeless), strict=True)), expected)


def test_variables_of_other_programs_and_an_odd_folder_name_change_nothing(
    kafka, tmp_path, monkeypatch
):
    foreign = {"BROKER_URL": "none://", "APP_VERSION": "1.2.3", "DJANGO_SETTINGS_MODULE": "none"}
    for name, value in foreign.items():
        monkeypatch.setenv(name, value)
    folder = tmp_path / "{état} 100%"
    with LivePipeline(kafka, tmp_path, state_dir=folder) as pipeline:
        miner = pipeline.start("window")
        pipeline.until_ready(miner)
        assert "WARNING" not in miner.log
        assert list(folder.rglob("*.db"))


def test_retail_on_four_partitions_gives_the_known_counts(kafka, tmp_path, data):
    whole = {"window": 88_162, "slide": 88_162, "min_count": 89}
    with LivePipeline(kafka, tmp_path, partitions=4, **whole) as pipeline:
        pipeline.send(fimi(data, "retail"), lambda position: position % 4)
        workers = pipeline.start("ingest"), pipeline.start("window")
        (report,) = pipeline.until(lambda: pipeline.finals("window"), *workers).values()
    assert (report["total"], len(report["itemsets"])) == (88_162, 7572)


def test_online_retail_through_skewed_partitions_equals_the_oracle(kafka, tmp_path, data):
    """An invoice's lines go to different partitions, and one partition has most of them."""
    with gzip.open(data / "online_retail.csv.gz", "rt", encoding="utf-8") as file:
        names = "InvoiceNo", "StockCode", "InvoiceDate", "Country"
        spring = (it for it in csv.DictReader(file) if "2011-03" < it["InvoiceDate"] < "2011-07")
        lines = [{name: line[name] for name in names} for line in spring]
    minute, week = 60_000, 7 * 86_400_000
    invoices = {}
    for line in lines:
        moment = datetime.fromisoformat(line["InvoiceDate"]).replace(tzinfo=UTC)
        invoice = invoices.setdefault((line["Country"], line["InvoiceNo"]), [0, set()])
        invoice[0] = max(invoice[0], int(moment.timestamp() * 1000) + 30 * minute)
        invoice[1].add(line["StockCode"])

    reading = dict(zip(("id_field", "items_field", "time_field", "group_by"), names, strict=True))
    mining = {"window": "28d", "slide": "7d", "min_support": "5%", "min_count": 5}
    mining |= {"idle_after": "1s", "max_itemsets": 10**6}
    with LivePipeline(kafka, tmp_path, partitions=4, **reading, **mining) as pipeline:
        pipeline.send(
            lines, lambda at: (0, 0, 0, 1, 0, 0, 1, 2)[at % 8] if at % 99 else 3, good=False
        )
        for partition in range(4):  # A later sale elsewhere moves time past the last window.
            later = dict(zip(names, ("0", "0", "2012-03-01", "Elsewhere"), strict=True))
            pipeline.send([later], partition, good=False)
        expected = {}
        workers = pipeline.start("ingest"), pipeline.start("window")
        for country in {country for country, _ in invoices}:
            times, baskets = zip(*(v for k, v in invoices.items() if k[0] == country), strict=True)
            before = None
            for _, end, rows in naive.time_windows(times, 4 * week, week):
                if 0 < len(rows) == before < 5 and max(times[row] for row in rows) < end - week:
                    continue  # Too few for an itemset, and as they were.
                before = len(rows)
                least = max(5, naive.min_count(0.05, len(rows)))
                found = naive.itemsets([baskets[row] for row in rows], least)
                expected[country, iso_time(end)] = len(rows), found

        def reports():
            events = [each for each in pipeline.events("window") if each["final"]]
            return len(events) >= len(expected) and events

        events = pipeline.until(reports, *workers)
    assert {
        (event["group"], event["end"]): (
            event["total"],
            [(tuple(each["items"]), each["count"]) for each in event["itemsets"]],
        )
        for event in events
    } == expected


@needs_proc
def test_with_default_settings_it_answers_soon_opens_no_port_and_leaves_no_child(kafka, tmp_path):
    with LivePipeline(kafka, tmp_path, partitions=4) as pipeline:

        def reported(count):
            return lambda: all(len(pipeline.events(each)) >= count for each in ("window", "fading"))

        first = pipeline.start()
        pipeline.until_ready(first)
        pipeline.send([["tea", "milk"]] * 5)
        pipeline.until(reported(1), first, seconds=10)
        assert pipeline.events("window")[0]["itemsets"][0]["items"] == ["milk", "tea"]
        children = children_of(first.pid)
        assert [listening(pid) for pid in (first.pid, *children)] == [[]] * 4

        first.crash()
        before = max(len(pipeline.events(each)) for each in ("window", "fading"))
        with pipeline.under_load(iter(drifting(0, 5000)), rate=20):
            second = pipeline.start()
            pipeline.until_ready(second)
            pipeline.until(reported(before + 1), second, seconds=10)

        children = children_of(second.pid)
        second.kill()
        pipeline.until(lambda: not any(map(is_running, children)), seconds=20)


@needs_proc
def test_bad_messages_are_set_aside_and_counted_and_their_neighbours_are_mined(
    kafka, tmp_path, refusing_address
):
    bad = [b"{oops", b'["caf\xe9"]', b"42", b"[" * 5000, json.dumps(list(range(10_001))).encode()]
    bad += [json.dumps(["x" * 10_001]).encode(), b"y" * 2_000_000]
    port, baskets = spare_port(3), iter(drifting(0, 500))

    async def send_in_transactions(pipeline, topic):
        for codec in ("gzip", "snappy", "lz4", "zstd"):
            options = {"transactional_id": topic, "compression_type": codec}
            async with AIOKafkaProducer(bootstrap_servers=kafka, **options) as producer:
                async with producer.transaction():
                    for basket in islice(baskets, 25):
                        sent = await producer.send_and_wait(topic, json.dumps(basket).encode())
                        pipeline.sent[topic, 0, sent.offset] = frozenset(basket)
                await producer.begin_transaction()
                await producer.send_and_wait(topic, b'["aborted"]')
                await producer.abort_transaction()

    with LivePipeline(kafka, tmp_path, **BY_COUNT, **STEADY, metrics_port=port) as pipeline:
        roomy = create_topic(kafka, f"{pipeline.source}-2", config={"max.message.bytes": "4000000"})
        asyncio.run(send_in_transactions(pipeline, pipeline.source))
        for message in bad:
            pipeline.send([message, None], topic=roomy, good=False)
            pipeline.send(list(islice(baskets, 20)), topic=roomy)
        secret = {
            "schema_registry": f"http://{refusing_address}",
            "schema_registry_auth": "ann:hunter2",
        }
        worker = pipeline.start(topic=f"{pipeline.source},{roomy}", **secret)
        pipeline.assert_exact(worker)

        letters = pipeline.read(pipeline.topics.dead_letter)
        assert [letter.value for letter in letters] == bad
        for number, letter in enumerate(letters):
            headers = {name: value.decode() for name, value in letter.headers}
            assert headers.pop("reason")
            assert headers == {"topic": roomy, "partition": "0", "offset": str(22 * number)}
        assert metric(port, "dead_letters_total") == len(bad)
        assert (
            metric(port + 1, "transactions_total") == metric(port + 2, "transactions_total") == 240
        )
        assert metric(port + 1, "slide_seconds_count") == 2
        assert metric(port + 1, "memory_bytes") > 0
        assert [get(port + 1, probe)[0] for probe in ("/live", "/ready")] == [200, 200]

        children = children_of(worker.pid)
        loopback = [[f"0100007F:{port + number:04X}"] for number in range(3)]
        assert sorted(map(listening, children)) == loopback
        assert not any(b"hunter2" in Path(f"/proc/{pid}/cmdline").read_bytes() for pid in children)

        os.kill(children[0], signal.SIGKILL)
        status, log = worker.outcome()
        assert (status, "so the others stop too" in log, "hunter2" in log) == (1, True, False)
        assert not any(map(is_running, children))


def test_a_registry_that_is_down_makes_ingest_wait(kafka, tmp_path):
    pytest.importorskip("confluent_kafka")

    class Registry(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"schemaType": "JSON", "schema": "{}"}).encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Registry, bind_and_activate=False)
    server.server_bind()
    address = f"http://127.0.0.1:{server.server_port}"
    settings = {"schema_registry": address, "metrics_port": (port := spare_port())}
    with server, LivePipeline(kafka, tmp_path, **settings) as pipeline:
        pipeline.send([b'\0\0\0\0\1{"items": ["tea"]}'], good=False)
        pipeline.sent[pipeline.source, 0, 0] = frozenset(["tea"])
        ingest = pipeline.start("ingest")
        pipeline.until(lambda: "waits, and tries again" in ingest.log, ingest)
        assert (get(port, "/ready")[0], metric(port, "lag")) == (503, 1)
        pipeline.send([["jam"]] * 4)
        pipeline.until(lambda: metric(port, "lag") == 5, ingest, seconds=30)
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        pipeline.assert_exact(ingest, miners=())
        assert (get(port, "/ready")[0], metric(port, "lag")) == (200, 0)
        server.shutdown()
        assert not pipeline.read(pipeline.topics.dead_letter)


def test_settings_that_the_state_cannot_serve_are_refused_until_a_reset(
    kafka, tmp_path, monkeypatch
):
    with LivePipeline(kafka, tmp_path, **BY_COUNT, **BRISK) as pipeline:
        where = flags_of({name: pipeline.given[name] for name in ("broker", "name", "state_dir")})
        pipeline.send(list(islice(sales(0), 250)))
        workers = pipeline.start("ingest"), pipeline.start("window")
        batches = pipeline.catch_up(*workers, miners=["window"])
        with monkeypatch.context() as patch:
            patch.setattr(reset, "WAIT_SECONDS", 1)
            assert "Stop the pipeline first" in ebbmine("reset", *where, "--yes").errors
        for worker in workers:
            worker.stop()

        for change, named in (
            ({"role": "window", "window": 800}, "window is 800"),
            ({"fields": "shop"}, "--fields is shop"),
            ({"batch_partitions": 2}, "--batch-partitions"),
        ):
            status, log = pipeline.start(**change).outcome()
            assert (status, "Traceback" in log) == (2, False)
            assert re.search(f"{named}.*ebbmine reset", log)
        assert not any(b"shop=" in each.value for each in pipeline.read(pipeline.topics.batches))

        listing = ebbmine("reset", *where).text
        for name in ("batches", "window.state", "ingest"):
            assert f"{pipeline.topics.name}.{name}\n" in listing
        assert pipeline.committed("window")[batches[0].topic, 0]
        assert ebbmine("reset", *where, "--yes").status == 0
        assert not pipeline.committed("ingest")
        assert pipeline.topics.batches not in pipeline.admin(partition_counts)
        assert not list(tmp_path.rglob("*.db"))

        workers = pipeline.start("ingest"), pipeline.start("window", window=250, slide=250)
        ends = pipeline.until(
            lambda: pipeline.finals("window").keys() & {("itemsets", "window//250")}, *workers
        )
        assert pipeline.finals("window")[ends.pop()]["total"] == 250


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        (["--topic=nowhere"], 2, "nowhere does not exist"),
        (["--topic=ebbmine.batches"], 2, "written by this pipeline"),
        (["--topic=any", "--slide=7m"], 2, "slide 7m must divide window 1h"),
    ],
)
def test_a_mistake_gets_one_message(kafka, flags, status, said):
    outcome = ebbmine("run", f"--broker={kafka}", *flags)
    assert outcome.status == status
    assert [said in line for line in outcome.errors.splitlines()] == [True]


def test_no_broker_gets_one_message(refusing_address):
    outcome = ebbmine("run", f"--broker={refusing_address}", "--topic=any")
    assert outcome.status == 1
    assert ["refuses connections" in line for line in outcome.errors.splitlines()] == [True]


def test_a_missing_topic_setting_is_named_before_any_broker_is_tried(refusing_address):
    outcome = ebbmine("run", f"--broker={refusing_address}")
    assert (outcome.status, "--topic is needed" in outcome.errors) == (2, True)
