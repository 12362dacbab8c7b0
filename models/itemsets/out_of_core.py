"""Batch mining of more rows than memory holds, in passes over them.

Where the pair counts of the frequent items fit, Eclat takes a pass for each level. Else the items
are cut into ranges, and the rows that hold any of a range wait on disk, until such a part fits.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.bitmap import words_for
from ..data.ragged import any_in_runs
from ..data.rows import NO_ROWS, ItemCounts, Rows, join_rows, numbering
from ..index.columnar import ReadAnyRows, count_into, horizontal
from ..index.streamed import StreamedTable, bytes_of, joined_within
from ..index.table import MOST_SLOTS, SMALL_TABLE, Shape, VerticalTable
from ..store.spill import Disk, Spilled
from .batch import search_rows
from .collector import Collector
from .descent import answer_from, collect
from .eclat import SearchSpace, eclat
from .frequent_items import FrequentItems, below_root, narrowed
from .query import Listing, Query

_RANGES = 4  # Into which the roots are cut at a time.


class Database:
    """Rows that can be read again and again, and what one pass tells of them."""

    def __init__(self, read: ReadAnyRows, universe: int) -> None:
        self.parts, self.counts = read, np.zeros(universe, np.int64)
        self.total = self.words = self.bytes = 0
        self.weighted = False
        for rows in read():
            count_into(rows, self.counts)
            self.total, self.words = self.total + rows.total, self.words + words_for(rows.size)
            self.bytes, self.weighted = self.bytes + bytes_of(rows), rows.weights is not None

    def read(self) -> Iterable[Rows]:
        return map(horizontal, self.parts())


def mine_out_of_core(
    read: ReadAnyRows, names: Sequence[str], query: Query, required: Int32s, room: int
) -> Listing:
    """As `mine_batch`, with about `room` bytes of rows at a time."""
    rows = Database(read, len(names))
    items = FrequentItems(ItemCounts(NO_ROWS, rows.counts, None), names, query.threshold, required)

    def search(collector: Collector) -> None:
        _Passes(collector, room).run(rows, *items.begin(rows.total, collector))

    if 0 < query.top_k < len(items.counts):  # The commonest items alone mostly fill such a list.
        guess = int(items.counts[query.top_k])
        search(collector := Collector(query._replace(threshold=guess), items.item_order))
        if listing := answer_from(collector.listing(), guess, query):
            return listing
    return collect(search, query, items.item_order, rows.total)


class _Passes:
    def __init__(self, collector: Collector, room: int) -> None:
        self._collector, self._room = collector, room

    def run(self, rows: Database, items: Int64s, space: SearchSpace) -> None:
        """Search the rows, where slot `s` of the space is `items[s]`."""
        collector, universe = self._collector, len(rows.counts)
        if not space.roots or collector.spare(space.common) <= 0:
            return
        shape = Shape(space.counts, rows.total, rows.words, rows.weighted)
        most, slotted = max(collector.query.table_bytes, SMALL_TABLE), items.astype(np.int32)
        if rows.bytes <= self._room:
            whole = join_rows(list(rows.read()))
            search_rows(whole, universe, items, space, collector)
        elif shape.memory <= most and shape.slots <= MOST_SLOTS:
            table = VerticalTable(enumerate(rows.parts()), slotted, universe, shape)
            eclat(table, space, collector)
        elif shape.pair_bytes <= most and shape.slots <= MOST_SLOTS:
            eclat(StreamedTable(rows.read, slotted, universe, shape, self._room), space, collector)
        elif len(space.roots) > 1:
            for roots in _ranges(space):
                projected = self._projected(rows, items, roots)
                self._narrow(projected, space._replace(roots=roots))
        else:
            projected = self._projected(rows, items, space.roots)
            self._narrow(projected, below_root(space, projected.counts, projected.total, collector))

    def _narrow(self, rows: Database, space: SearchSpace) -> None:
        if found := narrowed(space, rows.counts, rows.total, self._collector.limits):
            self.run(rows, *found)

    def _projected(self, rows: Database, items: Int64s, roots: range) -> Database:
        """The rows that hold any of the roots, by slot."""
        disk, slots = Disk(), numbering(items, len(rows.counts))
        is_root = (roots.start <= slots) & (slots < roots.stop)
        parts = (_holding_any(each, is_root).renumbered(slots) for each in rows.read())
        spilled = [disk.put(each) for each in joined_within(parts, self._room // 4)]
        return Database(partial(map, Spilled.load, spilled), len(items))


def _ranges(space: SearchSpace) -> Iterable[range]:
    """Two or more, with about equal counts."""
    low, high = space.roots.start, space.roots.stop
    below = np.cumsum(space.counts[low:high], dtype=np.float64)
    cuts = low + below.searchsorted(below[-1] * np.arange(1, _RANGES) / _RANGES)
    bounds = sorted({low, high, *cuts.clip(low + 1, high - 1).tolist()})
    return (range(*each) for each in pairwise(bounds))


def _holding_any(rows: Rows, wanted: Bools) -> Rows:
    return rows.take(np.flatnonzero(any_in_runs(rows.offsets, wanted[rows.items])))
