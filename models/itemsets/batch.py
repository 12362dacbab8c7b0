"""A search from nothing, in pieces where one table would be too large or too empty.

Every itemset has one rarest item. So the items can be cut into bands, and each band searched
in the rows that hold one of its items, where far fewer items are frequent.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.bitmap import LINE, WORD, words_for
from ..data.rows import Rows, item_counts, numbering, take_census
from ..index.table import Shape, Table
from .collector import Harvest
from .eclat import Branches, explore
from .item_order import Alphabet
from .levels import ALL, Finds
from .query import Listing, Query

NO_ITEMS = np.zeros(0, np.int32)
_SMALL_TABLE = 2**23  # Bytes that are never worth dividing.
_BYTES_PER_OCCURRENCE = 512  # Past this a table costs more to clear than to fill.
_MOST_BANDS = 1024


def mine_batch(
    rows: Rows, names: Sequence[str], query: Query, required: Int32s = NO_ITEMS
) -> Listing:
    """The frequent itemsets of rows that all hold the `required` items."""
    census = take_census(rows, len(names))
    frequent = np.flatnonzero(census.counts >= query.threshold)
    if len(required):
        frequent = frequent[~np.isin(census.ids_of(frequent), required)]
    frequent = frequent[np.argsort(-census.counts[frequent], kind="stable")]
    alphabet = Alphabet()
    alphabet.extend(np.concatenate((required, census.ids_of(frequent))), names)
    common, codes = np.split(2 * alphabet.ranks, [len(required)])
    counts, harvest = census.counts[frequent], Harvest(query)

    harvest.add_common(common, rows.total, counts[0] if len(counts) else 0)
    if query.kind == "all" and query.max_size == 1 and not len(common):  # No pair is needed.
        offsets, best = np.arange(len(counts) + 1), np.zeros_like(counts)
        harvest.add(Finds(offsets, codes, counts, best, np.ones(len(counts))))
    else:
        branches = Branches(counts, codes, range(len(counts)), common)
        _Search(query, harvest).run(census.rows, len(census.counts), frequent, branches)
    return harvest.listing(alphabet.names)


class _Search:
    def __init__(self, query: Query, harvest: Harvest) -> None:
        self._table_bytes = query.table_bytes
        self._harvest = harvest

    def run(self, rows: Rows, universe: int, items: Int64s, branches: Branches) -> None:
        """Search the rows, where slot `s` of the branches is `items[s]`."""
        if not branches.roots or self._harvest.spare(branches.common) <= 0:
            return
        shape = Shape(branches.counts, rows.total, words_for(rows.size), rows.weights is not None)
        worthwhile = min(_BYTES_PER_OCCURRENCE * len(rows.items), self._table_bytes)
        if shape.memory <= max(worthwhile, _SMALL_TABLE):
            table = Table([(None, rows)], items.astype(np.int32), universe, shape)
            explore(table, branches, self._harvest)
            return
        rows = rows.renumbered(numbering(items, universe))
        if len(branches.roots) > 1:
            self._divide(rows, branches)
        else:
            self._descend(rows, branches)

    def _divide(self, rows: Rows, branches: Branches) -> None:
        by_slot = np.argsort(rows.items)
        holders = np.repeat(np.arange(rows.size), np.diff(rows.offsets))[by_slot]
        low, high = branches.roots.start, branches.roots.stop
        starts = np.searchsorted(rows.items[by_slot], np.arange(high + 1))
        band_size = max(WORD * LINE, (starts[high] - starts[low]) // _MOST_BANDS)
        cuts = np.searchsorted(starts, np.arange(starts[low], starts[high], band_size))
        for first, end in pairwise(sorted({low, (low + high) // 2, high, *cuts.tolist()})):
            band = rows.take(np.unique(holders[starts[first] : starts[end]]))
            counts = item_counts(band, len(branches.counts))
            self._narrow(band, counts, branches._replace(roots=range(first, end)))

    def _descend(self, rows: Rows, branches: Branches) -> None:
        """Search below the only root, in the rows that hold it, without it and what it implies."""
        root, size = branches.roots.start, len(branches.counts)
        rows = rows.holding_all(np.array([root], np.int32))
        counts = item_counts(rows, size)
        implied = np.flatnonzero(counts[:root] == rows.total)
        implied_codes = branches.codes[implied] + (self._harvest.limits.kind == ALL)
        common = np.concatenate((branches.common, branches.codes[root : root + 1], implied_codes))
        counts[root] = counts[implied] = 0
        self._harvest.add_common(common, rows.total, counts.max())
        self._narrow(rows, counts, branches._replace(roots=range(root), common=common))

    def _narrow(self, rows: Rows, counts: Int64s, branches: Branches) -> None:
        """Go on with the slots that are frequent in some of the rows, given their counts there."""
        limits, roots = self._harvest.limits, branches.roots
        if limits.kind == ALL:
            counts = counts[: roots.stop]
        elif counts[roots.stop :].max(initial=0) == rows.total:
            return  # A higher slot is perfect for everything here.
        kept = np.flatnonzero(counts >= limits.threshold)
        low, high = np.searchsorted(kept, (roots.start, roots.stop))
        narrowed = Branches(counts[kept], branches.codes[kept], range(low, high), branches.common)
        self.run(rows, len(branches.counts), kept, narrowed)
