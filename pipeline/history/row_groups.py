"""Row groups: immutable runs of transactions, with a column for each field.

So a condition reads only the fields that it names, and an item takes a few bits of a row.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import msgspec
import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...models.data.conditions import KEPT, Condition
from ...models.data.order_lines import LINE_END
from ...models.data.selection import values_of
from ...models.data.transactions import Transactions, encode, offsets_of
from .columns import Counts, Deltas, Dictionary

_SPARSEST = 16  # A field that fewer than one row in so many has gets no column.
_NUMBERS = "times", "weights", "keys", "versions", "origins"


class RowGroup(msgspec.Struct):
    size: int
    fields: dict[str, Dictionary]
    """By how their items start, the kept last: those with one value in a row. Code 0 is none."""
    others: Dictionary
    """The other items, row after row."""
    lengths: Counts
    """How many of those each row has."""
    in_lines: bool
    """Whether the order of a row's items matters. Then no field has a column."""
    numbers: dict[str, Deltas]
    groups: Dictionary | None
    ids: Dictionary | None

    @classmethod
    def of(cls, rows: Transactions) -> Self:
        names, items = rows.names, rows.items
        starts, field_of = encode([name[: name.find("=") + 1] for name in names])
        in_lines = LINE_END in names or f"{KEPT}=" in starts
        counts = np.bincount(items, minlength=len(names))
        totals = np.bincount(field_of, counts, len(starts))
        dense = (totals * _SPARSEST >= len(rows)) & (totals <= len(rows)) & (not in_lines)
        tried = [each for each in np.flatnonzero(dense).tolist() if starts[each]]
        tried.sort(key=lambda each: starts[each].startswith(KEPT))

        # The table's last line takes the items of all other fields, and is never read.
        lines, codes = np.full(len(names), len(tried)), np.zeros(len(names), np.int32)
        members = [np.flatnonzero((field_of == each) & (counts > 0)) for each in tried]
        for line, own in enumerate(members):
            lines[own], codes[own] = line, np.arange(1, len(own) + 1)
        codes = codes.astype(np.min_scalar_type(codes.max(initial=0)))
        table = np.zeros((len(tried) + 1, len(rows)), codes.dtype)
        owners = np.arange(len(rows)).repeat(np.diff(rows.offsets))
        table.ravel()[(lines * len(rows))[items] + owners] = codes[items]

        fields, left = {}, counts > 0
        for field, own, column in zip(tried, members, table, strict=False):
            if np.count_nonzero(column) == totals[field]:
                fields[starts[field]] = Dictionary.of(["", *_at(names, own)], column)
                left[own] = False
        places = np.flatnonzero(left[items]) if left.any() else owners[:0]
        return cls(
            len(rows),
            fields,
            _dictionary(names, items[places]),
            Counts.of(np.bincount(owners[places], minlength=len(rows))),
            in_lines,
            {name: Deltas.of(it) for name in _NUMBERS if (it := getattr(rows, name)) is not None},
            None if rows.groups is None else _dictionary(rows.group_names, rows.groups),
            None if rows.ids is None else _dictionary(rows.id_names, rows.ids),
        )

    def about(self, conditions: Sequence[Condition]) -> Self:
        """With only what it takes to tell which rows meet these."""
        fields = {start: it for start, it in self.fields.items() if reads(conditions, start)}
        return structs.replace(self, fields=fields, numbers={}, ids=None)

    def column(self, name: str) -> Int64s | None:
        return self.numbers[name].read() if name in self.numbers else None

    def rows(self, chosen: Bools | None = None) -> Transactions:
        at = slice(None) if chosen is None else np.flatnonzero(chosen)
        codes = self.others.codes.read().astype(np.int32)
        rows = Transactions(self.others.names(), offsets_of(self.lengths.read()), codes)
        rows = _with_fields(
            rows if isinstance(at, slice) else rows.take(at),
            [_texts(each, at) for each in self.fields.values()],
        )
        columns: dict[str, Any] = {name: each.read()[at] for name, each in self.numbers.items()}
        if self.groups:
            columns["groups"], columns["group_names"] = _texts(self.groups, at)
        if self.ids:
            columns["ids"], columns["id_names"] = _texts(self.ids, at)
        return replace(rows, **columns)


def reads(conditions: Sequence[Condition], start: str) -> bool:
    """Whether any of them depends on the items that start with this field and its `=`."""
    return any(
        any(values_of(each.field, [start])) or each.text.startswith(start)
        if each.field
        else each.value.startswith(start)
        for each in conditions
    )


def _with_fields(rows: Transactions, fields: list[tuple[Int32s, list[str]]]) -> Transactions:
    """Each row gets its values after its other items."""
    names, table = list(rows.names), np.empty((len(fields), len(rows)), np.int32)
    held = np.empty(table.shape, np.bool_)
    for line, (codes, own) in enumerate(fields):
        table[line], held[line] = codes + len(names), codes >= (own[:1] == [""])
        names += own
    added = table.T.ravel() if held.all() else table.T[held.T]
    lengths = held.sum(axis=0)
    items = added
    if len(rows.items):
        runs = np.column_stack([np.diff(rows.offsets), lengths]).ravel()
        is_added = np.tile([False, True], len(rows)).repeat(runs)
        items = np.empty(len(is_added), np.int32)
        items[is_added], items[~is_added] = added, rows.items
    return Transactions(names, rows.offsets + offsets_of(lengths), items)


def _texts(column: Dictionary, at: slice | Int64s) -> tuple[Int32s, list[str]]:
    codes, names = column.codes.read()[at].astype(np.int32), column.names()
    return _compact(names, codes) if len(codes) < len(names) else (codes, names)


def _dictionary(names: Sequence[str], codes: Int32s) -> Dictionary:
    codes, used = _compact(names, codes)
    return Dictionary.of(used, codes)


def _compact(names: Sequence[str], codes: Int32s) -> tuple[Int32s, list[str]]:
    used = np.zeros(len(names), np.bool_)
    used[codes] = True
    return (np.cumsum(used, dtype=np.int32) - 1)[codes], _at(names, np.flatnonzero(used))


def _at(names: Sequence[str], places: NDArray[Any]) -> list[str]:
    return list(map(names.__getitem__, places.tolist()))
