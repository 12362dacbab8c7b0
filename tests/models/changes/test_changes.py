"""Change events: each real change once, and nothing else."""

from dataclasses import replace

import numpy as np
import pytest
from miners import ListingMiner
from streams import cuts, fimi
from watching import details

from ebbmine import Transactions, WindowMiner
from ebbmine.models.changes.bitmap_slice import count_known, slice_bitmap
from ebbmine.models.changes.periods import LEAST_COUNT, index_period
from ebbmine.models.data.rows import Rows
from ebbmine.models.question import Question

SLIDE = 1000
TRIO = ("07", "08", "09")


def shop(seed, slides, shares, *habits):
    """Independent items. A habit is some items, and their share of the rows by slide."""
    rng = np.random.default_rng(seed)
    table = rng.random((slides * SLIDE, len(shares))) < shares
    for items, course in habits:
        course = np.interp(np.arange(len(table)) / SLIDE, list(course), list(course.values()))
        table[np.ix_(rng.random(len(table)) < course, list(map(int, items)))] = True
    names = [f"{item:02}" for item in range(len(shares))]
    offsets = np.append(0, table.sum(axis=1).cumsum())
    return Transactions(names, offsets, table.nonzero()[1].astype(np.int32))


def steps(*levels):
    """A course from zero that jumps to each share at its slide."""
    course, last = {0: 0}, 0
    for slide, share in levels:
        course |= {slide - 1e-6: last, slide: share}
        last = share
    return course


def told(transactions, **settings):
    """(slide, change, items), with slides counted from 0."""
    miner = WindowMiner(**{"window": 10 * SLIDE, "slide": SLIDE, "changes": True} | settings)
    reports = miner.update(transactions)
    return [(report.seq - 1, *each[:2]) for report in reports for each in report.changes]


def story(transactions, **settings):
    """As `told`, with (slide, outcome, first member) for each incident's end."""
    miner = WindowMiner(**{"window": 10 * SLIDE, "slide": SLIDE, "changes": True} | settings)
    return [
        (report.seq - 1, *event)
        for report in miner.update(transactions)
        for event in (
            *(each[:2] for each in report.changes),
            *((each.outcome, each.members[0]) for each in report.ended),
        )
    ]


@pytest.mark.parametrize(("items", "share"), [(30, 0.05), (30, 0.2), (100, 0.12)])
def test_three_common_items_planted_together_are_named_once_within_two_slides(items, share):
    for seed in range(10):
        events = told(shop(seed, 30, [share] * items, (TRIO, steps((12, 0.04)))), min_support=0.02)
        assert [slide for slide, _, items in events if items == TRIO] in ([12], [13])
        assert len(events) <= 2


@pytest.mark.parametrize("trio", [("32", "38", "41"), ("225", "65", "89")])
def test_three_common_items_planted_in_retail_are_the_one_event(data, trio):
    for seed in range(3):
        rng, retail = np.random.default_rng(seed), fimi(data, "retail")
        baskets = [retail[row] for row in rng.permutation(len(retail))[:24_000]]
        for row in 12_000 + np.flatnonzero(rng.random(12_000) < 0.04):
            baskets[row] = [*baskets[row], *trio]
        assert [(slide, items) for slide, _, items in told(baskets)] == [(12, trio)]


def test_a_steady_stream_is_quiet_even_on_the_threshold():
    habits = [(TRIO, {0: 0.01}), (("01", "02"), {0: 0.2})]
    streams = (shop(seed, 90, np.geomspace(0.4, 0.005, 40), *habits) for seed in range(5))
    assert sum(len(told(each)) for each in streams) <= 2


@pytest.mark.parametrize("name", ["retail", "T10I4D100K"])
def test_a_shuffled_stream_gives_at_most_two_events_in_80_slides(data, name):
    stream = Transactions.from_baskets(fimi(data, name))
    shuffled = stream.take(np.random.default_rng(0).permutation(len(stream))[:88_000])
    assert len(told(shuffled, window=8 * SLIDE)) <= 2


def test_an_event_has_the_supports_before_and_since():
    stream = shop(0, 13, [0.1] * 12, (TRIO, steps((12, 0.1))))
    (change,) = WindowMiner(window=10_000, slide=SLIDE, changes=True).update(stream)[-1].changes
    held = [stream.basket(row).issuperset(TRIO) for row in range(5000, 13_000)]
    assert change == ("appeared", TRIO, np.mean(held[7000:]), np.mean(held[:7000]))


@pytest.mark.parametrize(
    ("course", "wanted"),
    [
        (steps((3, 0.1)), []),
        (steps((12, 0.1), (14, 0)), [(12, "appeared"), (14, "returned")]),
        (steps((12, 0.1), (32, 0)), [(12, "appeared"), (32, "returned")]),
        (steps((1e-3, 0.05), (12, 0.15), (16, 0.05)), [(12, "surged"), (16, "returned")]),
        (steps((12.7, 0.2)), [(12, "appeared")]),
        (steps((12, 0.04), (16, 0.28)), [(12, "appeared"), (16, "surged")]),
        (steps((12, 0.8)), [(12, "appeared")]),
        (
            steps((12, 0.1), (14, 0), (16, 0.1)),
            [(12, "appeared"), (14, "returned"), (16, "appeared")],
        ),
        (
            steps((1e-3, 0.05), (12, 0.15), (16, 0)),
            [(12, "surged"), (16, "vanished"), (16, "returned")],
        ),
    ],
    ids=[
        "filling",
        "brief",
        "lasting",
        "burst",
        "late in a slide",
        "escalating",
        "upheaval",
        "again",
        "overshoot",
    ],
)
def test_each_turn_of_a_habit_is_told_once(course, wanted):
    events = story(shop(1, 45, [0.08] * 20, (TRIO, course)), min_support=0.02)
    assert events == [(*each, TRIO) for each in wanted]


def test_a_slow_rise_is_noticed_and_not_told_at_every_slide():
    events = told(shop(0, 50, [0.08] * 20, (TRIO, {12: 0, 42: 0.25})))
    assert 1 <= len(events) <= 3
    assert {items for _, _, items in events} == {TRIO}


def test_one_incident_hides_no_other():
    habits = [
        (TRIO, steps((12, 0.1))),
        (("01", "09"), steps((12, 0.06))),
        (("03",), steps((14, 0.6))),
    ]
    events = told(shop(0, 30, [0.05] * 20, *habits, (("04", "05"), steps((17, 0.05)))))
    assert [(slide, items) for slide, _, items in events] == [
        (12, TRIO),
        (12, ("01", "09")),
        (14, ("03",)),
        (17, ("04", "05")),
    ]


def test_a_new_pairing_is_found_though_neither_item_moves():
    rng = np.random.default_rng(0)
    baskets = []
    for row in range(14 * SLIDE):
        one, other = rng.random(2) < 0.1
        basket = [f"common{each}" for each in np.flatnonzero(rng.random(30) < 0.2)]
        baskets.append(basket + ["x"] * int(one) + ["y"] * int(one if row >= 12_000 else other))
    assert told(baskets, min_support=0.02) == [(12, "appeared", ("x", "y"))]


def test_one_value_taking_over_from_another_is_one_event():
    rng = np.random.default_rng(0)
    new = rng.random(30 * SLIDE) < np.where(np.arange(30 * SLIDE) < 12_000, 0.3, 0.7)
    baskets = [[f"version={each}", f"os={rng.integers(3)}"] for each in new]
    assert len(told(baskets)) == 1


def test_a_window_of_one_slide_is_compared_with_the_last():
    stream = shop(0, 8, [0.08] * 20, (TRIO, steps((3, 0.1))))
    assert told(stream, window=SLIDE) == [(3, "appeared", TRIO)]


def test_thin_slides_are_pooled_and_a_window_that_emptied_fills_again_in_silence():
    stream = shop(0, 8, [0.08] * 20, (TRIO, steps((2, 0.15), (4, 0), (4.6, 0.15))))
    minutes = np.arange(len(stream)) / 20
    times = (60_000 * (minutes + 500 * (minutes >= 200))).astype(np.int64)
    (slide, change, items), silence = told(replace(stream, times=times), window="1h", slide="1m")
    assert silence[1:] == ("fell", ())
    assert (change, items) == ("appeared", TRIO)
    assert 100 <= slide <= 114


def test_each_group_has_its_own_changes():
    calm, busy = shop(0, 14, [0.1] * 12), shop(1, 14, [0.1] * 12, (TRIO, steps((12, 0.1))))
    miner = WindowMiner(window=10_000, slide=SLIDE, changes=True)
    reports = miner.update(calm, groups=["a"] * 14_000) + miner.update(busy, groups=["b"] * 14_000)
    assert [(each.group, each.seq) for each in reports if each.changes] == [("b", 13)]
    assert miner.report("b").changes == ()


def test_batches_restarts_and_forgotten_names_change_no_event(data):
    baskets = fimi(data, "retail")[:40_000]
    settings = Question(window=5000, slide=500, changes=True)
    wanted = ListingMiner("window", settings).feed(Transactions.from_baskets(baskets))
    miner, got = ListingMiner("window", settings), []
    for number, cut in enumerate(cuts(0, len(baskets), 900)):
        got += miner.feed(Transactions.from_baskets(baskets[cut]))
        miner.save()
        if number % 7 == 0:
            miner = miner.restarted()
    assert details(got) == details(wanted)
    assert sum(len(each.changes) for each in wanted) > 50


@pytest.mark.parametrize("universe", [40, 10**6])
def test_periods_side_by_side_count_any_itemset(universe):
    rng, ids = np.random.default_rng(0), np.arange(40) * (universe // 40)
    tables = [rng.random((size, 40)) < np.geomspace(0.9, 0.001, 40) for size in (700, 1, 64, 513)]
    rows = [
        Rows(np.append(0, each.sum(axis=1).cumsum()), ids[each.nonzero()[1]].astype(np.int32))
        for each in tables
    ]
    periods = [index_period(each, universe, LEAST_COUNT) for each in rows]
    pairs = np.column_stack((rng.integers(5, size=40), np.arange(40)))
    known = ids[pairs].astype(np.int32)
    bitmap = slice_bitmap(periods, np.arange(universe, dtype=np.uint64), known, known[:0])
    _, counts = count_known(bitmap, known)
    assert counts.tolist() == [[t[:, pair].all(axis=1).sum() for t in tables] for pair in pairs]
