"""Frequent itemsets of a sliding window of panes, for work that follows the change."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import filterfalse, zip_longest
from typing import Generic, TypeVar

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.bitmap import NO_ITEM, WORD, Extensions, words_for
from ...gpu_kernels.cpu.columns import HostColumns
from ...gpu_kernels.jit import kernel
from ..data.arrays import padded
from ..data.rows import DROPPED, Rows, add_counts, join_rows
from ..data.vocabulary import Vocabulary
from ..itemsets.batch import NO_ITEMS, mine_batch
from ..itemsets.incremental.strategy import SearchStrategy
from ..itemsets.item_order import ItemOrder
from ..itemsets.out_of_core import mine_out_of_core
from ..itemsets.query import Listing, Query
from ..store.spill import bundles
from .pairs import at_least
from .streamed import ReadRows, StreamedTable, bytes_of
from .table import MOST_SLOTS, SMALL_TABLE, MakeColumns, PairTable, PaneRows, Shape, VerticalTable

PaneT = TypeVar("PaneT", bound=Hashable)

_NEAR, _FAR = 0.8, 0.5  # Of the threshold: above these an item is followed, or may be.
_CHEAP_SLOTS = 64
_SPARE_SLOTS, _SPARE_WORDS = 3, 1.25  # When the room runs out, the table is built again.
_FEW_WORDS = 256
_WORTH_MERGING = 4  # Rows that become one, on average.
_BITMAP_ROOMS = 8  # The most that a large window's table without pairs may take.


class Tracker(Generic[PaneT]):
    """Keeps a table of the likely items, adds the entering panes and subtracts the leaving.

    It is only a cache: its answers depend on the panes of its window, and nothing else.
    With `required` items, it sees only the rows that hold them all.
    """

    def __init__(
        self,
        read: Callable[[PaneT], Rows],
        vocabulary: Vocabulary,
        make_columns: MakeColumns = HostColumns,
        required: Int32s = NO_ITEMS,
    ) -> None:
        self._rows = partial(rows_with, required, read)
        self._room, self._large = 0, False
        self._vocabulary = vocabulary
        self._make_columns = make_columns
        self._required = required
        self._words: dict[PaneT, int] = {}
        self._weighted = False
        self.total = 0
        """The weight of the rows that it sees."""
        self._counts = np.zeros(0, np.int64)
        self._table: PairTable | None = None
        self._item_order = ItemOrder()
        self._strategy = SearchStrategy(len(required))

    @property
    def memory(self) -> int:
        table = self._table.memory if self._table else 0
        return self._counts.nbytes + table + self._strategy.memory

    def mark_used(self, used: Bools) -> None:
        """Mark the ids whose names it has sorted, and which must therefore keep them."""
        if self._table:
            used[self._table.items] = True

    def set_window(self, panes: Sequence[PaneT], room: int = 2**25, large: bool = False) -> None:
        """Make these the panes that later answers are about. See `Index` for the rest."""
        new, gone = self._differences(panes)
        self._room, self._large = room, large
        if 2 * len(new) > len(panes) + 1 or (self._table and self._table.streamed and not large):
            self._table = None  # It is sooner built again.
        universe = self._vocabulary.universe
        if universe > len(self._counts):
            self._counts = padded(self._counts, universe + universe // 8)
        for entering, leaving in zip_longest(self._bundles(new), self._bundles(gone)):
            self._exchange(dict(entering or ()), dict(leaving or ()))
        if self._table and self._table.shape.words > 4 * sum(self._words.values()) + _FEW_WORDS:
            self._table = None  # A burst has passed.

    def search(self, query: Query) -> Listing:
        table, threshold, frequent, followed = self._table, query.threshold, 0, 0
        if self._large:  # Any budget can spare this much, to be spared the passes.
            query = query._replace(tree_bytes=max(query.tree_bytes, SMALL_TABLE))
        if table:
            frequent, followed = _frequent(self._counts, table.items, self._required, threshold)
            if self._mostly_idle(len(table.items), frequent, threshold):
                table = self._table = None
        if not table or not table.shape.paired or followed < frequent:
            table = self._follow(self._promising(threshold), query.table_bytes)
        if not table and self._large:
            names = self._vocabulary.names
            return mine_out_of_core(self._read_all(), names, query, self._required, self._room)
        if not table:
            ids = np.arange(len(self._counts), dtype=np.int32)
            ids[self._counts < threshold] = DROPPED
            return mine_batch(self._joined(ids), self._vocabulary.names, query, self._required)

        counts = self._counts.take(table.items)
        read = None if self._large else partial(self._joined, table.slots)
        return self._strategy.search(table, self._item_order, counts, self.total, query, read)

    def count(self, extensions: Extensions) -> Int64s:
        """The counts of any itemsets, given by item id, none of them a required one."""
        prefixes, starts, items = extensions
        needed = np.zeros(len(self._counts), np.bool_)
        needed[prefixes[prefixes != NO_ITEM]] = needed[items] = True
        table = self._follow(self._ids_of(needed), table_bytes=None)
        assert table
        slots = np.where(prefixes == NO_ITEM, prefixes, table.slots[prefixes])
        counts = np.zeros(len(items), np.int64)
        table.count(Extensions(slots, starts, table.slots[items]), counts)
        return counts

    def item_counts(self) -> Int64s:
        """By id. Not to be changed."""
        return self._counts

    def _differences(self, panes: Sequence[PaneT]) -> tuple[Sequence[PaneT], Iterable[PaneT]]:
        """Those that enter and leave. Mostly they are at the two ends, and no other is hashed."""
        before = list(self._words)
        left = before.index(panes[0]) if panes and panes[0] in self._words else len(before)
        stayed = len(before) - left
        if before[left:] == panes[:stayed] and self._words.keys().isdisjoint(panes[stayed:]):
            return panes[stayed:], before[:left]
        return [*filterfalse(self._words.__contains__, panes)], self._words.keys() - panes

    def _bundles(self, panes: Iterable[PaneT]) -> Iterator[list[tuple[PaneT, Rows]]]:
        read = ((pane, self._rows(pane)) for pane in panes)
        return bundles(read, lambda each: bytes_of(each[1]), self._room)

    def _exchange(self, entering: dict[PaneT, Rows], leaving: dict[PaneT, Rows]) -> None:
        table = self._table
        items = table.items if table else NO_ITEMS
        before = self._counts.take(items)
        for pane, rows in entering.items():
            self._count(rows, 1)
            self._words[pane] = words_for(rows.size)
        gains = self._counts.take(items) - before
        for pane, rows in leaving.items():
            self._count(rows, -1)
            del self._words[pane]
        if table:
            if table.shape.merged:
                entering = {pane: rows.merged_on(items) for pane, rows in entering.items()}
            table.cover(self._vocabulary.universe)
            if (changes := table.exchange(entering, leaving)) is None:
                self._table = None
            for change in changes or ():
                self._strategy.follow(change, gains)

    def _count(self, rows: Rows, sign: int) -> None:
        self.total += sign * rows.total
        add_counts(rows, sign, self._counts)
        self._weighted = rows.weights is not None

    def _read_all(self) -> ReadRows:
        """It follows the window, and keeps no tracker alive."""
        return partial(map, self._rows, self._words)

    def _panes(self) -> Iterator[tuple[PaneT, Rows]]:
        return ((pane, self._rows(pane)) for pane in self._words)

    def _joined(self, numbers: Int32s) -> Rows:
        return join_rows([rows.renumbered(numbers) for _, rows in self._panes()])

    def _mostly_idle(self, slots: int, frequent: int, threshold: int) -> bool:
        """Whether a new table would have far fewer slots. The cheaper test comes first."""
        return slots > 3 * frequent + 2 * _CHEAP_SLOTS and slots > 2 * len(
            self._promising(threshold)
        )

    def _promising(self, threshold: int) -> Int64s:
        """The items to follow. Each new one takes a pass over every pane, so others come along."""
        counts, possible = self._counts, self._counts >= _FAR * threshold
        wanted = counts >= math.ceil(_NEAR * threshold)
        if np.count_nonzero(wanted) > WORD:  # With fewer, more might keep rows from merging.
            others = (possible > wanted).nonzero()[0]
            wanted[others[np.argsort(-counts[others])[:_CHEAP_SLOTS]]] = True
        return self._ids_of(wanted)

    def _ids_of(self, wanted: Bools) -> Int64s:
        wanted[self._required] = False
        return wanted.nonzero()[0]

    def _follow(self, items: Int64s | Int32s, table_bytes: int | None) -> PairTable | None:
        """A table with slots for the items. Given a size, one with pairs, or None if too large."""
        table = self._table
        if table and (table.shape.paired or table_bytes is None):
            new = self._by_count(items[table.slots[items] == DROPPED])
            if len(table.items) + len(new) <= table.shape.slots:
                if len(new):
                    table.admit(new, self._panes())
                    self._item_order.extend(new, self._vocabulary.names)
                return table
            if table_bytes is None and table.shape.paired:  # Searches go on, so keep their items.
                return self._build(np.union1d(items, table.items), table.memory * 4) or (
                    self._build(items, None)
                )
        return self._build(items, table_bytes)

    def _build(self, items: Int64s | Int32s, table_bytes: int | None) -> PairTable | None:
        self._table = None
        self._strategy.forget_table()
        items = self._by_count(items)
        panes: PaneRows = self._panes()
        slots = len(items) * 11 // 10 + 16
        words = sum(self._words.values())
        merged = self._worth_merging(items)
        if merged:  # More items would tell merged rows apart, so there is no room for any.
            panes = [(pane, rows.merged_on(items)) for pane, rows in panes]
            slots, words = len(items), sum(words_for(rows.size) + 1 for _, rows in panes)
        shape = Shape(self._counts[items], self.total, int(_SPARE_WORDS * words), self._weighted)
        shape.slots, shape.merged = slots, merged
        shape.paired = table_bytes is not None
        streamed = self._large and shape.memory > (table_bytes or _BITMAP_ROOMS * self._room)
        if streamed:
            shape.words, table_bytes = 0, table_bytes and max(table_bytes, SMALL_TABLE)
        if table_bytes is not None and (shape.slots > MOST_SLOTS or shape.memory > table_bytes):
            return None
        if not merged:
            shape.widen(min(_SPARE_SLOTS * slots, MOST_SLOTS), table_bytes or 2 * shape.memory)
        universe, make = self._vocabulary.universe, self._make_columns
        if streamed:
            self._table = StreamedTable(self._read_all(), items, universe, shape, self._room, make)
        else:
            self._table = VerticalTable(panes, items, universe, shape, make)
        self._item_order = ItemOrder()
        self._item_order.extend(np.concatenate((self._required, items)), self._vocabulary.names)
        return self._table

    def _worth_merging(self, items: Int32s) -> bool:
        """Weights are slow to count, so on dense data rows that look alike are better made one."""
        if self._large or not (self._weighted and self._words and len(items) <= WORD):
            return False
        newest = self._rows(next(reversed(self._words)))
        return _WORTH_MERGING * newest.merged_on(items).size <= newest.size

    def _by_count(self, items: Int64s | Int32s) -> Int32s:
        return items[np.argsort(-self._counts[items])].astype(np.int32)


def rows_with(required: Int32s, read: Callable[[PaneT], Rows], pane: PaneT) -> Rows:
    return read(pane).holding_all(required) if len(required) else read(pane)


@kernel
def _frequent(counts: Int64s, slotted: Int32s, required: Int32s, threshold: int) -> tuple[int, int]:
    """How many items are frequent, but for the required, and how many of them have slots."""
    frequent, among = at_least(counts, threshold), 0
    for item in required:
        frequent -= counts[item] >= threshold
    for item in slotted:
        among += counts[np.uint32(item)] >= threshold
    return frequent, among
