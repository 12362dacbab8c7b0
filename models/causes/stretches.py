"""The records that an analysis compares: those of the present, and those of its baseline."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.jit import kernel
from ..data.baselines import ALSO_BASELINE, ONLY_BASELINE
from ..data.rows import DROPPED, NO_ROWS, Rows
from ..data.selection import values_of
from ..errors import EbbmineError
from ..index.column_index import ColumnIndex
from ..index.columnar import AnyRows
from ..index.index import Index
from ..index.streamed import joined_within
from .name_notes import NameNotes
from .parts import Parts

_WORTH_KEEPING_APART = 2**20  # Bytes of rows.
_ROW_BYTES = 16  # The marks of which kinds of count a row is in, and what is made from them.
_ALWAYS_ALLOWED = 2**28


class Stretches(NamedTuple):
    parts: Parts
    """The rows, with their kept fields. Large panes are not joined, which would copy them."""
    notes: NameNotes
    present: Bools
    baseline: Bools | None
    """A row may be in both."""

    @classmethod
    def of(cls, parts: Sequence[AnyRows], names: Sequence[str]) -> "Stretches":
        """With every row in the present, and no baseline."""
        present = np.ones(sum(each.size for each in parts), np.bool_)
        return cls(Parts(lambda: parts), NameNotes().follow(names), present, None)

    @property
    def names(self) -> Sequence[str]:
        return self.notes.names

    @property
    def weights(self) -> Int64s | None:
        return self.parts.weights

    def values_of(self, field: str) -> dict[int, str]:
        """By id, the value of each name that is of this field."""

        def read(names: list[str]) -> Bools:
            found = np.zeros(len(names), np.bool_)
            found[[place for place, _ in values_of(field, names)]] = True
            return found

        ids = np.flatnonzero(self.notes.of(("of", field), read))
        values = values_of(field, self.notes.names_of(ids))
        return {each: value for each, (_, value) in zip(ids.tolist(), values, strict=True)}

    def highest(self, ids: Any, codes: Any) -> Int32s:
        """For each row, the highest code of its items, or zero."""
        by_id = np.zeros(len(self.names), np.int32)
        by_id[ids] = codes
        return np.concatenate([_highest_of(each, by_id) for each in self.parts])

    def columns(self, fields: Sequence[tuple[Int32s, Int64s]]) -> Int32s:
        """For each field, given as its ids and their codes: a code for each row, or zero."""
        places, by_id = np.full((2, len(self.names)), DROPPED, np.int32)
        for place, (ids, codes) in enumerate(fields):
            places[ids], by_id[ids] = place, codes
        columns, first = np.zeros((len(fields), len(self.present)), np.int32), 0
        for rows in self.parts if fields else ():
            if others := rows if isinstance(rows, Rows) else rows.others:
                _spread(others.offsets, others.items, places, by_id, columns, first)
            for field in () if isinstance(rows, Rows) else rows.fields:
                if (place := places[field.ids[field.ids != DROPPED]].max()) != DROPPED:
                    columns[place, first : first + rows.size] = field.look_up(by_id.clip(0))
            first += rows.size
        return columns


def refuse_past_budget(index: Index, rows: int, columns: int = 0, numeric: int = 0) -> None:
    """The search holds a few bytes for each row, wherever the rows themselves are."""
    needed = rows * (_ROW_BYTES + columns // 8 + 6 * numeric)
    if index.bytes > index.budget and needed > max(index.budget, _ALWAYS_ALLOWED):
        raise EbbmineError(
            f"target, against and examples need at least {math.ceil(needed / 2**20)}MiB for "
            f"{rows:,} records, even with those on disk. Raise max-memory, shorten the window, or "
            "choose fewer records with where."
        )


def read_stretches(index: Index, compared: bool) -> Stretches:
    read, vocabulary = index.read_records or index.read, index.vocabulary

    def read_all() -> Iterator[Rows]:
        parts = map(read, panes) if (panes := [*index.earlier, *index.panes]) else [NO_ROWS]
        return joined_within(parts, _WORTH_KEEPING_APART)

    if isinstance(index, ColumnIndex):
        parts = Parts(lambda: [each.records for each in index.panes])
    else:
        parts = Parts(read_all, held=not index.large)
    refuse_past_budget(index, sum(parts.sizes))
    present = np.ones(sum(parts.sizes), np.bool_)
    present[: sum(read(pane).size for pane in index.earlier)] = False
    notes = index.cached("names", NameNotes).follow(vocabulary.names)
    stretches = Stretches(parts, notes, present, ~present if compared else None)
    marks = {vocabulary.id_of(ALSO_BASELINE): 1, vocabulary.id_of(ONLY_BASELINE): 2}
    marks.pop(DROPPED, None)
    if compared and marks:
        marked = stretches.highest([*marks], [*marks.values()])
        return stretches._replace(present=marked < 2, baseline=marked > 0)
    return stretches


def _highest_of(rows: AnyRows, by_id: Int32s) -> Int32s:
    if isinstance(rows, Rows):
        return _highest(rows.offsets, rows.items, by_id)
    found = [each.look_up(by_id) for each in rows.fields if by_id[each.ids[each.ids >= 0]].any()]
    found += [_highest_of(rows.others, by_id)] if rows.others else []
    return reduce(np.maximum, found) if found else np.zeros(rows.size, np.int32)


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
def _spread(
    offsets: Int64s, items: Int32s, places: Int32s, codes: Int32s, columns: Int32s, first: int
) -> None:
    for row in range(len(offsets) - 1):
        for place in range(offsets[row], offsets[row + 1]):
            item = items[place]
            if places[item] != DROPPED:
                columns[places[item], first + row] = codes[item]
