"""Promises that every miner keeps, on every clock."""

import random

import msgspec
import pytest
from miners import ListingMiner
from streams import cuts, drifting, transactions

from ebbmine.models.data.conditions import Condition
from ebbmine.models.errors import EbbmineError, SettingsError
from ebbmine.models.question import Question
from ebbmine.models.windows import window

MINERS = {
    "count window": ("window", {"window": 600, "slide": 150}),
    "time window": ("window", {"window": "30s", "slide": "5s", "grace": "1s"}),
    "genetic window": ("window", {"window": 600, "slide": 300, "search": "genetic"}),
    "count fading": ("fading", {"half_life": 100, "every": 120}),
    "time fading": ("fading", {"half_life": "5s", "grace": "1s"}),
    "thinned fading": ("fading", {"half_life": 9000, "every": 400, "max_memory": "128KiB"}),
}


@pytest.fixture(params=MINERS)
def made(request):
    name, settings = MINERS[request.param]
    return name, Question(min_support=0.04, changes=True, **settings)


def events(size, grouped, unique_ids=True):
    rng = random.Random(size)
    baskets = drifting(size, size, length=3)
    if unique_ids:
        baskets = [[*basket, f"order-{row}"] for row, basket in enumerate(baskets)]
    times = [10**12 + 50 * row - rng.choice([0, 0, 500, 9000]) for row in range(size)]
    return baskets, times, rng.choices("ab", [3, 1], k=size) if grouped else None


def batch(columns, cut):
    return transactions(*(column and column[cut] for column in columns))


@pytest.mark.parametrize("grouped", [False, True])
def test_batches_restarts_and_provisional_reports_change_no_report(monkeypatch, made, grouped):
    monkeypatch.setattr(window, "_WORTH_TRACKING", 1)
    made = made[0], made[1].model_copy(update={"target": (Condition("i2"),) * grouped})
    columns, rng = events(6000, grouped), random.Random(1)
    steady = ListingMiner(*made)
    wanted = steady.feed(batch(columns, slice(None)))

    miner, got = ListingMiner(*made), []
    for cut in cuts(1, 6000, 300):
        got += miner.feed(batch(columns, cut))
        if rng.random() < 0.2:
            miner.provisional()
        if rng.random() < 0.6:
            miner.save()
            if rng.random() < 0.3:
                miner = miner.restarted()
    assert len(wanted) >= 14
    assert got == wanted
    assert [each.rules() for each in got] == [each.rules() for each in wanted]
    assert any(each.changes for each in wanted) == (made[0] == "window")
    assert miner.report("a" if grouped else None) == steady.report("a" if grouped else None)


def test_a_unique_id_in_every_basket_leaves_memory_and_stored_state_flat(made):
    columns, miner, memory, sizes = events(40_000, False), ListingMiner(*made), [], []
    for start in range(0, 40_000, 1000):
        miner.feed(batch(columns, slice(start, start + 1000)))
        miner.save()
        memory.append(miner.memory)
        sizes.append(sum(map(len, miner.stored.values())))
    assert max(memory[20:]) <= 1.3 * max(memory[:10])
    assert max(sizes[20:]) <= 1.3 * max(sizes[:10])


def test_a_snapshot_writes_only_what_is_new():
    columns = events(11_000, False, unique_ids=False)
    miner = ListingMiner("window", Question(window=10_000, slide=500))
    miner.feed(batch(columns, slice(10_500)))
    whole = miner.save()["miner.0"]
    assert miner.save().keys() == {"miner"}
    miner.feed(batch(columns, slice(10_500, None)))
    new = miner.save()["miner.1"]
    assert len(new) < len(whole) / 15


def test_stored_state_serves_another_threshold_but_not_another_window():
    baskets = drifting(0, 1000)
    miner = ListingMiner("window", Question(window=400))
    miner.feed(transactions(baskets[:700]))
    miner.save()
    changed = Question(window=400, min_support=0.1, kind="maximal", include="i1")
    reports = miner.restarted(changed).feed(transactions(baskets[700:]))
    assert reports == ListingMiner("window", changed).feed(transactions(baskets))[17:]
    with pytest.raises(SettingsError, match=r"window is 800, but .* made with 400"):
        miner.restarted(Question(window=800))


def test_state_of_an_unknown_format_is_refused():
    miner = ListingMiner("window", Question(window=400))
    head = msgspec.msgpack.decode(miner.save()["miner"]) | {"format": 99}
    miner.stored["miner"] = msgspec.msgpack.encode(head)
    with pytest.raises(EbbmineError, match="format 99"):
        miner.restarted()


def test_a_small_group_costs_kilobytes(made):
    name, settings = made
    miner = ListingMiner(name, settings.model_copy(update={"max_memory": 2**31}))
    baskets, times, _ = events(10_000, False, unique_ids=False)
    miner.feed(
        transactions(baskets, [times[0]] * 10_000, [str(row % 500) for row in range(10_000)])
    )
    assert miner.scheduler.coverage() == (10_000, 500)
    assert len(miner.provisional()) == 500
    assert miner.memory < 500 * 4096
