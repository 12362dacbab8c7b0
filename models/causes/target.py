"""Counting itemsets among the transactions that hold a target, and among all that could have."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ..data.rows import DROPPED, Rows, count_items, numbering
from ..index.index import Index
from ..index.tracker import Tracker


class _Split(NamedTuple):
    pool: Rows
    hits: Rows
    lengths: Int64s
    """How many rows of the pool have each length."""
    memory: int


class TargetRows:
    """For `field=value` the pool is the rows that have the field. For another item it is all."""

    def __init__(self, target: str, index: Index) -> None:
        self.target = target
        self.vocabulary = vocabulary = index.vocabulary
        self._read, columns = index.read, index.device.columns
        self._whole_weights = index.unit is None
        splits: dict[Any, _Split] = {}
        self._splits = splits
        self.pool: Tracker[Any] = Tracker(lambda pane: splits[pane].pool, vocabulary, columns)
        self.hits: Tracker[Any] = Tracker(lambda pane: splits[pane].hits, vocabulary, columns)

    @property
    def memory(self) -> int:
        copies = sum(split.memory for split in self._splits.values())
        return copies + self.pool.memory + self.hits.memory

    @property
    def lengths(self) -> Int64s:
        parts = [split.lengths for split in self._splits.values()]
        lengths = np.zeros(max(map(len, parts), default=0), np.int64)
        for part in parts:
            lengths[: len(part)] += part
        return lengths

    def mark_used(self, used: Bools) -> None:
        self.pool.mark_used(used)
        self.hits.mark_used(used)

    def set_window(self, panes: Sequence[Any]) -> None:
        for pane in panes:
            if pane not in self._splits:
                self._splits[pane] = self._split(self._read(pane))
        self.pool.set_window(panes)
        self.hits.set_window(panes)
        for pane in self._splits.keys() - panes:
            del self._splits[pane]

    def _split(self, rows: Rows) -> _Split:
        vocabulary, copied = self.vocabulary, rows.weights is not None
        field, equals, _ = self.target.partition("=")
        if equals:
            start = field + equals
            counted, names = count_items(rows, vocabulary.universe), vocabulary.names
            present = np.flatnonzero(counted.counts)
            valued = [names[each].startswith(start) for each in counted.ids_of(present).tolist()]
            kept = _holding_any(counted.rows, present[valued], len(counted.counts))
            if len(kept) < rows.size:
                rows, copied = rows.take(kept), True
        target = vocabulary.id_of(self.target)
        hits = (
            rows.between(0, 0)
            if target == DROPPED
            else rows.holding_all(np.array([target], np.int32))
        )
        memory = sum(4 * len(each.items) + 16 * each.size for each in [hits, rows][: 1 + copied])
        return _Split(
            rows,
            hits,
            np.bincount(
                np.diff(rows.offsets), rows.weights if self._whole_weights else None
            ).astype(np.int64),
            memory,
        )


def _holding_any(rows: Rows, items: Int64s | Int32s, universe: int) -> Int64s:
    return np.flatnonzero(np.diff(rows.renumbered(numbering(items, universe)).offsets))
