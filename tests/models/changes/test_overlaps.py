"""Changes that overlap, ease or follow one another: each has its own start and end."""

import numpy as np
import pytest
from watching import MINUTE, changes, records, reports, stream

from ebbmine.models.changes.trends import TrendTable, key_of
from ebbmine.models.miner import Miner
from ebbmine.models.question import Question

A, B, WIDE, HALF, ALL = ("region=2", "v=1"), ("region=0",), ("v=1",), ("os=0",), ()
CLOCK = {"window": "30m", "slide": "1m"}
TARGET = "error=1"


def service(seed, *faults, usual=0.002, deploy=None):
    """1,000 requests a minute. A fault is a segment, its minutes, and what it adds to the rate."""
    rng, times = np.random.default_rng(seed), np.arange(110_000) * 60
    sizes, minute = {"v": 3, "region": 4, "os": 2}, times // MINUTE
    fields = {name: rng.integers(size, size=len(times)) for name, size in sizes.items()}
    if deploy:
        fields["v"][minute >= deploy] = 9
    rate = np.full(len(times), float(usual))
    for segment, start, end, added in faults:
        held = [fields[name] == int(value) for name, value in (it.split("=") for it in segment)]
        rate += added * np.all([start <= minute, minute < end, *held], axis=0)
    return records(times, **fields, error=(rng.random(len(times)) < rate).astype(int))


def segment_of(items):
    return tuple(each for each in items if each != TARGET)


def assert_told(found, planted, place_of, leeway):
    """One incident for each that was planted, with its items, its start and its end."""
    ends = [each for report in found for each in report.ended]
    assert {each.incident for it in found for each in it.changes} == {it.incident for it in ends}
    told = sorted((place_of(it.start), place_of(it.end), it.members, it.outcome) for it in ends)
    assert len(told) == len(planted)
    for (start, end, members, outcome), (items, first, last, _) in zip(told, planted, strict=True):
        assert (list(map(segment_of, members)), outcome) == ([items], "returned")
        assert (start, end) == pytest.approx((first, last), abs=leeway)


def minute_of(time):
    return 60 * int(time[11:13]) + int(time[14:16])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "faults",
    [
        [(A, 40, 70, 0.5), (ALL, 55, 95, 0.012)],
        [(A, 40, 95, 0.3), (ALL, 55, 70, 0.012)],
        [(A, 40, 95, 0.1), (ALL, 55, 70, 0.3)],
        [(A, 40, 70, 0.5), (HALF, 55, 95, 0.03)],
        [(A, 40, 95, 0.1), (HALF, 55, 70, 0.4)],
        [(A, 40, 70, 0.5), (WIDE, 55, 95, 0.04)],
        [(ALL, 40, 95, 0.012), (A, 55, 70, 0.2)],
        [(WIDE, 40, 95, 0.04), (A, 55, 70, 0.5)],
    ],
    ids=str,
)
def test_two_changes_of_a_rate_each_have_their_own_start_and_end(faults, seed):
    found = reports(service(seed, *faults), **CLOCK, target=TARGET)
    assert_told(found, faults, minute_of, leeway=3)
    assert sum(len(each.changes) for each in found) == 2


@pytest.mark.parametrize("seed", range(3))
def test_a_rise_outside_a_chronic_segment_ends_when_it_does(seed):
    faults = [(A, 40, 70, 0.5), (ALL, 55, 85, 0.012)]
    found = reports(service(seed, (A, 0, 110, 0.3), *faults), **CLOCK, target=TARGET)
    assert_told(found, faults, minute_of, leeway=3)


@pytest.mark.parametrize("seed", range(5))
def test_a_rate_that_has_only_eased_has_not_returned(seed):
    lasting = A, 40, 95, 0.04
    found = reports(service(seed, lasting, (A, 40, 55, 0.4)), **CLOCK, target=TARGET)
    assert_told(found, [lasting], minute_of, leeway=3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("faults", "usual", "wanted"),
    [
        ([(A, 40, 110, 0.3), (B, 40, 110, 0.1)], 0.002, {("rose", A), ("rose", B)}),
        ([(WIDE, 40, 110, 0.1)], 0, {("rose", WIDE)}),
        ([(A, 0, 40, 0.2)], 0.002, {("fell", A)}),
    ],
    ids=["two at once", "from none", "mended"],
)
def test_a_rate_is_told_in_the_segment_where_it_moved(faults, usual, wanted, seed):
    found = changes(service(seed, *faults, usual=usual), **CLOCK, target=TARGET)
    assert {(each.change, segment_of(each.items)) for each in found} == wanted


@pytest.mark.parametrize("target", [TARGET, ()])
def test_errors_that_follow_a_deploy_at_once_are_told(target):
    found = reports(service(0, (ALL, 41, 110, 0.03), deploy=40), **CLOCK, target=target)
    told = [(it.seq - 1, TARGET in each.items) for it in found for each in it.changes]
    assert told == [(40, False), (41, True)]


def shop(seed, *habits):
    """Twenty items at 5%. A habit is some items, its slides, and its share of the baskets."""
    rng, slide = np.random.default_rng(seed), np.arange(46_000) // 1000
    table = rng.random((len(slide), 20)) < 0.05
    for items, start, end, share in habits:
        rows = (start <= slide) & (slide < end) & (rng.random(len(slide)) < share)
        table[np.ix_(rows, list(map(int, items)))] = True
    return stream(table)


ITEM, TRIO = ("09",), ("07", "08", "09")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("told", "within"),
    [
        ([(ITEM, 12, 36, 0.06), (TRIO, 20, 26, 0.5)], []),
        ([(TRIO, 12, 26, 0.2), (ITEM, 20, 36, 0.1)], []),
        ([(ITEM, 12, 36, 0.05)], [(ITEM, 20, 24, 0.4)]),
    ],
    ids=["a superset within", "a subset that outlasts it", "eased"],
)
def test_overlapping_supports_each_have_their_own_start_and_end(told, within, seed):
    found = reports(shop(seed, *told, *within), window=10_000, slide=1000)
    assert_told(found, told, lambda position: position / 1000, leeway=1)


@pytest.mark.parametrize("seed", range(3))
def test_what_a_large_change_displaced_is_no_news_when_it_returns(seed):
    rng, times = np.random.default_rng(seed), np.arange(90_000) * 60
    moved = np.isin(times // MINUTE, range(35, 65)) & (rng.random(len(times)) < 0.25)
    region = np.where(moved, 1, rng.integers(4, size=len(times)))
    log = records(times, region=region, slow=rng.random(len(times)) < 0.01 + 0.2 * (region == 1))
    assert [each[:2] for each in changes(log, **CLOCK)] == [("surged", ("region=1",))]


def test_a_move_among_the_few_that_lack_a_value_is_not_told_by_that_value():
    rng, late = np.random.default_rng(0), np.arange(14_000) >= 11_000
    log = records(np.arange(14_000), ok=rng.random(14_000) > np.where(late, 0, 0.004))
    assert changes(log, window=10_000, slide=1000) == []


def test_traffic_that_halves_and_then_stops_is_told_twice_in_one_incident():
    whole = service(0)
    minute = whole.times // MINUTE
    kept = np.select([minute < 40, minute < 60, minute < 70], [10, 4, 0], 10)
    first, second = changes(whole.take(np.flatnonzero(np.arange(len(whole)) % 10 < kept)), **CLOCK)
    assert (first, second) == (("fell", (), 400, 1000), ("fell", (), 0, 400))
    assert first.incident == second.incident


@pytest.mark.parametrize("seed", range(3))
def test_the_targets_values_keep_their_level_through_an_incident_of_its_rate(seed):
    rng, times = np.random.default_rng(seed), np.arange(48_000) * 60
    failing = times // MINUTE >= 40
    rare = rng.random(len(times)) < np.where(failing, 0.05, 0.02)
    status = np.where(rng.random(len(times)) < np.where(failing, 0.1, 0.02), 500, 200)
    log = records(times, status=np.where(rare, 503, status))
    miner = Miner({"window": Question(**CLOCK, changes=True, target="status>=500")})
    list(miner.feed(log))
    trends = miner.scheduler.windows[0].progress[None].watch.trends
    table = TrendTable(trends, None)
    levels = [table.level(key_of((f"status={each}",))) for each in (500, 503)]
    assert levels == pytest.approx([0.02, 0.02], rel=0.25)


@pytest.mark.parametrize("seed", range(5))
def test_a_fault_that_is_back_after_filling_the_window_is_told_again(seed):
    faults = [(A, 35, 70, 0.1), (A, 76, 95, 0.1)]
    found = reports(service(seed, *faults), **CLOCK, target=TARGET)
    assert_told(found, faults, minute_of, leeway=3)
