"""Batch mining: Eclat on one table, or on projected databases where that would be large or sparse.

Every itemset has one rarest item, its root, and is found in the rows that hold that.
"""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.bitmap import WORD, whole_lines, words_for
from ..data.rows import Rows, count_items, item_counts, numbering
from ..index.projections import Projector
from ..index.table import SMALL_TABLE, Shape, VerticalTable
from ..index.vertical import columns_of
from .collector import Collector
from .dense import found_by_fp_growth
from .descent import collect
from .eclat import SearchSpace, eclat, eclat_projected
from .frequent_items import FrequentItems, below_root, narrowed
from .item_merging import collect_merged, first_equals
from .levels import ALL, Limits, Patterns
from .query import Listing, Query

NO_ITEMS = np.zeros(0, np.int32)
_BYTES_PER_OCCURRENCE = 512  # Past this a table costs more to clear than to fill.
_MANY_SLOTS, _LOW_SUPPORT, _FEW_ROWS, _FAR_ABOVE = 256, 1 / 400, 200, 8
_MANY_ITEMS, _LONG_ROW = 1024, 128


def mine_batch(
    rows: Rows, names: Sequence[str], query: Query, required: Int32s = NO_ITEMS
) -> Listing:
    """The frequent itemsets of rows that all hold the `required` items."""
    counted = count_items(rows, len(names))
    items = FrequentItems(counted, names, query.threshold, required)

    def search(collector: Collector) -> None:
        numbers, space = items.begin(rows.total, collector)
        if query.kind == "all" and query.max_size == 1 and not len(required):  # No pair is needed.
            counts, offsets = space.counts, np.arange(len(numbers) + 1)
            best, ones = np.zeros_like(counts), np.ones(len(counts))
            collector.add(Patterns(offsets, space.codes, counts, best, ones))
        else:
            search_rows(counted.rows, len(counted.counts), numbers, space, collector, whole=True)

    if not _worth_merging(rows, len(items.item_order.names), query):
        return collect(search, query, items.item_order, rows.total)
    merged_into = items.merge_into(first_equals(columns_of(counted, items.numbers)))
    return collect_merged(search, query, items.item_order, rows.total, merged_into)


def _worth_merging(rows: Rows, items: int, query: Query) -> bool:
    """In a few long rows most items have twins, each of which would get a projection."""
    whole = query.kind != "all" and _MANY_ITEMS < items <= query.max_size
    fits = 8 * items * whole_lines(words_for(rows.size)) <= query.table_bytes
    return whole and fits and len(rows.items) > _LONG_ROW * rows.size


def search_rows(
    rows: Rows,
    universe: int,
    items: Int64s,
    space: SearchSpace,
    collector: Collector,
    whole: bool = False,
) -> None:
    """Add the patterns of the rows, where slot `s` of the space is `items[s]`.

    If `whole`, the collector will get no others.
    """
    if not space.roots or collector.spare(space.common) <= 0:
        return
    shape = Shape(space.counts, rows.total, words_for(rows.size), rows.weights is not None)
    worthwhile = min(_BYTES_PER_OCCURRENCE * len(rows.items), collector.query.table_bytes)

    def by_slot() -> Rows:
        return rows.renumbered(numbering(items, universe))

    too_large = shape.memory > max(worthwhile, SMALL_TABLE)
    if too_large or is_sparse(shape, space, rows.total, collector.limits):
        search_projections(by_slot(), space, collector)
        return
    table = VerticalTable([(None, rows)], items.astype(np.int32), universe, shape)
    if whole and found_by_fp_growth(table, space, rows.total, collector):
        return
    if not eclat(table, space, collector, rows.total):
        search_projections(by_slot(), space, collector)


def is_sparse(shape: Shape, space: SearchSpace, total: int, limits: Limits) -> bool:
    """Whether projections are plainly faster: if they are short, or the search will be long."""
    if len(space.counts) <= _MANY_SLOTS or not shape.by_row(len(space.counts), shape.words):
        return False
    mean = space.counts.mean()
    short = mean * WORD * shape.words < _FEW_ROWS * total
    deep = limits.threshold < min(_LOW_SUPPORT * total, mean / _FAR_ABOVE)
    return bool(short or deep)


def search_projections(rows: Rows, space: SearchSpace, collector: Collector) -> None:
    """Of rows whose items are slots. A root whose projection is too large is cut up in turn."""
    projector, roots = Projector(rows, len(space.counts)), space.roots
    room = max(collector.query.table_bytes, SMALL_TABLE)
    while roots:
        limits = collector.limits
        made = projector.project(roots, limits.threshold, limits.kind != ALL, room)
        if len(made.spans):
            eclat_projected(projector, made, space, collector)
        else:
            held = rows.holding_all(np.array(roots[:1], np.int32))
            counts = item_counts(held, len(space.counts))
            below = below_root(space._replace(roots=roots), counts, held.total, collector)
            if found := narrowed(below, counts, held.total, collector.limits):
                search_rows(held, len(counts), *found, collector)
        roots = roots[len(made.spans) or 1 :]
