import json

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbmine import FadingMiner, WindowMiner
from ebbmine.pipeline.writing.events import encode_events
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
