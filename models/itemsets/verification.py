"""The second pass of Partition: count the sub-windows' local itemsets over the whole window."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.bitmap import NO_ITEM, Extensions
from ..data.ragged import offsets_of
from ..data.rows import numbering
from ..data.vocabulary import Vocabulary
from ..index.tracker import Tracker
from .collector import Collector
from .item_order import ItemOrder
from .levels import Patterns
from .query import Listing, Query

_CELLS = 2**22  # Itemsets times items that are tried at once.


def _count_itemsets(tracker: Tracker[Any], itemsets: Int32s) -> Int64s:
    """The count of each row of ids, padded at its end with `NO_ITEM`."""
    starts = np.arange(len(itemsets) + 1)
    return tracker.count(Extensions(itemsets[:, 1:].copy(), starts, itemsets[:, 0].copy()))


def verify(
    found: Sequence[Int32s],
    tracker: Tracker[Any],
    vocabulary: Vocabulary,
    required: Int32s,
    query: Query,
) -> Listing:
    """Those of the sub-windows' itemsets that are frequent in the window, and of the right kind."""
    items = np.flatnonzero(tracker.item_counts() >= query.threshold).astype(np.int32)
    itemsets = _distinct(found)
    possible = (np.isin(itemsets, items) | (itemsets == NO_ITEM)).all(axis=1)
    for item in required:
        possible &= (itemsets == item).any(axis=1)
    itemsets = itemsets[possible]
    counts = _count_itemsets(tracker, itemsets)
    itemsets, counts = itemsets[counts >= query.threshold], counts[counts >= query.threshold]

    places = np.append(numbering(items, vocabulary.universe), np.int32(len(items)))
    best = np.zeros(len(counts), np.int64)
    if query.kind != "all" and len(counts):
        best = _best_extensions(tracker, itemsets, places[itemsets], items, query.threshold)
    itemsets, counts, best = itemsets[best < counts], counts[best < counts], best[best < counts]

    item_order = ItemOrder()
    item_order.extend(items, vocabulary.names)
    ranks = np.sort(np.append(item_order.ranks, np.int32(len(items)))[places[itemsets]])
    offsets = offsets_of((ranks < len(items)).sum(axis=1))
    collector = Collector(query, item_order)
    collector.add(
        Patterns(offsets, 2 * ranks[ranks < len(items)], counts, best, np.ones(len(counts)))
    )
    return collector.listing()


def _distinct(found: Sequence[Int32s]) -> Int32s:
    width = max((each.shape[1] for each in found), default=1)
    itemsets = np.full((sum(map(len, found)), width), NO_ITEM, np.int32)
    start = 0
    for each in found:
        itemsets[start : start + len(each), : each.shape[1]] = each
        start += len(each)
    falling = np.sort(itemsets)[:, ::-1].copy()
    distinct = np.unique(falling.view(f"V{falling.itemsize * width}"))
    return distinct.view(np.int32).reshape(-1, width)


def _best_extensions(
    tracker: Tracker[Any], itemsets: Int32s, places: Int32s, items: Int32s, threshold: int
) -> Int64s:
    """For each closed itemset its highest frequent count with one more item. Others get no less
    than their own.
    """
    others = ~np.eye(len(items), dtype=np.bool_)
    pairs, singles = _extend(tracker, items.reshape(-1, 1), items, others), tracker.item_counts()
    # Padding rules nothing out.
    partners = np.vstack((pairs >= threshold, np.ones(len(items), np.bool_)))
    # An itemset that is no longer than what one of its items implies lacks a perfect extension.
    implied = np.append((pairs == singles[items, None]).sum(axis=1), 0)
    possible = np.flatnonzero(implied[places].max(axis=1) < (itemsets != NO_ITEM).sum(axis=1))
    best, step = np.full(len(itemsets), tracker.total), _CELLS // places[0].size // len(items) + 1
    for some in np.split(possible, range(step, len(possible), step)):
        chosen = np.logical_and.reduce(partners[places[some]], axis=1)
        best[some] = _extend(tracker, itemsets[some], items, chosen).max(axis=1)
    return best


def _extend(tracker: Tracker[Any], itemsets: Int32s, items: Int32s, chosen: Bools) -> Int64s:
    """The count of each itemset with each item, and zero where that pair is not chosen."""
    starts, added = offsets_of(chosen.sum(axis=1)), items[chosen.nonzero()[1]]
    counts = np.zeros(chosen.shape, np.int64)
    counts[chosen] = tracker.count(Extensions(itemsets, starts, added))
    return counts
