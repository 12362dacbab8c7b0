"""The genetic search: its recall when alone, and its share of an exact slide.

uv run --group bench python benchmarks/genetic.py
"""

import time
from unittest.mock import patch

from datasets import load, stretch
from miners import Case, steps

from ebbmine import Transactions, WindowMiner, mine
from ebbmine.models.windows import sliding as stream

CASES = [
    Case("mushroom", 0.3, 8000),
    Case("chess", 0.8, 3000),
    Case("retail", 0.01, 50_000),
    Case("retail", 0.001, 50_000),
    Case("T10I4D100K", 0.001, 50_000),
    Case("T20I5D20K", 0.005, 10_000),
    Case("3x10 values", 0.1, 100_000),
    Case("3x20 values", 0.1, 100_000),
]


def recall(case):
    whole = Transactions.from_csr(load(case.data))
    found, exact = (
        len(mine(whole, min_support=case.support, kind="all", search=search).itemsets)
        for search in ("genetic", "exact")
    )
    return f"{found:,} of {exact:,}"


def share(case):
    matrix, search, spent = load(case.data), stream.search_sub_window, []

    def timed_search(*arguments):
        start = time.process_time()
        finds = search(*arguments)
        spent.append(time.process_time() - start)
        return finds

    miner = WindowMiner(window=case.window, min_count=case.least(case.window))
    miner.update(Transactions.from_csr(stretch(matrix, 0, case.window)))
    with patch.object(stream, "search_sub_window", timed_search):
        slide, _ = steps(miner, matrix, case.window, case.window // 10, 20)
    return f"{sum(spent) / 20 / slide.cpu:.0%}"


if __name__ == "__main__":
    share(CASES[2])  # Loads the compiled code.
    print("| Case | Found alone | Share of an exact slide |\n|---|---|---|")
    for case in CASES:
        print(f"| {case} | {recall(case)} | {share(case)} |", flush=True)
