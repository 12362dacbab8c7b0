"""The panes of all groups, and the item names that they share."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, Generic

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s
from ...gpu_kernels.jit import kernel
from ..data.vocabulary import Vocabulary
from .intake import Intake
from .keys import KeyTable
from .panes import PANE_BYTES, Arrivals, PaneT, SubWindow, compacted, runs_by
from .spill import Disk

GROUP_BYTES = 1400  # A series, its progress, its name and its note in the journal.


class Series(Generic[PaneT]):
    """One group's transactions. They wait in `arrivals` until they are sealed into panes."""

    __slots__ = ("arrivals", "group", "panes", "position")

    def __init__(self, group: str | None) -> None:
        self.group = group
        self.position = 0
        """Transactions received."""
        self.arrivals: list[Arrivals] = []
        self.panes: list[PaneT] = []

    def receive(self, arrivals: Arrivals) -> None:
        self.arrivals.append(arrivals)
        self.position += arrivals.rows.total

    def contents(self) -> Iterator[PaneT | Arrivals]:
        return chain(self.panes, self.arrivals)

    @property
    def memory(self) -> int:
        return sum(each.memory for each in self.contents())


class Store:
    """A series for each group that has state, made when its first rows leave the intake."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.series: dict[str | None, Series[Any]] = {}
        self.intake = Intake({})
        self.keys = KeyTable()
        self.disk = Disk()
        self._names_kept = 0

    def of(self, group: str | None) -> Series[Any]:
        if group not in self.series:
            self.series[group] = Series(group)
        return self.series[group]

    def add(self, arrivals: Arrivals, numbers: Int32s, start: int, end: int) -> None:
        if start == end:
            return
        if self.intake.groups[numbers[start]] is None:  # Then the whole batch has no groups.
            self.of(None).receive(arrivals.between(start, end))
        elif arrivals.lines:  # The intake's pool has no place for them.
            for run in runs_by(numbers[start:end]):
                self.draw(int(numbers[start + run[0]])).receive(arrivals.take(start + run))
        else:
            self.intake.add(arrivals, numbers, start, end)

    def draw(self, number: int) -> Series[Any]:
        """Hand the waiting rows of the group with this number to its series."""
        series = self.of(self.intake.groups[number])
        if arrivals := self.intake.draw(number):
            series.receive(arrivals)
        return series

    def gather(self) -> Iterable[Series[Any]]:
        """Every series, with no row left waiting."""
        for number in self.intake.waiting_groups().values():
            self.draw(number)
        return self.series.values()

    @property
    def groups(self) -> int:
        """At least so many have state."""
        return max(len(self.series), self.intake.groups_waiting)

    @property
    def memory(self) -> int:
        panes = sum(each.memory for each in self.series.values())
        groups = GROUP_BYTES * max(len(self.series) - 1, 0)
        return panes + groups + self.keys.memory + self.vocabulary.memory

    @property
    def upkeep(self) -> int:
        """What groups, panes and keys take, whatever their rows."""
        groups = self.series.values()
        return sum([GROUP_BYTES + PANE_BYTES * len(it.panes) for it in groups]) + self.keys.memory

    def spill(self, most: int, room: int) -> None:
        """If sub-windows have more than so many bytes of rows in memory, leave half as many.

        The oldest go to disk, since they are next read when they leave. Small ones are first joined
        up to `room` bytes.
        """
        if _excess(self._resident(), most) <= 0:
            return
        for series in self.series.values():
            series.panes[:] = compacted(series.panes, room)
        panes = self._resident()
        excess = _excess(panes, most // 2)
        for pane in sorted(panes, key=lambda pane: pane.slide):
            if excess > 0:
                pane.spill(self.disk)
                excess -= pane.bytes - PANE_BYTES

    def _resident(self) -> list[SubWindow]:
        panes = (pane for series in self.series.values() for pane in series.panes)
        return [pane for pane in panes if isinstance(pane, SubWindow) and not pane.spilled]

    def tidy(self, mark_cached: Callable[[Bools], None]) -> None:
        """Forget the names of items and groups that have gone, once enough new ones have come.

        Ids and group numbers change meaning, so no batch may be under way.
        """
        if len(self.vocabulary) > 1.5 * self._names_kept + 4096:
            mark_cached(used := self.used_ids())
            self.vocabulary.keep_only(used)
            self._names_kept = len(self.vocabulary)
        if len(self.intake.groups) > 2 * (len(self.series) + self.intake.waiting) + 1024:
            self.renumber()

    def renumber(self) -> None:
        self.intake = Intake({series.group: series.position for series in self.gather()})

    def used_ids(self) -> Bools:
        used = np.zeros(self.vocabulary.universe, np.bool_)
        for series in self.gather():
            for each in series.contents():
                _mark(each.ids, used)
        return used


def _excess(panes: list[SubWindow], most: int) -> int:
    return sum([pane.bytes - PANE_BYTES for pane in panes]) - most


@kernel
def _mark(ids: Int32s, used: Bools) -> None:
    for each in ids:
        used[np.uint32(each)] = True
