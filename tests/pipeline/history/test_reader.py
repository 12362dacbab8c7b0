"""An index answers as `mine` does on the same rows, and never passes a gap off as empty."""

import json
import os
import random
from collections import Counter
from pathlib import Path

import pytest
from command_line import ebbmine
from driver import SOURCE, Driver
from indexes import as_flags, index_of, ingest_with_repeats, inquire
from orders import START, envelope, history, standing

from ebbmine import MemoryBudgetError, SettingsError
from ebbmine.models.data.quantities import iso_time
from ebbmine.models.index import column_index
from ebbmine.pipeline.history import asking
from ebbmine.pipeline.history.manifest import Folder
from ebbmine.pipeline.history.reader import NotIndexedError
from ebbmine.pipeline.history.writer import IndexWriter

SECONDS = 600
REQUESTS = {"fields": "os,tags,error,status,size,zone", "time_field": "at"}
VARIANTS = {
    "weighted": {"weight_field": "times", "fields": "*"},
    "valued": {"value_field": "times"},
}
ORDERS = {"items_field": "lines.sku", "time_field": "at"}
LINES = {"items_field": "sku", "id_field": "order", "time_field": "at", "session_gap": "30m"}


def requests(rng, size=1200):
    """A tenth are late. Some fields are missing, rare, numeric or have several values."""
    for number in range(size):
        os, late = rng.choice(["ios", "web", "tv"]), rng.randrange(90) * (rng.random() < 0.1)
        fails = rng.random() < (0.6 if os == "tv" and number > size / 2 else 0.04)
        record = {"at": START + max(number * SECONDS // size - late, 0), "store": rng.choice("xy")}
        record |= {"os": os, "status": 500 if fails else 200, "size": rng.randrange(40)}
        record |= {"tags": rng.sample("abc", rng.randrange(3)), "ms": rng.randrange(900)}
        record |= {"times": rng.randrange(4), "zone": rng.choice(["eu", "us"])}
        yield {name: it for name, it in record.items() if name != "os" or rng.random() < 0.9} | (
            {"error": "timeout"} if rng.random() < 0.03 else {}
        )


def scenario(kind, rng):
    """The messages, the records that stand, and the settings of mine and of the pipeline."""
    if kind == "orders":
        events = history(rng.randrange(100), 900)
        messages = [envelope(*each) for each in events]
        return messages, standing(events), ORDERS, {"key_field": "id", "keep_field": "status"}
    records = list(requests(rng))
    if kind == "lines":
        records = [
            it | {"order": n // 3, "sku": rng.choice("abcde")} for n, it in enumerate(records)
        ]
        return records, records, LINES, {"keep_field": "status"}
    reading = REQUESTS | VARIANTS.get(kind, {})
    return records, records, reading, {} if kind == "weighted" else {"keep_field": "ms"}


def question(kind, rng):
    start = START + rng.randrange(100, 400)
    stretch = rng.choice([{}, {"last": "3m"}, {"from": start, "to": start + 120}, {"from": start}])
    stretch = {} if kind == "lines" else stretch
    wheres, targets = ["store=x", "store!=x"], ["status=cancelled"]
    if kind != "orders":
        wheres, targets = [*wheres, "status<500"], ["status>=500"]
    if kind in ("requests", "weighted"):
        wheres += ["os!=ios", "ms<300", "tags=a", "size=5..30", "!error=timeout", "os~t*"]
        targets += ["ms>p90", "status=500", "os!=tv"]
    asked = {"min_count": 3, "where": rng.sample(wheres, rng.randrange(2)), **stretch}
    asked |= rng.choice(
        [
            {},
            {},
            {"group_by": "store"},
            {"group_by": "status" if kind in ("orders", "lines") else "zone"},
        ]
    )
    asked |= rng.choice([{}, {"rules": True}, {"target": rng.choice(targets)}, {"kind": "maximal"}])
    others = [{}, {"against": "store=y"}, {"window": "2m", "slide": "1m"}, {"exclude": "tags=*"}]
    others += [{"against": "2m"}, {"against": f"{START}..{start + 30}"}] * bool(stretch)
    others += [{"include": "os=web"}, {"max_size": 2, "top": 9}, {"recommend": True}]
    return asked | rng.choice(others) | ({"rank": "value"} if kind == "valued" else {})


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize("kind", ["requests", "weighted", "valued", "orders", "lines"])
def test_each_answer_equals_that_of_mine_on_the_same_rows(kind, partitions, tmp_path, monkeypatch):
    monkeypatch.setattr(column_index, "_JOINED", 0)  # So few rows would be mined as rows.
    rng, file = random.Random(f"{kind}{partitions}"), tmp_path / "rows.jsonl"
    messages, records, reading, running = scenario(kind, rng)
    driver = Driver(1, partitions, group_by="store", **reading, **running)
    index = index_of(ingest_with_repeats(driver, messages, 150), partitions)
    file.write_text("\n".join(map(json.dumps, records)))
    assert len(index.manifest.row_groups) > 2
    for _ in range(3 if kind in ("lines", "valued") else 9):
        asked = question(kind, rng)
        flags = as_flags(reading | asked | {"sort": [True] * ("window" in asked)})
        expected = ebbmine("mine", file, "--format=jsonl", *flags)
        assert inquire(index, **asked)["events"] == expected.events, asked


@pytest.mark.parametrize(
    "asked",
    [
        {"group_by": "status", "target": "status>=500"},
        {"group_by": "zone,status", "target": "size>p50", "per": "zone"},
        {"group_by": "error", "last": "1m"},
        {"group_by": "os,store", "last": "1m", "against": "1m", "target": "os=tv"},
    ],
)
def test_new_groups_are_as_the_reader_would_have_made_them(records, asked, tmp_path):
    records += [{"at": START + SECONDS + n, "store": "x", "status": 200} for n in range(200)]
    reading, file = {"fields": "*", "time_field": "at"}, tmp_path / "rows.jsonl"
    index = index_of(ingest_with_repeats(Driver(group_by="store", **reading), records, 700))
    file.write_text("\n".join(map(json.dumps, records)))
    expected = ebbmine("mine", file, "--format=jsonl", *as_flags(reading | asked)).events
    assert any(each.get("total") for each in expected)
    assert inquire(index, **asked)["events"] == expected


@pytest.mark.parametrize("kind", ["lines", "orders"])
def test_holding_keeps_baskets_whole(kind):
    messages, _, reading, running = scenario(kind, random.Random(0))
    index = index_of(ingest_with_repeats(Driver(**reading, **running), messages, 150))

    def counts(**asked):
        (event,) = inquire(index, min_count=1, kind="all", **asked)["events"]
        return {tuple(each["items"]): each["count"] for each in event["itemsets"]}

    everything = counts()
    one, other = next(items for items in everything if len(items) == 2)
    both = everything[one, other]
    assert counts(holding=[one])[other,] == both
    assert counts(holding=[f"!{one}"])[other,] == everything[other,] - both


@pytest.fixture
def records():
    return list(requests(random.Random(0)))


@pytest.fixture
def index(records):
    return index_of(ingest_with_repeats(Driver(**REQUESTS, keep_field="ms"), records, 150))


def test_a_trend_and_examples_equal_a_plain_count(index, records):
    asked = {"from": START + 100, "to": START + 700, "where": ["os!=ios"], "item": ["ms<450"]}
    own = [(n, it) for n, it in enumerate(records) if it["at"] >= START + 100]
    own = [(n, it) for n, it in own if it.get("os") != "ios"]
    trend = inquire(index, "trend", **asked, target="status>=500", buckets=6)
    assert (trend["step_ms"], len(trend["buckets"])) == (100_000, 5)
    assert trend["covers"]["end"] == iso_time((START + SECONDS - 1) * 1000 + 1)
    for number, bucket in enumerate(trend["buckets"], 1):
        total = [it for _, it in own if (it["at"] - START) // 100 == number]
        met = [it["status"] for it in total if it["ms"] < 450]
        start = iso_time((START + 100 * number) * 1000)
        assert [*bucket.values()] == [start, len(total), len(met), met.count(500)]

    rounded = inquire(index, "trend", **asked, holding=["!status=500"], bucket="7m")["buckets"]
    steps = Counter(it["at"] // 420 * 420 for _, it in own if it["status"] != 500)
    expected = {iso_time(start * 1000): total for start, total in steps.items()}
    assert {each["start"]: each["total"] for each in rounded if each["total"]} == expected

    newest = sorted(((it["at"], n) for n, it in own if it["ms"] < 450), reverse=True)[:200]
    examples = inquire(index, "examples", 200, **asked)["examples"]
    assert [each["offset"] for each in examples] == [n for _, n in newest]
    assert all(f"size={records[it['offset']]['size']}" in it["items"] for it in examples)


@pytest.mark.parametrize("more", [{}, {"window": "10m", "slide": "10m"}, {"group_by": "os"}])
def test_examples_are_the_offsets_of_messages_that_hold_both_sides(index, records, more):
    events = inquire(index, target="status=500", examples=3, **{"from": START + 300}, **more)[
        "events"
    ]
    rules = [rule for event in events for rule in event.get("rules", ())]
    assert rules
    for rule in rules:
        assert len(rule["examples"]) == 3
        for example in rule["examples"]:
            record = records[example.pop("offset")]
            assert example == {"topic": SOURCE, "partition": 0}
            assert (record["status"], record["at"] >= START + 300) == (500, True)
            assert ("os=tv" in rule["antecedent"]) <= (record.get("os") == "tv")


def test_what_has_left_the_index_or_has_yet_to_come_is_refused(index):
    manifest = index.manifest
    manifest.reached = (START + 300) * 1000
    assert inquire(index, **{"from": START + 200})["covers"]["end"] == iso_time(manifest.reached)
    with pytest.raises(NotIndexedError):
        inquire(index, **{"from": START + 300})

    most = sum(each.bytes for each in manifest.row_groups) * 3 // 4
    assert IndexWriter(manifest, {}).drop(lambda zone: False, most)
    assert 0 < sum(each.bytes for each in manifest.row_groups) <= most
    with pytest.raises(SettingsError, match="has expired"):
        inquire(index, **{"from": START + 1})
    with pytest.raises(SettingsError, match="--keep-field store"):
        inquire(index, where="store=x")
    with pytest.raises(MemoryBudgetError):
        inquire(index, max_memory="64KiB", min_count=1, kind="all")


def test_columns_that_would_pass_the_budget_are_mined_as_rows(index, monkeypatch):
    asked = {"target": "status>=500", "where": "os!=ios", "last": "3m", "against": "2m"}
    by_columns = inquire(index, **asked)
    monkeypatch.setattr(asking, "_BYTES_A_ROW", 2**30)
    assert inquire(index, **asked) == by_columns


def test_a_question_holds_no_descriptor_for_each_row_group(tmp_path):
    folder = Folder(tmp_path)
    folder["group"] = b"rows"
    opened = [folder["group"] for _ in range(200)]
    assert set(map(bytes, opened)) == {b"rows"}
    held = (os.path.realpath(each) for each in Path("/dev/fd").iterdir())
    assert str(tmp_path / "group") not in held
