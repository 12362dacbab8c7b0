"""The crash protocol, with a mishap at any call to Kafka."""

import random
from itertools import islice

import pytest
from driver import LOOP, ROLES, Driver, Table
from miners import ListingMiner
from pipeline_checks import BY_COUNT, BY_SHOP, BY_VISIT, as_final_reports, assert_same, sales
from streams import drifting, transactions

from ebbmine.agents import checkpoints
from ebbmine.agents.checkpoints import CheckpointWriter, newest_checkpoint
from ebbmine.agents.exchange import Partition
from ebbmine.agents.ingest import agent as ingest
from ebbmine.models.store import journal, segments

OFTEN = {"checkpoint_every": "200ms", "idle_after": "1s"}


@pytest.fixture
def small_records(monkeypatch):
    """So that most batches and parts are cut into several records, and journals have pages."""
    monkeypatch.setattr(journal, "LONGEST_TAIL", 40)
    monkeypatch.setattr(segments, "_MASK_BYTES", 1)
    monkeypatch.setattr(checkpoints, "CHUNK", 700)
    monkeypatch.setattr(ingest, "LARGEST_BATCH", 900)


def live_through_mishaps(driver, messages, steps):
    """Workers are killed, frozen, replaced and rebalanced. The frozen wake as zombies."""
    rng, partitions = driver.random, len(driver.inputs("ingest"))
    instances = dict.fromkeys(ROLES, "000")
    owners, zombies = {role: driver.start(role, instance="000") for role in ROLES}, []
    for step in range(1, steps + 1):
        driver.now += rng.choice([1, 50, 300, 1500])
        for message in islice(messages, rng.choice([0, 0, 5, 40])):
            driver.send([message], rng.randrange(partitions))
        role, event = rng.choice(ROLES), rng.random()
        worker = owners[role]
        if event < 0.3:
            worker.doom(rng.choice(["kill", "freeze"]), rng.randrange(7))
        if event < 0.8:
            worker.poll(rng.choice([1, 7, 100]), rng.choice([None, {rng.randrange(partitions)}]))
        elif event < 0.9:
            worker.save()
            if worker.alive and not worker.frozen:
                worker.assign()
        elif zombies:
            zombie = rng.choice(zombies)
            zombie.thaw() if zombie.frozen else zombie.poll(20)
            if not zombie.alive or (not zombie.frozen and rng.random() < 0.3):
                zombies.remove(zombie)
        if worker.frozen or not worker.alive:
            zombies += [worker] if worker.frozen else []
            instances[role] = f"{step:03}" if worker.frozen else instances[role]
            owners[role] = driver.start(role, instance=instances[role])
    for zombie in zombies:
        if zombie.frozen:
            zombie.thaw()
    driver.run(driver.start_all(), seconds=2)


@pytest.mark.usefixtures("small_records")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "settings",
    [BY_COUNT, BY_COUNT | {"group_by": "shop", "window": 40, "slide": 20}, BY_SHOP, BY_VISIT],
    ids=["count", "count and groups", "time and groups", "sessions"],
)
def test_nothing_is_lost_or_counted_twice_whatever_happens_to_the_workers(settings, seed):
    driver = Driver(3, 2 if "group_by" in settings else 1, seed, **settings, **OFTEN)
    live_through_mishaps(driver, sales(seed, step=50), steps=200)
    driver.assert_exact()


@pytest.mark.usefixtures("small_records")
@pytest.mark.parametrize("seed", range(4))
def test_on_one_partition_the_reports_are_those_of_a_miner_given_the_messages_directly(seed):
    driver, baskets = Driver(seed=seed, **BY_COUNT, **OFTEN, rules=True), drifting(seed, 3000)
    live_through_mishaps(driver, iter(baskets), steps=200)
    sent = transactions(
        baskets[: len(driver.sent)], [each.timestamp for each in driver.read("source")]
    )
    for miner in ("window", "fading"):
        expected = as_final_reports(ListingMiner(miner, driver.questions[miner]).feed(sent))
        assert len(expected) > 10
        assert_same(driver.finals(miner), expected)


def stored_bytes(driver, miner):
    table = Table(driver.logs[driver.topics.state(miner), 0])
    return sum(len(table.get(key)) for key in table.keys())  # noqa: SIM118


def written_bytes(driver, miner):
    return sum(len(record.value or b"") for record in driver.read(driver.topics.state(miner)))


@pytest.mark.parametrize(("successor", "rewrites"), [("same", False), ("else", True)])
def test_only_another_instance_writes_the_whole_state_again(successor, rewrites):
    driver, baskets = Driver(window=4000, slide=200, checkpoint_every=0), drifting(0, 9000)
    workers = [driver.start("ingest"), driver.start("window", instance="same")]
    driver.send(baskets[:4100])
    driver.run(workers)
    assert 0.9 < workers[1].agent.stored / stored_bytes(driver, "window") <= 1
    workers[1], before = driver.start("window", instance=successor), written_bytes(driver, "window")
    driver.send(baskets[4100:4150])
    driver.run(workers)
    written = written_bytes(driver, "window") - before
    assert (written > stored_bytes(driver, "window") / 8) == rewrites

    driver.send(baskets[4150:])
    driver.run([workers[0], driver.start("window", instance=successor)])
    driver.assert_exact(["window"])


def test_state_follows_the_window_and_a_checkpoint_writes_only_what_changed():
    driver = Driver(window=4000, slide=200, half_life=300, min_support="20%", checkpoint_every=0)
    workers, rng, sizes = driver.start_all(), random.Random(0), []
    for step in range(120):
        before = written_bytes(driver, "window")
        driver.send([[*rng.sample("abcdefghij", 3), f"order {step}-{n}"] for n in range(200)])
        driver.run(workers)
        sizes.append([stored_bytes(driver, miner) for miner in ("window", "fading")])
    for early, late in zip(map(max, *sizes[30:60]), map(max, *sizes[90:]), strict=True):
        assert late < 1.2 * early
    assert written_bytes(driver, "window") - before < sizes[-1][0] / 8


@pytest.mark.parametrize("miner", ["window", "fading"])
@pytest.mark.parametrize("settings", [{"id_field": "key"}, {"group_by": "key"}], ids=str)
def test_a_checkpoint_does_not_grow_with_the_sessions_or_groups_that_stand_still(miner, settings):
    def bytes_a_checkpoint(keys):
        driver = Driver(**BY_COUNT, **settings, items_field="items", checkpoint_every="1h")
        workers = driver.start("ingest"), driver.start(miner)

        def save_after(chosen):
            driver.send({"key": f"key {each}", "items": ["tea", "milk"]} for each in chosen)
            driver.run(workers)
            workers[1].save()

        save_after(range(keys))
        whole = written_bytes(driver, miner)
        for _ in range(30):
            save_after(driver.random.sample(range(keys), 3))
        return (written_bytes(driver, miner) - whole) / 30

    assert bytes_a_checkpoint(4000) < 1.2 * bytes_a_checkpoint(400)


def test_a_checkpoint_does_not_list_again_the_parts_that_stand_still():
    driver = Driver()
    changelog = Partition(driver.topics.state("window"), 0)
    table = Table(driver.logs[changelog])
    writer = CheckpointWriter(changelog, table, driver.start("window"))
    parts, written = {}, []
    for step, count in enumerate([3000, *[1] * 100]):
        fresh = {f"part {step}.{each}": b"%d" % each for each in range(count)}
        parts = dict(list(parts.items())[1:]) | fresh
        LOOP.run_until_complete(writer.write(step, fresh, parts))
        written.append(written_bytes(driver, "window"))
    assert (written[-1] - written[0]) / 100 < written[0] / 50
    offset, stored = newest_checkpoint(table)
    assert (offset, {name: bytes(part) for name, part in stored.items()}) == (100, parts)


@pytest.mark.parametrize("calls", range(5))
def test_a_zombie_that_finishes_its_checkpoint_does_not_break_its_successors(calls):
    driver = Driver(**BY_COUNT, checkpoint_every="1h")
    source, zombie, _ = driver.start_all()

    def mine(worker, seed):
        driver.send(drifting(seed, 150))
        driver.run([source, worker])

    mine(zombie, 0)
    zombie.save()
    mine(zombie, 1)
    zombie.doom("freeze", calls)
    zombie.save()
    heir = driver.start("window")
    mine(heir, 2)
    heir.save()
    zombie.thaw()
    zombie.poll()
    zombie.save()
    mine(heir, 3)
    heir.save()
    assert driver.start("window").positions == heir.positions


@pytest.mark.usefixtures("small_records")
@pytest.mark.parametrize("calls", range(5))
def test_the_next_owner_sweeps_what_a_kill_left_and_ends_on_a_live_record(calls):
    driver = Driver(**BY_COUNT, checkpoint_every="1h")
    source, doomed, _ = driver.start_all()
    for seed in range(2):
        driver.send(drifting(seed, 250))
        driver.run([source, doomed])
        if seed:
            doomed.doom("kill", calls)
        doomed.save()
    assert not doomed.alive

    heir, changelog = driver.start("window"), driver.logs[driver.topics.state("window"), 0]
    driver.send(drifting(3, 50))
    driver.run([source, heir])
    heir.save()
    table = Table(changelog)
    assert len({key.partition(b"/")[0] for key in table.keys()}) == 1  # noqa: SIM118
    assert newest_checkpoint(table).offset == driver.logs[driver.topics.batches, 0].end
    assert changelog.records[-1].value is not None


def test_on_a_quiet_topic_a_count_clock_stores_nothing_but_its_place():
    driver = Driver(**BY_COUNT, **OFTEN)
    workers, changelog = driver.start_all(), driver.topics.state("window")
    driver.send(drifting(0, 250))
    driver.run(workers, seconds=5)
    settled = len(driver.read(changelog))
    driver.run(workers, seconds=5)
    parts = {each.key.split(b"/")[2] for each in driver.read(changelog)[settled:] if each.value}
    assert parts == {b"window:sources", b"window:place", b"index", b"manifest"}


def test_a_partition_that_comes_straight_back_is_not_written_again():
    driver = Driver(**BY_COUNT | {"window": 4000})
    source, miner, _ = driver.start_all()
    driver.send(drifting(0, 4000))
    driver.run([source, miner])
    miner.save()
    before = written_bytes(driver, "window")
    driver.send(drifting(1, 10))
    driver.run([source, miner.assign()])
    miner.save()
    assert before < written_bytes(driver, "window") < 1.1 * before


@pytest.mark.usefixtures("small_records")
@pytest.mark.parametrize("damaged", [b":miner.1/", b"/index.", b"/index/"])
def test_an_older_checkpoint_serves_when_the_newest_is_not_whole(damaged):
    driver = Driver(**BY_COUNT, checkpoint_every="1h")
    source, miner, _ = driver.start_all()
    driver.send(drifting(0, 250))
    driver.run([source, miner])
    miner.save()
    saved = dict(miner.positions)
    driver.send(drifting(1, 250))
    driver.run([source, miner])
    miner.doom("kill", 2)
    driver.random.random = lambda: 1.0  # None of the deletions arrives.
    miner.save()
    changelog = driver.topics.state("window")
    newest = next(each for each in reversed(driver.read(changelog)) if damaged in each.key)
    driver.append(changelog, newest.value[:-1] + bytes([newest.value[-1] ^ 1]), newest.key)

    heir = driver.start("window")
    assert heir.positions == saved
    driver.run([heir])
    driver.assert_exact(["window"])
