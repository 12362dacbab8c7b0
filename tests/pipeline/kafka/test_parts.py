import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from published import change_event, encoded, itemsets_event, rules_event

from ebbmine.pipeline.kafka import parts
from ebbmine.pipeline.kafka.parts import PartJoiner


def cut(event, field="itemsets"):
    entries = event[field]
    return [
        event | {field: [entry], "part": number, "parts": len(entries)}
        for number, entry in enumerate(entries, 1)
    ]


def join(messages):
    joiner = PartJoiner()
    events = [joiner.add(encoded(message)) for message in messages]
    return [msgspec.json.decode(msgspec.json.encode(event)) for event in events if event]


@given(st.lists(st.integers(1, 4), min_size=1, max_size=6), st.data())
def test_a_stream_that_crashes_and_replays_gives_each_report_once_and_whole(sizes, data):
    reports = [
        itemsets_event({f"item{n}": 50 - n for n in range(size)}, seq=seq)
        for seq, size in enumerate(sizes, 1)
    ]
    messages, checkpoint = [], 0
    for _ in range(data.draw(st.integers(0, 4))):
        to_send = [part for report in reports[checkpoint:] for part in cut(report)]
        sent = to_send[: data.draw(st.integers(0, len(to_send)))]
        messages += sent
        checkpoint += data.draw(st.integers(0, sum(m["part"] == m["parts"] for m in sent)))
    messages += [part for report in reports[checkpoint:] for part in cut(report)]
    assert join(messages) == reports


def test_itemsets_rules_and_changes_of_one_id_are_kept_apart():
    itemsets, rules = itemsets_event({"a": 9, "b": 8}), rules_event("a", "b")
    rules["rules"] += rules_event("b", "a")["rules"]
    changes = [change_event("a", part=1, parts=2), change_event("b", part=2, parts=2)]
    mixed = zip(cut(itemsets), cut(rules, "rules"), changes, strict=True)
    messages = [message for three in mixed for message in three]
    assert join(messages * 2) == [changes[0], itemsets, rules, changes[1]]


def test_a_report_whose_first_part_was_missed_is_not_given():
    assert join(cut(itemsets_event({"a": 9, "b": 8, "c": 7}))[1:]) == []


def test_an_id_that_returns_with_other_content_is_news_and_is_not_mixed_with_the_old():
    old, new = itemsets_event({"a": 9, "b": 8, "c": 7}), itemsets_event({"x": 9, "y": 8, "z": 7})
    assert join(cut(old) + cut(new)) == [old, new]
    assert join(cut(old)[:2] + cut(new)) == [new]
    assert join(cut(old)[1:] + cut(new)) == [new]


@pytest.mark.parametrize(
    "message", [b"{", b"[]", b'{"type":"other"}', encoded(itemsets_event({}, part=3, parts=2))]
)
def test_a_foreign_message_is_a_value_error(message):
    with pytest.raises(ValueError, match=r"truncated|Expected|Invalid|part 3 of 2"):
        PartJoiner().add(message)


def test_memory_is_bounded_by_forgetting_the_oldest(monkeypatch):
    monkeypatch.setattr(parts, "REMEMBERED_EVENTS", 2)
    a, b, c = (itemsets_event({"a": 1}, seq=seq) for seq in (1, 2, 3))
    assert join([a, b, c, c, a]) == [a, b, c, a]
