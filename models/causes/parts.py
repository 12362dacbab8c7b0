"""Rows in parts, which are never joined, and if they are many, not held either."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...gpu_kernels.arrays import Bools, Int64s
from ..data.rows import Rows
from ..index.columnar import AnyRows, ReadAnyRows, horizontal, length_of


class Parts:
    """Unless they are `held`, each loop over them reads them again."""

    def __init__(self, read: ReadAnyRows, held: bool = True) -> None:
        self._read, self.held = partial(iter, list(read())) if held else read, held
        shapes = [(each.size, length_of(each), each.weights) for each in self]
        self.sizes = [size for size, _, _ in shapes]
        self.length = sum(length for _, length, _ in shapes)
        """The items in all rows."""
        self.weights: Int64s | None = None
        if any(weights is not None for _, _, weights in shapes):
            filled = [np.ones(size, np.int64) if it is None else it for size, _, it in shapes]
            self.weights = np.concatenate(filled)
        self.total = sum(self.sizes) if self.weights is None else int(self.weights.sum())

    def __iter__(self) -> Iterator[AnyRows]:
        return iter(self._read())

    def rows(self) -> Iterator[Rows]:
        return map(horizontal, self)

    def choose(self, *choices: Bools) -> "Parts":
        """The rows of each choice, one choice after another."""
        cuts = np.cumsum(self.sizes[:-1], dtype=np.int64)

        def read() -> Iterator[AnyRows]:
            for chosen in choices:
                for rows, own in zip(self, np.split(chosen, cuts), strict=True):
                    yield rows if own.all() else rows.take(np.flatnonzero(own))

        return Parts(read, self.held)
