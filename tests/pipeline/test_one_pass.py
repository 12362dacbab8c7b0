"""Conditions, stretches and views over files and in Python."""

import csv
import io
import json
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import combinations

import pandas as pd
import pyarrow.parquet
import pytest
from command_line import ebbmine

from ebbmine import InputError, SettingsError, WindowMiner, mine

START, HOUR = 1_700_000_000, 3600
ORDERS = ["--id-field", "order", "--items-field", "sku"]
PAIRS = {"min_count": 1, "kind": "all", "max_size": 2}


@pytest.fixture(scope="module")
def lines():
    rng = random.Random(1)
    return [
        {"order": order, "sku": sku, "qty": rng.choice([-1, 1, 10]), "store": store, "at": at}
        for order in range(300)
        for store, at in [(rng.choice("NS"), START + order * HOUR)]
        for sku in rng.sample("abcdef", 3)
    ]


@pytest.fixture
def file(lines, tmp_path):
    pd.DataFrame(lines).to_csv(path := tmp_path / "lines.csv", index=False)
    return path


def baskets_of(lines):
    baskets = defaultdict(set)
    for line in lines:
        baskets[line["order"]].add(line["sku"])
    return list(baskets.values())


def naive(baskets):
    pairs = (each for b in baskets for size in (1, 2) for each in combinations(sorted(b), size))
    return len(baskets), Counter(pairs)


def found(report):
    return report.total, {each.items: each.count for each in report.itemsets}


@pytest.mark.parametrize(
    ("settings", "keeps"),
    [
        ({"where": "qty>0"}, lambda line: line["qty"] > 0),
        ({"where": ["qty>2", "sku!=a"]}, lambda line: line["qty"] > 2 and line["sku"] != "a"),
        ({"where": "!a"}, lambda line: line["sku"] != "a"),
        ({"where": "order=13..21"}, lambda line: 13 <= line["order"] <= 21),
        ({"where": "order!=13..21"}, lambda line: not 13 <= line["order"] <= 21),
        ({"from_": START + 9 * HOUR}, lambda line: line["order"] >= 9),
        ({"from": START + HOUR, "to": START + 9 * HOUR}, lambda line: 1 <= line["order"] < 9),
        ({"last": "10h"}, lambda line: line["order"] >= 290),
        ({"last": 7}, lambda line: line["order"] >= 293),
        # The stream's time is that of all its records, and not only of the chosen.
        ({"last": "20h", "where": "order<290"}, lambda line: 280 <= line["order"] < 290),
    ],
)
def test_files_and_frames_give_the_answer_for_the_chosen_lines(lines, file, settings, keeps):
    reading = {"id_field": "order", "items_field": "sku", "time_field": "at"}
    for data in (file, lines, pd.DataFrame(lines)):
        report = mine(data, **reading, **PAIRS, **settings)
        assert found(report) == naive(baskets_of(filter(keeps, lines)))


def test_a_stream_chooses_lines_and_takes_last_as_its_window(lines):
    miner = WindowMiner(
        id_field="order", items_field="sku", where="qty>0", last=50, slide=1, **PAIRS
    )
    miner.update(lines)
    assert found(miner.report()) == naive(baskets_of(x for x in lines if x["qty"] > 0)[-50:])


@pytest.mark.parametrize("place", [0, 5, 150, 299])
def test_a_mistyped_date_does_not_set_the_end_of_last(place, caplog):
    times = [START + row * HOUR for row in range(300)]
    times[place] += 500 * 24 * HOUR
    report = mine([[row] for row in range(300)], times, last="3h", min_count=1)
    end = 299 if place == 299 else 300
    assert {each.items[0] for each in report.itemsets} == set(map(str, range(end - 3, end)))
    assert "1 set aside" in caplog.text


@pytest.mark.parametrize("last", ["20", "40h"])
def test_last_is_the_same_however_little_is_held(lines, file, monkeypatch, last):
    monkeypatch.setattr("ebbmine.pipeline.stretches._HELD_BEFORE_TRIMMING", 8)
    monkeypatch.setattr("ebbmine.pipeline.reading.files.source.CHUNK_SIZE", 256)
    monkeypatch.setattr("ebbmine.pipeline.reading.files.lines.SMALLEST_BLOCK", 128)
    flags = f"--fields sku --group-by store --time-field at --last {last} --min-count 1"
    events = ebbmine("mine", file, *flags.split(), "--format", "jsonl").events
    assert [event["group"] for event in events] == ["N", "S"]
    for event in events:
        own = [line for line in lines if line["store"] == event["group"]]
        own = own[-20:] if last == "20" else [line for line in own if line["order"] >= 260]
        expected = Counter(f"sku={line['sku']}" for line in own)
        assert {each["items"][0]: each["count"] for each in event["itemsets"]} == expected


VIEWS = {
    "day": {"window": "1d", "slide": "12h"},
    "week": {"window": "7d", "slide": "12h"},
    "stores": {"window": "2d", "slide": "1d", "group-by": "store", "where": "qty>0"},
    "fading": {"half-life": 50, "where": "store=N"},
    "lately": {"last": "3d", "where": "qty<0"},
    "all": {},
}


def config_of(folder, views):
    tables = (
        f"[view.{view}]\n" + "".join(f"{key} = {json.dumps(each)}\n" for key, each in table.items())
        for view, table in views.items()
    )
    (path := folder / "views.toml").write_text("".join(tables))
    return ["--config", path]


@pytest.mark.parametrize("reading", [ORDERS, ["--fields", "*"]], ids=["lines", "attributes"])
def test_each_view_reports_as_a_run_of_its_own(file, tmp_path, reading):
    command = ["mine", file, *reading, "--time-field", "at", "--format", "jsonl"]
    together = ebbmine(*command, *config_of(tmp_path, VIEWS)).events
    for view, table in VIEWS.items():
        alone = ebbmine(*command, *(f"--{key}={each}" for key, each in table.items())).events
        renamed = [e | {"view": view, "id": view + e["id"].removeprefix(e["view"])} for e in alone]
        assert renamed
        assert [each for each in together if each["view"] == view] == renamed


def test_every_format_tells_the_views_apart(file, tmp_path):
    command = ["mine", file, *ORDERS, "--time-field", "at", *config_of(tmp_path, VIEWS), "--format"]
    events = ebbmine(*command, "jsonl").events
    expected = Counter(event["view"] for event in events for _ in event["itemsets"])
    rows = csv.DictReader(io.StringIO(ebbmine(*command, "csv").text))
    assert Counter(row["view"] for row in rows) == expected
    table = pyarrow.parquet.read_table(io.BytesIO(ebbmine(*command, "parquet").output))
    assert Counter(table["view"].to_pylist()) == expected
    headings = [line for line in ebbmine(*command, "table").text.split("\n") if "View" in line]
    assert headings == [f"View {view}" for view in VIEWS]


def test_views_with_unlike_rows_share_a_table_but_no_csv(file, tmp_path):
    command = ["mine", file, *ORDERS, *config_of(tmp_path, {"a": {}, "b": {"rules": True}})]
    assert (
        "view a gives itemsets and view b gives rules" in ebbmine(*command, "--format=csv").errors
    )
    first, second = ebbmine(*command, "--min-lift", 0).text.split("View b")
    assert ("=>" in first, "=>" in second) == (False, True)


def test_a_view_cannot_group_by_an_unknown_field(file, tmp_path):
    views = config_of(tmp_path, {"a": {}, "b": {"group-by": "shop"}})
    status, output, errors = ebbmine("mine", file, *ORDERS, *views)
    assert (status, output) == (2, b"")
    assert "'shop'. The fields are: order, sku, qty, store, at" in errors


@pytest.mark.parametrize("flag", ["--last=1h", "--from=2024-01-01", "--to=0", "--time-zone=UTC"])
def test_a_stretch_needs_times(file, flag):
    assert "--time-field" in ebbmine("mine", file, *ORDERS, flag).errors
    with pytest.raises(InputError, match="needs each transaction's time"):
        mine([["a"]], **dict([flag[2:].split("=")]))


@pytest.mark.parametrize("setting", ["where", "target"])
def test_a_blank_condition_is_refused_and_never_met_by_nothing(setting):
    with pytest.raises(SettingsError, match="must be an item, or a condition"):
        mine([["a"]], **{setting: " "})


def test_from_is_given_once():
    with pytest.raises(SettingsError, match="from is given twice"):
        mine([], from_=datetime.now(UTC), **{"from": 0})


def test_files_out_of_order_are_sorted_as_one_is(lines, file, tmp_path):
    for name, part in {"early": lines[:450], "late": lines[450:]}.items():
        pd.DataFrame(part).to_csv(tmp_path / f"{name}.csv", index=False)
    flags = ["--fields", "sku", "--time-field", "at", "--window", "1d", "--format", "jsonl"]
    expected = ebbmine("mine", file, *flags).events
    for names in (["early", "late"], ["late", "early"]):
        outcome = ebbmine("mine", *(tmp_path / f"{name}.csv" for name in names), *flags)
        assert outcome.events == expected
        assert ("sorted" in outcome.errors) == (names[0] == "late")


def test_a_count_of_the_last_follows_weights_and_corrections():
    rows = [{"k": k, "items": [item], "n": 3} for k, item in zip("12343", "abcde", strict=True)]
    report = mine(rows, weight_field="n", key_field="k", last=7, min_count=1)
    assert found(report) == (7, {("b",): 1, ("d",): 3, ("e",): 3})


def test_a_target_on_a_views_own_groups_has_its_hits_beside_other_views(tmp_path):
    (tmp_path / "rows.csv").write_text("region,os\n" + "eu,ios\neu,mac\nus,ios\n" * 4)
    views = '[view.own]\ngroup-by = "region"\ntarget = ["region=eu"]\n[view.whole]\n'
    (tmp_path / "views.toml").write_text(f'fields = "*"\n{views}')
    told = ebbmine("mine", tmp_path / "rows.csv", "--config", tmp_path / "views.toml").text
    assert "region=eu is in 8 of 8" in told
    assert "region=eu is in 0 of 4" in told


@pytest.mark.parametrize(
    "reading",
    [
        ["--fields=*", "--target=ms>p50", "--per=shop"],
        ["--fields=*", "--target=shop>1"],
        ["--fields=*", "--bins=shop=2"],
        ["--fields=*", "--last=9"],
        ["--one-hot"],
    ],
)
def test_a_view_with_groups_answers_beside_one_without_as_it_does_alone(tmp_path, reading):
    (file := tmp_path / "rows.csv").write_text("Shop,ms,tea\n" + "1,1,1\n1,0,1\n2,3,0\n2,9,1\n" * 6)
    (config := tmp_path / "views.toml").write_text('[view.window]\ngroup-by = "shop"\n[view.all]')
    flags = "mine", file, *reading, "--format=jsonl", "--min-count=1", "--kind=all"
    beside = [it for it in ebbmine(*flags, "--config", config).events if it["view"] == "window"]
    assert beside == ebbmine(*flags, "--group-by=shop").events
    assert {each["group"] for each in beside} == {"1", "2"}
