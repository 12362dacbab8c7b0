"""Panes: the immutable runs of transactions that a miner's state is made of.

Panes and arrivals are told apart by identity. Their tags and the order of their fields are stored.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Self, TypeVar

import numpy as np
from msgspec import Struct

from ...gpu_kernels.arrays import Int32s, Int64s
from ..data.amounts import Lines, join_lines_of
from ..data.origins import NO_ORIGIN
from ..data.quantities import NO_TIME
from ..data.rows import Rows, join_rows
from .spill import Disk, Spilled, bundles

PANE_BYTES = 600  # The objects and array headers of one pane.
FILLERS = {"times": NO_TIME, "weights": 1, "serials": 0, "origins": NO_ORIGIN}
"""The columns of arrivals, and what stands in them for a row that came without."""


class Arrivals(Struct, eq=False, tag=True, array_like=True):
    """One group's transactions as they came, before they are sealed into panes."""

    rows: Rows
    times: Int64s | None
    serials: Int64s | None = None
    """By which a row that has a key is found when it is replaced."""
    lines: Lines | None = None
    origins: Int64s | None = None

    @classmethod
    def of(
        cls, rows: Rows, columns: Mapping[str, Int64s], lines: Lines | None = None
    ) -> "Arrivals":
        weighted = Rows(rows.offsets, rows.items, columns.get("weights"))
        return cls(
            weighted, columns.get("times"), columns.get("serials"), lines, columns.get("origins")
        )

    @property
    def columns(self) -> dict[str, Int64s]:
        """What it has for each row, beside the items."""
        columns = {"times": self.times, "weights": self.rows.weights, "serials": self.serials}
        columns["origins"] = self.origins
        return {name: column for name, column in columns.items() if column is not None}

    @property
    def ids(self) -> Int32s:
        return self.rows.items

    @property
    def memory(self) -> int:
        lines = self.lines.memory if self.lines else 0
        return PANE_BYTES + self.rows.items.nbytes + 16 * self.rows.size + lines

    def between(self, start: int, end: int) -> "Arrivals":
        columns = {name: column[start:end].copy() for name, column in self.columns.items()}
        lines = self.lines and self.lines.take(np.arange(start, end))
        return Arrivals.of(self.rows.between(start, end), columns, lines)

    def take(self, chosen: Int64s) -> "Arrivals":
        columns = {name: column[chosen] for name, column in self.columns.items()}
        return Arrivals.of(self.rows.take(chosen), columns, self.lines and self.lines.take(chosen))


def runs_by(keys: Int32s | Int64s) -> list[Int64s]:
    """The places of each key, by rising key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def join_arrivals(parts: Sequence[Arrivals]) -> Arrivals:
    if len(parts) == 1:
        return parts[0]
    own = [(part.columns, part.rows.size) for part in parts]
    columns = {
        name: np.concatenate(
            [it[name] if name in it else np.full(size, filler) for it, size in own]
        )
        for name, filler in FILLERS.items()
        if any(name in it for it, _ in own)
    }
    lines = join_lines_of([part.lines for part in parts])
    return Arrivals.of(join_rows([part.rows for part in parts]), columns, lines)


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


class PaneContents(Pane, tag="SubWindow"):
    """A sub-window as it is stored."""

    rows: Rows
    sealed_in: int = NO_TIME
    serials: Int64s | None = None
    with_kept: Rows | None = None
    """If there is more than `rows`: with the fields that targets read, and a baseline's rows."""
    lines: Lines | None = None
    origins: Int64s | None = None

    @classmethod
    def of(cls, slide: int, newest: int, arrivals: Arrivals, sealed_in: int = NO_TIME) -> Self:
        rows, serials, lines = arrivals.rows, arrivals.serials, arrivals.lines
        return cls(
            slide, rows.total, newest, rows, sealed_in, serials, None, lines, arrivals.origins
        )

    @property
    def arrivals(self) -> Arrivals:
        """Its rows, without their times."""
        return Arrivals(self.records, None, self.serials, self.lines, self.origins)

    @property
    def records(self) -> Rows:
        return self.with_kept or self.rows

    @property
    def ids(self) -> Int32s:
        return self.records.items

    @property
    def memory(self) -> int:
        columns = 1 + sum(it is not None for it in (self.rows.weights, self.serials, self.origins))
        held = [self.rows, self.with_kept] if self.with_kept else [self.rows]
        rows = sum([it.items.nbytes + it.offsets.nbytes * columns for it in held])
        return PANE_BYTES + rows + (self.lines.memory if self.lines else 0)


class SubWindow(Pane, tag="Held"):
    """A slide's rows, or some of them: its late events, or a stretch while it is open.

    They may move to disk, from where each look at them reads them again.
    """

    place: PaneContents | Spilled[PaneContents]
    sealed_in: int
    """The first slide that was still open when its rows came."""
    serials: Int64s | None
    total: int
    """The weight of `rows`."""
    length: int
    """The items in `records`."""
    bytes: int
    """What it takes when it is in memory."""

    @classmethod
    def of(cls, contents: PaneContents) -> Self:
        it = contents
        total = it.rows.total if it.with_kept else it.size
        sizes = total, len(it.ids), it.memory
        return cls(it.slide, it.size, it.newest, it, it.sealed_in, it.serials, *sizes)

    @property
    def spilled(self) -> bool:
        return isinstance(self.place, Spilled)

    def spill(self, disk: Disk) -> None:
        self.place = disk.put(self.contents)

    @property
    def contents(self) -> PaneContents:
        return place.load() if isinstance(place := self.place, Spilled) else place

    @property
    def rows(self) -> Rows:
        return self.contents.rows

    @property
    def records(self) -> Rows:
        return self.contents.records

    def origins(self) -> Int64s:
        """Of `records`. Those that came before examples were asked for have none."""
        contents = self.contents
        own = contents.origins
        return np.full(contents.records.size, NO_ORIGIN) if own is None else own

    def weighted_lines(self) -> Lines | None:
        contents = self.contents
        return contents.lines and contents.lines.times(contents.records.weights)

    @property
    def ids(self) -> Int32s:
        return self.contents.ids

    @property
    def memory(self) -> int:
        if not isinstance(self.place, Spilled):
            return self.bytes
        return PANE_BYTES + (0 if self.serials is None else self.serials.nbytes)


def compacted(panes: Sequence[SubWindow], room: int) -> list[SubWindow]:
    """With each slide's own rows in memory joined, up to so many bytes. No report can tell."""

    def size_of(pane: SubWindow) -> int:
        return room + 1 if pane.spilled or pane.sealed_in > pane.slide else pane.bytes

    return [_joined(each) for run in by_slide(panes) for each in bundles(run, size_of, room)]


def _joined(panes: Sequence[SubWindow]) -> SubWindow:
    if len(panes) == 1:
        return panes[0]
    parts = [each.contents for each in panes]
    arrivals = join_arrivals([each.arrivals for each in parts])
    joined = PaneContents.of(parts[0].slide, max(each.newest for each in parts), arrivals)
    if any(each.with_kept for each in parts):
        joined.rows, joined.with_kept = join_rows([each.rows for each in parts]), joined.rows
    return SubWindow.of(joined)


PaneT = TypeVar("PaneT", bound=Pane)
ROWS, RECORDS, BYTES = attrgetter("rows"), attrgetter("records"), attrgetter("bytes")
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
