"""How the miners bear long streams, large windows and many groups.

    uv run --group bench python benchmarks/scale.py [NAME...]

Each measurement has a process of its own, so that its peak memory is its own. `on_disk` and
`large_files` need 7 GB in the temporary folder.
"""

import gzip
import io
import json
import re
import sys
import tempfile
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from datasets import load, stretch
from peers import timed

from ebbmine import FadingMiner, Transactions, WindowMiner
from ebbmine.gpu_kernels.cpu import threads
from ebbmine.pipeline import cli

BATCH = 10_000


def peak_mib():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def apart(work, *arguments):
    with ProcessPoolExecutor(1) as process:
        return process.submit(work, *arguments).result()


def retail_like(size):
    """Batches of retail's baskets, drawn at random."""
    matrix, rng = load("retail"), np.random.default_rng(0)
    for _ in range(size // BATCH):
        yield matrix[rng.integers(matrix.shape[0], size=BATCH)]


def cpu_of(miner, batches):
    """CPU seconds in the miner, and the number of reports."""
    spent = reports = 0
    for batch in batches:
        start = time.process_time()
        reports += len(miner.update(batch))
        spent += time.process_time() - start
    return spent, reports


def warm(make, **settings):
    cpu_of(make(**settings), map(Transactions.from_csr, retail_like(150_000)))
    return make(**settings)


def with_unique_ids(make, settings, size):
    def batches():
        for number, matrix in enumerate(retail_like(size)):
            plain = Transactions.from_csr(matrix)
            names = [*plain.names, *(f"order {number}-{row}" for row in range(BATCH))]
            items = np.insert(plain.items, plain.offsets[1:], np.arange(BATCH) + len(plain.names))
            yield Transactions(names, plain.offsets + np.arange(BATCH + 1), items)

    return cpu_of(warm(make, **settings), batches())[0], peak_mib()


def long_stream():
    for make, settings in (WindowMiner, {"window": 100_000}), (FadingMiner, {"decay": 0.9999}):
        short, long = (apart(with_unique_ids, make, settings, n) for n in (500_000, 5_000_000))
        print(
            f"{make.__name__}, a unique id in each basket, 0.5 and 5 million baskets: "
            f"{short[0]:.2f} and {long[0]:.2f} s, {short[1]:.0f} and {long[1]:.0f} MiB"
        )


def slide_in(window):
    miner, timed_slides = warm(WindowMiner, window=10 * BATCH), 200
    miner = WindowMiner(window=window, slide=BATCH)
    batches = map(Transactions.from_csr, retail_like(window + timed_slides * BATCH))
    cpu_of(miner, (next(batches) for _ in range(window // BATCH)))
    return 1000 * cpu_of(miner, batches)[0] / timed_slides, peak_mib()


def large_window():
    for window in 100_000, 10_000_000:
        slide, memory = apart(slide_in, window)
        print(f"Window of {window:,}: {slide:.2f} ms a slide of 10,000, {memory:.0f} MiB")


def counted_apart(matrix, repeats, least):
    """All frequent itemsets of rows that come so often each, with scipy alone."""
    found = {}

    def extend(prefix, rows, weights):
        counts = weights @ rows
        for item in np.flatnonzero(counts >= least):
            if not prefix or item < prefix[-1]:
                found[frozenset(map(str, (*prefix, item)))] = counts[item]
                holders = (
                    rows.indptr.searchsorted(np.flatnonzero(rows.indices == item), "right") - 1
                )
                extend((*prefix, item), rows[holders], weights[holders])

    extend((), matrix.astype(np.int64), repeats)
    return found


def slides_within(budget, window, slide, support, timed_slides):
    """The mean CPU and wall time of a slide once the window is full, the slowest, and the peak."""
    warm(WindowMiner, window=10 * BATCH, kind="all")
    matrix, rng, size = load("retail"), np.random.default_rng(0), 10 * BATCH
    miner = WindowMiner(
        window=window, slide=slide, min_support=support, kind="all", max_memory=budget
    )
    repeats, timings = deque(maxlen=window // slide), []
    for _ in range(window // slide + timed_slides):
        repeats.append(np.zeros(matrix.shape[0], np.int32))
        timings.append(np.zeros(2))
        for _ in range(slide // size):
            drawn = rng.integers(matrix.shape[0], size=size)
            repeats[-1] += np.bincount(drawn, minlength=matrix.shape[0])
            reports, timing = timed(partial(miner.update, Transactions.from_csr(matrix[drawn])))
            timings[-1] += timing
    peak, (report,), timings = peak_mib(), reports, np.array(timings[-timed_slides:])
    expected = counted_apart(matrix, sum(repeats).astype(np.int64), round(support * window))
    assert report.total == window
    assert {frozenset(each.items): each.count for each in report.itemsets} == expected
    cpu, wall = 1000 * timings.mean(axis=0)
    return (
        f"Window of {window:,} under {budget}, slide {slide:,}, {len(expected):,} itemsets, exact: "
        f"{cpu:.0f} ms of CPU a slide ({wall:.0f} wall), at most {1000 * timings[:, 0].max():.0f}; "
        f"{peak:.0f} MiB"
    )


def on_disk():
    for slide, support, slides in (1_000_000, 0.001, 20), (10_000_000, 0.01, 5):
        for budget, window in ("1GiB", 100_000_000), ("32GiB", max(3 * slide, 10_000_000)):
            print(apart(slides_within, budget, window, slide, support, slides), flush=True)


def mined(path, flags):
    start, output = time.process_time(), io.TextIOWrapper(io.BytesIO())
    with redirect_stdout(output):
        assert cli.main(["mine", str(path), "--format", "jsonl", *flags.split()]) == 0
    last = json.loads(output.buffer.getvalue().splitlines()[-1])
    return last["total"], last["itemsets"], time.process_time() - start, peak_mib()


def large_files():
    matrix = load("retail")
    rows = [list(map(str, each)) for each in np.split(matrix.indices, matrix.indptr[1:-1])]
    lines = [(order, item) for order, row in enumerate(rows) for item in row]
    baskets = "".join(" ".join(row) + "\n" for row in rows)
    repeated = "".join(f"{order},{item}\n" for order, item in lines[:3000])
    orders = (
        "".join(f"{turn}-{order},{item}\n" for order, item in lines[turn % 2 :])
        for turn in range(20)
    )
    timed_rows = (
        "".join(
            f"{1_700_000_000 - turn * 3600 - n % 3600},{' '.join(row)}\n"
            for n, row in enumerate(rows)
        )
        for turn in range(60)
    )
    by_order = "--id-field order --items-field sku"
    by_time = "--time-field t --items-field items --item-separator space --window 60h --sort"
    for name, texts, flags in (
        ("baskets.dat", [baskets] * 200, "--min-support 0.1%"),
        ("orders.csv", chain(["order,sku\n"], orders), by_order),
        ("repeats.csv.gz", ["order,sku\n", *[repeated] * 12_000], by_order),
        ("newest_first.csv", chain(["t,items\n"], timed_rows), by_time),
    ):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
                file.writelines(texts)
            tight, roomy = (
                apart(mined, path, f"{flags} --max-memory {it}") for it in ("256MiB", "32GiB")
            )
            assert tight[:2] == roomy[:2]
            print(
                f"{name}, {path.stat().st_size / 1e6:.0f} MB, {tight[0]:,} baskets: under 256MiB "
                f"{tight[2]:.1f} s and {tight[3]:.0f} MiB, "
                f"in memory {roomy[2]:.1f} and {roomy[3]:.0f}",
                flush=True,
            )


def slide_on(cores, name, support):
    threads.CORES = cores
    matrix, rng, slide = load(name), np.random.default_rng(0), 500_000
    miner, timings = WindowMiner(window=10 * slide, min_support=support), []
    for _ in range(20):
        batch = Transactions.from_csr(matrix[rng.integers(matrix.shape[0], size=slide)])
        timings.append(timed(partial(miner.update, batch))[1])
    return 1000 * np.mean(timings[10:], axis=0)


def cores():
    for name, support in ("retail", 0.005), ("T10I4D100K", 0.001), ("connect", 0.8):
        for count in sorted({1, threads.CORES}):
            cpu, wall = apart(slide_on, count, name, support)
            print(
                f"{name} at {support:.1%}, a slide of 500,000 in 5 million, {count} cores: "
                f"{wall:.0f} ms, and {cpu:.0f} of CPU"
            )


def grouped(make, settings, groups, size):
    names, rng = [f"store {number}" for number in range(groups)], np.random.default_rng(1)
    batches = (
        replace(batch, groups=rng.integers(groups, size=BATCH, dtype=np.int32), group_names=names)
        for batch in map(Transactions.from_csr, retail_like(size))
    )
    spent, reports = cpu_of(warm(make, **settings), batches)
    return size / spent, reports


def many_groups():
    sizes = {"window": 200, "slide": 100}, {"half_life": 100, "every": 100}
    for make, settings in zip((WindowMiner, FadingMiner), sizes, strict=True):
        for groups in 1, 10_000:
            rate, reports = apart(grouped, make, settings, groups, 4_000_000)
            print(f"{make.__name__}, {groups:,} groups: {rate:,.0f} a second, {reports:,} reports")


def thinned(size, half_life):
    miner = warm(FadingMiner, decay=0.9999)
    before, miner = peak_mib(), FadingMiner(half_life=half_life, max_memory="256MiB")
    matrix = load("retail")
    for start in range(0, size, BATCH):  # Each basket gets a number, so that few paths merge.
        plain = Transactions.from_csr(stretch(matrix, start, start + BATCH))
        tags = np.random.default_rng(start).integers(len(plain.names), size=BATCH)
        items = np.insert(plain.items, plain.offsets[1:], 1000 + tags % 15_000)
        miner.update(replace(plain, offsets=plain.offsets + np.arange(BATCH + 1), items=items))
    report, grown = miner.report(), peak_mib() - before
    weights = np.zeros(matrix.shape[0])
    for turn in range(0, size, matrix.shape[0]):
        ages = size - 1 - np.arange(turn, min(turn + matrix.shape[0], size))
        weights[: len(ages)] += 0.5 ** (ages / half_life)
    columns, worst = matrix.tocsc(), 0
    for itemset in report.itemsets:
        if all(int(item) < 1000 for item in itemset.items):  # The added numbers leave these alone.
            held = len(itemset.items) == columns[:, list(map(int, itemset.items))].sum(axis=1).A1
            worst = max(worst, abs(weights[held].sum() / weights.sum() - itemset.support))
    return grown, report.error, worst


def thinning():
    grown, error, worst = apart(thinned, 30_000_000, 10_000_000)
    print(
        f"Half-life 10 million, 256 MiB, 30 million baskets: the process grew by {grown:.0f} MiB; "
        f"reported error {error:.5f}, largest true error {worst:.5f}"
    )


if __name__ == "__main__":
    for measure in long_stream, large_window, on_disk, large_files, cores, many_groups, thinning:
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            measure()
