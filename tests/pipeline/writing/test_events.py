import json

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from streams import drifting

from ebbmine import FadingMiner, WindowMiner, mine
from ebbmine.pipeline.writing import entries as writing
from ebbmine.pipeline.writing.events import encode_events
from ebbmine.pipeline.writing.json_text import json_bytes
from ebbmine.pipeline.writing.schema import AnyEvent

BASKETS = st.lists(st.lists(st.sampled_from(["a", 'é"\\\n', "\x9b", "c" * 40, "😀"])), max_size=20)


@settings(max_examples=50)
@given(BASKETS, st.booleans(), st.none() | st.integers(1, 900))
def test_the_parts_of_a_report_fit_and_hold_it_whole(baskets, fading, max_bytes):
    options = {"min_support": 0.05, "kind": "all"}
    miner = FadingMiner(half_life=7, **options) if fading else WindowMiner(**options)
    miner.update(baskets)
    report = miner.report()
    payloads = [event.payload for event in encode_events(report, miner.settings, max_bytes)]
    events = list(map(json.loads, payloads))

    entries = [entry for event in events for entry in event["itemsets"]]
    assert entries == [each._asdict() | {"items": list(each.items)} for each in report.itemsets]
    for number, (event, payload) in enumerate(zip(events, payloads, strict=True), 1):
        assert (event["id"], event["part"], event["parts"]) == (report.id, number, len(events))
        assert len(payload) <= (max_bytes or 2**30) or len(event["itemsets"]) <= 1
        assert msgspec.json.decode(payload, type=AnyEvent).total == report.total


def texts_of(entries):
    return [bytes(entries.between(at, at + 1)) for at in range(len(entries.ends) - 1)]


@pytest.mark.parametrize("size", [0, 1, 9000])
def test_entries_are_written_as_their_objects_would_be(monkeypatch, size):
    monkeypatch.setattr(writing, "VALUES_AT_ONCE", 1000)
    rng, names = np.random.default_rng(size), ["x" * length + "\n\x9b" for length in range(140)]
    items, starts = rng.integers(140, size=50, dtype=np.int32), rng.integers(45, size=size)
    lists = writing.NameLists("all", names, starts, starts + rng.integers(5, size=size), items)
    odd = [0.0, -0.0, np.nan, np.inf, 1e-300]
    columns = {
        "whole": rng.integers(-5, 6000, size),
        "share": rng.choice([*odd, *rng.random(6000)], size),
        "odd": np.ma.masked_invalid(rng.choice(odd, size)),
    }
    cells = zip(*(each.tolist() for each in columns.values()), strict=True)
    rows = [dict(zip(columns, each, strict=True)) for each in cells]
    assert texts_of(writing.entries_of(columns)) == list(map(json_bytes, rows))
    assert texts_of(writing.entries_of(columns, lists)) == [
        json_bytes({"all": [names[code] for code in items[start:end]]} | row)
        for start, end, row in zip(lists.starts, lists.ends, rows, strict=True)
    ]


@pytest.mark.parametrize("settings", [{"rules": True, "examples": 2}, {"target": "i1"}])
def test_a_rules_entry_has_the_fields_that_the_rule_has(settings):
    rules = mine(drifting(0, 200, items=9), min_count=3, **settings).rules()
    fields = [{name: it for name, it in each._asdict().items() if it is not None} for each in rules]
    assert texts_of(writing.rule_entries(rules)) == list(map(json_bytes, fields)) != []
