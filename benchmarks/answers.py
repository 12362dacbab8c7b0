"""Rules against mlxtend's, the wait for a recommendation, and what changes add to a slide.

    uv run python benchmarks/answers.py

Rules take the least CPU time of several runs, and a slide the mean over many.
"""

import gzip
import os
import time
from pathlib import Path

import numpy as np
from datasets import baskets_of, load, stretch
from mlxtend.frequent_patterns import association_rules

from ebbmine import Transactions, WindowMiner, mine

RUNS = 7
SLIDES = 200
RULE_CASES = [("retail", 0.001), ("T10I4D100K", 0.001), ("mushroom", 0.3)]
RECOMMEND_CASES = ["retail", "T10I4D100K", "mushroom"]
CHANGE_CASES = [
    ("retail", 0.01, 20_000, 2000),
    ("retail", 0.001, 20_000, 2000),
    ("retail", 0.05, 1000, 100),
    ("retail", 0.01, 10_000_000, 10_000),
    ("T10I4D100K", 0.005, 50_000, 5000),
    ("connect", 0.9, 50_000, 5000),
]


def milliseconds(work, *arguments, **options):
    start = time.process_time()
    work(*arguments, **options)
    return 1000 * (time.process_time() - start)


def print_header(names):
    print(f"\n{names}\n{'|---' * (names.count('|') - 1)}|")


def compare_rules():
    print_header("| Rules | ebbmine | mlxtend | Times faster | Rules, ours and theirs |")
    for name, support in RULE_CASES:
        transactions = Transactions.from_csr(load(name))
        # A report remembers its rules, so each run gets a new one.
        reports = [mine(transactions, min_support=support) for _ in range(RUNS)]
        ours = min(milliseconds(report.rules) for report in reports)
        given = mine(transactions, min_support=support, kind="all").to_pandas(), len(transactions)
        theirs = min(milliseconds(association_rules, *given, min_threshold=0.1) for _ in range(3))
        rules, all_rules = reports[0].rules(), association_rules(*given, min_threshold=0.1)
        sides = set(zip(all_rules["antecedents"], all_rules["consequents"], strict=True))
        assert all((frozenset(r.antecedent), frozenset(r.consequent)) in sides for r in rules)
        print(
            f"| {name} {100 * support:g}% | {ours:.1f} ms | {theirs:.0f} ms | {theirs / ours:.0f} "
            f"| {len(rules):,}, {len(all_rules):,} |"
        )


def time_recommendations():
    print_header("| Recommend 5 | First call | Median | 99th percentile | Answered |")
    groceries = Path(os.environ["EBBMINE_DATA"]) / "groceries.csv.gz"
    with gzip.open(groceries, "rt") as lines:
        cases = [("groceries", [line.strip().split(",") for line in lines])]
    cases += [(name, baskets_of(load(name))) for name in RECOMMEND_CASES]
    mine(cases[0][1]).recommend(cases[0][1][0])
    for name, baskets in cases:
        report = mine(baskets, min_support=0.5)
        first, waits, answered = milliseconds(report.recommend, []), [], []
        for basket in baskets[:10_000]:
            start = time.perf_counter()  # The CPU's clock may be too coarse for one call.
            answered.append(bool(report.recommend(basket)))
            waits.append(1000 * (time.perf_counter() - start))
        median, tail = np.percentile(waits, [50, 99])
        print(
            f"| {name} | {first:.1f} ms | {median:.2f} ms | {tail:.2f} ms "
            f"| {np.mean(answered):.1%} |"
        )


def time_changes():
    print_header("| Changes | Order | Slide | With changes | Added | Events |")
    for name, support, window, slide in CHANGE_CASES:
        whole = load(name)
        shuffled = whole[np.random.default_rng(0).permutation(whole.shape[0])]
        for order, matrix in ("as given", whole), ("shuffled", shuffled):
            settings = {"window": window, "slide": slide, "min_support": support}
            plain, watching, events = slide_times(matrix, settings)
            print(
                f"| {name} {100 * support:g}%, {window:,} by {slide:,} | {order} | {plain:.2f} ms "
                f"| {watching:.2f} ms | {watching / plain - 1:.0%} | {events:.1f} a slide |"
            )


def slide_times(matrix, settings):
    """The two miners take turns, so that a busy machine slows both alike."""
    miners = WindowMiner(**settings), WindowMiner(changes=True, **settings)
    slide, filling = settings["slide"], settings["window"] // settings["slide"] + 2
    times, events = np.zeros((2, SLIDES)), []
    for number in range(-filling, SLIDES):
        start = (number + filling) * slide
        batch = Transactions.from_csr(stretch(matrix, start, start + slide))
        for side in (0, 1) if number % 2 else (1, 0):
            began = time.process_time()
            (report,) = miners[side].update(batch)
            if number >= 0:
                times[side, number] = 1000 * (time.process_time() - began)
                events += report.changes
    return *times.mean(axis=1), len(events) / times.shape[1]


if __name__ == "__main__":
    np.seterr(invalid="ignore")  # mlxtend divides zero by zero.
    compare_rules()
    time_recommendations()
    time_changes()
