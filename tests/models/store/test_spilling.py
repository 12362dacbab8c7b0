"""A window that is larger than the budget waits on disk, and no report can tell."""

import json
import random

import naive
import pytest
from disks import WatchedDisk
from driver import Driver
from streams import cuts, drifting

from ebbmine import EbbmineError, MemoryBudgetError, WindowMiner, mine
from ebbmine.agents import checkpoints
from ebbmine.models.causes import stretches
from ebbmine.models.index import tracker
from ebbmine.models.itemsets import out_of_core
from ebbmine.models.store import samples, segments
from ebbmine.models.windows import budget, window
from ebbmine.pipeline.writing.events import encode_events

TIGHT = {"max_memory": "64KiB"}
BASKETS = drifting(0, 6000, items=200, length=4, drift=500)
START = 1_700_000_000


@pytest.fixture
def disk(monkeypatch):
    monkeypatch.setattr(window, "_WORTH_TRACKING", 1)
    return WatchedDisk(monkeypatch)


def records():
    rng = random.Random(1)
    for at, basket in enumerate(BASKETS):
        host, slow = rng.choice("abc"), at > 4500 and "i3" in basket
        yield {
            "id": at if at % 5 else rng.randint(max(at - 2500, 0), at),
            "t": START + at - 1500 * (at % 97 == 96),
            "items": basket + ["new"] * (at > 4000 and at % 3 == 0),
            "host": host,
            "ms": rng.randrange(30) + 50 * (slow or rng.random() < 0.02),
            "n": rng.randint(1, 3),
        }


def events_of(report):
    return [json.loads(data) for _, data in encode_events(report, report.settings)]


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize("slide", [250, 2000])
def test_each_slide_of_a_spilled_window_has_the_oracles_itemsets(disk, kind, slide):
    miner = WindowMiner(window=4000, slide=slide, min_count=60, kind=kind, **TIGHT)
    reports = [each for cut in cuts(0, 6000, 900) for each in miner.update(BASKETS[cut])]
    assert disk.read
    assert len(reports) == 6000 // slide
    for report in reports[:: len(reports) // 3]:
        assert naive.pairs(report) == naive.itemsets(BASKETS[report.start : report.end], 60, kind)


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize(("table", "slots"), [(2**23, 999), (0, 999), (0, 12)])
def test_one_large_window_is_exact_whether_the_bitmap_the_pairs_or_neither_fit(
    disk, monkeypatch, kind, table, slots
):
    monkeypatch.setattr(out_of_core, "SMALL_TABLE", table)
    monkeypatch.setattr(out_of_core, "MOST_SLOTS", slots)
    baskets = [[*each, "always", *["twin"] * ("i1" in each)] for each in BASKETS[:3000]]
    report = mine(baskets, min_count=50, kind=kind, **TIGHT)
    assert disk.read
    assert naive.pairs(report) == naive.itemsets(baskets, 50, kind)


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": True, "changes": True, "top": 20},
        {"include": "i2", "max_size": 3, "weight_field": "n"},
        {"fields": "host", "target": "ms>p95", "changes": True},
        {"fields": "host", "target": "ms>=50", "against": 1000, "weight_field": "n"},
        {"against": "host=a", "window": "4000s", "slide": "1000s", "time_field": "t"},
        {"value_field": "ms", "rank": "value"},
        {"key_field": "id", "window": "4000s", "slide": "1000s", "time_field": "t"},
        {"group_by": "host", "window": 1500, "slide": 500, "key_field": "id"},
        {"search": "genetic", "generations": 3},
    ],
    ids=lambda settings: " ".join(settings),
)
def test_every_analysis_gives_what_it_gives_in_memory(disk, tmp_path, settings):
    settings = {"window": 4000, "slide": 1000, "min_support": 0.02, **settings}
    rows, tight = list(records()), WindowMiner(items_field="items", **settings, **TIGHT)
    expected = WindowMiner(items_field="items", **settings).update(rows)
    assert not disk.written
    reports = tight.update(rows[:4321])
    tight.save(tmp_path / "miner")
    reports += WindowMiner.load(tmp_path / "miner").update(rows[4321:])
    assert disk.read
    assert list(map(events_of, reports)) == list(map(events_of, expected)) != []


def test_recommendations_take_passes_and_are_those_in_memory(disk):
    baskets = [[item for item in each if len(item) < 4] for each in BASKETS]
    tight, roomy = mine(baskets, max_memory="160KiB"), mine(baskets)
    before = disk.read
    for item in {item for basket in baskets for item in basket}:
        assert tight.recommend([item], 50) == roomy.recommend([item], 50) != []
    assert disk.read - before > 4 * disk.written > 0


def test_a_slide_of_a_steady_stream_reads_only_what_leaves(disk):
    slide = drifting(0, 1000, items=40, length=4, drift=10**6)
    miner = WindowMiner(window=40_000, slide=1000, min_support=0.02, max_memory="256KiB")
    miner.update(slide * 41)
    read, written = disk.read, disk.written
    miner.update(slide * 10)
    assert 0 < disk.read - read < 1.3 * (disk.written - written) < written / 2
    assert miner._miner.scheduler.store.memory < 256 * 2**10


def test_changes_in_a_slide_that_is_too_large_are_found_in_a_sample(monkeypatch):
    monkeypatch.setattr(samples, "_FEWEST_ITEMS", 2000)
    baskets = [["tea", "new" if at >= 24_000 and at % 2 else "old"] for at in range(28_000)]
    reports = WindowMiner(window=20_000, slide=4000, changes=True, **TIGHT).update(baskets)
    (change,) = [each for it in reports for each in it.changes if "new" in each.items]
    assert change.change == "appeared"
    assert change.support == pytest.approx(0.5, abs=0.02)
    assert change.support != 0.5


@pytest.mark.parametrize(
    ("settings", "named"),
    [({"fields": "id"}, "the names of"), ({"fields": "x", "key_field": "id"}, "keys of key-field")],
)
def test_what_cannot_be_spilled_is_refused_by_name(monkeypatch, settings, named):
    monkeypatch.setattr(budget, "_ALWAYS_ALLOWED", 0)
    with pytest.raises(MemoryBudgetError, match=named):
        WindowMiner(**settings, **TIGHT).update([{"id": at, "x": 1} for at in range(2000)])


def test_the_keys_of_a_whole_input_need_no_memory(monkeypatch):
    monkeypatch.setattr(budget, "_ALWAYS_ALLOWED", 0)
    rows = [{"id": at % 2000, "items": ["old" if at < 2000 else "new"]} for at in range(2500)]
    report = mine(rows, key_field="id", **TIGHT)
    assert naive.pairs(report) == [(("old",), 1500), (("new",), 500)]


def test_spilled_panes_come_through_kills_in_bursts_and_a_full_disk_loses_nothing(
    disk, monkeypatch
):
    monkeypatch.setattr(segments, "_SEGMENT_BYTES", 2**13)
    monkeypatch.setattr(checkpoints, "BURST", 2**14)
    monkeypatch.setattr(tracker, "SMALL_TABLE", 0)
    settings = {"window": 3000, "slide": 500, "half_life": 10, "min_support": "5%"}
    driver = Driver(**settings, **TIGHT, checkpoint_every=0)
    workers, kills = driver.start_all(), 0
    for start in range(0, 4000, 500):
        driver.send({"items": each} for each in BASKETS[start : start + 500] if each)
        kills += driver.poll_through_kills(workers, within=6)
    assert kills > 5
    assert disk.read

    reader, miner = driver.start("ingest"), driver.start("window")
    driver.send({"items": each} for each in BASKETS[4000:] if each)
    disk.room = disk.written + 5000
    with pytest.raises(MemoryBudgetError, match=r"No space left.*Free some space.*--state-dir"):
        driver.run([reader, miner])
    disk.room = float("inf")
    driver.run([reader, driver.start("window")])
    driver.settings = driver.settings.model_copy(update={"max_memory": 2**31})
    driver.assert_exact(["window"])


def test_a_target_whose_marks_pass_the_budget_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(stretches, "_ALWAYS_ALLOWED", 0)
    with pytest.raises(EbbmineError, match=r"target.* need at least 1MiB for 6,000 records"):
        mine(BASKETS, target="i1", **TIGHT)
