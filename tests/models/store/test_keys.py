"""With keys, a window holds the orders as they now stand."""

import json
from datetime import datetime

import naive
import pytest
from driver import ROLES, Driver
from orders import START, envelope, history, standing

from ebbmine import FadingMiner, InputError, WindowMiner, mine

READING = {"items_field": "lines.sku", "time_field": "at", "min_count": 2, "grace": 0}
HOUR = {"window": "2m", "slide": "30s"}


def assert_stand(report, orders, start, end):
    start, end = (datetime.fromisoformat(each).timestamp() for each in (start, end))
    own = [each for each in orders if start <= each["at"] < end]
    own = [each for each in own if report["group"] in (None, each["store"])]
    baskets = [[line["sku"] for line in each["lines"]] for each in own]
    assert (report["total"], report["itemsets"]) == (len(own), naive.itemsets(baskets, 2))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("settings", [{}, {"group_by": "store"}, {"where": "status!=cancelled"}])
def test_each_report_equals_the_orders_as_they_stood(seed, settings):
    events, checked = history(seed, 500), 0
    miner = WindowMiner(key_field="id", **READING, **HOUR, **settings)
    for place, event in enumerate(events):
        orders = standing(events[:place])
        if "where" in settings:
            orders = [each for each in orders if each["status"] != "cancelled"]
        for each in miner.update([envelope(*event)]):
            report = {"group": each.group, "total": each.total, "itemsets": naive.pairs(each)}
            assert_stand(report, orders, each.start, each.end)
            checked += 1
    assert checked >= 9


@pytest.mark.parametrize("made", [WindowMiner, FadingMiner])
@pytest.mark.parametrize("timed", [True, False])
def test_repeats_and_batch_sizes_change_no_report(made, timed):
    clock = HOUR if timed else {"window": 100, "slide": 25}
    if made is FadingMiner:
        clock = {"half_life": clock["window"], "every": clock["slide"]}
    events = [envelope(*event) for event in history(0, 500)]
    one, other = (made(key_field="id", **READING, **clock) for _ in range(2))
    expected = one.update(events)
    assert [each for event in events for each in other.update([event, event])] == expected != []


def test_what_the_fading_miner_cannot_take_back_is_within_its_error():
    events = history(1, 500)
    miner = FadingMiner(key_field="id", half_life="1m", every="20s", kind="all", **READING)
    miner.update([envelope(*event) for event in events])
    report, orders = miner.report(), standing(events)
    baskets = [[line["sku"] for line in each["lines"]] for each in orders]
    truth = naive.supports(baskets, [2 ** ((each["at"] - START) / 60) for each in orders], 0)
    worst = max(abs(each.support - truth.get(each.items, 0)) for each in report.itemsets)
    assert 0 < worst <= report.error < 0.5


def test_everything_at_once_is_the_orders_as_they_finally_stand():
    events = history(2, 300)
    changes = [{"payload": envelope(*event)} for event in events]
    report = mine(changes, key_field="payload.after.id", items_field="payload.after.lines.sku")
    assert report == mine(standing(events), items_field="lines.sku")
    with pytest.raises(InputError, match="give --key-field"):
        mine(changes, items_field="lines.sku")


def test_memory_follows_the_window():
    miner, sizes = WindowMiner(key_field="id", **READING, **HOUR), []
    events = [envelope(*event) for event in history(3, 4000)]
    for start in range(0, 4000, 500):
        miner.update(events[start : start + 500])
        sizes.append(miner._miner.memory)
    assert max(sizes[4:]) < 1.3 * max(sizes[:4])


@pytest.mark.parametrize("grouped", [{}, {"group_by": "store"}])
def test_a_debezium_topic_is_read_rightly_by_default_through_kills(grouped):
    driver = Driver(1, 1 + len(grouped), **READING, **HOUR, **grouped, checkpoint_every=0)
    events, workers = history(4, 400), dict(zip(ROLES, driver.start_all(), strict=True))
    for place, (operation, order) in enumerate(events):
        key = json.dumps({"schema": {}, "payload": {"id": order["id"]}}).encode()
        if operation != "d" or place % 2:  # Compaction may leave only the tombstone.
            driver.append("source", json.dumps(envelope(operation, order)).encode(), key)
        if operation == "d":
            driver.append("source", None, key)
        for role in ROLES if place % 40 == 39 else ():
            workers[role].doom("kill", driver.random.randrange(8))
            workers[role].poll()
            workers[role] = workers[role] if workers[role].alive else driver.start(role)
    driver.run(driver.start_all())
    assert all(not letter.value for letter in driver.read(driver.topics.dead_letter))
    reports = [each for each in driver.events("window") if each["final"]]
    assert len(reports) > 7
    for report in reports:
        end = datetime.fromisoformat(report["end"]).timestamp()
        closing = next(place for place, (_, order) in enumerate(events) if order["at"] >= end)
        report["itemsets"] = [(tuple(each["items"]), each["count"]) for each in report["itemsets"]]
        assert_stand(report, standing(events[:closing]), report["start"], report["end"])


def test_a_heavy_order_is_taken_back_from_the_last_slide_that_it_reached():
    miner = WindowMiner(key_field="id", weight_field="n", window=10, slide=10, min_count=1)
    miner.update([{"id": 1, "n": 6, "items": ["a"]}, {"id": 2, "n": 6, "items": ["old"]}])
    (report,) = miner.update([{"id": 2, "n": 8, "items": ["new"]}])
    assert naive.pairs(report) == [(("new",), 8)]


@pytest.mark.parametrize("start", ["", "after.", "payload.after."])
@pytest.mark.parametrize("tombstone", [None, {"schema": None, "payload": None}])
def test_a_dump_of_a_topic_has_tombstones_and_json_columns_as_text(start, tombstone):
    events, dump = history(5, 100), []
    for operation, order in events:
        row = {name.title(): each for name, each in order.items()} | {"id": order["id"], "at": 0}
        dump.append(envelope(operation, row | {"lines": json.dumps(row.pop("Lines"))}))
        dump += [tombstone] * (operation == "d")
    fields = {"key_field": "id", "items_field": "lines.sku", "where": "Status!=cancelled"}
    report = mine(dump, **{name: start + path for name, path in fields.items()})
    assert report == mine(standing(events), **fields)


def test_correcting_a_date_that_was_far_ahead_hides_no_later_error():
    miner = FadingMiner(key_field="id", half_life="1m", every="10s", time_field="at", min_count=1)
    orders = [{"id": each, "at": START + each, "items": ["old"]} for each in range(200)]
    miner.update([*orders[:99], orders[99] | {"at": START + 10**6}, *orders[100:], orders[99]])
    miner.update([each | {"items": ["new"]} for each in orders])
    report = miner.report()
    assert 0.3 < dict(naive.pairs(report))["old",] / report.total <= report.error


def test_the_fading_miner_forgets_keys_that_outgrow_its_budget_and_owns_up_in_its_error():
    miner = FadingMiner(key_field="id", half_life=500, max_memory="1MiB")
    for item in ("old", "new"):
        miner.update([{"id": each, "items": [item, "both"]} for each in range(2000)])
    report = miner.report()
    assert 0.05 < dict(naive.pairs(report))["both", "old"] / report.total <= report.error < 0.6
    assert miner._miner.memory < 2**20


def test_a_stream_may_begin_with_a_delete():
    miner = WindowMiner(key_field="id", **READING, **HOUR)
    assert miner.update([envelope("d", {"id": 1})]) == []
    miner.update([envelope(*event) for event in history(0, 10)])
    assert miner.report().total == 10


def test_a_repeat_does_not_bring_an_order_among_the_last():
    orders = [{"id": each, "items": [each]} for each in "abca"]
    report = mine(orders, key_field="id", last=2, min_count=1)
    assert naive.pairs(report) == [(("b",), 1), (("c",), 1)]
