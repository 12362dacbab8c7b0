"""Panes: the immutable runs of transactions that a miner's state is made of.

Panes and arrivals are told apart by identity. Their tags and the order of their fields are stored.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import TypeVar

import numpy as np
from msgspec import Struct

from ...gpu_kernels.arrays import Int32s, Int64s
from ..data.quantities import NO_TIME
from ..data.rows import Rows, join_rows

PANE_BYTES = 600  # The objects and array headers of one pane.


class Arrivals(Struct, eq=False, tag=True, array_like=True):
    """One group's transactions as they came, before they are sealed into panes."""

    rows: Rows
    times: Int64s | None

    @property
    def ids(self) -> Int32s:
        return self.rows.items

    @property
    def memory(self) -> int:
        return PANE_BYTES + self.rows.items.nbytes + 16 * self.rows.size

    def between(self, start: int, end: int) -> "Arrivals":
        times = None if self.times is None else self.times[start:end].copy()
        return Arrivals(self.rows.between(start, end), times)

    def take(self, chosen: Int64s) -> "Arrivals":
        return Arrivals(self.rows.take(chosen), None if self.times is None else self.times[chosen])


def join_arrivals(parts: Sequence[Arrivals]) -> Arrivals:
    if len(parts) == 1:
        return parts[0]
    rows = join_rows([part.rows for part in parts])
    if all(part.times is None for part in parts):
        return Arrivals(rows, None)
    times = [np.full(p.rows.size, NO_TIME) if p.times is None else p.times for p in parts]
    return Arrivals(rows, np.concatenate(times))


class Pane(Struct, eq=False, tag=True, array_like=True):
    """Some of the transactions of one slide."""

    slide: int
    """The slide's number."""
    size: int
    """How many transactions went into it."""
    newest: int
    """Their newest event time, or `NO_TIME`."""

    @property
    def ids(self) -> Int32s:
        """The ids of its items, repeats allowed."""
        raise NotImplementedError

    @property
    def memory(self) -> int:
        raise NotImplementedError


class SubWindow(Pane):
    """A slide's rows, or some of them: its late events, or a stretch while it is open."""

    rows: Rows
    sealed_in: int = NO_TIME
    """The first slide that was still open when its rows came."""

    @property
    def ids(self) -> Int32s:
        return self.rows.items

    @property
    def memory(self) -> int:
        return PANE_BYTES + self.rows.items.nbytes + self.rows.offsets.nbytes


def join_sub_windows(panes: Sequence[SubWindow]) -> SubWindow:
    if len(panes) == 1:
        return panes[0]
    rows, newest = join_rows([each.rows for each in panes]), max(each.newest for each in panes)
    return SubWindow(panes[0].slide, rows.size, newest, rows)


PaneT = TypeVar("PaneT", bound=Pane)
ROWS = attrgetter("rows")
_SLIDE, _SIZE = attrgetter("slide"), attrgetter("size")


def insert_pane(panes: list[PaneT], pane: PaneT) -> None:
    """In the order of slides, after the panes of its own."""
    insort(panes, pane, key=_SLIDE)


def place_of(slide: int, panes: Sequence[Pane]) -> int:
    """Where the panes of this slide and of later ones begin."""
    return bisect_left(panes, slide, key=_SLIDE)


def of_slides(first: int, last: int, panes: Sequence[PaneT]) -> Sequence[PaneT]:
    return panes[place_of(first, panes) : place_of(last + 1, panes)]


def up_to(slide: int, panes: Sequence[PaneT]) -> Sequence[PaneT]:
    return panes[: place_of(slide + 1, panes)]


def by_slide(panes: Sequence[PaneT]) -> Iterator[list[PaneT]]:
    return (list(run) for _, run in groupby(panes, _SLIDE))


def rows_in(panes: Sequence[Pane]) -> int:
    return sum(map(_SIZE, panes))
