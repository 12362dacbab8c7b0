"""The frequent itemsets of a window, from its shards' lists: LCM with bounds in place of counts.

An itemset's count in a shard is that of the first entry of its list that holds the itemset. If none
does, it is below the list's threshold. So the sum over the shards is exact, or else an upper bound.
A bound that reaches the threshold leaves its itemset undecided, and raises the threshold past it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.jit import kernel
from ..data.ragged import emptied, offsets_of, owners_of
from ..data.rows import Rows, item_counts, numbering
from ..itemsets.collector import Collector
from ..itemsets.descent import answer_from, collect
from ..itemsets.item_order import ItemOrder
from ..itemsets.levels import Patterns
from ..itemsets.query import Listing, Query

_HOLDERS_AT_ONCE = 2**15


class ShardLists(NamedTuple):
    """The entries of all lists, one list after another. A transaction is a list of its own."""

    entries: Rows
    sources: Int64s
    """The list of each entry."""
    gains: Int64s
    """Each entry's count, less the most that an itemset has which its list leaves out."""
    bounded: Bools
    """By entry: whether its list leaves out anything."""
    slack: int
    """The most that an itemset has which no list holds."""
    bounded_lists: int

    def take(self, chosen: Int64s) -> "ShardLists":
        columns = self.sources[chosen], self.gains[chosen], self.bounded[chosen]
        return ShardLists(self.entries.take(chosen), *columns, self.slack, self.bounded_lists)


class _Nodes(NamedTuple):
    """Nodes of the search. Rare items have the low slots, and a child adds a higher one."""

    itemsets: Rows
    holders: Rows
    """The entries that hold each."""
    counts: Int64s
    added: Int32s
    """The slot by which it came from its parent."""

    def take(self, chosen: Int64s) -> "_Nodes":
        rows = self.itemsets.take(chosen), self.holders.take(chosen)
        return _Nodes(*rows, self.counts[chosen], self.added[chosen])


class _Extensions(NamedTuple):
    """The extensions by one item whose bounds reach the threshold, node after node."""

    nodes: Int64s
    slots: Int32s
    bounds: Int64s
    exact: Bools
    offsets: Int64s
    holders: Int32s
    """Only for those that add a higher slot."""


def search_lists(
    lists: ShardLists, names: Sequence[str], query: Query, required: Int32s, total: int
) -> Listing:
    """What a search of the shards' rows would give, down to the threshold that the lists allow."""
    search, threshold = _MergeSearch(lists, names, query, required), lists.slack + 1
    while True:
        threshold = max(threshold, query.threshold)
        listing = collect(search.run, query._replace(threshold=threshold), search.order, total)
        if search.undecided < listing.threshold:
            return answer_from(listing, threshold, query) or listing
        threshold = search.undecided + 1


class _MergeSearch:
    def __init__(
        self, lists: ShardLists, names: Sequence[str], query: Query, required: Int32s
    ) -> None:
        self.undecided = 0
        """The highest bound of an itemset whose count is not known."""
        self._query, self._required = query, len(required)
        if len(required):
            numbered = lists.entries._replace(weights=np.arange(lists.entries.size))
            lists = lists.take(np.asarray(numbered.holding_all(required).weights))
        holders = item_counts(lists.entries, len(names))
        holders[required] = -1
        items = np.argsort(holders, kind="stable").astype(np.int32)
        self._lists = lists._replace(entries=lists.entries.renumbered(numbering(items, len(names))))
        self._lengths = np.diff(lists.entries.offsets)
        self.order = ItemOrder()
        self.order.extend(items, names)

    def run(self, collector: Collector) -> None:
        waiting = self._root(collector.limits.threshold)
        while waiting:
            nodes = waiting.pop()
            nodes = nodes.take(np.flatnonzero(nodes.counts >= collector.limits.threshold))
            if (size := len(nodes.counts)) > 1 and len(nodes.holders.items) > _HOLDERS_AT_ONCE:
                waiting += map(nodes.take, np.array_split(np.arange(size), min(size, 8)))
            elif size:
                waiting.append(self._visit(nodes, collector))

    def _root(self, threshold: int) -> list[_Nodes]:
        """The required items. With none, it has a count that no item equals."""
        lists, required, count = self._lists, self._required, 2**62
        if required:
            firsts = np.flatnonzero(np.diff(lists.sources, prepend=-1))
            count = lists.slack + int(lists.gains[firsts].sum())
            if lists.bounded[firsts].sum() < lists.bounded_lists:
                self.undecided = max(self.undecided, count * (count >= threshold))
                return []
        if required > self._query.max_size:
            return []
        itemset, holders = map(_run_of, (required, lists.entries.size))
        return [_Nodes(itemset, holders, np.array([count]), np.array([-1], np.int32))]

    def _visit(self, nodes: _Nodes, collector: Collector) -> _Nodes:
        """Give the collector the nodes that belong in its list, and return their children."""
        query, size, itemsets = self._query, len(nodes.counts), nodes.itemsets
        threshold, every = collector.limits.threshold, query.kind == "all"
        if every:  # Lists hold no longer itemsets, and none is needed.
            full, holders = np.diff(itemsets.offsets) >= query.max_size, nodes.holders
            nodes = nodes._replace(holders=Rows(*emptied(holders.offsets, holders.items, full)))
        work = int(self._lengths[nodes.holders.items].sum())
        collector.spend(work)
        extensions = _extend(self._lists, nodes, threshold, len(self.order.names), work)
        self.undecided = max(
            self.undecided, int(extensions.bounds[~extensions.exact].max(initial=0))
        )

        higher = extensions.slots > nodes.added[extensions.nodes]
        perfect = (
            extensions.exact & (extensions.bounds == nodes.counts[extensions.nodes]) & (not every)
        )
        itemsets = _with(itemsets, extensions.nodes[perfect], extensions.slots[perfect])
        sizes, best = np.diff(itemsets.offsets), np.zeros(size, np.int64)
        np.maximum.at(best, extensions.nodes[~perfect], extensions.bounds[~perfect])
        # A perfect lower slot shows that another path reaches the same closed itemset.
        kept = sizes <= query.max_size
        kept[extensions.nodes[perfect & ~higher]] = False
        listed = np.flatnonzero(kept & (sizes > 0))
        codes = self._codes(itemsets.take(listed))
        collector.add(Patterns(*codes, nodes.counts[listed], best[listed], np.ones(len(listed))))

        grows = (kept & (sizes < query.max_size))[extensions.nodes]
        chosen = np.flatnonzero(extensions.exact & higher & ~perfect & grows)
        added = extensions.slots[chosen]
        longer = _with(itemsets.take(extensions.nodes[chosen]), np.arange(len(chosen)), added)
        holders = Rows(extensions.offsets, extensions.holders).take(chosen)
        return _Nodes(longer, holders, extensions.bounds[chosen], added)

    def _codes(self, itemsets: Rows) -> tuple[Int64s, Int32s]:
        """As `Patterns` has them."""
        starts = owners_of(itemsets.offsets) << 32
        codes = np.sort(starts + 2 * self.order.ranks[itemsets.items]) - starts
        return itemsets.offsets, codes.astype(np.int32)


def _run_of(length: int) -> Rows:
    return Rows(np.array([0, length]), np.arange(length, dtype=np.int32))


def _with(rows: Rows, owners: Int64s, items: Int32s) -> Rows:
    """With each of the items added to its row. The owners never fall."""
    offsets = rows.offsets + offsets_of(np.bincount(owners, minlength=rows.size))
    return Rows(offsets, np.insert(rows.items, rows.offsets[1:][owners], items))


@kernel
def _extend(lists: ShardLists, nodes: _Nodes, threshold: int, slots: int, room: int) -> _Extensions:
    """LCM's occurrence deliver. `room` is the number of items in all the nodes' holders.

    The scratch arrays are by slot: its bound, how many bounded lists hold it, the last list that
    did, how many entries do, and where its next holder goes. `met` lists the slots in use.
    """
    extensions = _Extensions(
        np.empty(room, np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.int64),
        np.empty(room, np.bool_),
        np.zeros(room + 1, np.int64),
        np.empty(room, np.int32),
    )
    bounds, listed_by, source, held, place, met = np.zeros((6, slots), np.int64)
    starts, items, found = lists.entries.offsets, lists.entries.items, 0
    for node in range(len(nodes.counts)):
        holders = nodes.holders.items[nodes.holders.offsets[node] : nodes.holders.offsets[node + 1]]
        distinct = 0
        for entry in holders:
            for slot in items[starts[entry] : starts[entry + 1]]:
                if not held[slot]:
                    met[distinct] = slot
                    bounds[slot], listed_by[slot], source[slot] = lists.slack, 0, -1
                    distinct += 1
                held[slot] += 1
                if source[slot] != lists.sources[entry]:
                    source[slot] = lists.sources[entry]
                    bounds[slot] += lists.gains[entry]
                    listed_by[slot] += lists.bounded[entry]
        for own in range(nodes.itemsets.offsets[node], nodes.itemsets.offsets[node + 1]):
            bounds[nodes.itemsets.items[own]] = 0
        for slot in met[:distinct]:
            frequent, place[slot] = bounds[slot] >= threshold, -1
            if frequent:
                extensions.nodes[found], extensions.slots[found] = node, slot
                extensions.bounds[found] = bounds[slot]
                extensions.exact[found] = listed_by[slot] == lists.bounded_lists
                extensions.offsets[found + 1] = extensions.offsets[found]
                if slot > nodes.added[node]:
                    place[slot] = extensions.offsets[found]
                    extensions.offsets[found + 1] += held[slot]
                found += 1
            held[slot] = 0
        for entry in holders:
            for slot in items[starts[entry] : starts[entry + 1]]:
                if place[slot] >= 0:
                    extensions.holders[place[slot]] = entry
                    place[slot] += 1
    return _Extensions(
        extensions.nodes[:found],
        extensions.slots[:found],
        extensions.bounds[:found],
        extensions.exact[:found],
        extensions.offsets[: found + 1],
        extensions.holders,
    )
