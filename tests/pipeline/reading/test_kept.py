import json
import random
from types import SimpleNamespace

import pandas as pd
import pytest
from command_line import ebbmine

from ebbmine import InputError, WindowMiner, mine
from ebbmine.models.data.conditions import parse_condition
from ebbmine.models.data.selection import Selection
from ebbmine.pipeline.commands.produce import _chosen
from ebbmine.pipeline.kafka.sender import _encode
from ebbmine.pipeline.reading.kept import without_kept
from ebbmine.pipeline.reading.messages.canonical import CANONICAL_HEADER
from ebbmine.pipeline.reading.messages.reader import MessageReader
from ebbmine.pipeline.reading.settings import ReadingSettings
from ebbmine.pipeline.settings import Settings
from ebbmine.pipeline.views import views_of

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


def from_messages(values, headers=(), conditions=(), **settings):
    messages = [SimpleNamespace(value=each, timestamp=1, headers=headers) for each in values]
    decoded = MessageReader(ReadingSettings(**settings), conditions).read(messages, 1)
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


@pytest.mark.parametrize(
    ("where", "meets"),
    [
        (["n>0"], lambda sku, n: n == "1"),
        (["n!=1"], lambda sku, n: n != "1"),
        (["n<1", "sku!=a"], lambda sku, n: n == "0" and sku != "a"),
    ],
)
def test_a_pipeline_chooses_among_the_lines_that_produce_has_joined(tmp_path, where, meets):
    rng = random.Random(3)
    orders = [
        [(sku, rng.choice(["0", "1", ""])) for sku in rng.sample("abcd", rng.randint(1, 3))]
        for _ in range(60)
    ]
    lines = [f"{at},{sku},{n}" for at, order in enumerate(orders) for sku, n in order]
    (path := tmp_path / "a.csv").write_text("\n".join(["id,sku,n", *lines]))
    settings = Settings(id_field="id", items_field="sku", view={"a": {}, "b": {"where": where}})
    views = views_of(settings)
    (batch,) = _chosen([str(path)], views)
    rows = from_messages(_encode(batch), [CANONICAL_HEADER], keep_field=views.reading.keep_field)
    assert rows_of(without_kept(rows)) == [[sku for sku, _ in order] for order in orders]
    chosen = Selection(views.questions["b"].where, None)(rows)
    expected = ([sku for sku, n in order if meets(sku, n)] for order in orders)
    assert rows_of(without_kept(chosen)) == list(filter(None, expected))


def test_a_topic_without_a_field_that_a_question_reads_is_pointed_out(caplog):
    conditions = list(map(parse_condition, ["store=1", "shop=1"]))
    from_messages([json.dumps(ORDERS[0]).encode()] * 100, (), conditions, keep_field="store,shop")
    assert "has shop, which a question reads. They have: items, Store" in caplog.text
