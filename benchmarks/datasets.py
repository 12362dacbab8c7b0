"""The benchmarks' streams, as sparse matrices with a row for each transaction."""

import csv
import gzip
import os
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy import sparse


def matrix_of(baskets):
    columns = {}
    rows = [sorted({columns.setdefault(item, len(columns)) for item in row}) for row in baskets]
    offsets = np.cumsum([0, *map(len, rows)])
    items = np.fromiter((item for row in rows for item in row), np.int32)
    return sparse.csr_matrix((np.ones(len(items), np.uint8), items, offsets))


def baskets_of(matrix):
    items = matrix.indices.tolist()
    return [items[start:end] for start, end in pairwise(matrix.indptr.tolist())]


def stretch(matrix, start, end):
    """Rows of the stream that goes round the matrix for ever."""
    return matrix[np.arange(start, end) % matrix.shape[0]]


@cache
def load(name):
    if name in GENERATED:
        return matrix_of(GENERATED[name](np.random.default_rng(0)))
    folder = Path(os.environ["EBBMINE_DATA"])
    if name == "groceries":
        with gzip.open(folder / "groceries.csv.gz", "rt") as lines:
            return matrix_of(csv.reader(lines))
    if name != "online_retail":
        with gzip.open(folder / f"{name}.dat.gz", "rt") as lines:
            return matrix_of(line.split() for line in lines)
    invoices = {}
    with gzip.open(folder / "online_retail.csv.gz", "rt", encoding="utf-8") as lines:
        for line in csv.DictReader(lines):
            invoices.setdefault(line["InvoiceNo"], []).append(line["StockCode"])
    return matrix_of(invoices.values())


def quest(rng, size=20_000, length=20, pattern_length=5, items=1000, patterns=2000):
    """Baskets of overlapping, partly corrupted patterns, in the manner of IBM's Quest generator."""
    stock = [rng.choice(items, pattern_length, replace=False)]
    for _ in range(patterns - 1):
        wanted = max(rng.poisson(pattern_length), 1)
        shared = rng.permutation(stock[-1])[: int(min(rng.exponential(0.5), 1) * wanted)]
        stock.append(np.union1d(shared, rng.choice(items, wanted - len(shared))))
    weights, corruption = rng.exponential(size=patterns), rng.normal(0.5, 0.1, patterns)
    drawn = iter(rng.choice(patterns, 4 * size * length, p=weights / weights.sum()))
    for wanted in rng.poisson(length, size):
        basket = set()
        while len(basket) < wanted:
            pattern = next(drawn)
            lost = rng.geometric(1 - np.clip(corruption[pattern], 0, 0.9)) - 1
            basket.update(rng.permutation(stock[pattern])[lost:].tolist())
        yield basket


def skewed(rng, items, shape, power=1.0):
    weights = 1 / np.arange(1, items + 1) ** power
    return rng.choice(items, shape, p=weights / weights.sum())


def attributes(rng, values):
    return (skewed(rng, values, (200_000, 3), 1.5) + values * np.arange(3)).tolist()


def upheaval(rng):
    """Quest baskets whose items all change places every 20,000 transactions."""
    baskets = list(quest(rng, length=10, pattern_length=4))
    for _ in range(5):
        renamed = rng.permutation(1000).tolist()
        yield from ([renamed[item] for item in basket] for basket in baskets)


def clicks(rng, size=45_000, pages=3000, section=30):
    """Visits to a site: mostly short, and mostly within one of its sections."""
    lengths = np.minimum(rng.geometric(rng.choice([0.4, 0.12], size, p=[0.7, 0.3])), 40)
    sections = skewed(rng, pages // section, size, 0.7).repeat(lengths)
    near = sections * section + skewed(rng, section, len(sections), 0.8)
    seen = np.where(rng.random(len(near)) < 0.85, near, skewed(rng, pages, len(near), 0.5))
    return [visit.tolist() for visit in np.split(seen, lengths.cumsum()[:-1])]


def heavy_tailed(rng, size=60_000, pages=30_000):
    """Most visits are short, and a few see hundreds of pages, as on a news site."""
    lengths = np.minimum(2.5 * rng.pareto(1.3, size) + 1, 600).astype(int)
    seen = skewed(rng, pages, lengths.sum(), 1.05)
    return [visit.tolist() for visit in np.split(seen, lengths.cumsum()[:-1])]


GENERATED = {
    "heavy tails": heavy_tailed,
    "600 baskets": lambda _: baskets_of(load("groceries")[:600]),
    "clicks": clicks,
    "T20I5D20K": quest,
    "3x10 values": lambda rng: attributes(rng, 10),
    "3x20 values": lambda rng: attributes(rng, 20),
    "long baskets": lambda rng: skewed(rng, 20_000, (20_000, 300), 0.5).tolist(),
    "100,000 items": lambda rng: skewed(rng, 100_000, (200_000, 10), 0.9).tolist(),
    "upheaval": upheaval,
}
