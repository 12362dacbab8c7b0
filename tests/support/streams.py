"""Streams for the tests to mine."""

import gzip
import random
from dataclasses import replace
from functools import cache

import numpy as np

from ebbmine.models.data.transactions import Transactions


def drifting(seed, size, items=30, length=5, drift=400):
    """Baskets from a skewed stock and a few habits, both of which change as the stream goes on."""
    rng = random.Random(seed)
    stock, habits, baskets = [f"i{number}" for number in range(items)], [], []
    weights = [1 / (rank + 1) for rank in range(items)]
    for position in range(size):
        if position % drift == 0:
            for _ in range(3):
                stock.insert(rng.randrange(items), stock.pop(rng.randrange(items)))
            habits = [*habits[-2:], rng.sample(stock, min(items, rng.randint(2, 5)))]
        basket = rng.choices(stock, weights, k=rng.randint(0, 2 * length))
        baskets.append(basket + (rng.choice(habits) if rng.random() < 0.3 else []))
    return baskets


def transactions(baskets, times=None, groups=None):
    made = Transactions.from_baskets(baskets)
    if times is not None:
        made = replace(made, times=np.array(times, np.int64))
    if groups is not None:
        names, codes = np.unique(groups, return_inverse=True)
        made = replace(made, groups=codes.astype(np.int32), group_names=names.tolist())
    return made


def cuts(seed, size, longest):
    """Slices of random lengths that cover a stream."""
    rng, start = random.Random(seed), 0
    while start < size:
        yield slice(start, start := start + rng.randint(1, longest))


@cache
def fimi(folder, name):
    with gzip.open(folder / f"{name}.dat.gz", "rt") as lines:
        return [line.split() for line in lines]
