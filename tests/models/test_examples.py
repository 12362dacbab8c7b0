"""An itemset's or a rule's examples are the first transactions of its report that hold it."""

import io
import json
import random

import numpy as np
import pyarrow.parquet
import pytest
from command_line import ebbmine
from driver import Driver
from orders import envelope, history
from request_logs import START, failing, requests

from ebbmine import WindowMiner, mine


def holders(baskets, items, span):
    return [place for place in span if set(items) <= set(baskets[place])][:3]


def test_python_gives_positions_within_each_window_from_call_to_call(tmp_path):
    rng = random.Random(0)
    baskets = [rng.sample("abcdef", rng.randrange(5)) for _ in range(400)]
    miner, reports = WindowMiner(window=150, slide=50, min_count=2, examples=3), []
    for start, end in (0, 70), (70, 71), (71, 72), (72, 400):
        reports += miner.update(baskets[start:end])
        miner.save(tmp_path / "miner")
        miner = WindowMiner.load(tmp_path / "miner")
    assert len(reports) == 8
    for report in [*reports, mine(baskets, min_count=2, examples=3)]:
        span, rules = range(report.start, report.end), report.rules(min_lift=0)
        assert len(rules) > 5
        for itemset in report.itemsets:
            assert itemset.examples == holders(baskets, itemset.items, span)
        for rule in rules[::5]:
            assert rule.examples == holders(baskets, rule.antecedent + rule.consequent, span)
    assert report.to_arrow()["examples"].to_pylist() == report.to_pandas().examples.tolist()


def test_a_causes_examples_meet_its_range_and_the_target_and_are_not_the_baselines():
    log = requests(4000).assign(size=np.random.default_rng(7).integers(500, size=4000))
    recent = log.time >= START + 2000
    log = failing(log, np.where(recent & (log["size"] >= 400), 0.9, 0.05))
    asked = {"from_": START + 2000, "against": "30m", "target": "status>=500", "examples": 4}
    rule = mine(log, fields="*", time_field="time", **asked).rules()[0]
    assert rule.antecedent == ("size>=400",)
    assert (
        rule.examples == log.index[recent & (log["size"] >= 400) & (log.status >= 500)][:4].tolist()
    )


def examples_in(outcome):
    return {" ".join(it["items"]): it["examples"] for it in outcome.events[0]["itemsets"]}


@pytest.mark.parametrize("gap", [[], ["--session-gap=1h", "--time-field=day"]])
def test_a_basket_of_order_lines_is_at_its_first_line_of_its_file(tmp_path, gap):
    (tmp_path / "a.csv").write_text("order,sku,day\n1,jam,2026-01-01\n\n2,tea,2026-01-01\n")
    (tmp_path / "b.csv").write_text("order,sku,day\n2,milk,2026-01-01\n3,milk,2026-01-02\n")
    flags = "--id-field=order", "--items-field=sku", "--min-count=1", "--examples=2", *gap
    found = examples_in(ebbmine("mine", tmp_path, *flags, "--format=jsonl"))
    assert found["milk"] == [
        {"file": str(tmp_path / "a.csv"), "line": 4},
        {"file": str(tmp_path / "b.csv"), "line": 3},
    ]
    assert "a.csv:4)" in ebbmine("mine", tmp_path, *flags).text
    table = pyarrow.parquet.read_table(
        io.BytesIO(ebbmine("mine", tmp_path, *flags, "--format=parquet").output)
    )
    assert [each["line"] for each in table["examples"][0].as_py()] == [4, 3]


def test_an_order_that_was_replaced_is_no_example(tmp_path):
    events, file = history(1, 300), tmp_path / "orders.jsonl"
    file.write_text("\n".join(json.dumps(envelope(*each)) for each in events))
    flags = "--items-field=lines.sku", "--key-field=id", "--examples=1000", "--format=jsonl"
    latest = {order["id"]: order for _, order in events}
    outcome = ebbmine("mine", file, *flags)
    for items, examples in examples_in(outcome).items():
        orders = [events[each["line"] - 1][1] for each in examples]
        assert len(orders) == outcome.counts[items]
        assert all(order["lines"] == latest[order["id"]]["lines"] for order in orders)


def test_a_live_view_gives_offsets_and_goes_on_after_a_restart():
    driver = Driver(2, window=8, slide=4, min_count=1, examples=9)
    for partition, basket, changes in (0, "a", {"examples": None}), (1, "ab", {}), (0, "b", {}):
        driver.send([list(basket)] * 4, partition)
        driver.run(workers := driver.start_all(**changes))
        for worker in workers:
            worker.save()
    _, second, third = (
        {
            " ".join(it["items"]): [
                (at["partition"], at["offset"]) for at in it.get("examples", ())
            ]
            for it in event["itemsets"]
        }
        for event in driver.events("window")
        if event["final"]
    )
    both = [(1, offset) for offset in range(4)]
    assert second == {"a": both, "a b": both}
    assert third == {"b": both + [(0, offset) for offset in range(4, 8)], "a b": both}


def test_what_fades_has_no_examples():
    assert "--examples needs" in ebbmine("mine", "a.txt", "--half-life=5", "--examples=1").errors
