"""The immutable runs of transactions that a miner's state is made of."""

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

BLOCK_BYTES = 600  # The objects and array headers of one block.


class Block(Struct, eq=False, tag=True, array_like=True):
    """Blocks are told apart by identity, and never change."""

    @property
    def ids(self) -> Int32s:
        """The ids of its items, repeats allowed."""
        raise NotImplementedError

    @property
    def memory(self) -> int:
        raise NotImplementedError


class Arrivals(Block):
    """One group's transactions as they came, before they are sorted into slides."""

    rows: Rows
    times: Int64s | None

    @property
    def ids(self) -> Int32s:
        return self.rows.items

    @property
    def memory(self) -> int:
        return BLOCK_BYTES + self.rows.items.nbytes + 16 * self.rows.size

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


class Piece(Block):
    """Some of the transactions of one slide, in the form that their miner keeps."""

    slide: int
    """The slide's number: its start divided by its length."""
    size: int
    """How many transactions went into it."""
    newest: int
    """Their newest event time, or `NO_TIME`."""


PieceT = TypeVar("PieceT", bound=Piece)
_SLIDE, _SIZE = attrgetter("slide"), attrgetter("size")


def file_piece(pieces: list[PieceT], piece: PieceT) -> None:
    """Insert it in the order of slides, after the pieces of its own."""
    insort(pieces, piece, key=_SLIDE)


def place_of(slide: int, pieces: Sequence[Piece]) -> int:
    """Where the pieces of this slide and of later ones begin."""
    return bisect_left(pieces, slide, key=_SLIDE)


def of_slides(first: int, last: int, pieces: Sequence[PieceT]) -> Sequence[PieceT]:
    return pieces[place_of(first, pieces) : place_of(last + 1, pieces)]


def up_to(slide: int, pieces: Sequence[PieceT]) -> Sequence[PieceT]:
    return pieces[: place_of(slide + 1, pieces)]


def by_slide(pieces: Sequence[PieceT]) -> Iterator[list[PieceT]]:
    return (list(run) for _, run in groupby(pieces, _SLIDE))


def rows_in(pieces: Sequence[Piece]) -> int:
    return sum(map(_SIZE, pieces))
