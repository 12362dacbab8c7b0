"""Prints the kernels that a stream needs after the warm-up: python cold_kernels.py ROLE SETTINGS"""

import gc
import json
import sys
from pathlib import Path

from numba.core.registry import CPUDispatcher

sys.path.insert(0, str(Path(__file__).parents[2] / "support"))

from driver import Driver
from streams import drifting

from ebbmine.pipeline.apps.warm_up import warm_up


def loaded():
    kernels = (each for each in gc.get_objects() if isinstance(each, CPUDispatcher))
    return {
        f"{kernel.__module__}.{kernel.__name__}{signature}"
        for kernel in kernels
        if kernel.stats.cache_path
        for signature in kernel.signatures
    }


def live(driver, role):
    """A trickle, many rare items, a flood whose habits drift, a restart, and a silence."""
    workers = [driver.start("ingest"), driver.start(role)]
    for step, size in enumerate([5, 300, 4000, 4000, 20_000, *[2000] * 10]):
        baskets = drifting(step // 3, size + step * 100, items=60, length=6)[-size:]
        if step == 1:
            baskets = [
                [f"rare{n}.{each}" for each in "abcdef"[: 3 + copy % 4]] + ["i1"]
                for n in range(60)
                for copy in range(12)
            ]
        if step in (9, 10):
            baskets[::5] = [[*each, "i1", "x", "y", "z", "w"] for each in baskets[::5]]
        if step == 10:
            baskets = [[*each, f"size={n % 30}"] for n, each in enumerate(baskets)]
        driver.send(
            {"items": each, "shop": "north", "id": f"{step}.{n}"} for n, each in enumerate(baskets)
        )
        driver.run(workers, seconds=2)
        driver.now += 60_000
        if step == 12:
            workers[1].save()
            workers[1] = driver.start(role)
    driver.now += 600_000
    driver.run(workers, seconds=2)
    assert len(driver.events(role)) > 10


if __name__ == "__main__":
    role, driver = sys.argv[1], Driver(**json.loads(sys.argv[2]))
    for each in ("ingest", role):
        warm_up(driver.settings.model_copy(update={"role": each}))
    warm = loaded()
    live(driver, role)
    print(*sorted(loaded() - warm), sep="\n", end="")
