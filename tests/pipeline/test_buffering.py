"""The oracle is a miner that is given iterators, which never wait."""

import pickle
import random
from datetime import UTC, datetime, timezone
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from ebbmine import FadingMiner, InputError, MemoryBudgetError, WindowMiner

START = 1_700_000_000
ODD_BASKETS = [[], [7, 7.0, None, " a"], ("a", True), {"b"}, ["a", ["b"]], "ab", list("abcdefghi")]
ODD_TIMES = [None, "soon", 4e9, START - 500, START + 5000, datetime.fromtimestamp(START, UTC)]


def outcome(call):
    try:
        return call()
    except MemoryBudgetError as error:
        return str(error), error.taken, error.reports, len(error.rest or ())
    except InputError as error:
        return str(error)


def calls(timed, grouped):
    rng = random.Random(0)
    for at in range(400):
        basket = rng.choice(ODD_BASKETS) if rng.random() < 0.1 else rng.sample("abcde", 3)
        time = rng.choice(ODD_TIMES) if rng.random() < 0.05 else START + at + rng.randint(-9, 9)
        group = rng.choice(["x", 7, "7", "" if at % 9 == 0 else "x", f"new {at // 100}"])
        sound = basket not in ODD_BASKETS and time not in ODD_TIMES  # One fault at a time.
        times = [time if basket not in ODD_BASKETS else START + at] if timed else None
        yield basket, times, [group if sound else "x"] if grouped else None


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("make", "settings", "timed"),
    [
        (WindowMiner, {"window": 60, "slide": 20}, False),
        (WindowMiner, {"window": 60, "slide": 20}, True),
        (WindowMiner, {"window": "1m", "slide": "30s", "grace": "3s"}, True),
        (WindowMiner, {"window": 60, "slide": 20, "where": "a", "target": "b"}, False),
        (FadingMiner, {"half_life": "1m", "every": "30s"}, True),
    ],
)
def test_each_call_gives_what_it_would_if_no_basket_waited(make, settings, timed, grouped):
    miner, oracle = (make(min_count=2, max_basket=8, **settings) for _ in range(2))
    waited = 0
    for at, (basket, times, groups) in enumerate(calls(timed, grouped)):
        given = outcome(lambda: miner.update([basket], times, groups))  # noqa: B023
        assert given == outcome(lambda: oracle.update(iter([basket]), times, groups))  # noqa: B023
        assert (miner.too_late, miner.set_aside) == (oracle.too_late, oracle.set_aside)
        waited += bool(miner._buffer._baskets)
        if at % 70 == 69:
            assert miner.report(groups and "x") == oracle.report(groups and "x")
        if at % 150 == 149:
            miner = pickle.loads(pickle.dumps(miner))
    assert miner.finish() == oracle.finish()
    assert waited > 100


ODD_VALUES = [
    *(None, "", " ", "n/a", "x", "x" * 10_001, True, 7, 7.0, -1, 2**70, float("nan"), float("inf")),
    *([], ["a"], [["a"]], [None], {}, {"sku": "a"}, [{"sku": ["a"]}], {"b"}, b"a", START - 500),
    *(datetime.fromtimestamp(START, UTC), datetime.max.replace(tzinfo=timezone.min), "d", "u"),
    *(pd.Timestamp(START, unit="s"), pd.NaT, np.int64(7), np.float64("nan"), UUID(int=1)),
]


def records(seed):
    """Nested records, of which some have an odd value, or lack a field, or have it twice."""
    rng = random.Random(seed)
    for at in range(500):
        http = {"status": rng.choice([200, 200, 500]), "ms": rng.choice([5, 50.5, 500])}
        record = {
            "items": rng.sample("abcde", rng.randint(1, 3)),
            "lines": [{"sku": sku} for sku in rng.sample("abcde", 2)],
            "http": http,
            "shop": rng.choice(["x", "y"]),
            "meta": {"At": START + at + rng.randint(-5, 5)},
        }
        if rng.random() < 0.4:
            owner = rng.choice([record, record, http, record["meta"], record["lines"][0]])
            key = rng.choice([*owner, *owner, "meta.At", "SHOP", "op"])
            owner[key] = rng.choice(ODD_VALUES)
            if rng.random() < 0.1:
                del owner[key]
        yield record


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"items_field": "lines.sku", "group_by": "shop", "max_basket": 8},
        {"fields": "http.status,shop", "bins": "http.ms=10,100", "where": "shop=x"},
        {"fields": "*", "time_field": "meta.at", "target": "http.status>=500"},
        {"fields": "shop", "time_field": "meta.at", "window": "1m", "slide": "30s", "grace": "3s"},
    ],
)
def test_each_call_gives_what_it_would_if_no_record_waited(settings):
    settings = {"window": 60, "slide": 20, "min_count": 2, **settings}
    miner, oracle, waited = WindowMiner(**settings), WindowMiner(**settings), 0
    for record in records(seed=0):
        given = outcome(lambda: miner.update([record]))  # noqa: B023
        assert given == outcome(lambda: oracle.update(iter([record])))  # noqa: B023
        assert (miner.too_late, miner.set_aside) == (oracle.too_late, oracle.set_aside)
        waited += bool(miner._buffer._baskets)
    assert miner.finish() == oracle.finish()
    assert waited > 100


@pytest.mark.parametrize(
    ("settings", "sound", "bad"),
    [
        ({}, {"items": float("nan")}, {"items": 1.5}),
        ({"bins": "ms=10"}, {"ms": "5"}, {"ms": "slow"}),
        ({"one_hot": True}, {"a": 1}, {"a": -1}),
        ({"value_field": "paid"}, {"items": ["a"], "paid": 1.0}, {"items": ["a"], "paid": 1e20}),
        ({"weight_field": "n"}, {"items": ["a"], "n": 1}, {"items": ["a"], "n": -1}),
        ({"fields": "a"}, {"op": "c", "after": {"a": 1}}, {"op": "u", "after": {"a": 1}}),
    ],
)
def test_a_bad_value_fails_its_own_call_among_records_like_it(settings, sound, bad):
    miner = WindowMiner(**settings)
    for _ in range(3):
        miner.update([sound])
    with pytest.raises(InputError):
        miner.update([bad])
    assert miner.report().total == 3


def test_keys_that_are_equal_keep_their_own_names():
    miner = WindowMiner(fields="*", min_count=1)
    for key in 1, 1, True:
        miner.update([{key: "a"}])
    assert [each.items for each in miner.report().itemsets] == [("1=a",), ("True=a",)]


def test_a_record_without_its_group_is_set_aside_at_once():
    miner = WindowMiner(group_by="shop")
    for shop in "x", "", "x", "":
        miner.update([{"items": ["a"], "shop": shop}])
    assert (miner.set_aside, miner.report("x").total) == (2, 2)


def test_a_record_may_be_changed_once_it_is_given():
    miner, record = WindowMiner(min_count=1, items_field="lines.sku"), {"lines": [{}]}
    for item in "abc":
        record["lines"][0]["sku"] = item
        miner.update([record])
    assert [each.items for each in miner.report().itemsets] == [("a",), ("b",), ("c",)]


def test_seconds_from_zero_are_not_taken_for_day_numbers_once_the_stream_has_begun():
    miner = WindowMiner(window="1d", time_field="at")
    for at in range(0, 70_000, 10_000):
        miner.update(iter([{"items": ["a", "b"], "at": at}]))
    assert miner.report().total == 7


def test_a_basket_may_be_changed_once_it_is_given():
    miner, basket = WindowMiner(min_count=1), []
    for item in "abc":
        basket[:] = item
        miner.update([basket])
    assert [each.items for each in miner.report().itemsets] == [("a",), ("b",), ("c",)]


def test_a_call_that_the_settings_refuse_is_refused_among_others():
    miner = WindowMiner(window="1h")
    for at in range(50):
        miner.update([["a"]], [START + at])
    with pytest.raises(InputError, match="time"):
        miner.update([["a"]])


def test_the_budget_is_passed_at_the_same_basket(monkeypatch):
    monkeypatch.setattr("ebbmine.models.windows.budget._ALWAYS_ALLOWED", 0)

    def first_refused(wrap):
        miner = WindowMiner(max_memory="1MiB")
        for at in range(1000):
            basket = [f"{at} {each}" for each in range(50)]
            if refusal := outcome(lambda: miner.update(wrap([basket]))):  # noqa: B023
                return at, refusal
        raise AssertionError

    assert first_refused(list) == first_refused(iter)
