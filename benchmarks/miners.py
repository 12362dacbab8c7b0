"""The miners against pyfim and rusket mining again, with the answers checked.

    uv run --group bench python benchmarks/miners.py [--hard] [--case NAME] [--save FOLDER]

Times are means over one full turnover of the window, with each report's sorted counts read.
"""

import argparse
import math
from functools import cache, partial
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import peers
from datasets import load, stretch
from peers import Timing, timed

from ebbmine import FadingMiner, Transactions, WindowMiner, mine

KINDS = ["closed", "all", "maximal"]
WHOLE_LIST = {"max_itemsets": 10**8}  # Mushroom has more than the default budget.
GOALS = {"slide 1/10": 10, "slide 1/100": 30, "fading report": 5, "mine once": 2}
KEY = """# Each case

A cell has the ratio in bold, then ebbmine's CPU (wall) milliseconds, then those of the fastest
peer: p for pyfim, r for rusket. [Benchmarks](../benchmarks.md) has the method.
"""


class Case(NamedTuple):
    data: str
    support: float
    window: int

    def __str__(self):
        return f"{self.data} {100 * self.support:g}%"

    def least(self, rows):
        return math.ceil(round(self.support * rows, 6))


CASES = [
    Case("retail", 0.01, 50_000),
    Case("retail", 0.001, 50_000),
    Case("T10I4D100K", 0.005, 50_000),
    Case("T10I4D100K", 0.001, 50_000),
    Case("connect", 0.9, 50_000),
    Case("connect", 0.8, 50_000),
    Case("mushroom", 0.05, 8000),
    Case("chess", 0.7, 3000),
    Case("online_retail", 0.01, 20_000),
]
HARD_CASES = [
    Case("T20I5D20K", 0.005, 10_000),
    Case("3x10 values", 0.1, 100_000),
    Case("3x20 values", 0.1, 100_000),
    Case("long baskets", 0.02, 10_000),
    Case("100,000 items", 0.0005, 100_000),
    Case("retail", 0.0001, 50_000),
    Case("upheaval", 0.002, 20_000),
]


class Result(NamedTuple):
    case: Case
    kind: str
    work: str
    ours: Timing
    peer: str
    theirs: Timing

    @property
    def ratio(self):
        return self.theirs.cpu / self.ours.cpu


def mean(timings):
    return Timing(*map(fmean, zip(*timings, strict=True)))


def steps(miner, matrix, start, step, count):
    """The mean time of so many updates that each complete one report, and the last report."""
    starts, timings = range(start, start + step * count, step), []
    for batch in [Transactions.from_csr(stretch(matrix, at, at + step)) for at in starts]:
        ((report, _),), timing = timed(lambda b=batch: [(r, r.counts) for r in miner.update(b)])
        timings.append(timing)
    return mean(timings), report


def turnover(make, matrix, step, filling, count):
    """A new miner's `steps` once it is full. As for the peers, the better of two runs counts."""
    runs = []
    for _ in range(2):
        miner = make(**WHOLE_LIST)
        steps(miner, matrix, 0, step, filling)
        runs.append(steps(miner, matrix, step * filling, step, count))
    return min(runs, key=lambda run: run[0])


@cache
def rusket(case, start, end):
    rows = stretch(load(case.data), start, end)
    return peers.fastest(peers.rusket_runs(rows, case.least(end - start)))


def fastest_peer(case, kind, start, end):
    """rusket lists all itemsets whatever the kind, and is credited as if it had then filtered."""
    rows = stretch(load(case.data), start, end)
    pyfim = peers.fastest(peers.pyfim_runs(rows, case.least(end - start), kind))
    return min(pyfim, rusket(case, start, end), key=lambda peer: peer[1])


def slides(case, kind):
    matrix, window, least = load(case.data), case.window, case.least(case.window)
    peer, theirs = fastest_peer(case, kind, window, 2 * window)
    for parts in 10, 100:
        # The count keeps the threshold where it will be while the window fills, which is not timed.
        threshold = {"min_support": case.support, "min_count": least}
        settings = {"window": window, "slide": window // parts, "kind": kind, **threshold}
        ours, report = turnover(
            partial(WindowMiner, **settings), matrix, window // parts, parts, parts
        )
        peers.check(report, stretch(matrix, window, 2 * window), least, kind)
        yield Result(case, kind, f"slide 1/{parts}", ours, peer, theirs)


def fading(case, kind):
    """With the papers' decay on the large cases, and in proportion to the window on the small."""
    matrix = load(case.data)
    decay = 0.9999 if case.data == "T20I5D20K" else 1 - 5 / min(case.window, 50_000)
    # A threshold of one basket's density, or mushroom's drift, makes many millions frequent.
    if case.support / (1 - decay) < 2 or (case.data, kind) == ("mushroom", "all"):
        return
    horizon = round(math.log(case.support / 100, decay))  # What is older has been pruned.
    floor = math.floor(case.support / (1 - decay) * 0.99) or None
    make = partial(FadingMiner, decay=decay, kind=kind, min_support=case.support, min_count=floor)
    gap = make().settings.step.length
    gaps = math.ceil(horizon / gap)
    ours, report = turnover(make, matrix, gap, gaps + 1, max(gaps, 16))
    recent = stretch(matrix, report.end - horizon, report.end)
    peer, theirs = peers.fastest(peers.pyfim_runs(recent, case.least(horizon), kind))
    yield Result(case, kind, "fading report", ours, peer, theirs)


def once(case, kind):
    matrix = load(case.data)
    least, whole = case.least(matrix.shape[0]), Transactions.from_csr(matrix)
    runs = [timed(lambda: mine(whole, min_count=least, kind=kind, **WHOLE_LIST)) for _ in range(2)]
    peers.check(runs[0][0], matrix, least, kind)
    ours = min(timing for _, timing in runs)
    yield Result(case, kind, "mine once", ours, *fastest_peer(case, kind, 0, len(whole)))


def summary(results):
    lines = ["| Work | Goal | Geometric mean | Lowest | Highest |", "|---|---|---|---|---|"]
    for work, goal in GOALS.items():
        if ratios := [each.ratio for each in results if each.work == work]:
            figures = geometric_mean(ratios), min(ratios), max(ratios)
            lines.append(
                f"| {work} | {goal} | "
                + " | ".join(f"{x:.{2 if x < 1 else 1}f}" for x in figures)
                + " |"
            )
    return lines


def details(results):
    works = list(GOALS)
    lines = ["| Case | Kind | " + " | ".join(works) + " |", "|---" * (len(works) + 2) + "|"]
    rows = {}
    for each in results:
        ours, theirs = (f"{ms(t.cpu)} ({ms(t.wall)})" for t in (each.ours, each.theirs))
        cells = rows.setdefault((str(each.case), each.kind), dict.fromkeys(works, ""))
        cells[each.work] = f"**{each.ratio:.1f}**: {ours} / {theirs} {each.peer[0]}"
    return lines + ["| " + " | ".join([*key, *row.values()]) + " |" for key, row in rows.items()]


def ms(seconds):
    return f"{1000 * seconds:.{1 if seconds < 0.01 else 0}f}"


def chart(results, path):
    from matplotlib import pyplot

    cases = list(dict.fromkeys(str(each.case) for each in results))
    figure, panels = pyplot.subplots(1, len(GOALS), figsize=(12, 4), sharey=True, layout="tight")
    for panel, (work, goal) in zip(panels, GOALS.items(), strict=True):
        for kind, marker in zip(KINDS, "os^", strict=True):
            points = [each for each in results if (each.work, each.kind) == (work, kind)]
            places = [-cases.index(str(each.case)) for each in points]
            panel.scatter([each.ratio for each in points], places, marker=marker, label=kind)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.axvline(goal, color="grey", linestyle=":", label="goal")
        panel.set(title=work, xscale="log", xlabel="times faster")
        panel.set_yticks([-place for place in range(len(cases))], cases)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.tick_params(axis="x", which="minor", labelbottom=False)
    panels[-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--hard", action="store_true", help="the papers' cases and the awkward ones"
    )
    parser.add_argument("--case", default="", help="only the cases whose name holds this")
    parser.add_argument("--kind", choices=KINDS, action="append")
    parser.add_argument("--save", type=Path, help="a folder for the table and the chart")
    options = parser.parse_args()

    for measure in slides, fading:  # Loads the compiled code.
        list(measure(Case("3x10 values", 0.01, 20_000), "all"))
    results = []
    for case in HARD_CASES if options.hard else CASES:
        for kind in (options.kind or KINDS) if options.case in str(case) else ():
            results += [*slides(case, kind), *fading(case, kind), *once(case, kind)]
            print(details(results)[-1], flush=True)
    print("", *summary(results), sep="\n")
    if options.save:
        name = "hard" if options.hard else "miners"
        (options.save / f"{name}.md").write_text("\n".join([KEY, *details(results), ""]))
        if not options.hard:
            chart(results, options.save / f"{name}.png")


if __name__ == "__main__":
    main()
