"""The compacted topic of suggestions, on the real agents without a broker."""

import json
from urllib.parse import quote

import pytest
from driver import Driver
from naive_suggestions import as_lists, suggestions

SETTINGS = {"items_field": "items", "time_field": "at", "grace": "0s", "idle_after": "1s"}
SETTINGS |= {"window": "20s", "slide": "5s", "half_life": "1s", "every": "5s", "recommend": True}
START = 1_799_990_000_000


def sale(second, items, shop="a"):
    return {"at": START + int(1000 * second), "items": items, "shop": shop}


def records(driver, view="window"):
    return driver.read(driver.topics.output(view, "recommendations"))


def compacted(driver, view="window"):
    latest = {record.key.decode(): record.value for record in records(driver, view)}
    return {key: json.loads(value) for key, value in latest.items() if value}


def test_only_what_changed_is_written_also_after_a_restart():
    driver = Driver(items_field="items", window=8, slide=4, recommend=True)

    def written_for(*baskets):
        before, workers = len(records(driver)), driver.start_all()
        driver.send([{"items": list(each)} for each in baskets], good=False)
        driver.run(workers)
        for worker in workers:
            worker.save()
        return {each.key.decode(): bool(each.value) for each in records(driver)[before:]}

    assert written_for("ab", "cd", "ef", "g", "ab", "cd", "ab", "g") == dict.fromkeys(
        "abcdef", True
    )
    assert written_for("ab", "cd", "ex", "h") == {"e": True, "x": True, "f": False}
    assert as_lists(compacted(driver).values()) == suggestions(["ab"] * 3 + ["cd", "cd", "ex"])


@pytest.mark.parametrize("seed", range(3))
def test_through_kills_the_topic_ends_as_the_last_reports_and_without_gone_groups(seed):
    driver = Driver(seed=seed, **SETTINGS, group_by="shop", checkpoint_every="1s")
    stream = [
        sale(
            tick / 4, [f"i{tick // 30 + step}" for step in driver.random.sample(range(9), 3)], shop
        )
        for tick in range(400)
        for shop in ("a/b", "c", "closing")[: 3 if tick < 60 else 2]
    ]
    workers, kills = driver.start_all(), 0
    for start in range(0, len(stream), 40):
        driver.send(stream[start : start + 40], good=False)
        driver.now += 600
        kills += driver.poll_through_kills(workers, within=6)
    driver.run(driver.start_all(), seconds=3)
    assert kills > 10
    for view in ("window", "fading"):
        assert any(each.key.startswith(b"closing/") for each in records(driver, view))
        assert {each["group"] for each in compacted(driver, view).values()} == {"a/b", "c"}
    entries = compacted(driver)
    assert all(key == f"{quote(it['group'], safe='')}/{it['item']}" for key, it in entries.items())
    for shop in ("a/b", "c"):
        last = [each["items"] for each in stream if each["shop"] == shop][-80:]
        assert as_lists(it for it in entries.values() if it["group"] == shop) == suggestions(last)
