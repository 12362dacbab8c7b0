"""Transactions as boolean matrices, with obviously right answers. Needs only numpy."""

import numpy as np

from ebbmine.gpu_kernels.bitmap import NO_ITEM, Extensions, blank_columns, words_for
from ebbmine.gpu_kernels.genetic.effort import plan_search


def random_matrix(seed, rows, items, density=0.5):
    """A row for each transaction. Hidden habits make the items depend on each other."""
    rng = np.random.default_rng(seed)
    habits = rng.random((4, items)) < density
    return habits[rng.integers(4, size=rows)] ^ (rng.random((rows, items)) < density / 3)


def columns_of(matrix):
    columns = blank_columns(matrix.shape[1], words_for(len(matrix)))
    packed = np.packbits(matrix.T, axis=1, bitorder="little")
    columns.view(np.uint8)[:, : packed.shape[1]] = packed
    return columns


def search_of(matrix, min_count, purpose="everything", budget=10**6, seed=0, **changes):
    """The matrix of the frequent items, and the arguments of a search of it."""
    matrix = matrix[:, matrix.sum(axis=0) >= min_count]
    counts = matrix.sum(axis=0)
    plan = plan_search(purpose, len(matrix), counts, min_count, budget, seed)._replace(**changes)
    return matrix, (columns_of(matrix), counts, plan)


def count_in(matrix, itemset):
    return int(matrix[:, [item for item in itemset if item != NO_ITEM]].all(axis=1).sum())


def frequent_in(matrix, min_count):
    found, level = {}, [()]
    while level:
        longer = [
            (*x, item) for x in level for item in range(max(x, default=-1) + 1, matrix.shape[1])
        ]
        counts = {itemset: count_in(matrix, itemset) for itemset in longer}
        level = [itemset for itemset in longer if counts[itemset] >= min_count]
        found |= {itemset: counts[itemset] for itemset in level}
    return found


def listed(finds):
    """(itemset, count) pairs in the order found."""
    itemsets = [tuple(item for item in row if item != NO_ITEM) for row in finds.itemsets.tolist()]
    return list(zip(itemsets, finds.counts.tolist(), strict=True))


def random_extensions(seed, items, groups, width, most_in_group=6):
    """With empty groups and short prefixes among them."""
    rng = np.random.default_rng(seed)
    prefixes = rng.integers(items, size=(groups, width), dtype=np.int32)
    prefixes[np.arange(width) >= rng.integers(width + 1, size=(groups, 1))] = NO_ITEM
    starts = np.cumsum([0, *rng.integers(most_in_group + 1, size=groups)])
    extras = rng.integers(items, size=starts[-1], dtype=np.int32)
    return Extensions(prefixes, starts, extras)


def counts_of(extensions, added, removed):
    """What counting must add, given the matrices that count positively and negatively."""
    prefixes, starts, items = extensions
    itemsets = np.column_stack((np.repeat(prefixes, np.diff(starts), axis=0), items))
    counts = [count_in(added, itemset) - count_in(removed, itemset) for itemset in itemsets]
    return np.array(counts, np.int64)
