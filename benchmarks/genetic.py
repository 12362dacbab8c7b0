"""The genetic search's recall when alone.

uv run --group bench python benchmarks/genetic.py
"""

from datasets import load
from miners import Case

from ebbmine import Transactions, mine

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


if __name__ == "__main__":
    print("| Case | Found alone |\n|---|---|")
    for case in CASES:
        print(f"| {case} | {recall(case)} |", flush=True)
