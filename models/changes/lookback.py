"""The rows of the periods that the window still has, for counts that the bitmap cannot give."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.jit import kernel
from ..data.rows import DROPPED, Rows
from ..index.index import Index
from ..itemsets.genetic import written_out
from ..store.panes import SubWindow, of_slides, rows_in
from ..store.samples import sample_of
from .bitmap_slice import MOST_PERIODS


class Lookback:
    """Periods go by their age: the newest is 0."""

    def __init__(self, index: Index, bounds: Sequence[int]) -> None:
        self.index, self.vocabulary = index, index.vocabulary
        self.bounds = bounds[::-1]
        """Newest first."""
        self.first_new = bounds[0]
        """A change before this slide is part of the baseline."""
        self._rows: dict[int, Rows] = {}

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def slide(self) -> int:
        return self.bounds[0] - 1

    def start(self, span: int) -> int:
        """The first slide of so many of the newest periods."""
        if span <= len(self):
            return self.bounds[span]
        # The window has lost the earlier ones, which are taken to be as long as the others.
        return self.bounds[0] - (self.bounds[0] - self.bounds[-1]) * span // len(self)

    def since(self, slide: int) -> "Lookback":
        """Without the periods that begin before a slide."""
        later = Lookback(self.index, [each for each in self.bounds[::-1] if each >= slide])
        later._rows = self._rows
        later.first_new = later.bounds[-2] if later.bounds[-1] == slide else later.first_new
        return later

    def panes(self, age: int) -> tuple[SubWindow, ...]:
        return tuple(of_slides(self.bounds[age + 1], self.bounds[age] - 1, self.index.panes))

    def rows(self, age: int) -> Rows:
        rows = self._rows.get(age) or rows_of(self.panes(age), self.index.budget)
        if age < MOST_PERIODS or not self.index.large:
            self._rows[age] = rows
        return rows

    @cached_property
    def scale(self) -> float:
        """How many transactions a row of the newest period stands for."""
        return rows_in(self.panes(0)) / self.rows(0).size

    def ids(self, items: Iterable[str]) -> list[int]:
        """A forgotten name gets an id that no transaction holds."""
        known, unheld = self.vocabulary.id_of, self.vocabulary.universe
        return [unheld if each == DROPPED else each for each in map(known, items)]

    def holding(self, items: Iterable[str], rows: Rows) -> Bools:
        """Which of the rows hold all the items."""
        return _holding(rows.offsets, rows.items, np.array(self.ids(items), np.int32))


def rows_of(panes: Sequence[SubWindow], budget: int) -> Rows:
    """With no weights, since the tests count each transaction."""
    return written_out(sample_of(panes, budget))


@kernel
def _holding(offsets: Int64s, items: Int32s, wanted: Int32s) -> Bools:
    found, held = np.zeros(len(offsets) - 1, np.int32), np.empty(len(offsets) - 1, np.bool_)
    for item in wanted:
        row = 0
        for place in range(len(items)):
            if items[place] == item:
                while offsets[row + 1] <= place:
                    row += 1
                found[row] += 1
    for row in range(len(held)):
        held[row] = found[row] == len(wanted)
    return held
