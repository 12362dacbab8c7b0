"""The records that an analysis compares: those of the present, and those of its baseline."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.jit import kernel
from ..data.baselines import ALSO_BASELINE, ONLY_BASELINE
from ..data.rows import DROPPED, Rows, join_rows
from ..index.index import Index


class Stretches(NamedTuple):
    rows: Rows
    """With their kept fields."""
    names: Sequence[str]
    present: Bools
    baseline: Bools | None
    """A row may be in both."""

    def highest(self, codes: dict[int, int]) -> Int32s:
        """For each row, the highest code of its items, or zero."""
        by_id = np.zeros(len(self.names), np.int32)
        by_id[list(codes)] = list(codes.values())
        return _highest(self.rows.offsets, self.rows.items, by_id)

    def columns(self, fields: Sequence[tuple[Int32s, Int64s]]) -> Int32s:
        """For each field, given as its ids and their codes: a code for each row, or zero."""
        places, by_id = np.full((2, len(self.names)), DROPPED, np.int32)
        for place, (ids, codes) in enumerate(fields):
            places[ids], by_id[ids] = place, codes
        columns = np.zeros((len(fields), self.rows.size), np.int32)
        if fields:
            _spread(self.rows.offsets, self.rows.items, places, by_id, columns)
        return columns


def read_stretches(index: Index, compared: bool) -> Stretches:
    read, vocabulary = index.read_records or index.read, index.vocabulary
    earlier = [read(pane) for pane in index.earlier]
    rows = join_rows([*earlier, *map(read, index.panes)])
    present = np.ones(rows.size, np.bool_)
    present[: sum(each.size for each in earlier)] = False
    stretches = Stretches(rows, vocabulary.names, present, ~present if compared else None)
    marks = {vocabulary.id_of(ALSO_BASELINE): 1, vocabulary.id_of(ONLY_BASELINE): 2}
    marks.pop(DROPPED, None)
    if compared and marks:
        marked = stretches.highest(marks)
        return stretches._replace(present=marked < 2, baseline=marked > 0)
    return stretches


@kernel
def _highest(offsets: Int64s, items: Int32s, codes: Int32s) -> Int32s:
    highest = np.empty(len(offsets) - 1, np.int32)
    for row in range(len(highest)):
        code = np.int32(0)
        for place in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            code = max(code, codes[np.uint32(items[place])])
        highest[row] = code
    return highest


@kernel
def _spread(offsets: Int64s, items: Int32s, places: Int32s, codes: Int32s, columns: Int32s) -> None:
    for row in range(len(offsets) - 1):
        for place in range(offsets[row], offsets[row + 1]):
            item = items[place]
            if places[item] != DROPPED:
                columns[places[item], row] = codes[item]
