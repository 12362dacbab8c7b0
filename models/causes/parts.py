"""Rows in parts, which are never joined, and if they are many, not held either."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from ...gpu_kernels.arrays import Bools, Int64s
from ..data.rows import Rows
from ..index.columnar import AnyRows, ReadAnyRows, horizontal, length_of


class Parts:
    """Unless they are `held`, each loop over them reads them again."""

    def __init__(self, read: ReadAnyRows, held: bool = True) -> None:
        self._read, self.held = partial(iter, list(read())) if held else read, held
        shapes = [(it.size, length_of(it), it.total, it.weights is not None) for it in self]
        self.sizes = [size for size, *_ in shapes]
        self.length = sum(length for _, length, *_ in shapes)
        """The items in all rows."""
        self.total = sum(total for *_, total, _ in shapes)
        self.weighted = any(weighted for *_, weighted in shapes)

    @cached_property
    def weights(self) -> Int64s | None:
        filled = (np.ones(it.size, np.int64) if it.weights is None else it.weights for it in self)
        return np.concatenate(list(filled)) if self.weighted else None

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
