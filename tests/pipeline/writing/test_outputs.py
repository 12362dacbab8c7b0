"""Rules and changes as `mine` writes them."""

import csv
import io
import json
from operator import itemgetter

import pyarrow.parquet as pq
import pytest
from command_line import ebbmine
from streams import drifting

from ebbmine import Rule, WindowMiner, mine
from ebbmine.pipeline.kafka.parts import PartJoiner
from ebbmine.pipeline.writing.events import encode_events

ODD = "=cmd\x1b[2J"
BASKETS = [["a"], ["b"], ["c"], ["a", "b"]] * 150 + [["x", ODD], ["a"], ["y", "z"], ["b"]] * 100
SLIDING = "--window", 600, "--slide", 200


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "baskets.jsonl"
    path.write_text("\n".join(map(json.dumps, BASKETS)))
    return path


def rows(outcome, form):
    assert outcome.status == 0, outcome.errors
    if form == "parquet":
        return pq.read_table(io.BytesIO(outcome.output)).to_pylist()
    read = csv.DictReader(io.StringIO(outcome.text))
    lists = "items", "antecedent", "consequent"
    return [row | {name: json.loads(row[name]) for name in lists if name in row} for row in read]


def test_the_rules_event_has_every_measure_and_null_for_infinity(file):
    itemsets, event = ebbmine("mine", file, "--rules", "--format", "jsonl").events
    assert (event["type"], event["id"], event["target"]) == ("rules", itemsets["id"], None)
    wanted = [
        json.dumps(each._asdict()).replace("Infinity", "null") for each in mine(BASKETS).rules()
    ]
    assert [it | dict.fromkeys(Rule._field_defaults) for it in event["rules"]] == list(
        map(json.loads, wanted)
    )
    assert event["rules"][0]["conviction"] is None


def test_a_slides_changes_are_the_parts_of_its_id(file):
    events = ebbmine("mine", file, *SLIDING, "--changes", "--format", "jsonl").events
    changes = [each for each in events if each["type"] == "change"]
    assert {(each["id"], each["parts"]) for each in changes} == {("window//800", len(changes))}
    assert [each["part"] for each in changes] == list(range(1, len(changes) + 1))
    wanted = {"change": "appeared", "items": [ODD, "x"], "support": 0.25, "baseline": 0}
    assert any(wanted.items() <= each.items() for each in changes)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_table_holds_the_rules_or_the_changes(file, form):
    found = rows(ebbmine("mine", file, "--rules", "--format", form), form)
    assert [(each["antecedent"], float(each["lift"])) for each in found] == [
        (list(each.antecedent), each.lift) for each in mine(BASKETS).rules()
    ]
    (cause,) = rows(ebbmine("mine", file, "--target", "x", "--format", form), form)
    assert (cause["antecedent"], cause["leading"]) == ([ODD], True if form == "parquet" else "true")
    changes = rows(ebbmine("mine", file, *SLIDING, "--changes", "--format", form), form)
    assert ("appeared", ["y", "z"]) in [(each["change"], each["items"]) for each in changes]
    both = ebbmine("mine", file, *SLIDING, "--changes", "--rules", "--format", form)
    assert (both.status, both.output) == (2, b"")


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        (["--rules"], "100   10.00%     100.00%  10.00  y => z"),
        (["--rules", "--min-lift", 20], "No rule reaches a support of 1%, a confidence of 0.1 and"),
        (["--target", "x"], "x is in 100 of 1,000: 10.00%"),
        (["--target", "X"], "X is in too few transactions, or in none"),
        (["--target", "a", "--min-lift", 0], "Nothing explains it beyond chance"),
        ([*SLIDING, "--changes"], "appeared      0%  25.00%  y + z"),
        (["--window", 1000, "--changes"], "No change stands out"),
    ],
)
def test_the_terminal_gets_an_answer_or_the_reason_for_none(file, flags, wanted):
    text = ebbmine("mine", file, *flags).text
    assert wanted in text
    assert "\x1b" not in text


def test_rules_are_cut_into_parts_that_join_again():
    miner = WindowMiner(window=500, slide=500, rules=True)
    (report,) = miner.update(drifting(0, 500, items=10))

    def joined(max_bytes):
        joiner, events = PartJoiner(), encode_events(report, miner.settings, max_bytes)
        assert max(len(each.payload) for each in events) <= max_bytes
        return [event for each in events if (event := joiner.add(each.payload))], len(events)

    (cut, parts), (whole, two) = joined(2000), joined(10**9)
    assert cut == whole
    assert parts > 10 > two == 2


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--max-size", 3, "--kind", "maximal"),
        ("--min-size", 3, "--include", "i1", "--top", 4),
        ("--window", 1000, "--slide", 500, "--search", "genetic"),
        ("--half-life", 500),
    ],
    ids=str,
)
def test_a_targets_rules_are_the_same_where_no_itemsets_are_shown(tmp_path, flags):
    path = tmp_path / "baskets.jsonl"
    path.write_text("\n".join(map(json.dumps, drifting(0, 5000, items=12, length=6))))
    asked = "mine", path, "--target", "i2", *flags, "--format"
    events = ebbmine(*asked, "jsonl").events
    wanted = [rule for event in events if event["type"] == "rules" for rule in event["rules"]]
    found = rows(ebbmine(*asked, "parquet"), "parquet")
    assert max(len(rule["antecedent"]) for rule in wanted) > 1
    measures = itemgetter("antecedent", "count", "confidence", "p_value")
    assert list(map(measures, found)) == list(map(measures, wanted))


def test_a_targets_table_does_not_wait_for_a_search_of_all_itemsets(file, monkeypatch):
    monkeypatch.setattr("ebbmine.models.report.find_itemsets", None)
    for form in ("table", "csv"):
        assert "z" in ebbmine("mine", file, "--target", "z", "--format", form).text


@pytest.mark.parametrize("form", ["table", "csv", "parquet"])
@pytest.mark.parametrize("asked", [["--kind", "all"], ["--rules", "--max-itemsets", 9]])
def test_a_list_that_the_budget_cut_to_nothing_says_so(tmp_path, form, asked):
    (file := tmp_path / "one.jsonl").write_text(json.dumps([f"i{item}" for item in range(35)]))
    outcome = ebbmine("mine", file, "--min-count", 1, "--format", form, *asked)
    said = outcome.text if form == "table" else outcome.errors
    assert "the budget cut the list" in said
    assert "reaches" not in said
