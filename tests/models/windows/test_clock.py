"""Stream time follows what recent events agree on."""

import random

import naive
import numpy as np
import pytest
from miners import ListingMiner
from streams import cuts, transactions

from ebbmine.models.data.quantities import iso_time
from ebbmine.models.question import Question
from ebbmine.models.windows.clock import EventClock

START, YEAR = 1_700_000_040_000, 365 * 86_400_000
SETTINGS = Question(window="10m", slide="1m", min_count=1)


def honest(size, gap=1000):
    return [START + gap * row for row in range(size)]


def mined(times, longest_batch=None, restart=False):
    miner, whole, reports = (
        ListingMiner("window", SETTINGS),
        transactions([["a"]] * len(times), times),
        [],
    )
    for cut in cuts(0, len(times), longest_batch) if longest_batch else [slice(None)]:
        reports += miner.feed(whole[cut])
        if restart:
            miner.save()
            miner = miner.restarted()
    return miner, reports


def totals_of(times, until):
    windows = naive.time_windows(times, 600_000, 60_000)
    return {iso_time(end): len(rows) for _, end, rows in windows if end <= until}


@pytest.mark.parametrize("seed", range(12))
def test_a_few_wrong_clocks_cost_the_other_events_no_count(seed):
    rng = random.Random(seed)
    times = honest(900, rng.choice([300, 1000, 20_000]))
    last = times[-1]
    for _ in range(rng.choice([1, 5, 20])):
        place, skew = rng.randrange(len(times) - 40), rng.choice([45_000 * 8, 1_800_000, YEAR])
        times[place:place] = [times[place] + skew] * rng.choice([1, 1, 3])
    miner, reports = mined(times)
    assert {each.end: each.total for each in reports} == totals_of(times, last - 10_000)
    assert miner.too_late == 0


@pytest.mark.parametrize("place", [0, 1, 9, 16, 100])
def test_a_mistyped_year_is_set_aside_at_the_end_though_events_come_one_by_one(place):
    times = honest(200)
    miner, reports = mined([*times[:place], START + YEAR, *times[place:]], 1, restart=True)
    *_, last = reports = reports + miner.finish()
    assert {each.end: each.total for each in reports}.items() >= totals_of(times, times[-1]).items()
    assert (last.total, miner.too_early, miner.too_late) == (200, 1, 0)


def test_a_report_as_of_now_is_not_moved_by_an_event_that_waits():
    miner, _ = mined([*honest(600, gap=500), START + 59 * 60_000])
    assert miner.report().total == 600


@pytest.mark.parametrize(("after", "set_aside"), [(1, 1), (2, 0), (15, 0), (40, 0)])
def test_events_after_a_silence_bear_each_other_out(after, set_aside):
    miner, reports = mined(honest(100) + [time + YEAR for time in honest(after)])
    *_, last = reports + miner.finish()
    assert (last.total, miner.too_early) == (100 if set_aside else after, set_aside)


def test_time_comes_back_from_a_fast_clock_that_was_alone_all_night():
    night = [START + 1_800_000 + 60_000 * minute for minute in range(200)]
    day = range(START + 200 * 60_000, START + 260 * 60_000, 1000)
    times = night + [time + 1_800_000 * (time % 60_000 == 0) for time in day]
    assert EventClock(10_000).follow(np.array(times))[-1] == day[-1]


def test_a_stuck_majority_does_not_stop_the_time():
    times = [
        time if row % 4 == 0 else 0 for row, time in enumerate(honest(400) + honest(800)[600:])
    ]
    assert EventClock(10_000).follow(np.array(times))[-1] == max(times)


@pytest.mark.parametrize("gap", [1, 60_000, 86_400_000])
def test_a_steady_stream_never_waits(gap):
    times = np.cumsum(np.random.default_rng(0).integers(gap, 2 * gap, 500))
    assert (EventClock(0).follow(times) == times).all()


@pytest.mark.parametrize("updates", [2, 9])
def test_updates_of_old_records_do_not_hold_the_time_though_they_come_in_order(updates):
    new = np.array(honest(100) + honest(900)[800:])
    times = np.column_stack([new, *(new - YEAR + each for each in range(updates))]).ravel()
    clock, keys = EventClock(10_000), np.arange(len(times)) + 1
    assert clock.follow(times, keys, clock.ceiling_for(times, keys))[-1] == new[-1]
