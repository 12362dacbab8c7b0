"""Item merging: items with one tidset are in the same closed itemsets, so one stands for all."""

from collections.abc import Callable
from copy import copy

import numpy as np

from ...gpu_kernels.arrays import Int64s, Words
from ..data.ragged import offsets_of, owners_of
from ..data.rows import take_runs
from .collector import Collector
from .descent import answer_from, collect
from .expansion import Labelled
from .item_order import ItemOrder
from .levels import Patterns
from .query import Listing, Query


def first_equals(columns: Words) -> Int64s:
    """For each column, the first that equals it."""
    whole = columns.view(f"V{8 * columns.shape[1]}").ravel()
    _, firsts, classes = np.unique(whole, return_index=True, return_inverse=True)
    return firsts[classes]


def collect_merged(
    search: Callable[[Collector], None],
    query: Query,
    item_order: ItemOrder,
    highest: int,
    merged_into: Int64s,
) -> Listing:
    """As `collect`, where the search sees rank `merged_into[r]` in place of each rank `r`."""
    merged = copy(item_order)
    merged.costs = np.bincount(merged_into, item_order.costs).astype(np.int64)
    merged.costliest = int(merged.costs.max())
    short = collect(search, query._replace(min_size=1, top=None, unit=None), merged, highest)

    found = Labelled(short.starts, short.ends, short.items, short.counts.astype(np.int64))
    _, ends, ranks, counts = found.first(len(short.counts))
    classes = offsets_of(np.bincount(merged_into))
    runs, ranks = take_runs(classes, merged_into.argsort().astype(np.int32), ranks.astype(np.int64))
    offsets = runs[np.append(0, ends)]
    keys = (owners_of(offsets) << 32) + 2 * ranks
    keys.sort()
    collector = Collector(query._replace(threshold=short.threshold), item_order)
    best, ones = np.zeros_like(counts), np.ones(len(counts))
    collector.add(Patterns(offsets, keys.astype(np.int32), counts, best, ones))
    listing = collector.listing()
    return answer_from(listing, query.threshold, query) or listing
