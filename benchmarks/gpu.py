"""Time the GPU against the CPU on all cores, transfers included, and check that they agree.

`benchmarks/gpu.sh` runs this from a bare checkout. Under numba's simulator it runs at toy sizes.
Name `kernels` or `miners` to run that part alone.
"""

import sys
import time
from functools import partial
from importlib.util import find_spec
from math import ceil
from statistics import median
from typing import NamedTuple

import numpy as np

import ebbmine
from ebbmine.gpu_kernels.bitmap import NO_ITEM, WORD, Bitmap, Extensions, blank_columns, words_for
from ebbmine.gpu_kernels.cpu.columns import HostColumns
from ebbmine.gpu_kernels.cpu.threads import CORES
from ebbmine.gpu_kernels.cuda.columns import DeviceColumns
from ebbmine.gpu_kernels.cuda.runtime import SIMULATED
from ebbmine.gpu_kernels.cuda.search import search_on_device
from ebbmine.gpu_kernels.cuda.warm_up import start_gpu
from ebbmine.gpu_kernels.genetic.effort import Overrides, plan_search
from ebbmine.gpu_kernels.genetic.host import search_on_host


class Workload(NamedTuple):
    """Records whose attributes each take value `v` with a chance proportional to `skew ** v`."""

    name: str
    attributes: int
    values: int
    skew: float
    support: float

    @property
    def chances(self):
        chances = self.skew ** np.arange(self.values)
        return chances / chances.sum()

    def draw(self, rng, rows):
        """The values of one attribute."""
        return np.searchsorted(self.chances.cumsum()[:-1], rng.random(rows, np.float32))


PAPER = Workload("the paper's: 3 attributes of 10 values, at 10%", 3, 10, 0.5, 0.1)
WIDE = Workload("20 attributes of 6 values, at 10%", 20, 6, 0.35, 0.1)
WORKLOADS = [PAPER] if SIMULATED else [PAPER, WIDE]
SUB_WINDOWS = [100] if SIMULATED else [10**4, 10**5, 10**6, 10**7]
WINDOWS = [1000] if SIMULATED else [10**5, 10**6, 10**7, 5 * 10**7]
MINED_WINDOWS = [10**6, 10**7]
OVERRIDES = Overrides(population=16) if SIMULATED else Overrides()
REPEATS = 1 if SIMULATED else 7
SLIDES_IN_WINDOW, FULL_SLIDES = 10, 5


def generate(workload, rows):
    """The columns of the values that are frequent, and their counts."""
    rng, attributes = np.random.default_rng(rows), workload.attributes
    common = np.flatnonzero(workload.chances >= 1.2 * workload.support)
    columns = blank_columns(attributes * len(common), words_for(rows))
    for attribute in range(attributes):
        bits = np.packbits(workload.draw(rng, rows) == common[:, None], axis=1, bitorder="little")
        columns.view(np.uint8)[attribute::attributes, : bits.shape[1]] = bits
    return columns, np.bitwise_count(columns).sum(axis=1, dtype=np.int64)


def search_arguments(workload, rows, purpose="everything"):
    columns, counts = generate(workload, rows)
    min_count = min(ceil(workload.support * rows), int(counts.min()))
    return columns, counts, plan_search(purpose, rows, counts, min_count, 10**6, 0, OVERRIDES)


def searches(workload, rows, purpose="everything"):
    """The whole search of a sub-window whose bitmap is in main memory."""
    arguments = search_arguments(workload, rows, purpose)
    return [lambda run=run: run(*arguments).counts for run in (search_on_host, search_on_device)]


def slides(workload, rows, weighted=False):
    """Writing a sub-window into a window that is in place, and counting its itemsets there."""
    entering = rows // SLIDES_IN_WINDOW
    arguments = search_arguments(workload, entering)
    extensions = grouped(search_on_host(*arguments).itemsets)
    window, _ = generate(workload, rows)
    width = window.shape[1]
    weights = np.random.default_rng(0).integers(2**32, size=width * WORD) if weighted else None

    def slide(columns):
        counts = np.zeros(len(extensions.items), np.int64)
        columns.write(0, np.arange(words_for(entering)), arguments[0])
        columns.count(extensions, counts)
        return counts

    bitmap = Bitmap(window, width, weights)
    return [partial(slide, kind(bitmap)) for kind in (HostColumns, DeviceColumns)]


def grouped(itemsets):
    itemsets = itemsets[np.lexsort(itemsets.T[::-1])]
    last = np.arange(len(itemsets)), (itemsets != NO_ITEM).sum(axis=1) - 1
    items, itemsets[last] = itemsets[last], NO_ITEM
    prefixes, groups, sizes = np.unique(itemsets, axis=0, return_inverse=True, return_counts=True)
    items = items[np.argsort(groups, kind="stable")]
    return Extensions(prefixes, np.cumsum([0, *sizes]), items)


def timed(job, *arguments):
    """In milliseconds."""
    start = time.perf_counter()
    result = job(*arguments)
    return 1000 * (time.perf_counter() - start), result


def typical(job):
    """The median time, after a run that may compile or allocate."""
    result = job()
    return median(timed(job)[0] for _ in range(REPEATS)), result


def compare(title, jobs, workload, sizes):
    print(f"\n{title}; {workload.name}")
    print(f"{'transactions':>14}{'itemsets':>10}{'CPU ms':>12}{'GPU ms':>12}{'speed-up':>10}")
    for rows in sizes:
        (cpu, expected), (gpu, counts) = map(typical, jobs(workload, rows))
        if not np.array_equal(counts, expected):
            sys.exit(f"The devices disagree at {rows:,} transactions.")
        print(f"{rows:>14,}{len(counts):>10,}{cpu:>12.2f}{gpu:>12.2f}{cpu / gpu:>10.2f}")


def compare_kernels():
    for workload in WORKLOADS:
        compare("Search of a sub-window", searches, workload, SUB_WINDOWS)
        compare("Search for changes", partial(searches, purpose="surprises"), workload, SUB_WINDOWS)
        compare("Count over a window", slides, workload, WINDOWS)
        compare("Weighted count", partial(slides, weighted=True), workload, WINDOWS[:3])


def records(workload, rows, seed):
    rng, attributes = np.random.default_rng(seed), range(workload.attributes)
    items = np.column_stack([workload.draw(rng, rows) + a * workload.values for a in attributes])
    names = [f"{a}={value}" for a in attributes for value in range(workload.values)]
    offsets = np.arange(rows + 1) * len(attributes)
    return ebbmine.Transactions(names, offsets, items.astype(np.int32).ravel())


def mined(batches, **settings):
    """The median time of a slide once the window is full, that of all slides, and the itemsets."""
    miner = ebbmine.WindowMiner(slide=len(batches[0]), max_memory="16GiB", **settings)
    slides = (timed(lambda each: miner.update(each)[0].itemsets, batch) for batch in batches)
    times, itemsets = zip(*slides, strict=True)
    return median(times[SLIDES_IN_WINDOW:]), sum(times), list(map(list, itemsets))


def compare_miners():
    devices = "cpu", "cuda", "auto"
    print(f"\nWhole slides of a WindowMiner, in ms: the median (and the sum); {WIDE.name}")
    print(f"{'transactions':>14}{'search':>10}{''.join(f'{each:>20}' for each in devices)}")
    for rows in MINED_WINDOWS:
        slides = range(SLIDES_IN_WINDOW + FULL_SLIDES)
        batches = [records(WIDE, rows // SLIDES_IN_WINDOW, seed) for seed in slides]
        for search in ("exact", "genetic"):
            run = partial(mined, batches, window=rows, min_support=WIDE.support, search=search)
            if rows == MINED_WINDOWS[0]:
                run(device="cpu")  # Compiles.
            results = [run(device=device) for device in devices]
            if any(itemsets != results[0][-1] for *_, itemsets in results):
                sys.exit(f"The devices' reports differ at {rows:,} transactions.")
            cells = (f"{slide:.1f} ({total:,.0f})" for slide, total, _ in results)
            print(f"{rows:>14,}{search:>10}{''.join(f'{cell:>20}' for cell in cells)}")


def main():
    try:
        took, name = timed(start_gpu)
    except RuntimeError as error:
        sys.exit(f"{error}. NUMBA_ENABLE_CUDASIM=1 runs this on the simulator, at toy sizes.")
    print(f"GPU: {name}{', whose times mean nothing' * SIMULATED}, ready in {took:,.0f} ms.")
    print(f"CPU: {CORES} cores.")
    parts = sys.argv[1:] or ["kernels", "miners"]
    if "kernels" in parts:
        compare_kernels()
    if "miners" in parts and not SIMULATED and find_spec("pydantic") and find_spec("msgspec"):
        compare_miners()


if __name__ == "__main__":
    main()
