"""Batch mining: Eclat on one table, or on projected databases where that would be large or sparse.

Every itemset has one rarest item. So the items can be cut into ranges, and each range mined in
its projection: the rows that hold one of its items, where far fewer items are frequent.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.bitmap import LINE, WORD, whole_lines, words_for
from ..data.rows import Rows, count_items, item_counts, numbering
from ..index.table import SMALL_TABLE, Shape, VerticalTable
from ..index.vertical import columns_of
from .collector import Collector
from .dense import search_whole
from .descent import collect
from .eclat import SearchSpace, eclat
from .item_merging import collect_merged, first_equals
from .item_order import ItemOrder
from .levels import ALL, Limits, Patterns
from .query import Listing, Query
from .reduction import reduced_table, worth_reducing

NO_ITEMS = np.zeros(0, np.int32)
_BYTES_PER_OCCURRENCE = 512  # Past this a table costs more to clear than to fill.
_MOST_PROJECTIONS = 1024
_MANY_ITEMS, _LONG_ROW = 1024, 128


def mine_batch(
    rows: Rows, names: Sequence[str], query: Query, required: Int32s = NO_ITEMS
) -> Listing:
    """The frequent itemsets of rows that all hold the `required` items."""
    counted = count_items(rows, len(names))
    frequent = np.flatnonzero(counted.counts >= query.threshold)
    if len(required):
        frequent = frequent[~np.isin(counted.ids_of(frequent), required)]
    frequent = frequent[np.argsort(-counted.counts[frequent], kind="stable")]
    item_order = ItemOrder()
    item_order.extend(np.concatenate((required, counted.ids_of(frequent))), names)
    common, codes = item_order.codes(len(required))
    merged_into = None
    if _worth_merging(rows, len(item_order.names), query):
        firsts = first_equals(columns_of(counted, frequent))
        merged_into, kept = np.arange(len(item_order.names)), np.unique(firsts)
        merged_into[codes >> 1] = codes[firsts] >> 1
        frequent, codes = frequent[kept], codes[kept]
    counts = counted.counts[frequent]

    def search(collector: Collector) -> None:
        collector.add_common(common, rows.total, counts[0] if len(counts) else 0)
        size = np.count_nonzero(counts >= collector.limits.threshold)
        own, own_codes = counts[:size], codes[:size]
        if query.kind == "all" and query.max_size == 1 and not len(common):  # No pair is needed.
            offsets = np.arange(size + 1)
            collector.add(Patterns(offsets, own_codes, own, np.zeros_like(own), np.ones(size)))
        else:
            space = SearchSpace(own, own_codes, range(size), common)
            projected = ProjectedSearch(query, collector)
            projected.run(counted.rows, len(counted.counts), frequent[:size], space, whole=True)

    if merged_into is None:
        return collect(search, query, item_order, rows.total)
    return collect_merged(search, query, item_order, rows.total, merged_into)


def _worth_merging(rows: Rows, items: int, query: Query) -> bool:
    """In a few long rows most items have twins, each of which would get a projection."""
    whole = query.kind != "all" and _MANY_ITEMS < items <= query.max_size
    fits = 8 * items * whole_lines(words_for(rows.size)) <= query.table_bytes
    return whole and fits and len(rows.items) > _LONG_ROW * rows.size


class ProjectedSearch:
    def __init__(self, query: Query, collector: Collector) -> None:
        self._table_bytes = query.table_bytes
        self._collector = collector

    def run(
        self, rows: Rows, universe: int, items: Int64s, space: SearchSpace, whole: bool = False
    ) -> None:
        """Search the rows, where slot `s` of the space is `items[s]`."""
        if not space.roots or self._collector.spare(space.common) <= 0:
            return
        shape = Shape(space.counts, rows.total, words_for(rows.size), rows.weights is not None)
        worthwhile = min(_BYTES_PER_OCCURRENCE * len(rows.items), self._table_bytes)
        fits = shape.memory <= max(worthwhile, SMALL_TABLE)
        if fits and not worth_reducing(space.counts, rows.total, self._collector.limits.threshold):
            table = VerticalTable([(None, rows)], items.astype(np.int32), universe, shape)
            if whole:
                search_whole(table, space, rows.total, self._collector)
            else:
                eclat(table, space, self._collector)
            return
        rows = rows.renumbered(numbering(items, universe))
        if fits:
            eclat(reduced_table(rows, len(items)), space, self._collector)
        elif len(space.roots) > 1:
            self._project_ranges(rows, space)
        else:
            self._project_root(rows, space)

    def _project_ranges(self, rows: Rows, space: SearchSpace) -> None:
        by_slot = np.argsort(rows.items)
        owners = np.repeat(np.arange(rows.size), np.diff(rows.offsets))[by_slot]
        low, high = space.roots.start, space.roots.stop
        starts = np.searchsorted(rows.items[by_slot], np.arange(high + 1))
        projection_size = max(WORD * LINE, (starts[high] - starts[low]) // _MOST_PROJECTIONS)
        cuts = np.searchsorted(starts, np.arange(starts[low], starts[high], projection_size))
        for first, end in pairwise(sorted({low, (low + high) // 2, high, *cuts.tolist()})):
            projected = rows.take(np.unique(owners[starts[first] : starts[end]]))
            counts = item_counts(projected, len(space.counts))
            self._narrow(projected, counts, space._replace(roots=range(first, end)))

    def _project_root(self, rows: Rows, space: SearchSpace) -> None:
        rows = rows.holding_all(np.array([space.roots.start], np.int32))
        counts = item_counts(rows, len(space.counts))
        self._narrow(rows, counts, below_root(space, counts, rows.total, self._collector))

    def _narrow(self, rows: Rows, counts: Int64s, space: SearchSpace) -> None:
        if found := narrowed(space, counts, rows.total, self._collector.limits):
            self.run(rows, len(space.counts), *found)


def below_root(space: SearchSpace, counts: Int64s, total: int, collector: Collector) -> SearchSpace:
    """Given the counts in the rows that hold the only root, clear its own and what it implies."""
    root = space.roots.start
    implied = np.flatnonzero(counts[:root] == total)
    implied_codes = space.codes[implied] + (collector.limits.kind == ALL)
    common = np.concatenate((space.common, space.codes[root : root + 1], implied_codes))
    counts[root] = counts[implied] = 0
    collector.add_common(common, total, counts.max())
    return space._replace(roots=range(root), common=common)


def narrowed(
    space: SearchSpace, counts: Int64s, total: int, limits: Limits
) -> tuple[Int64s, SearchSpace] | None:
    """The slots that are frequent in some of the rows, given their counts there, as a space."""
    roots = space.roots
    if limits.kind == ALL:
        counts = counts[: roots.stop]
    elif counts[roots.stop :].max(initial=0) == total:
        return None  # A higher slot is perfect for everything here.
    kept = np.flatnonzero(counts >= limits.threshold)
    low, high = np.searchsorted(kept, (roots.start, roots.stop))
    return kept, SearchSpace(counts[kept], space.codes[kept], range(low, high), space.common)
