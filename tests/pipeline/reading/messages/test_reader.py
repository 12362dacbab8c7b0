import json
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ebbmine.pipeline.reading.formats.scanning import scan_json
from ebbmine.pipeline.reading.messages.canonical import CANONICAL_HEADER
from ebbmine.pipeline.reading.messages.reader import MessageReader
from ebbmine.pipeline.reading.settings import ReadingSettings

NOW = 1_800_000_000_000


class Message(NamedTuple):
    value: bytes | None
    timestamp: int = NOW
    headers: tuple = ()
    key: bytes | None = None


def read(values, **settings):
    messages = [each if isinstance(each, Message) else Message(each) for each in values]
    return MessageReader(ReadingSettings(**settings)).read(messages, NOW)


def baskets(decoded):
    rows = map(decoded.transactions.basket, range(len(decoded.transactions)))
    return dict(zip(decoded.kept.tolist(), rows, strict=True))


def naive_basket(payload):
    """The items of a message with no settings, or None if it is bad."""
    try:
        value = json.loads(payload.decode())
    except ValueError:
        return None
    value = value.get("items") if isinstance(value, dict) else value
    if not isinstance(value, list) or any(isinstance(each, list | dict) for each in value):
        return None
    return {str(each).strip() for each in value if each is not None} - {""}


ITEMS = st.text(max_size=12) | st.integers(-(2**70), 2**70) | st.sampled_from(["a", " a", 7, "7"])
GOOD = st.builds(
    lambda items, wrap, options: json.dumps(wrap(items), **options).encode(),
    st.lists(ITEMS, max_size=6),
    st.sampled_from([list, lambda items: {"items": items}]),
    st.sampled_from([{}, {"indent": 1}, {"separators": ",:", "ensure_ascii": False}]),
)
PIECES = [*(bytes([byte]) for byte in b'[[]]{}"",,:\\ 0-7\xff\n'), b'"items"', b'"a"', b'["a"']
JUNK = st.lists(st.sampled_from(PIECES), max_size=7).map(b"".join)


@given(st.lists(GOOD, min_size=1, max_size=8))
def test_plain_baskets_take_the_fast_path_and_equal_the_oracle(payloads):
    assert scan_json(payloads, "items", bare=True) is not None
    assert baskets(read(payloads)) == dict(enumerate(map(naive_basket, payloads)))


@given(st.lists(GOOD | JUNK, max_size=4), GOOD, st.integers(0, 40))
def test_broken_messages_never_join_or_harm_their_neighbours(payloads, whole, cut):
    for fetch in (payloads, [*payloads, whole[:cut], whole[cut:]], [whole + whole]):
        expected = dict(enumerate(map(naive_basket, fetch)))
        decoded = read(fetch)
        assert baskets(decoded) == {at: each for at, each in expected.items() if each is not None}
        assert [at for at, _ in decoded.rejected] == [at for at in expected if expected[at] is None]


def test_the_fast_path_takes_more_distinct_items_than_its_first_table():
    rows = [[f"a long product name {row}-{n}" for n in range(100)] for row in range(500)]
    scanned = scan_json([json.dumps(row).encode() for row in rows * 2], None, bare=True)
    assert len(scanned.names) == 50_000
    assert [scanned.basket(row) for row in range(1000)] == list(map(set, rows * 2))


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"milk,bread", "JSON is malformed"),
        (b"", "truncated"),
        (b"[007]", "JSON is malformed"),
        (b"[NaN]", "JSON is malformed"),
        (b'["\xff"]', "UTF-8"),
        (b'{"items": ["a"], "note": "\xff"}', "UTF-8"),
        (b'"milk"', "must be a JSON array or object"),
        (b'{"items": "milk"}', "items must be an array"),
        (b'{"items": {"items": ["a"]}}', "items must be an array"),
        (b'{"sku": ["a"]}', "no field items"),
        (b'[["a"]]', "an item must be text or a number"),
        pytest.param(b"[" * 10**5 + b"]" * 10**5, "nested more than", id="deep"),
        pytest.param(b'["%b"]' % (b"a" * 10_001), "at most 10,000 characters", id="long"),
        pytest.param(json.dumps([*range(10_001)]).encode(), "max-basket", id="large"),
        (Message(b'{"items": ["a"]}', NOW + 3_600_001), "max-ahead"),
    ],
)
def test_a_bad_message_is_rejected_with_its_reason(payload, reason):
    decoded = read([b'{"items": ["x"]}', payload, b'{"items": ["y"]}'])
    assert baskets(decoded) == {0: {"x"}, 2: {"y"}}
    ((position, given_reason),) = decoded.rejected
    assert position == 1
    assert reason in given_reason


def test_a_field_nested_too_deep_is_rejected():
    payload = b'{"a":' * 40 + b"1" + b"}" * 40
    assert read([payload], fields="*").rejected == [(0, "nested more than 32 deep")]


@pytest.mark.parametrize("settings", [{}, {"time_field": "t", "group_by": "g", "id_field": "i"}])
@pytest.mark.parametrize("fetch", [[], [None], [None, None]])
def test_tombstones_are_neither_kept_nor_rejected(fetch, settings):
    decoded = read(fetch, **settings)
    assert (len(decoded.transactions), len(decoded.kept), decoded.rejected) == (0, 0, [])


@pytest.mark.parametrize("neighbour", [[], [b"broken"], [None]])
def test_times_groups_and_ids_do_not_depend_on_the_neighbours(neighbour):
    records = [
        {"sku": ["a", 1], "t": 5, "shop": 7, "user": "u", "more": {"x": 1}},
        {"sku": [], "t": "1970-01-01T00:00:06Z", "shop": " 7", "user": True},
        {"sku": ["b"], "t": 7, "shop": None, "user": "u"},
    ]
    fetch = [*(json.dumps(each).encode() for each in records), *neighbour]
    decoded = read(fetch, items_field="sku", time_field="t", group_by="shop", id_field="user")
    rows = decoded.transactions
    assert baskets(decoded) == {0: {"a", "1"}, 1: set()}
    assert rows.times.tolist() == [5000, 6000]
    assert [rows.group_names[code] for code in rows.groups] == ["7", "7"]
    assert [rows.id_names[code] for code in rows.ids] == ["u", "true"]
    assert decoded.rejected[0] == (2, "no shop")


def test_nested_fields_pass_through_arrays_in_any_letter_case():
    orders = [
        {"Order": {"lines": [{"SKU": "a"}, {"sku": 7}, {}]}},
        {"order": {"lines": []}},
        {"order": 1},
    ]
    decoded = read([json.dumps(each).encode() for each in orders], items_field="order.lines.sku")
    assert baskets(decoded) == {0: {"a", "7"}, 1: set()}
    assert decoded.rejected == [(2, "no field order.lines.sku")]


def test_finished_messages_are_whole_baskets_among_lines():
    finished = Message(b'{"items": ["a", "b"], "time": 5}', headers=(CANONICAL_HEADER,))
    decoded = read([finished, b'{"u": 1, "page": "x"}', finished], id_field="u", items_field="page")
    rows = decoded.transactions
    assert baskets(decoded) == {0: {"a", "b"}, 1: {"x"}, 2: {"a", "b"}}
    assert rows.times.tolist() == [5, NOW, 5]
    assert [rows.id_names[code] for code in rows.ids] == ["", "1", ""]
    assert read([finished], group_by="shop").rejected == [(0, "produce was not given --group-by")]


def test_a_run_that_rejects_everything_says_so_once_a_minute(caplog):
    reader = MessageReader(ReadingSettings(items_field="skus"))
    for now in (NOW, NOW + 1000, NOW + 61_000):
        reader.read([Message(b'{"sku": ["a"], "shop": 1}')], now)
    assert [record.levelname for record in caplog.records] == ["ERROR", "ERROR"]
    assert "no field skus. The messages have: sku, shop" in caplog.text


def test_a_field_that_no_message_has_is_pointed_out(caplog):
    read([b'{"os": "ios", "status": 500}'] * 100, fields="os,staus")
    assert "no message so far has staus" in caplog.text
