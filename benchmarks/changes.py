"""Change events on real and generated streams, with default settings.

uv run --group bench python benchmarks/changes.py [--list] [CASE ...]
"""

import argparse
from collections import Counter
from unittest.mock import patch

import change_streams as streams
import numpy as np
from change_streams import DAY, MINUTE, MONDAY, epoch_ms

from ebbmine.models.changes import watch
from ebbmine.models.itemsets.genetic import NO_ITEMSETS
from ebbmine.models.miner import Miner
from ebbmine.models.question import Question

SEEDS = range(8)
LISTED = []


def told(transactions, **settings):
    """Each change, with the end of its report. No itemsets are listed, which saves time."""
    miner = Miner({"window": Question(changes=True, **settings)})
    found = [(each.end, change) for each in miner.feed(transactions) for change in each.changes]
    found += [(each.end, change) for each in miner.finish() for change in each.changes]
    LISTED.extend(found)
    return found


def web_log():
    counts = [len(told(streams.web_log(seed), window="1h", slide="1m")) for seed in range(3)]
    return f"Events in 13 hours, by seed: {counts}"


def flights_by_hour():
    found = told(streams.flights(), window="1d", slide="1h")
    storms = [end for end, change in found if "cancelled=1" in change.items]
    blizzard = next((end for end in storms if end.startswith("2013-02-08")), None)
    return (
        f"{len(found)} events, {len(storms)} of cancellations. The blizzard is told at {blizzard}"
    )


def flights_by_day():
    found = [change for _, change in told(streams.flights(), window="7d", slide="1d")]
    storms = [each for each in found if "cancelled=1" in each.items]
    placed = sum(bool(each.where or each.items[1:]) for each in storms)
    good = sum("cancelled=0" in each.items for each in found)
    return (
        f"{len(found)} events. {good} name cancelled=0 and {len(storms)} cancelled=1, "
        f"of which {placed} say where"
    )


def weekdays():
    stream = streams.journey_by_weekday(0)
    clocks = ("7d", "1d"), ("28d", "1d"), ("1d", "1h")
    counts = {each: len(told(stream, window=each[0], slide=each[1])) for each in clocks}
    return ", ".join(f"{count} with {' by '.join(each)}" for each, count in counts.items())


def thanksgiving():
    """Tripled: in 1% of the week up to Thanksgiving, and a third of that in the 28 days before."""
    baskets, (end,) = streams.journey(), epoch_ms(np.array(["2017-11-24"], "datetime64[ms]"))

    def supports(start, stop):
        rows = baskets.take(np.flatnonzero((start <= baskets.times) & (baskets.times < stop)))
        return np.bincount(rows.items, minlength=len(baskets.names)) / len(rows)

    week, before = supports(end - 7 * DAY, end), supports(end - 35 * DAY, end - 7 * DAY)
    tripled = {
        baskets.names[each] for each in np.flatnonzero((week >= 0.01) & (week >= 3 * before))
    }
    found = told(baskets, window="28d", slide="1d")
    rises = [each for end, each in found if "2017-11" < end < "2017-11-26" and each.excess > 0]
    naming = [each for each in rises if tripled.intersection(each.items)]
    named = tripled.intersection(item for each in naming for item in each.items)
    return (
        f"{len(named)} of {len(tripled)} types named, in {len({e.incident for e in naming})} "
        f"incidents. The year has {len(found)} events in {len({e.incident for _, e in found})}"
    )


def minutes_after(minute, found):
    times = epoch_ms(np.array([end.removesuffix("Z") for end, _ in found], "datetime64[ms]"))
    return ((times - MONDAY) // MINUTE - minute).tolist()


def error_rate():
    settings = {"window": "1h", "slide": "1m", "target": "status=500"}
    runs = [told(streams.requests(seed, failing_from=120), **settings) for seed in SEEDS]
    named = sum(e.items == ("region=eu", "status=500", "version=v2") for r in runs for _, e in r)
    return f"Minutes to each event, by seed: {[minutes_after(120, r) for r in runs]}. {named} exact"


def lost_traffic():
    runs = [told(streams.requests(seed, lost_from=120), window="1h", slide="1m") for seed in SEEDS]
    return f"Minutes to each event, by seed: {[minutes_after(120, each) for each in runs]}"


def free_toy():
    runs = [told(streams.free_toy(seed), window=10_000, slide=1000) for seed in SEEDS]
    events = Counter(" + ".join(change.items) for each in runs for _, change in each)
    return f"Events by seed: {list(map(len, runs))}, of {dict(events)}"


def genetic_search():
    """In how many seeds a new combination is named exactly, with the search and without it."""

    def named(size, share):
        wanted = tuple(f"{item:02}" for item in range(size))
        runs = (told(streams.regrouped(s, size, share), window=50_000, slide=5000) for s in SEEDS)
        return sum(any(change.items == wanted for _, change in each) for each in runs)

    cases = (4, 0.015), (3, 0.015), (2, 0.015)
    with_it = [named(*case) for case in cases]
    with patch.object(watch, "surprising_itemsets", return_value=NO_ITEMSETS.itemsets):
        without = [named(*case) for case in cases]
    return "; ".join(
        f"{size} items: {found} of {len(SEEDS)} with it, {alone} without"
        for (size, _), found, alone in zip(cases, with_it, without, strict=True)
    )


CASES = {
    case.__name__: case
    for case in (
        *(web_log, flights_by_hour, flights_by_day, weekdays, thanksgiving),
        *(error_rate, lost_traffic, free_toy, genetic_search),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--list", action="store_true", help="print each event too")
    arguments = parser.parse_args()
    for name in arguments.cases:
        result = CASES[name]()
        for end, change in LISTED if arguments.list else ():
            figures = f"{change.baseline:.3g} to {change.support:.3g} since {change.start}"
            print(" ", end, change.change, *change.items, figures, *change.where)
        LISTED.clear()
        print(f"| {name} | {result} |", flush=True)
