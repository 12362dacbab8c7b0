"""The miners against pyfim and rusket mining again, with the answers checked.

    uv run --group bench python benchmarks/miners.py [--hard] [--case NAME] [--save FOLDER]

Times are means over one full turnover of the window. With encoded input each report's sorted counts
are read, and with lists every `Itemset` is.
"""

import argparse
import math
from collections.abc import Callable
from functools import cache, partial
from itertools import starmap
from operator import itemgetter
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import NamedTuple

import peers
from datasets import baskets_of, load, stretch
from peers import LONG_RUN, Timing, timed

from ebbmine import FadingMiner, Transactions, WindowMiner, mine

KINDS = ["closed", "all", "maximal"]
WHOLE_LIST = {"max_itemsets": 10**8}  # Mushroom has more than the default budget.
WORKS = [
    "slide 1/10, lists",
    "mine(), lists",
    "slide 1/10, encoded",
    "slide 1/100, encoded",
    "fading report",
    "mine(), encoded",
]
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
    Case("clicks", 0.0003, 15_000),
]
HARD_CASES = [
    Case("T20I5D20K", 0.005, 10_000),
    Case("3x10 values", 0.1, 100_000),
    Case("3x20 values", 0.1, 100_000),
    Case("long baskets", 0.02, 10_000),
    Case("100,000 items", 0.0005, 100_000),
    Case("retail", 0.0001, 50_000),
    Case("T10I4D100K", 0.0001, 20_000),
    Case("upheaval", 0.002, 20_000),
    Case("heavy tails", 0.003, 30_000),
    Case("groceries", 0.001, 5000),
    Case("600 baskets", 0.02, 300),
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


class Form(NamedTuple):
    """How ebbmine is given its input, and what is read of each report."""

    name: str
    given: Callable
    read: Callable


ENCODED = Form("encoded", Transactions.from_csr, lambda report: report.counts)
LISTS = Form("lists", baskets_of, lambda report: list(report.itemsets))


def steps(miner, batches, form):
    """The mean time of updates that each complete one report, and the last report."""
    timings = []
    for batch in batches:
        ((report, _),), timing = timed(lambda b=batch: [(r, form.read(r)) for r in miner.update(b)])
        timings.append(timing)
    return mean(timings), report


def turnover(make, matrix, step, filling, count, form=ENCODED):
    """A new miner's `steps` once it is full: as for the peers, the better of two short runs."""
    starts = range(0, step * (filling + count), step)
    batches = [form.given(stretch(matrix, at, at + step)) for at in starts]
    runs = []
    while len(runs) < 2 and not any(timing.cpu * count > 2 * LONG_RUN for timing, _ in runs):
        miner = make(**WHOLE_LIST)
        for batch in batches[: filling - 1]:
            miner.update(batch)
        steps(miner, batches[filling - 1 : filling], form)
        runs.append(steps(miner, batches[filling:], form))
    return min(runs, key=itemgetter(0))


@cache
def rusket(case, start, end):
    rows = stretch(load(case.data), start, end)
    return peers.fastest(peers.rusket_runs(rows, case.least(end - start)))


def peers_on(case, kind, start, end):
    """The fastest peer for each form of input, and a check of the answer.

    rusket takes no lists. It lists all itemsets whatever the kind, and is credited as if it had
    then filtered them.
    """
    task = baskets_of(stretch(load(case.data), start, end)), case.least(end - start), kind
    pyfim = peers.fastest(peers.pyfim_runs(*task))
    either = min(pyfim, rusket(case, start, end), key=itemgetter(1))
    return {LISTS: pyfim, ENCODED: either}, peers.checker(*task)


def slides(case, kind):
    matrix, window = load(case.data), case.window
    fastest, check = peers_on(case, kind, window, 2 * window)
    # The count keeps the threshold where it will be while the window fills, which is not timed.
    settings = {"kind": kind, "min_support": case.support, "min_count": case.least(window)}
    for form, parts in (LISTS, 10), (ENCODED, 10), (ENCODED, 100):
        make = partial(WindowMiner, window=window, slide=window // parts, **settings)
        ours, report = turnover(make, matrix, window // parts, parts, parts, form)
        check(report)
        yield Result(case, kind, f"slide 1/{parts}, {form.name}", ours, *fastest[form])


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
    recent = baskets_of(stretch(matrix, report.end - horizon, report.end))
    peer, theirs = peers.fastest(peers.pyfim_runs(recent, case.least(horizon), kind))
    yield Result(case, kind, "fading report", ours, peer, theirs)


def once(case, kind):
    matrix = load(case.data)
    fastest, check = peers_on(case, kind, 0, matrix.shape[0])
    settings = {"kind": kind, "min_count": case.least(matrix.shape[0]), **WHOLE_LIST}
    for form in LISTS, ENCODED:
        whole = form.given(matrix)
        check(mine(whole, **settings))
        _, ours = peers.fastest({"": lambda f=form, rows=whole: f.read(mine(rows, **settings))})
        yield Result(case, kind, f"mine(), {form.name}", ours, *fastest[form])


def one_basket(case):
    """Lines on the CPU time of a call with one basket, with the reports on a full window."""
    window, baskets = case.window, baskets_of(stretch(load(case.data), 0, 2 * case.window))
    times = [1_700_000_000 + at / 1000 for at in range(len(baskets))]
    groups = [f"shop {at % 10}" for at in range(len(baskets))]
    lines = [f"| One basket a call, {case} | CPU µs |", "|---|---|"]
    orders = [{"items": each, "meta": {"at": at}} for each, at in zip(baskets, times, strict=True)]
    by_time = {"window": f"{window}ms"}
    for label, settings, columns in (
        ("Alone", {"window": window}, [baskets]),
        ("With its time", by_time, [baskets, times]),
        ("With its time and one of ten groups", by_time, [baskets, times, groups]),
        ("In a nested dictionary with its time", by_time | {"time_field": "meta.at"}, [orders]),
    ):
        miner = WindowMiner(min_support=case.support, **settings)
        miner.update(*(column[:window] for column in columns))
        calls = [[[column[at]] for column in columns] for at in range(window, 2 * window)]
        _, timing = timed(lambda m=miner, c=calls: [*starmap(m.update, c), m.finish()])
        lines.append(f"| {label} | {1e6 * timing.cpu / window:.1f} |")
    return lines


def summary(results):
    lines = ["| Work | Geometric mean | Lowest | Highest |", "|---|---|---|---|"]
    for work in WORKS:
        if ratios := [each.ratio for each in results if each.work == work]:
            figures = geometric_mean(ratios), min(ratios), max(ratios)
            cells = [work, *(f"{x:.{2 if x < 1 else 1}f}" for x in figures)]
            lines.append(f"| {' | '.join(cells)} |")
    return lines


def details(results):
    lines = ["| Case | Kind | " + " | ".join(WORKS) + " |", "|---" * (len(WORKS) + 2) + "|"]
    rows = {}
    for each in results:
        ours, theirs = (f"{ms(t.cpu)} ({ms(t.wall)})" for t in (each.ours, each.theirs))
        cells = rows.setdefault((str(each.case), each.kind), dict.fromkeys(WORKS, ""))
        cells[each.work] = f"**{each.ratio:.1f}**: {ours} / {theirs} {each.peer[0]}"
    return lines + ["| " + " | ".join([*key, *row.values()]) + " |" for key, row in rows.items()]


def ms(seconds):
    return f"{1000 * seconds:.{1 if seconds < 0.01 else 0}f}"


def chart(results, path):
    from matplotlib import pyplot

    cases = list(dict.fromkeys(str(each.case) for each in results))
    figure, panels = pyplot.subplots(2, 3, figsize=(12, 7), sharey=True, layout="tight")
    for panel, work in zip(panels.flat, WORKS, strict=True):
        for kind, marker in zip(KINDS, "os^", strict=True):
            points = [each for each in results if (each.work, each.kind) == (work, kind)]
            places = [-cases.index(str(each.case)) for each in points]
            panel.scatter([each.ratio for each in points], places, marker=marker, label=kind)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(title=work, xscale="log", xlabel="times faster")
        panel.set_yticks([-place for place in range(len(cases))], cases)
        panel.xaxis.set_major_formatter("{x:g}")
        panel.tick_params(axis="x", which="minor", labelbottom=False)
    panels[0, -1].legend(loc="upper left", bbox_to_anchor=(1, 1))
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

    for measure in slides, fading, once:  # Loads the compiled code.
        list(measure(Case("3x10 values", 0.01, 20_000), "all"))
    list(slides(CASES[0], "closed"))
    results = []
    for case in HARD_CASES if options.hard else CASES:
        for kind in (options.kind or KINDS) if options.case in str(case) else ():
            results += [*slides(case, kind), *fading(case, kind), *once(case, kind)]
            print(details(results)[-1], flush=True)
    print("", *summary(results), "", *one_basket(CASES[0]), sep="\n")
    if options.save:
        name = "hard" if options.hard else "miners"
        (options.save / f"{name}.md").write_text("\n".join([KEY, *details(results), ""]))
        if not options.hard:
            chart(results, options.save / f"{name}.png")


if __name__ == "__main__":
    main()
