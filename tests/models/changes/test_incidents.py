"""Incidents, rates, volume, rhythm and visitors."""

import copy
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from miners import ListingMiner
from streams import cuts
from watching import DAY, HOUR, MINUTE, changes, details, records, reports, stream

from ebbmine import Change, Transactions
from ebbmine.models.changes import watch
from ebbmine.models.itemsets.genetic import NO_ITEMSETS
from ebbmine.models.miner import Miner
from ebbmine.models.question import Question


def service(seed, failing=range(0), minutes=95):
    """1,000 requests a minute with 0.2% errors, and in the failing minutes 5% in v=1 + region=2."""
    rng, times = np.random.default_rng(seed), np.arange(1000 * minutes) * 60
    version, region = rng.integers(3, size=len(times)), rng.integers(4, size=len(times))
    bad = (version == 1) & (region == 2) & np.isin(times // MINUTE, failing)
    error = (rng.random(len(times)) < np.where(bad, 0.05, 0.002)).astype(int)
    return records(times, v=version, region=region, error=error)


def test_a_change_is_four_values_with_more_as_attributes():
    plain = Change("surged", ("a",), 0.2, 0.1)
    fuller = copy.deepcopy(Change(*plain, incident="x"))
    assert tuple(plain) == fuller == ("surged", ("a",), 0.2, 0.1)
    assert (plain.incident, fuller.incident, fuller.measure) == ("", "x", "support")


def test_what_moves_together_is_one_incident_ranked_by_excess_with_one_end():
    rng, slide = np.random.default_rng(0), np.arange(30_000)[:, None] // 1000
    added = np.array([0.1, 0.3, 0.2, *[0] * 9]) * ((slide >= 12) & (slide < 15))
    added[:, 5:6] = 0.2 * (slide >= 22)
    found = reports(stream(rng.random(added.shape) < 0.02 + added), window=10_000, slide=1000)
    *together, later = (each for report in found for each in report.changes)
    assert [each.items for each in together] == [("01",), ("02",), ("00",)]
    assert {each.incident for each in together} == {together[0].incident} != {later.incident}
    assert [each.start for each in (*together, later)] == [12_000] * 3 + [22_000]
    (end,) = (each for report in found for each in report.ended)
    assert end[:4] == (together[0].incident, "returned", 12_000, 15_000)
    assert end.members == (("01",), ("02",), ("00",))
    assert end.excess == pytest.approx(900, rel=0.1)


def test_a_change_that_lasts_settles_and_its_reversal_is_then_news():
    rng, slide = np.random.default_rng(0), np.arange(70_000)[:, None] // 1000
    shares = np.where((slide >= 12) & (slide < 60), [0.2, 0.1, 0.1], [0.05, 0.1, 0.1])
    found = reports(stream(rng.random(shares.shape) < shares), window=10_000, slide=1000)
    rise, fall = (each for report in found for each in report.changes)
    assert [each.outcome for report in found for each in report.ended] == ["settled"]
    assert (rise.change, fall.change, fall.start) == ("surged", "dropped", 60_000)
    assert fall.baseline == pytest.approx(0.2, rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_evidence_of_a_weak_lasting_change_builds_up(seed):
    rng, shares = np.random.default_rng(seed), np.full((60_000, 20), 0.05)
    shares[:, 3] = np.where(np.arange(60_000) < 35_000, 0.02, 0.031)
    (change,) = changes(stream(rng.random(shares.shape) < shares), window=10_000, slide=1000)
    assert change[:2] == ("surged", ("03",))
    assert abs(change.start - 35_000) <= 4000


@pytest.mark.parametrize("seed", range(3))
def test_a_rate_is_told_once_with_its_segment_within_five_minutes_and_then_ends(seed):
    found = reports(service(seed, range(65, 80)), window="1h", slide="1m", target="error=1")
    ((minute, change),) = ((report.seq, each) for report in found for each in report.changes)
    assert 65 < minute <= 70
    assert change[:2] == ("rose", ("error=1", "region=2", "v=1"))
    assert (change.measure, change.target) == ("rate", "error=1")
    assert change.baseline < 0.006 < 0.03 < change.support
    assert [each.incident for report in found for each in report.ended] == [change.incident]


def test_an_outage_is_told_overall_and_not_where_least_had_failed():
    rng, late = np.random.default_rng(0), np.arange(15_000) >= 12_000
    line = rng.integers(2, size=len(late))
    failed = (rng.random(len(late)) < 0.002 + 0.4 * line) | (rng.random(len(late)) < 0.2 * late)
    log = records(np.arange(len(late)), failed=failed, line=line)
    (change,) = changes(log, window=10_000, slide=1000, target="failed=True")
    assert (change.items, change.where) == (("failed=True",), ())


def test_lost_traffic_is_one_event_and_its_return_ends_it():
    whole = service(0)
    lost = np.isin(whole.times // MINUTE, range(70, 80)) & (np.arange(len(whole)) % 10 > 0)
    found = reports(whole.take(np.flatnonzero(~lost)), window="1h", slide="1m")
    (change,), (end,) = found[70].changes, found[80].ended
    assert (change, change.measure) == (("fell", (), 100, 1000), "volume")
    assert (end.start, end.end, end.excess) == (change.start, "1970-01-01T01:20:00Z", -9000)
    assert sum(len(each.changes) + len(each.ended) for each in found) == 2


def cafe(days):
    """Coffee and a crowd come at 7 to 10, and nobody at 0 to 5. Coffee has one afternoon too."""
    rng, hours = np.random.default_rng(0), np.arange(24 * days)
    rush = np.isin(hours % 24, [7, 8, 9])
    hour = hours.repeat(np.where(rush, 1800, 600) * (hours % 24 >= 5))
    shares = np.full((len(hour), 6), 0.1)
    shares[rush[hour] | (hour == 24 * (days - 1) + 15), 0] = 0.4
    times = np.sort(hour * HOUR + rng.integers(HOUR, size=len(hour)))
    return stream(rng.random(shares.shape) < shares, times)


@pytest.mark.parametrize(("window", "slide"), [("1h", "10m"), ("1d", "1h"), ("2h", "5m")])
def test_the_days_rhythm_is_learnt_whatever_the_window(window, slide):
    later = [e for e in changes(cafe(5), window=window, slide=slide) if e.start >= "1970-01-02T12"]
    assert [(each.items, each.start[:13]) for each in later] == [(("00",), "1970-01-05T15")]


@pytest.mark.parametrize(("window", "told"), [("2d", 1), ("7d", 0)])
def test_the_weeks_rhythm_is_told_once_at_most(window, told):
    rng, day = np.random.default_rng(0), np.arange(35).repeat(1000)
    shares = np.where(day[:, None] % 7 == 5, [0.3, 0.1, 0.1], 0.1)
    baskets = stream(rng.random(shares.shape) < shares, day * DAY + np.arange(len(day)) % 1000)
    assert len(changes(baskets, window=window, slide="1d")) == told


def test_visitors_are_no_news_and_hide_none():
    rng = np.random.default_rng(0)
    who = np.arange(1500).repeat(np.minimum(8 * (1 + rng.pareto(1.5, 1500)), 300).astype(int))
    times = ((rng.random(1500)[who] * 150 + rng.random(len(who))) * MINUTE).astype(np.int64)
    who, times = who[times.argsort()], np.sort(times)
    error = rng.random(len(who)) < np.where(times < 120 * MINUTE, 0.01, 0.3)
    log = records(times, ip=who, path=rng.integers(30, size=1500)[who], error=error)
    assert [each.items for each in changes(log, window="1h", slide="1m")] == [("error=True",)]


def test_the_bad_value_is_named_and_where():
    rng, late = np.random.default_rng(0), np.arange(14_000) >= 12_000
    port = rng.integers(4, size=14_000)
    cancelled = rng.random(14_000) < np.where(late, np.where(port == 0, 0.6, 0.2), 0.02)
    log = records(np.arange(14_000), cancelled=cancelled.astype(int), port=port)
    (change,) = changes(log, window=10_000, slide=1000)
    assert (change.items, change.where) == (("cancelled=1",), ("port=0",))


@pytest.mark.parametrize(("in_port", "where"), [(0.15, ()), (0.45, ("port=0",))])
def test_a_rates_where_is_not_its_target_nor_what_is_chronic_or_goes_with_its_segment(
    in_port, where
):
    rng, late = np.random.default_rng(0), np.arange(28_000) >= 26_000
    port, line, zone = rng.integers([[12], [12], [2]], size=(3, len(late)))
    added = np.where(port == 0, in_port, 0.15) * (late & (zone == 0))
    failed = rng.random(len(late)) < np.where(line == 0, 0.4, 0.005) + added
    coast = np.where(rng.random(len(late)) < 0.9, zone, 1 - zone)
    status = np.where(failed, rng.integers(500, 503, len(late)), 200)
    log = records(np.arange(len(late)), status=status, port=port, line=line, zone=zone, coast=coast)
    change, *_ = changes(log, window=20_000, slide=2000, target="status>=500")
    assert (change.items, change.where) == (("status>=500", "zone=0"), where)


@pytest.mark.parametrize("seed", range(4))
def test_a_free_toy_is_one_event(seed):
    rng = np.random.default_rng(seed)
    table = rng.random((24_000, 15)) < [0.1, 0.1, 0, *[0.08] * 12]
    table[rng.random(24_000) < 0.1, :2] = True
    table[12_000:, 2] = table[12_000:, :2].all(axis=1)
    found = changes(stream(table), window=10_000, slide=1000)
    assert [each[:2] for each in found] == [("appeared", ("00", "01", "02"))]


def test_only_the_genetic_search_finds_four_uncommon_items_whose_supports_stay_flat(monkeypatch):
    rng = np.random.default_rng(0)
    table = rng.random((40_000, 60)) < [*[0.04] * 30, *[0.12] * 30]
    table[30_000:, :4] = rng.random((10_000, 4)) < 0.025 / 0.985
    table[30_000 + np.flatnonzero(rng.random(10_000) < 0.015), :4] = True
    found = changes(stream(table), window=25_000, slide=5000)
    assert [each.items for each in found] == [("00", "01", "02", "03")]
    monkeypatch.setattr(watch, "surprising_itemsets", lambda *_: NO_ITEMSETS.itemsets)
    assert changes(stream(table), window=25_000, slide=5000) == []


def test_the_end_of_the_input_is_compared_and_no_other_provisional_report():
    baskets = [["tea"], ["jam"]] * 600 + [["ice"], ["tea"], ["jam"]] * 50
    ending, going = (
        ListingMiner("window", Question(window=1000, slide=200, changes=True)) for _ in "ab"
    )
    for miner in ending, going:
        miner.feed(Transactions.from_baskets(baskets))
    assert [each.changes for each in ending.finish()] == [(("appeared", ("ice",), 1 / 3, 0),)]
    assert [each.changes for each in going.provisional()] == [()]


def test_weights_give_the_changes_of_the_rows_written_out():
    rows = service(0, range(65, 80))
    weights = np.random.default_rng(0).choice([1, 1, 1, 2], len(rows))
    settings = {"window": "1h", "slide": "1m", "target": "error=1"}
    wanted = reports(rows.take(np.arange(len(rows)).repeat(weights)), **settings)
    assert details(reports(replace(rows, weights=weights), **settings)) == details(wanted)
    assert any(each.changes for each in wanted)


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (service(1, range(65, 80)), {"window": "1h", "slide": "1m", "target": "error=1"}),
        (cafe(3), {"window": "2h", "slide": "30m"}),
    ],
    ids=["rate", "rhythm"],
)
def test_a_restart_repeats_or_loses_no_event(rows, settings):
    miner, got = ListingMiner("window", Question(changes=True, **settings)), []
    for cut in cuts(0, len(rows), 5000):
        got += miner.feed(rows[cut])
        miner.save()
        miner = miner.restarted()
    wanted = reports(rows, **settings)
    assert details(got + miner.finish()) == details(wanted)
    assert any(each.ended for each in wanted)


def test_what_format_1_had_told_is_not_told_again():
    rng = np.random.default_rng(0)
    table = rng.random((20_000, 8)) < 0.1
    table[12_000:, 0] = rng.random(8000) < 0.25
    miner = Miner({"window": Question(window=10_000, slide=1000, changes=True)})
    assert any(each.changes for each in [*miner.feed(stream(table[:13_000]))])
    stored = msgspec.msgpack.encode([0, list(range(5, 14)), [[["00"], True, 12, 250, 1000]]])
    progress = miner.scheduler.windows[0].progress[None]
    progress.watch = msgspec.msgpack.decode(stored, type=watch.Watch)
    assert [each.changes + each.ended for each in miner.feed(stream(table[13_000:]))] == [()] * 7


def test_a_tiny_group_stores_next_to_nothing():
    times = np.arange(300) * MINUTE
    miner = Miner({"window": Question(window="1h", slide="1m", changes=True)})
    list(miner.feed(records(times, page=times // MINUTE % 9)))
    assert len(msgspec.msgpack.encode(miner.scheduler.windows[0].progress[None].watch)) < 50
