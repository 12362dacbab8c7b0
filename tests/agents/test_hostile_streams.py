"""No valid input stops a miner or bends a count, under the default settings of `run`."""

import random
import re
import subprocess
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

from ebbmine.models.data.quantities import iso_time

START, MINUTES, MOST_KIB = 1_700_000_040_000, 5, 2**20


def wide(rng):
    return [[f"f{field}={rng.randrange(2)}" for field in range(40)] for _ in range(60)]


def near_equal(rng):
    shared = [f"s{number}" for number in range(rng.choice([30, 500]))]
    return [shared + [f"n{other}" for other in range(22) if other != own] for own in range(22)]


def equal(rng):
    return [[f"e{number}" for number in range(rng.choice([35, 4100]))]] * 5


def burst(rng):
    return [rng.sample(range(50), 3) for _ in range(5000)]


def hostile(seed, grouped):
    """A message a second, some from wrong clocks, and each awkward kind once, all at one moment."""
    rng, messages = random.Random(seed), []
    awkward = dict(
        zip(rng.sample(range(40, 60 * MINUTES), 4), [wide, near_equal, equal, burst], strict=True)
    )
    for second in range(60 * MINUTES + 15):
        at = START + 1000 * second
        for basket in [
            rng.sample("abcdef", 2),
            *(awkward[second](rng) if second in awkward else ()),
        ]:
            user = rng.randrange(2000) if grouped and len(basket) < 4 else -1
            messages.append({"items": list(map(str, basket)), "at": at, "user": user})
        if second % 37 == 20:
            skew = rng.choice([-(10**11), 30_000, 59 * 60_000, 10**10])
            messages.append({"items": ["a", "skewed"], "at": at + skew, "user": -1})
    return messages


def check(seed):
    from driver import Driver

    grouped = seed % 2
    driver = Driver(2, seed=seed, time_field="at", rules=True, group_by="user" if grouped else None)
    messages = hostile(seed, grouped)
    for message in messages:
        driver.send([message], driver.random.randrange(2))
    driver.run(driver.start_all())
    reports = [each for (kind, _), each in driver.finals("window").items() if kind == "itemsets"]
    assert {each["end"] for each in reports} >= {
        iso_time(START + 60_000 * (n + 1)) for n in range(MINUTES)
    }
    assert driver.finals("fading")
    by_group = {}
    for message in messages:
        by_group.setdefault(str(message["user"]) if grouped else None, []).append(message)
    for report in (each for each in reports if each["end"] > iso_time(START)):
        start, end = (
            1000 * datetime.fromisoformat(report[at]).timestamp() for at in ("start", "end")
        )
        own = [each["items"] for each in by_group[report["group"]] if start <= each["at"] < end]
        baskets = Counter(map(frozenset, own))
        assert report["total"] == len(own), report["id"]
        for entry in driver.random.sample(report["itemsets"], min(len(report["itemsets"]), 10)):
            holders = (count for basket, count in baskets.items() if basket >= {*entry["items"]})
            assert entry["count"] == sum(holders)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux gives it")
def test_hostile_but_valid_streams_are_mined_exactly_within_a_gibibyte():
    support = Path(__file__).parents[1] / "support"
    assert int(subprocess.check_output([sys.executable, __file__, support])) < MOST_KIB


if __name__ == "__main__":
    sys.path.append(sys.argv[1])
    for seed in range(4):
        check(seed)
    # Not `ru_maxrss`, which starts from the peak of the process that started this one.
    print(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
