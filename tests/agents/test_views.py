"""Several views in one pipeline, on the real agents without a broker."""

from itertools import islice

import pytest
from driver import Driver, Table
from pipeline_checks import assert_same, final_reports, sales

from ebbmine.agents.checkpoints import newest_checkpoint
from ebbmine.agents.mining import agent, state
from ebbmine.models.errors import SettingsError

TOP = {"time_field": "at", "grace": "2s", "min_support": "10%", "fields": "shop,till"}
TOP |= {"items_field": "items", "checkpoint_every": "200ms", "idle_after": "1s"}
VIEWS = {
    "short": {"window": "30s", "slide": "10s"},
    "long": {"window": "2m", "slide": "10s", "rules": True},
    "shops": {"window": "1m", "slide": "20s", "group_by": "shop"},
    "front": {"window": "30s", "slide": "10s", "where": ["till<2", "shop!=shop 0"]},
    "faded": {"half_life": "20s", "every": "10s"},
    "count": {"window": 200, "slide": 50, "target": "i1"},
}


def messages(size=1500):
    stream = list(islice(sales(3, step=150), size))
    for position, message in enumerate(stream):
        message["till"] = position % 3
        message["at"] -= 1000 * (position % 41 == 40) * (position % 5) * 12
    return stream


def finals(driver, view):
    kinds = ["itemsets", "rules", "change"]
    records = driver.read(*(driver.topics.output(view, kind) for kind in kinds))
    found = final_reports(record.value for record in records)
    return {key: each for key, each in found.items() if key[1].startswith(f"{view}/")}


def alone(view, stream):
    driver = Driver(**TOP, view={view: VIEWS[view]})
    driver.send(stream, good=False)
    driver.run(driver.start_all())
    expected = finals(driver, view)
    assert len(expected) > 5
    return expected


def test_each_view_reports_as_a_pipeline_of_its_own_through_kills(monkeypatch):
    monkeypatch.setattr(state, "SLIDES_IN_A_STEP", 1)
    monkeypatch.setattr(agent, "BURST_SECONDS", 0)
    driver, stream = Driver(**TOP | {"checkpoint_every": 0}, view=VIEWS), messages()
    workers, kills = driver.start_all(), 0
    for start in range(0, len(stream), 250):
        driver.send(stream[start : start + 250], good=False)
        kills += driver.poll_through_kills(workers, within=40)
    driver.run(driver.start_all())
    assert kills > 5
    for view in VIEWS:
        assert_same(finals(driver, view), alone(view, stream))


def test_windows_with_one_slide_store_their_panes_once():
    def stored(*views):
        driver = Driver(**TOP, view={view: VIEWS[view] | {"changes": False} for view in views})
        driver.send(messages(), good=False)
        driver.run(workers := driver.start_all())
        workers[1].save()
        return sum(len(bytes(part)) for part in checkpoint_of(driver).values())

    assert stored("short", "long") < 1.05 * stored("long")


def checkpoint_of(driver):
    return newest_checkpoint(Table(driver.logs[driver.topics.state("window"), 0])).parts


@pytest.mark.parametrize("added", ["long", "shops", "faded"])
def test_an_added_view_fills_from_the_batches_and_a_removed_one_frees_its_state(added, monkeypatch):
    monkeypatch.setattr(agent, "BACKFILL_SECONDS", 0)
    before = {view: VIEWS[view] for view in ("short", "front")}
    driver, stream = Driver(**TOP, view=before), messages()
    workers = driver.start_all()
    for start in range(0, len(stream), 50):
        if start in (1000, 1100):  # The second restart comes while the view is filling.
            for worker in workers:
                worker.save()
            workers = driver.start_all(view={view: VIEWS[view] for view in ("short", added)})
        driver.send(stream[start : start + 50], good=False)
        driver.run(workers)
    workers[1].save()
    for view in ("short", added):
        assert_same(finals(driver, view), alone(view, stream))
    assert len(driver.events("short")) == len({each["id"] for each in driver.events("short")})
    assert not any(name.startswith("front") for name in checkpoint_of(driver))


def test_a_view_whose_records_change_under_its_state_is_refused():
    driver = Driver(**TOP, view={"front": VIEWS["front"]})
    driver.send(messages(100), good=False)
    driver.run(workers := driver.start_all())
    workers[1].save()
    with pytest.raises(SettingsError, match="where of view front is till<3"):
        driver.start("window", view={"front": VIEWS["front"] | {"where": "till<3"}})


def test_a_miner_that_is_stopped_within_a_backlog_saves_soon_and_repeats_no_report(monkeypatch):
    monkeypatch.setattr(state, "SLIDES_IN_A_STEP", 4)
    monkeypatch.setattr(agent, "BURST_SECONDS", 0)
    driver, stream = (
        Driver(**TOP, view={view: VIEWS[view] for view in ("short", "shops")}),
        messages(),
    )
    driver.send(stream, good=False)
    driver.run([driver.start("ingest")])
    stops = 0
    while not driver.committed.get(("window", *driver.inputs("window"))):
        worker, stops = driver.start("window"), stops + 1
        worker.agent.stopping = True
        worker.poll()
        worker.save()
    assert stops > 5
    for view in ("short", "shops"):
        assert_same(finals(driver, view), alone(view, stream))
        ids = [each["id"] for each in driver.events(view)]
        assert len(ids) == len(set(ids))
