"""Time the GPU against the CPU on all cores, transfers included, and print where it overtakes.

`benchmarks/gpu.sh` runs this from a bare checkout. Under numba's simulator it runs at toy sizes.
"""

import sys
import time
from math import ceil
from typing import NamedTuple

import numpy as np

from ebbmine.gpu_kernels.bitmap import NO_ITEM, Bitmap, Extensions, blank_columns, words_for
from ebbmine.gpu_kernels.cpu.columns import HostColumns
from ebbmine.gpu_kernels.cpu.threads import CORES
from ebbmine.gpu_kernels.cuda.columns import DeviceColumns
from ebbmine.gpu_kernels.cuda.runtime import SIMULATED, try_gpu
from ebbmine.gpu_kernels.cuda.search import search_on_device
from ebbmine.gpu_kernels.genetic.effort import Overrides, plan_search
from ebbmine.gpu_kernels.genetic.host import search_on_host


class Stream(NamedTuple):
    """Records whose attributes each take value `v` with a chance proportional to `skew ** v`."""

    name: str
    attributes: int
    values: int
    skew: float
    support: float


PAPER = Stream("the paper's: 3 attributes of 10 values, at 10%", 3, 10, 0.5, 0.1)
WIDE = Stream("20 attributes of 6 values, at 10%", 20, 6, 0.35, 0.1)
STREAMS = [PAPER] if SIMULATED else [PAPER, WIDE]
SUB_WINDOWS = [100, 1000] if SIMULATED else [10**4, 10**5, 10**6, 10**7]
WINDOWS = [1000, 3000] if SIMULATED else [10**5, 10**6, 10**7, 5 * 10**7]
OVERRIDES = Overrides(population=16) if SIMULATED else Overrides()
REPEATS = 1 if SIMULATED else 3
SLIDES_IN_WINDOW = 10


def generate(stream, rows):
    """The columns of the values that are frequent, and their counts."""
    rng = np.random.default_rng(rows)
    chances = stream.skew ** np.arange(stream.values)
    chances /= chances.sum()
    common = np.flatnonzero(chances >= 1.2 * stream.support)
    columns = blank_columns(stream.attributes * len(common), words_for(rows))
    for attribute in range(stream.attributes):
        values = np.searchsorted(chances.cumsum(), rng.random(rows, np.float32))
        bits = np.packbits(values == common[:, None], axis=1, bitorder="little")
        columns.view(np.uint8)[attribute :: stream.attributes, : bits.shape[1]] = bits
    return columns, np.bitwise_count(columns).sum(axis=1, dtype=np.int64)


def search_arguments(stream, rows):
    columns, counts = generate(stream, rows)
    min_count = min(ceil(stream.support * rows), int(counts.min()))
    return (
        columns,
        counts,
        plan_search("everything", rows, counts, min_count, 10**6, 0, OVERRIDES),
    )


def searches(stream, rows):
    """The whole search of a sub-window whose bitmap is in main memory."""
    arguments = search_arguments(stream, rows)
    return [lambda run=run: run(*arguments).counts for run in (search_on_host, search_on_device)]


def slides(stream, rows):
    """Writing a sub-window into a window that is in place, and verifying its itemsets there."""
    entering = rows // SLIDES_IN_WINDOW
    arguments = search_arguments(stream, entering)
    extensions = grouped(search_on_host(*arguments).itemsets)
    window, _ = generate(stream, rows)

    def slide(columns):
        counts = np.zeros(len(extensions.items), np.int64)
        columns.write(0, np.arange(words_for(entering)), arguments[0])
        columns.count(extensions, counts)
        return counts

    twins = [kind(Bitmap(window, window.shape[1])) for kind in (HostColumns, DeviceColumns)]
    return [lambda columns=columns: slide(columns) for columns in twins]


def grouped(itemsets):
    itemsets = itemsets[np.lexsort(itemsets.T[::-1])]
    last = np.arange(len(itemsets)), (itemsets != NO_ITEM).sum(axis=1) - 1
    items, itemsets[last] = itemsets[last], NO_ITEM
    prefixes, groups, sizes = np.unique(itemsets, axis=0, return_inverse=True, return_counts=True)
    items = items[np.argsort(groups, kind="stable")]
    return Extensions(prefixes, np.cumsum([0, *sizes]), items)


def fastest(job):
    """In milliseconds. The first run may have compiled, and is not the only one."""
    times = []
    for _ in range(REPEATS + 1):
        start = time.perf_counter()
        counts = job()
        times.append(time.perf_counter() - start)
    return 1000 * min(times), counts


def compare(title, jobs, stream, sizes):
    print(f"\n{title}; {stream.name}")
    print(f"{'transactions':>14}{'itemsets':>10}{'CPU ms':>12}{'GPU ms':>12}{'speed-up':>10}")
    crossover = None
    for rows in sizes:
        (cpu, expected), (gpu, counts) = map(fastest, jobs(stream, rows))
        if not np.array_equal(counts, expected):
            sys.exit(f"The devices disagree at {rows:,} transactions.")
        print(
            f"{rows:>14,}{len(counts):>10,}{cpu:>12.2f}{gpu:>12.2f}{cpu / gpu:>10.2f}", flush=True
        )
        crossover = (crossover or rows) if gpu < cpu else None
    print(
        f"Crossover: {f'from {crossover:,} transactions' if crossover else 'none at these sizes'}"
    )


def main():
    try:
        name = try_gpu()
    except RuntimeError as error:
        sys.exit(f"{error}. NUMBA_ENABLE_CUDASIM=1 runs this on the simulator, at toy sizes.")
    print(f"GPU: {name}{', whose times mean nothing' * SIMULATED}. CPU: {CORES} cores.")
    for stream in STREAMS:
        compare("Search of a sub-window", searches, stream, SUB_WINDOWS)
        compare("Slide of a window", slides, stream, WINDOWS)


if __name__ == "__main__":
    main()
