"""Sorting transactions into groups, at no cost in Python for a group until its rows are needed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...gpu_kernels.jit import kernel
from ..data.quantities import NO_TIME
from ..data.rows import Rows, copy_run
from ..data.transactions import Transactions
from .panes import Arrivals

_NONE = -1


class _Pool(NamedTuple):
    """Rows of all groups in the order of their coming, each linked to its group's last."""

    offsets: Int64s
    items: Int32s
    times: Int64s
    previous: Int64s


class Intake:
    """Numbers the groups, and holds their rows until they are drawn."""

    def __init__(self, positions: Mapping[str | None, int]) -> None:
        """`positions` says how many transactions each known group has had."""
        self.groups = list(positions)
        self._numbers = {group: number for number, group in enumerate(positions)}
        self._positions = np.array(list(positions.values()), np.int64)
        self._latest = np.full(len(positions), _NONE)  # By group: its last row in the pool.
        self._pool = _Pool(
            np.zeros(1, np.int64),
            np.zeros(0, np.int32),
            np.zeros(0, np.int64),
            np.zeros(0, np.int64),
        )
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
        if (missing := len(self.groups) - len(self._latest)) > 0:
            spare = (0, missing + len(self._latest))
            self._positions = np.pad(self._positions, spare)
            self._latest = np.pad(self._latest, spare, constant_values=_NONE)
        if transactions.groups is None:
            return np.full(len(transactions), self._numbers[None], np.int32)
        numbers = np.fromiter(map(self._numbers.__getitem__, names), np.int32, len(names))
        return numbers[transactions.groups]

    def slide_ends(self, groups: Int32s, step: int) -> list[int]:
        """Count these rows in, and give the places just after those that fill a slide."""
        ends: list[int] = _slide_ends(groups, self._positions, step).tolist()
        return ends

    def add(self, arrivals: Arrivals, groups: Int32s, start: int, end: int) -> None:
        """Take in a run of rows."""
        rows, pool = arrivals.rows, self._pool
        size = self._used + end - start
        length = pool.offsets[self._used] + rows.offsets[end] - rows.offsets[start]
        if size > len(pool.times) or length > len(pool.items):
            lengths = 2 * size + 1, 2 * length, 2 * size, 2 * size
            self._pool = pool = _Pool._make(map(_grown, pool, lengths))
        pool.times[self._used : size] = (
            NO_TIME if arrivals.times is None else arrivals.times[start:end]
        )
        _append(pool, self._used, self._latest, rows, groups, (start, end))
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
        return Arrivals(Rows(pool.offsets, pool.items).take(chosen), pool.times[chosen])

    @property
    def groups_waiting(self) -> int:
        return int(np.count_nonzero(self._latest != _NONE))

    def waiting_groups(self) -> dict[str | None, int]:
        """The groups with rows to draw, and their numbers."""
        numbers = np.flatnonzero(self._latest != _NONE).tolist() if self.waiting else []
        return {self.groups[number]: number for number in numbers}


def _grown(array: Any, length: int) -> Any:
    return np.pad(array, (0, max(length - len(array), 0)))


@kernel
def _slide_ends(groups: Int32s, positions: Int64s, step: int) -> Int64s:
    ends = np.empty(len(groups), np.int64)
    found = 0
    for row, group in enumerate(groups):
        positions[group] += 1
        if positions[group] >= step:
            positions[group] %= step
            if positions[group] == 0:
                ends[found] = row + 1
                found += 1
    return ends[:found]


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
