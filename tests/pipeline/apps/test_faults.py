"""Bad messages, lost messages and changed settings: none passes in silence."""

import random

import pytest
from driver import SOURCE, Driver, Log
from pipeline_checks import BY_COUNT
from streams import drifting

from ebbmine.agents.batches import SourceTopic
from ebbmine.agents.exchange import LossError, Partition
from ebbmine.models.errors import EbbmineError, MemoryBudgetError, SettingsError


@pytest.fixture
def driver():
    """A pipeline that has run, and been stopped in good order."""
    driver = Driver(**BY_COUNT)
    workers = driver.start_all()
    driver.send(drifting(0, 250))
    driver.run(workers)
    for worker in workers:
        worker.save()
    return driver


def dead_letters(driver):
    return [(each.value, dict(each.headers)) for each in driver.read(driver.topics.dead_letter)]


def noise(rng, size):
    return rng.randbytes(size // 2).hex()


def test_a_basket_too_large_for_any_batch_is_set_aside_and_its_neighbours_are_mined(driver):
    rng = random.Random(0)
    driver.send([[noise(rng, 500) for _ in range(1000)] for _ in range(3)])
    driver.send([[noise(rng, 500) for _ in range(1900)]], good=False)
    driver.send(drifting(1, 100))
    driver.run(driver.start_all())
    ((value, headers),) = dead_letters(driver)
    assert value == driver.read(SOURCE)[253].value
    assert headers["offset"] == b"253"
    assert b"900,000 bytes" in headers["reason"]
    driver.assert_exact()


def test_a_bad_message_too_large_for_the_dead_letter_topic_is_cut_and_marked(driver):
    driver.send([b"x" * 2_000_000], good=False)
    driver.run(driver.start_all())
    ((value, headers),) = dead_letters(driver)
    assert value == b"x" * 900_000
    assert headers["truncated"] == b"true"


def test_an_itemset_too_large_for_any_event_is_left_out_and_the_report_says_so():
    driver = Driver(window=10, slide=10, rules=True)
    driver.message_limit = 10_000
    driver.send([["tea", "\x01" * 2000]] * 5 + [["tea"]] * 5)  # Six bytes each, in JSON.
    driver.run(driver.start_all())
    (report,) = (each for each in driver.events("window") if each["final"])
    assert report["itemsets"] == [{"items": ["tea"], "count": 10, "support": 1}]
    assert not report["complete"]


def test_a_run_that_rejects_every_message_says_so_and_why(caplog):
    driver = Driver(items_field="skus")
    driver.send([{"products": ["tea"]}] * 3, good=False)
    driver.run(driver.start_all())
    (error,) = (each.message for each in caplog.records if each.levelname == "ERROR")
    assert "every message is being rejected" in error
    assert "products" in error


def test_source_offsets_lost_to_retention_stop_each_role_until_the_loss_is_accepted(driver, caplog):
    driver.send(drifting(1, 10), good=False)
    driver.logs[SOURCE, 0].expire(before=260)
    driver.send(drifting(2, 200))
    for role in ("ingest", "window", "fading"):
        with pytest.raises(LossError, match=r"Offsets 250 to 259 of source.*--accept-loss"):
            driver.run([driver.start(role)])
        driver.run([driver.start(role, accept_loss=True)])
    assert caplog.text.count("Offsets 250 to 259") == 3
    assert [each["end"] for each in driver.events("window") if each["final"]] == [
        100,
        200,
        300,
        400,
    ]


def test_a_source_topic_made_again_is_not_taken_for_repeats(driver):
    driver.logs[SOURCE, 0] = Log()
    driver.known[SOURCE] = SourceTopic("second", 1)
    del driver.committed["ingest", (SOURCE, 0)]  # As Kafka does when it deletes a topic.
    driver.send(drifting(1, 50))
    driver.run([driver.start("ingest")])
    with pytest.raises(LossError, match="source was deleted and made again"):
        driver.run([driver.start("window")])
    driver.run([driver.start("window", accept_loss=True)])
    assert driver.events("window")[-1]["end"] == 300


def test_a_miner_stops_at_batches_that_were_deleted_unread(driver):
    for seed in (1, 2):
        driver.send(drifting(seed, 10))
        driver.run([driver.start("ingest")])
    driver.logs[driver.topics.batches, 0].expire(before=2)
    with pytest.raises(LossError, match=r"Offsets 1 to 1 of ebbmine\.batches"):
        driver.run([driver.start("fading")])


def test_a_miner_that_has_read_before_stops_if_its_state_is_gone(driver):
    del driver.logs[driver.topics.state("window"), 0]
    with pytest.raises(LossError, match=r"ebbmine\.window\.state is gone"):
        driver.start("window")


def test_state_and_batches_of_another_format_are_refused(driver):
    changelog = driver.topics.state("window")
    manifest = driver.read(changelog)[-1]
    driver.append(changelog, b"\x03" + manifest.value[1:], manifest.key)
    with pytest.raises(EbbmineError, match=r"state topic.*in format 3"):
        driver.start("window")
    driver.append(driver.topics.batches, b'["tea"]')
    with pytest.raises(EbbmineError, match="did not write"):
        driver.run([driver.start("fading")])


def test_a_changed_threshold_kind_or_filter_applies_to_the_stored_window(driver):
    changes = {"min_support": "20%", "kind": "all", "max_size": 2}
    fresh = Driver(**BY_COUNT | changes)
    fresh.send(drifting(0, 250))
    for each, workers in ((driver, driver.start_all(**changes)), (fresh, fresh.start_all())):
        each.send(drifting(1, 150))
        each.run(workers)
    for miner in ("window", "fading"):
        assert driver.events(miner)[-1]["itemsets"] == fresh.events(miner)[-1]["itemsets"]
    assert driver.events("window")[-1]["total"] == 400


@pytest.mark.parametrize(
    ("role", "change", "named"),
    [
        ("window", {"window": 800}, "window is 800"),
        ("window", {"slide": 200}, "slide is 200"),
        ("fading", {"half_life": "1h"}, "half-life"),
    ],
)
def test_a_clock_that_the_state_cannot_serve_is_refused_with_the_way_out(
    driver, role, change, named
):
    with pytest.raises(SettingsError, match=f"{named}.*ebbmine reset"):
        driver.start(role, **change)


def test_a_miner_refuses_rows_that_were_read_with_other_fields(driver):
    driver.send([{"os": "ios"}], good=False)
    driver.run([driver.start("ingest", fields="os")])
    with pytest.raises(SettingsError, match=r"--fields is os.*ebbmine reset"):
        driver.run([driver.start("window")])


@pytest.mark.parametrize("sessions", [{}, {"id_field": "order"}], ids=["window", "open baskets"])
def test_state_that_cannot_fit_stops_the_miner_and_loses_nothing(sessions, monkeypatch):
    monkeypatch.setattr("ebbmine.models.windows.budget._ALWAYS_ALLOWED", 0)
    settings = {"window": 5000, "slide": 1000, "half_life": 10, "min_support": "50%"}
    driver = Driver(**settings, **sessions, session_gap="1s", checkpoint_every=0)
    reader, miner = driver.start("ingest"), driver.start("window", max_memory="100KB")
    for step in range(20):
        driver.send({"items": ["tea", f"{step}-{n}"], "order": f"{step}-{n}"} for n in range(100))
        driver.run([reader])
    with pytest.raises(MemoryBudgetError, match="max-memory"):
        driver.run([miner])
    driver.run([reader, driver.start("window")], seconds=15)
    driver.assert_exact(["window"])


def test_partitions_and_topics_that_are_added_join_the_stream(driver):
    driver.known |= {SOURCE: SourceTopic("first", 2), "other": SourceTopic("other", 1)}
    driver.send(drifting(1, 100), partition=1)
    driver.send(drifting(2, 100), topic="other")
    sources = [*driver.inputs("ingest"), Partition("other", 0)]
    reader = driver.start("ingest", sources, topic="source,other")
    driver.run([reader, driver.start("window")])
    driver.assert_exact(["window"])
    assert driver.events("window")[-1]["end"] == 400
