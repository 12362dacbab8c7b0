import json
from types import SimpleNamespace

import pandas as pd
import pytest
from command_line import ebbmine

from ebbmine import InputError, WindowMiner, mine
from ebbmine.pipeline.kafka.sender import _encode
from ebbmine.pipeline.reading.canonical import CANONICAL_HEADER
from ebbmine.pipeline.reading.messages import MessageReader
from ebbmine.pipeline.reading.settings import ReadingSettings

ORDERS = [
    {"items": ["a", "b"], "Store": 1},
    {"items": ["a"], "Store": 2},
    {"items": ["b"]},
    {"items": [], "Store": 1},
]
ROWS = [["a", "b", " store=1"], ["a", " store=2"], ["b"], [" store=1"]]


def rows_of(batch):
    return [
        [batch.names[code] for code in batch[at : at + 1].items if batch.names[code]]
        for at in range(len(batch))
    ]


def from_messages(values, headers=(), **settings):
    messages = [SimpleNamespace(value=each, timestamp=1, headers=headers) for each in values]
    decoded = MessageReader(ReadingSettings(**settings)).read(messages, 1)
    assert not decoded.rejected
    return decoded.transactions


@pytest.mark.parametrize("key", ["store", "Store"])
@pytest.mark.parametrize("count", [2, 4])
def test_a_kept_field_is_optional_and_comes_last(read_batches, any_block_size, key, count):
    lines = [json.dumps(each).replace("Store", key) for each in ORDERS[:count]]
    (batch,) = read_batches("\n".join([*lines, ""]), "a.jsonl", keep_field="store")
    assert rows_of(batch) == ROWS[:count]
    assert rows_of(from_messages(map(str.encode, lines), keep_field="store")) == ROWS[:count]


def test_produced_messages_carry_kept_fields(read_batches):
    (batch,) = read_batches(json.dumps(ORDERS), "a.json", keep_field="store")
    values, headers = list(_encode(batch)), [CANONICAL_HEADER]
    assert rows_of(from_messages(values, headers, keep_field="store")) == ROWS
    assert rows_of(from_messages(values, headers)) == [each["items"] for each in ORDERS]
    assert from_messages(values[:2], headers, group_by="Store").group_names == ["1", "2"]


@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_python_reads_a_field_that_is_not_mined(form):
    report = mine(form(ORDERS), where="store=1", min_count=1)
    assert (report.total, [each.items for each in report.itemsets]) == (2, [("a", "b")])
    for ask in (mine, lambda data, **settings: WindowMiner(**settings).update(data)):
        with pytest.raises(InputError, match=r"'shop'.*items, Store"):
            ask(form(ORDERS), where="shop=1")


def test_kept_values_are_no_items(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,sku,n\n1,a,5\n1,b,6\n2,,7\n")
    flags = "--id-field id --items-field sku --where n>0 --max-basket 2 --min-count 1"
    outcome = ebbmine("mine", path, *flags.split(), "--format", "jsonl")
    assert outcome.counts == {"a b": 1}
    assert "1 transactions with 2 items" in outcome.errors
    assert 'the first is ["a", "b"]' in outcome.errors
    assert "1 set aside: no sku" in outcome.errors


def test_a_condition_on_baskets_is_about_their_items(tmp_path):
    (path := tmp_path / "a.txt").write_text("size=L tea\nsize=S jam a<b\n")
    flags = ["mine", path, "--min-count", 1, "--format", "jsonl", "--where"]
    assert ebbmine(*flags, "size!=S").counts == {"size=L tea": 1}
    assert ebbmine(*flags, "a<b").counts == {"a<b jam size=S": 1}
    assert "no record has a field 'colour'" in ebbmine(*flags, "colour=red").errors


def test_a_one_hot_table_may_have_a_label_for_a_condition():
    frame = pd.DataFrame({"tea": [True, False, True], "jam": [True] * 3, "store": list("NNS")})
    assert mine(frame, where="store=N", min_count=1).counts.tolist() == [2, 1]
    assert mine(frame, where=["store=N", "tea=false"], min_count=1).itemsets[0] == (("jam",), 1, 1)
