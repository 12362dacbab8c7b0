"""A sharded pipeline against a lone worker that reads the same messages in the same polls."""

import random
from itertools import islice

import pytest
from driver import Driver
from pipeline_checks import BY_SHOP, BY_TIME, BY_VISIT, START, assert_same, sales

from ebbmine import SettingsError
from ebbmine.agents.exchange import Partition
from ebbmine.agents.merging import agent as merging
from ebbmine.models.shards import partial
from ebbmine.pipeline.apps.checks import refuse_unserved, with_run_defaults
from ebbmine.pipeline.settings import Settings

SHARDS = 3
QUIET = {"changes": False, "rules": True}
VIEWS = {
    "chain": {"window": "30s", "slide": "10s", "group-by": "", "kind": "maximal"},
    "shop": {"window": "20s", "slide": "10s", "top": 5, "where": "i0"},
    "brief": {"window": "10s", "slide": "10s", "top": 5, "where": "i0"},
}


def disorderly(seed, size=600):
    """With late events, silences, rare shops, weights, and orders that come again."""
    rng, silence = random.Random(seed), 0
    for position, sale in enumerate(islice(sales(seed, step=200), size)):
        silence += 90_000 * (position == size // 2)
        late = rng.choice([3000, 9000, 40_000, 100_000]) * (rng.random() < 0.15)
        shop = f"stall {rng.randrange(3)}" if rng.random() < 0.02 else sale["shop"]
        order = position - rng.randrange(60) * (rng.random() < 0.3)
        yield sale | {
            "at": sale["at"] + silence - late,
            "shop": shop,
            "order": order,
            "times": rng.choice([1, 1, 4]),
        }


class Fleet:
    """An ingest worker, a worker for each partition of the batches, and the merge if any."""

    def __init__(self, miner, **settings):
        self.driver = driver = Driver(**settings)
        self.places = [("ingest", None), *((miner, [each]) for each in driver.inputs(miner))]
        self.places += [("merge", None)] * (driver.settings.shards > 1)
        self.workers = [driver.start(*place) for place in self.places]

    def feed(self, messages, at_once=45, seconds=0):
        for start in range(0, len(messages), at_once):
            for number, message in enumerate(messages[start : start + at_once]):
                self.driver.send([message], number % self.driver.known["source"].partitions)
            self.driver.run(self.workers)
        self.driver.run(self.workers, seconds)
        return self.driver


def late_events(driver):
    return sorted(each.headers for each in driver.read(driver.topics.dead_letter))


@pytest.mark.parametrize(
    "settings",
    [
        BY_TIME | {"partitions": 2, "kind": "all", "weight_field": "times"},
        BY_SHOP | {"min_count": 4},
        BY_SHOP | {"key_field": "order"},
        BY_VISIT | {"window": "10s"},
        {"time_field": "at", "group_by": "shop", "grace": "2s", "min_count": 2, "view": VIEWS},
    ],
    ids=["weights", "groups", "corrections", "sessions", "views"],
)
def test_window_events_and_late_events_equal_one_workers(settings):
    messages = list(disorderly(0))
    one, many = (Fleet("window", **settings, **QUIET, shards=n).feed(messages) for n in (1, SHARDS))
    for view in one.settings.view or ["window"]:
        assert len(one.finals(view)) > 12
        assert_same(many.finals(view), one.finals(view))
    assert late_events(many) == late_events(one) != []
    assert all(len(many.logs[each].records) for each in many.inputs("window"))


def test_fading_reports_are_one_workers_within_their_error():
    messages, settings = list(disorderly(1)), BY_SHOP | {"kind": "all", "min_count": 2}
    one, many = (Fleet("fading", **settings, shards=n).feed(messages) for n in (1, SHARDS))
    found, expected = many.finals("fading"), one.finals("fading")
    assert found.keys() == expected.keys()
    for key, report in expected.items():
        assert (found[key]["seq"], found[key]["time"]) == (report["seq"], report["time"])
        assert found[key]["total"] == pytest.approx(report["total"], rel=1e-6, abs=1e-11)
        error = max(report["error"], found[key]["error"]) + 1e-9
        ours, theirs = (
            {tuple(each["items"]): each["support"] for each in event["itemsets"]}
            for event in (found[key], report)
        )
        for items in ours.keys() | theirs.keys():
            least = report["min_support"]
            assert ours.get(items, least) == pytest.approx(theirs.get(items, least), abs=error)


@pytest.mark.parametrize("mishap", ["kill", "freeze"])
def test_no_kill_or_freeze_of_a_shard_or_the_merge_changes_a_report(mishap, monkeypatch):
    monkeypatch.setattr(merging, "MOST_HELD", 2000)
    messages, settings = list(disorderly(2, 360)), BY_SHOP | QUIET | {"checkpoint_every": "500ms"}
    fleet = Fleet("window", **settings, shards=SHARDS)
    driver, rng, frozen, struck = fleet.driver, random.Random(0), [], []
    driver.message_limit = 2500  # Partial results then take several records.
    monkeypatch.setattr(
        type(fleet.workers[0]), "room", lambda _, at: 400 + 1800 * ("tials" not in at)
    )
    fleet.workers = [driver.start(*place) for place in fleet.places]
    for start in range(0, len(messages), 20):
        driver.now += 250
        driver.send(messages[start : start + 20])
        fleet.workers[0].poll()
        for at in rng.sample(range(1, len(fleet.places)), SHARDS):  # One always falls behind.
            fleet.workers[at].doom(mishap, rng.randrange(5))
            fleet.workers[at].poll()
            if not fleet.workers[at].alive or fleet.workers[at].frozen:
                frozen += [fleet.workers[at]] * fleet.workers[at].frozen
                struck.append(fleet.places[at][0])
                fleet.workers[at] = driver.start(*fleet.places[at])
        if len(frozen) > 3:
            frozen.pop(0).thaw()
    for worker in frozen:
        worker.thaw()
    driver.run([driver.start(*place) for place in fleet.places])
    assert min(struck.count("merge"), struck.count("window")) > 3
    expected = Fleet("window", **settings).feed(messages, 20).finals("window")
    assert_same(driver.finals("window"), expected)


def test_a_quiet_topic_gets_one_workers_provisional_reports():
    messages = list(islice(sales(0), 40))
    settings = BY_SHOP | QUIET | {"window": "1h", "slide": "10m"}
    one, many = (
        Fleet("window", **settings, shards=n).feed(messages[:39], seconds=8) for n in (1, SHARDS)
    )
    assert many.events("window") == one.events("window") != []
    assert not any(each["final"] for each in many.events("window"))


def test_changes_and_causes_are_the_first_shards_and_say_so(monkeypatch):
    monkeypatch.setattr(partial, "FEW_ROWS", 0)
    rng, messages = random.Random(0), []
    for position in range(9000):
        items = [f"host={rng.randrange(4)}", f"zone={rng.randrange(3)}"]
        failing = position > 6500 and "host=2" in items
        items += ["error"] * (rng.random() < (0.8 if failing else 0.02))
        messages.append({"items": items, "at": START + 15 * position})
    driver = Fleet("window", **BY_TIME, target="error", shards=2).feed(messages, 3000)
    changes, causes = driver.events("window", "change"), driver.events("window", "rules")
    assert any("host=2" in each["items"] for each in changes)
    assert causes[-1]["rules"][0]["antecedent"] == ["host=2"]
    assert {each["sample"] for each in changes + causes} == {0.5}
    assert [each["id"] for each in causes] == [each["id"] for each in driver.events("window")]
    assert driver.events("window")[-1]["total"] == 4000


def test_a_miner_refuses_batches_that_were_dealt_to_another_number_of_shards():
    driver = Fleet("window", **BY_TIME, shards=2).feed(list(islice(sales(0), 5)))
    worker = driver.start("fading", [Partition(driver.topics.batches, 0)], shards=1)
    with pytest.raises(SettingsError, match="--shards is 1, but the stored state was made with 2"):
        worker.poll()


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"window": 1000}, "--window in transactions"),
        ({"decay": 0.99}, "--decay in transactions"),
        ({"recommend": True}, "--recommend"),
        ({"search": "genetic"}, "--search genetic"),
        ({"value_field": "price"}, "--value-field"),
        ({"view": {"day": {"half-life": 50}}}, "view day: --shards cannot serve --half-life"),
        ({"batch_partitions": 3}, "--batch-partitions"),
        ({"shards": 1, "role": "merge"}, "--role merge needs --shards"),
    ],
)
def test_what_shards_cannot_serve_is_refused_by_name(settings, named):
    with pytest.raises(SettingsError, match=named):
        refuse_unserved(with_run_defaults(Settings(**{"topic": "t", "shards": 2} | settings)))
