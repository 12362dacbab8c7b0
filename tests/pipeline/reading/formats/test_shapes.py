"""Reading JSON by its shapes gives what reading each record gives, or nothing."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbmine.pipeline.reading.extraction import extract
from ebbmine.pipeline.reading.formats.nested import from_payloads
from ebbmine.pipeline.reading.formats.shapes import read_by_shape
from ebbmine.pipeline.reading.settings import ReadingSettings

SETTINGS = [
    ReadingSettings(**each)
    for each in [
        {"fields": "*"},
        {"fields": "a,b.a", "group_by": "items"},
        {"items_field": "a.b", "id_field": "b"},
        {"keep_field": "A", "weight_field": "b"},
        {"items_field": "a.a", "value_field": "a.b"},
    ]
]
KEYS = st.sampled_from(["a", "b", "A", "a.b", "items", "", "%d", 'q":', "é", "op", "after"])
VALUES = st.sampled_from([None, True, False, 0, 1, 7, 7.0, -1e-3, "7", "c", "", "null", '\\":,'])
RECORDS = st.recursive(
    VALUES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8
)
STYLES = st.sampled_from([{}, {"indent": 1}, {"separators": ",:", "ensure_ascii": False}])
DAMAGE = [bytes([byte]) for byte in b'[]{}",:\\ 0n\x00\n\xff'] + [b"", b'"a":2,']


def told(records, reading):
    rows, lacking = extract(records, reading)
    items = [
        sorted(rows.names[code] for code in rows[at : at + 1].items) for at in range(len(rows))
    ]
    keys = [
        None if codes is None else [names[code] for code in codes]
        for codes, names in [(rows.groups, rows.group_names), (rows.ids, rows.id_names)]
    ]
    weights = None if rows.weights is None else rows.weights.tolist()
    return items, keys, weights, lacking, records.faults, records.operations, set(records.fields)


def agree(messages, reading):
    """Whether they were read by shape."""
    if quick := read_by_shape(messages, reading):
        assert told(quick, reading) == told(from_payloads(messages, reading), reading)
    return quick is not None


@settings(max_examples=300)
@given(st.lists(RECORDS, min_size=1, max_size=3), STYLES, st.sampled_from(SETTINGS))
def test_records_of_any_shape_are_read_alike(records, style, reading):
    messages = [json.dumps(each, **style).encode() for each in records] * 4
    general = from_payloads(messages, reading)
    assert agree(messages, reading) or general.faults or b'"op"' in b"".join(messages)


def test_damage_at_any_byte_is_read_alike_or_left_to_the_general_reader():
    whole = b'{"a": {"b": [1.5, "x\\"", null]}, "b" : true}'
    damaged = [
        whole[:at] + piece + whole[at + cut :]
        for at in range(len(whole))
        for piece in DAMAGE
        for cut in (0, 1)
    ]
    taken = sum(agree([whole, each] * 4, SETTINGS[0]) for each in damaged)
    assert 0 < taken < len(damaged) / 2


@pytest.mark.parametrize(
    "record",
    [
        {"op": "d", "before": {"a": 1}},
        {"payload": {"op": "c", "after": {"a": 1}}},
        {"schema": None, "payload": None},
        {"resourceLogs": []},
    ],
)
def test_formats_whose_values_say_how_to_read_them_are_left_to_the_general_reader(record):
    assert read_by_shape([json.dumps(record).encode()] * 8, SETTINGS[0]) is None
