"""Event time across partitions, silence, and provisional reports, on a clock moved by hand."""

import logging
from itertools import islice
from operator import sub

import naive
import pytest
from driver import Driver
from miners import ListingMiner
from pipeline_checks import BY_SHOP, BY_TIME, START, as_final_reports, assert_same, sales
from streams import transactions

from ebbmine.agents import metrics
from ebbmine.agents.mining import agent, state
from ebbmine.models.data.quantities import iso_time


def sale(seconds, item="tea"):
    return {"items": [item], "at": START + int(seconds * 1000)}


def live(partitions=1, seconds=3, **settings):
    """A pipeline whose wall clock is so many seconds past the start of the sales."""
    driver = Driver(partitions, **BY_TIME | settings)
    driver.now = START + 1000 * seconds
    return driver


def totals(driver):
    """Each final window report's total, by the second at which it ends."""
    ends = {iso_time(START + second * 1000): second for second in range(0, 1100, 10)}
    return {ends[each["end"]]: each["total"] for each in driver.events("window") if each["final"]}


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_a_backlog_read_one_partition_after_another_makes_no_event_late(order):
    driver, stream = Driver(3, 2, **BY_SHOP), list(islice(sales(0, step=200), 1500))
    for position, message in enumerate(stream):
        driver.send([message], 0 if position % 10 else 1 + position // 10 % 2)
    # A worker for each partition, so that none can pause the others.
    readers = [driver.start("ingest", [partition]) for partition in driver.inputs("ingest")]
    miner = driver.start("window")
    for partition in order:
        driver.run([readers[partition], miner], seconds=20)
    driver.run([*readers, miner], seconds=90)

    found = {(e["group"], e["end"]): e for e in driver.events("window") if e["final"]}
    expected = {}
    for shop in {each["shop"] for each in stream}:
        own = [each for each in stream if each["shop"] == shop]
        for _, end, rows in naive.time_windows([each["at"] for each in own], 60_000, 10_000):
            baskets = [own[row]["items"] for row in rows]
            expected[shop, iso_time(end)] = naive.itemsets(baskets, naive.min_count(0.1, len(rows)))
    assert {
        key: [(tuple(each["items"]), each["count"]) for each in event["itemsets"]]
        for key, event in found.items()
    } == expected


@pytest.mark.parametrize("most", [1, 13, 1000])
def test_late_events_fare_as_in_a_file_however_groups_and_fetches_fall(most):
    driver, stream = Driver(1, 3, **BY_SHOP), list(islice(sales(1, step=400), 400))
    for message in stream[5::7]:
        message["at"] -= driver.random.choice([3, 30, 90]) * 1000
    driver.send(stream)
    reader, *miners = driver.start_all()
    for _ in range(0, len(stream), most):
        reader.poll(most)
    driver.run(miners)
    rows = transactions(*([each[name] for each in stream] for name in ("items", "at", "shop")))
    for miner in ("window", "fading"):
        expected = as_final_reports(ListingMiner(miner, driver.questions[miner]).feed(rows))
        assert expected
        assert_same(driver.finals(miner), expected)


def test_ingest_pauses_a_partition_that_is_far_ahead_of_a_backlog():
    driver = Driver(2, **BY_TIME)
    driver.send([sale(second) for second in range(100)], partition=0)
    driver.send([sale(second) for second in range(0, 1000, 10)], partition=1)
    reader = driver.start("ingest")
    for _ in range(9):
        reader.poll(most=10)
    assert list(reader.positions.values()) == [90, 10]
    driver.run([reader])
    assert list(reader.positions.values()) == [100, 100]


@pytest.mark.parametrize("junk", [[], [b"{oops", None]], ids=["empty", "only bad messages"])
def test_a_partition_without_events_holds_time_back_only_until_it_is_idle(junk):
    driver = live(2, seconds=55)
    workers = driver.start_all()
    for second in range(12):
        driver.send([sale(second * 5)])
        driver.send(junk, partition=1, good=False)
        driver.run(workers, seconds=1)
        if second < 4:
            assert not totals(driver)
    assert totals(driver).items() >= {10: 2, 20: 4, 30: 6, 40: 8}.items()


def test_on_a_topic_that_goes_quiet_windows_close_and_empty_at_the_pace_of_the_clock():
    driver = live(2)
    workers = driver.start_all()
    driver.send([sale(1), sale(3)])
    driver.run(workers, seconds=8)
    assert not totals(driver)
    driver.run(workers, seconds=4)
    assert totals(driver) == {10: 2}
    driver.run(driver.start_all(), seconds=100)
    assert totals(driver) == dict.fromkeys(range(10, 70, 10), 2) | {70: 0}


@pytest.mark.parametrize("restarted", [True, False])
def test_partitions_that_were_idle_are_waited_for_when_a_backlog_comes(restarted):
    driver = Driver(2, **BY_TIME)
    reader, *miners = driver.start_all()
    driver.send([sale(0)])
    driver.run([reader, *miners], seconds=7)
    driver.send([sale(second) for second in range(10, 300)], partition=0)
    reader = driver.start("ingest") if restarted else reader
    driver.run([reader, *miners], seconds=4)
    driver.send([sale(second) for second in range(10, 300)], partition=1)
    driver.run([reader, *miners])
    assert [totals(driver)[end] for end in range(70, 300, 10)] == [120] * 23


def test_an_idle_mark_made_just_before_a_backlog_came_closes_no_window():
    driver = Driver(2, **BY_TIME)
    one, other = (driver.start("ingest", [partition]) for partition in driver.inputs("ingest"))
    miner = driver.start("window")
    driver.send([sale(0)])
    driver.run([one, other, miner], seconds=7)
    driver.now += 1000
    driver.send([sale(second) for second in range(10, 300)], partition=0)
    driver.run([one, other, miner])
    driver.send([sale(second) for second in range(10, 300)], partition=1)
    driver.run([one, other, miner])
    assert [totals(driver)[end] for end in range(70, 300, 10)] == [120] * 23


def test_no_window_closes_while_a_partition_cannot_be_read(caplog):
    driver = live(2)
    reader, miner, _ = driver.start_all()
    for partition in (0, 1):
        driver.send([sale(1)], partition)
    driver.run([reader, miner])
    driver.send([sale(2)], partition=1)
    for _ in range(100):
        driver.now += 1000
        reader.poll(only={0})
        miner.poll()
    assert not totals(driver)
    assert "stood still for 30 s" in caplog.text
    assert "It waits for source, partition 1" in caplog.text
    assert metrics.TIME_STALLED.labels(0, "source", 1)._value.get() > 90
    driver.run([reader, miner], seconds=25)
    assert totals(driver)[10] == 3


def test_an_event_older_than_the_window_is_counted_and_logged_and_stops_nothing(caplog):
    driver, before = Driver(**BY_TIME), metrics.LATE_EVENTS._value.get()
    driver.send([sale(100), {"items": ["old"], "at": "1970-01-01T00:00:01Z"}, sale(125)])
    with caplog.at_level(logging.WARNING):
        driver.run(driver.start_all())
    assert totals(driver) == {110: 1, 120: 1}
    assert metrics.LATE_EVENTS._value.get() == before + 1
    assert "Events too late for the window miner: 1" in caplog.text
    (letter,) = driver.read(driver.topics.dead_letter)
    assert letter.value == b""
    origin = {"miner": b"window", "topic": b"source", "partition": b"0", "offset": b"1"}
    assert dict(letter.headers).items() >= origin.items()


def test_a_line_too_late_for_any_window_is_a_dead_letter_too():
    driver = Driver(**BY_TIME, id_field="visitor", session_gap="5s")
    seconds = [100, 120, 140, 1, 160]
    driver.send([sale(second) | {"visitor": second} for second in seconds])
    driver.run(driver.start_all())
    (letter,) = driver.read(driver.topics.dead_letter)
    assert dict(letter.headers)["offset"] == b"3"


@pytest.mark.parametrize("partitions", [1, 3])
@pytest.mark.parametrize("is_live", [True, False])
@pytest.mark.parametrize("wrong", [[0], [1], [150], [150, 151, 152], range(7, 300, 20)])
def test_wrong_clocks_cost_the_other_events_no_count(partitions, is_live, wrong, caplog):
    driver = live(partitions, seconds=0) if is_live else Driver(partitions, **BY_TIME)
    workers = driver.start_all()
    for second in range(300):
        if second in wrong:
            driver.send([sale(second + 59 * 60)], partitions - 1)
        driver.send([sale(second)], second % max(partitions - 1, 1))
        if is_live or second % 100 == 99:
            driver.run(workers[:2], seconds=1)
    driver.run(workers[:2], seconds=40)
    expected = {end: min(end, 60) for end in range(10, 310, 10)}
    assert {end: total for end, total in totals(driver).items() if end <= 300} == expected
    assert not driver.read(driver.topics.dead_letter)
    assert "Events ahead of the others" in caplog.text


@pytest.mark.parametrize(("ahead_in", "last_end"), [([0, 1], 170), ([0], 120)])
def test_one_last_event_in_every_partition_is_agreement(ahead_in, last_end):
    driver = Driver(2, **BY_TIME)
    for partition in (0, 1):
        driver.send(map(sale, [*range(101), *[900] * (partition in ahead_in)]), partition)
    driver.run(driver.start_all()[:2], seconds=25)
    assert max(end for end in totals(driver) if end < 900) == last_end


@pytest.mark.parametrize("timestamp", [-1, START - 5000], ids=["none", "stuck"])
def test_a_partition_whose_messages_tell_no_time_stops_no_report(timestamp):
    driver = live(2, seconds=0, time_field=None)
    workers = driver.start_all()
    for second in range(45):
        driver.send([["tea"]])
        if second % 3 == 0:
            driver.send([["odd"]], partition=1)
            records = driver.logs["source", 1].records
            records[-1] = records[-1]._replace(timestamp=timestamp)
        driver.run(workers, seconds=1)
    assert totals(driver)[30] == (40 if timestamp == -1 else 30 + 11)


@pytest.mark.parametrize("paused", [{1}, {0, 1}])
@pytest.mark.parametrize("pause_at", [0, 100])
def test_a_pause_of_ten_seconds_in_a_replay_loses_nothing(paused, pause_at):
    driver = Driver(2, **BY_TIME)
    workers = driver.start_all()
    driver.run(workers, seconds=30)
    for partition in (0, 1):
        driver.send(map(sale, range(pause_at if partition in paused else 400)), partition)
    driver.run(workers, seconds=10)
    for partition in paused:
        driver.send(map(sale, range(pause_at, 400)), partition)
        driver.run(workers, seconds=1)
    assert totals(driver) == {end: 2 * min(end, 60) for end in range(10, 400, 10)}


def provisional(driver, miner="window"):
    return [(each["group"], each["total"]) for each in driver.events(miner) if not each["final"]]


def test_five_messages_give_one_provisional_report_within_ten_seconds_and_no_more():
    driver = Driver(4)
    workers = driver.start_all()
    driver.send([["tea", "milk"]] * 5)
    driver.run(workers, seconds=4)
    assert provisional(driver) == [(None, 5)]
    assert len(provisional(driver, "fading")) == 1
    driver.run(workers, seconds=40)
    assert provisional(driver) == [(None, 5)]


def test_a_trickle_is_reported_at_once_then_every_minute_and_when_it_ends():
    driver = Driver(window=1000, slide=1000, half_life=1000)
    workers, seconds = driver.start_all(), []
    for second in range(160):
        driver.send([["tea"]] * (second < 140))
        driver.run(workers, seconds=1)
        seconds += [second] * (len(provisional(driver)) - len(seconds))
    assert len(seconds) == 4
    assert seconds[0] < 4
    assert 60 <= seconds[1] - seconds[0] <= 62
    assert 60 <= seconds[2] - seconds[1] <= 62
    assert 143 <= seconds[3] <= 145
    assert provisional(driver)[-1] == (None, 140)


def test_a_new_group_is_reported_within_ten_seconds_without_repeating_the_others():
    driver = Driver(window=1000, half_life=1000, group_by="shop")
    workers = driver.start_all()
    for second in range(20):
        shops = ["old", "new"] if second == 15 else ["old"]
        driver.send([{"items": ["tea"], "shop": shop} for shop in shops])
        driver.run(workers, seconds=1)
    assert [group for group, _ in provisional(driver)] == ["old", "new"]


def test_clicks_on_several_partitions_make_one_basket_even_across_a_restart():
    driver = live(2, id_field="visitor", session_gap="5s")
    workers = driver.start_all()
    driver.send([sale(1, "tea") | {"visitor": 7}], partition=0)
    driver.run(workers)
    for worker in workers:
        worker.save()
    driver.send([sale(3, "milk") | {"visitor": 7}], partition=1)
    driver.run(driver.start_all(), seconds=15)
    (report,) = (each for each in driver.events("window") if each["final"])
    assert report["itemsets"] == [{"items": ["milk", "tea"], "count": 1, "support": 1.0}]


@pytest.mark.parametrize("lines", [{}, {"id_field": "at", "session_gap": "1s"}])
def test_slides_that_a_silent_partition_releases_are_checkpointed_along_the_way(lines, monkeypatch):
    monkeypatch.setattr(agent, "BURST_SECONDS", 0)
    driver = Driver(2, **BY_TIME | lines | {"checkpoint_every": 0})
    driver.send(map(sale, range(0, 990, 5)))
    driver.run([driver.start("ingest")], seconds=25)
    reported = [0]
    for _ in range(15):
        worker = driver.start("window")
        worker.doom("kill", 9)
        worker.poll()
        reported.append(len(driver.finals("window")))
    assert max(map(sub, reported[1:], reported)) <= 2 * (state.SLIDES_IN_A_STEP + 1)
    assert [totals(driver)[end] for end in range(70, 990, 10)] == [12] * 92
