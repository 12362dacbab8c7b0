"""Sorting transactions into groups, at no cost in Python for a group until its rows are needed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.jit import kernel
from ..data.arrays import padded
from ..data.rows import Rows, copy_run
from ..data.transactions import Transactions
from .panes import FILLERS, Arrivals

_NONE = -1


class _Pool(NamedTuple):
    """Rows of all groups in the order of their coming, each linked to its group's last."""

    offsets: Int64s
    items: Int32s
    previous: Int64s


class Intake:
    """Numbers the groups, and holds their rows until they are drawn."""

    def __init__(self, positions: Mapping[str | None, int]) -> None:
        """`positions` says how many transactions each known group has had."""
        self.groups = list(positions)
        self._numbers = {group: number for number, group in enumerate(positions)}
        self._positions = np.array(list(positions.values()), np.int64)
        self._latest = np.full(len(positions), _NONE)  # By group: its last row in the pool.
        self._pool = _Pool(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))
        self._columns: dict[str, Int64s] = {}  # Those of `Arrivals.columns` that any row has had.
        self._used = 0
        self.waiting = 0
        """Rows not yet drawn."""

    def number(self, transactions: Transactions) -> Int32s:
        """The number of each transaction's group."""
        names = [None] if transactions.groups is None else transactions.group_names
        for name in names:
            if name not in self._numbers:
                self._numbers[name] = len(self.groups)
                self.groups.append(name)
        if len(self.groups) > len(self._latest):
            room = len(self.groups) + len(self._latest)
            self._positions = padded(self._positions, room)
            self._latest = padded(self._latest, room, _NONE)
        if transactions.groups is None:
            return np.full(len(transactions), self._numbers[None], np.int32)
        numbers = np.fromiter(map(self._numbers.__getitem__, names), np.int32, len(names))
        return numbers[transactions.groups]

    def position_of(self, group: str | None) -> int | None:
        """How many of a known group's transactions have been counted, less some whole slides."""
        return int(self._positions[self._numbers[group]]) if group in self._numbers else None

    def count_in(self, groups: Int32s, weights: Int64s | None, step: int) -> tuple[int, int]:
        """Count rows towards their groups' slides, until one is full.

        Gives the row that filled it, and how much of its weight is left. Else it gives no row's.
        """
        if weights is None and len(self.groups) == 1:
            before = int(self._positions[0]) % step
            self._positions[0] = min(before + len(groups), step) % step
            return min(step - before - 1, len(groups)), 0
        return _count_in(groups, weights, self._positions, step)

    def room(self, groups: Int32s, weights: Int64s | None, step: int) -> int:
        """How many of these rows come before the first that would fill a slide. None is counted."""
        involved, places = np.unique(groups, return_inverse=True)
        row, _ = _count_in(places.astype(np.int32), weights, self._positions[involved], step)
        return row

    def add(self, arrivals: Arrivals, groups: Int32s, start: int, end: int) -> None:
        """Take in a run of rows."""
        rows, pool, own = arrivals.rows, self._pool, arrivals.columns
        size = self._used + end - start
        length = pool.offsets[self._used] + rows.offsets[end] - rows.offsets[start]
        if size > len(pool.previous) or length > len(pool.items):
            self._pool = pool = _Pool._make(map(padded, pool, (2 * size + 1, 2 * length, 2 * size)))
        for name in own.keys() | self._columns.keys():
            if len(column := self._columns.get(name, pool.previous[:0])) < size:
                self._columns[name] = column = padded(column, len(pool.previous), FILLERS[name])
            column[self._used : size] = own[name][start:end] if name in own else FILLERS[name]
        _append(pool, self._used, self._latest, Rows(*rows[:2]), groups, (start, end))
        self._used = size
        self.waiting += end - start

    def draw(self, group: int) -> Arrivals | None:
        """Take out the group's rows."""
        if self._latest[group] == _NONE:
            return None
        pool = self._pool
        chosen = _chain(pool.previous, self._latest[group])
        self._latest[group] = _NONE
        self.waiting -= len(chosen)
        self._used = self._used if self.waiting else 0
        columns = {name: column[chosen] for name, column in self._columns.items()}
        return Arrivals.of(Rows(pool.offsets, pool.items).take(chosen), columns)

    @property
    def groups_waiting(self) -> int:
        return self.waiting and int(np.count_nonzero(self._latest != _NONE))

    def waiting_groups(self) -> dict[str | None, int]:
        """The groups with rows to draw, and their numbers."""
        numbers = np.flatnonzero(self._latest != _NONE).tolist() if self.waiting else []
        return {self.groups[number]: number for number in numbers}


@kernel
def _count_in(
    groups: Int32s, weights: Int64s | None, positions: Int64s, step: int
) -> tuple[int, int]:
    for row, group in enumerate(groups):
        if positions[group] >= step:
            positions[group] %= step
        positions[group] += 1 if weights is None else weights[row]
        if positions[group] >= step:
            left, positions[group] = positions[group] - step, 0
            return row, left
    return len(groups), 0


@kernel
def _append(
    pool: _Pool, used: int, latest: Int64s, rows: Rows, groups: Int32s, span: tuple[int, int]
) -> None:
    start, end = span
    copy_run(rows.items, rows.offsets[start], rows.offsets[end], pool.items, pool.offsets[used])
    for row in range(start, end):
        pool.offsets[used + 1] = pool.offsets[used] + rows.offsets[row + 1] - rows.offsets[row]
        pool.previous[used] = latest[groups[row]]
        latest[groups[row]] = used
        used += 1


@kernel
def _chain(previous: Int64s, last: int) -> Int64s:
    """The rows that are linked from the last, oldest first."""
    size, row = 0, last
    while row != _NONE:
        size, row = size + 1, previous[row]
    rows = np.empty(size, np.int64)
    for place in range(size - 1, -1, -1):
        rows[place], last = last, previous[last]
    return rows
