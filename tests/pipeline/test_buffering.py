"""The oracle is a miner that is given iterators, which never wait."""

import pickle
import random
from datetime import UTC, datetime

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
