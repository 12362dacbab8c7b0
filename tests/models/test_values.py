"""Values and ranks, against sums over the orders themselves."""

import json
import random

import pandas
import polars
import pytest
from command_line import ebbmine
from driver import Driver

from ebbmine import FadingMiner, InputError, SettingsError, WindowMiner, mine
from ebbmine.models import values
from ebbmine.pipeline.kafka.sender import _encode
from ebbmine.pipeline.reading.files.reader import read_files
from ebbmine.pipeline.reading.messages.canonical import CANONICAL_HEADER

START = 1_700_000_000_000
NESTED = {"items_field": "lines.sku", "fields": "lines.kind", "value_field": "lines.paid"}
FLAT = {"items_field": "sku", "fields": "kind", "value_field": "paid", "id_field": "id"}


def make_orders(size):
    rng = random.Random(size)
    return [
        {
            "id": number,
            "at": START + 1000 * number,
            "shop": rng.choice("ab"),
            "n": rng.randint(1, 3),
            "lines": [
                {
                    "sku": f"p{sku}",
                    "kind": sku // 3,
                    "paid": rng.choice([0.1, 0.2, -1.0, sku / 2, None]),
                }
                for sku in rng.choices(range(9), k=rng.randint(1, 5))
            ],
        }
        for number in range(size)
    ]


ORDERS = make_orders(150)
LINES = [order | line | {"lines": None} for order in ORDERS for line in order["lines"]]


def value_of(items, orders, weights=None):
    items, value = {each.removeprefix("lines.") for each in items}, 0
    for order, weight in zip(orders, weights or [1] * len(orders), strict=True):
        own = [({it["sku"], f"kind={it['kind']}"}, it.get("paid") or 0) for it in order["lines"]]
        if items <= set().union(*(held for held, _ in own)):
            value += weight * sum(paid for held, paid in own if held & items)
    return value


def assert_valued(itemsets, orders, weights=None):
    found = [(it["items"], it["value"]) if type(it) is dict else it[::3] for it in itemsets]
    assert len(found) > 3
    wanted = [value_of(items, orders, weights) for items, _ in found]
    assert [value for _, value in found] == pytest.approx(wanted, abs=1e-9)


def without_nulls(order):
    lines = [{key: it for key, it in line.items() if it is not None} for line in order["lines"]]
    return order | {"lines": lines}


@pytest.mark.parametrize(
    ("records", "settings"),
    [
        (ORDERS, NESTED),
        (list(map(without_nulls, ORDERS)), NESTED),
        (polars.DataFrame(ORDERS, infer_schema_length=None), NESTED),
        (pandas.DataFrame(LINES).sample(frac=1, random_state=0), FLAT),
        (LINES, FLAT | {"time_field": "at", "session_gap": "5s"}),
    ],
)
def test_a_value_is_the_sum_of_the_items_own_lines(records, settings, monkeypatch):
    monkeypatch.setattr(values, "_MOST_WORDS", 1)
    report = mine(records, **settings, kind="all")
    assert_valued(report.itemsets, ORDERS)
    assert_valued([((*it[0], *it[1]), 0, 0, it.value) for it in report.rules()], ORDERS)
    plain = mine(records, **settings | {"value_field": None}, kind="all")
    assert [each[:3] for each in report.itemsets] == plain.itemsets


def test_a_records_one_amount_counts_whole_and_exactly():
    records = [{"a": 1, "b": 1, "v": 0.1}, {"a": 1, "b": 2, "v": "0,2"}, {"a": 2, "b": 2}]
    report = mine(records, fields="*", value_field="v", min_count=2)
    assert [each[::3] for each in report.itemsets] == [(("a=1",), 0.3), (("b=2",), 0.2)]
    assert report.to_pandas()["value"].tolist() == report.to_arrow()["value"].to_pylist()
    explained = mine(records * 9, fields="*", value_field="v", target="b=1").rules()
    assert (explained[0].antecedent, explained[0].value) == (("a=1",), 0.9)


def test_values_follow_groups_weights_and_slides_through_saving(tmp_path):
    miner = WindowMiner(**NESTED, window=40, slide=10, group_by="shop", weight_field="n")
    reports = miner.update(ORDERS[:77])
    miner.save(tmp_path / "miner")
    reports += WindowMiner.load(tmp_path / "miner").update(ORDERS[77:])
    for report in reports[8::3]:
        written_out = [it for it in ORDERS for _ in range(it["n"]) if it["shop"] == report.group]
        assert_valued(report.itemsets, written_out[report.start : report.end])


def test_a_correction_may_only_swap_two_amounts():
    lines = [{"sku": "p0", "kind": 0, "paid": 5}, {"sku": "p8", "kind": 2, "paid": 70}]
    old = ORDERS[3] | {"lines": lines}
    new = old | {"lines": [lines[0] | {"paid": 70}, lines[1] | {"paid": 5}]}
    miner = WindowMiner(**NESTED, window="1h", slide="10s", time_field="at", key_field="id")
    miner.update([*ORDERS[:3], old, *ORDERS[4:], new])
    assert_valued(miner.report().itemsets, [*ORDERS[:3], new, *ORDERS[4:]])


def test_a_baselines_rows_have_no_value():
    report = mine(ORDERS, **NESTED, where="shop=a", against="shop=b")
    assert_valued(report.itemsets, [each for each in ORDERS if each["shop"] == "a"])


def test_values_fade_with_their_transactions():
    report = FadingMiner(**NESTED, half_life=50, every=30).update(ORDERS)[-1]
    assert_valued(report.itemsets, ORDERS, [2 ** (-age / 50) for age in range(149, -1, -1)])


def test_a_thinned_tree_keeps_to_its_budget_and_estimates_values():
    miner = FadingMiner(fields="a", value_field="v", half_life=10**9, max_memory="512KiB")
    miner.update([{"a": place % 2, "v": 2} for place in range(40_000)])
    report = miner.report()
    assert [each.value for each in report.itemsets] == pytest.approx([40_000] * 2, rel=0.15)


@pytest.mark.parametrize("rank", ["count", "value", "lift", "confidence"])
def test_top_keeps_the_first_by_rank(rank):
    whole, first = mine(ORDERS, **NESTED), mine(ORDERS, **NESTED, rank=rank, top=7)
    assert first.rules() == sorted(whole.rules(), key=lambda it: -getattr(it, rank))[:7]
    by = "value" if rank == "value" else "count"
    assert first.itemsets == sorted(whole.itemsets, key=lambda it: -getattr(it, by))[:7]


def test_what_cannot_be_valued_is_refused():
    with pytest.raises(SettingsError, match="rank value needs value-field"):
        mine([["a"]], rank="value")
    with pytest.raises(InputError, match="'much': v is an amount"):
        mine([{"items": ["a"], "v": "much"}], value_field="v")
    with pytest.raises(InputError, match="one for each of items"):
        mine([{"items": ["a", "b", "c"], "v": [1, 2]}], value_field="v")


def test_mine_writes_values_in_every_format(tmp_path):
    (path := tmp_path / "orders.jsonl").write_text("\n".join(map(json.dumps, ORDERS)))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in NESTED.items()]
    itemsets, rules = ebbmine("mine", path, *flags, "--rules", "--format=jsonl").events
    assert_valued(itemsets["itemsets"], ORDERS)
    sides = [it | {"items": it["antecedent"] + it["consequent"]} for it in rules["rules"]]
    assert_valued(sides, ORDERS)
    for listed, more in (itemsets["itemsets"], ()), (rules["rules"], ["--rules"]):
        header, first, *_ = ebbmine("mine", path, *flags, *more, "--format=csv").text.splitlines()
        assert header.endswith(",value")
        assert first.endswith(f",{listed[0]['value']}")
        table = ebbmine("mine", path, *flags, *more, "--min-size=1").text
        assert f"{listed[0]['value']:.2f}" in table.splitlines()[2]
    assert "--rank needs --rules" in ebbmine("mine", path, *flags, "--rank=lift").errors


@pytest.mark.parametrize("source", ["orders", "lines", "produce"])
def test_a_pipeline_gives_values_through_a_restart(source, tmp_path):
    reading = FLAT | {"session_gap": "1s"} if source == "lines" else NESTED
    clocks = {"window": 100, "slide": 20, "half_life": 50, "every": 20, "grace": "0s"}
    driver = Driver(**reading, **clocks, time_field="at", keep_field="shop")
    messages, headers = (
        [json.dumps(it).encode() for it in (LINES if source == "lines" else ORDERS)],
        (),
    )
    if source == "produce":
        (path := tmp_path / "orders.jsonl").write_bytes(b"\n".join(messages))
        (portion,) = read_files([str(path)], driver.settings.but(session_gap=None))
        messages, headers = list(_encode(portion.baskets)), [CANONICAL_HEADER]
    for some in messages[:101], messages[101:]:
        for message in some:
            driver.append("source", message, headers=headers)
        driver.run(workers := driver.start_all())
        for worker in workers:
            worker.save()
    window, fading = (
        [it for it in driver.events(each) if it["final"]] for each in ("window", "fading")
    )
    for event in window:
        assert_valued(event["itemsets"], ORDERS[event["start"] : event["end"]])
    assert window[-1]["end"] == 140
    faded = [2 ** (-age / 50) for age in range(139, -1, -1)]
    assert_valued(fading[-1]["itemsets"], ORDERS[:140], faded)


def test_rules_that_only_say_a_products_kind_are_left_out():
    def holds_own_kind(rule):
        items = {*rule.antecedent, *rule.consequent}
        return any(f"lines.kind={int(it[1]) // 3}" in items for it in items if it[0] == "p")

    baskets = [
        {it for line in order["lines"] for it in (line["sku"], f"lines.kind={line['kind']}")}
        for order in ORDERS
    ]
    unlabelled = mine([[it.replace("=", "~") for it in basket] for basket in baskets]).rules()
    rules = [
        it._replace(
            **{
                side: tuple(item.replace("~", "=") for item in getattr(it, side))
                for side in it._fields[:2]
            }
        )
        for it in unlabelled
    ]
    assert holds_own_kind(rules[0])
    assert mine(baskets).rules() == [each for each in rules if not holds_own_kind(each)] != []


def test_a_certain_rule_stays_if_its_field_determines_nothing():
    records = [{"smell": it[0], "safe": it[1]} for it in ("fn", "ay", "ny", "nn") for _ in range(9)]
    assert (("smell=f",), ("safe=n",)) in [each[:2] for each in mine(records, fields="*").rules()]
