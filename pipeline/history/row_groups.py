"""Row groups: immutable runs of transactions, with a column for each field.

So a condition reads only the fields that it names, and an item takes a few bits of a row.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, Self

import msgspec
import numpy as np
from msgspec import structs

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...models.data.conditions import KEPT, Condition
from ...models.data.fields import with_fields
from ...models.data.order_lines import LINE_END
from ...models.data.ragged import offsets_of, owners_of
from ...models.data.selection import meeting, values_of
from ...models.data.transactions import Transactions, encode
from ..reading.sorting.merge_sort import in_use
from .columns import Counts, Deltas, Dictionary

_SPARSEST = 16  # A field that fewer than one row in so many has gets no column.
_AMOUNT = f"{KEPT}="  # How the item of an amount starts.
_NUMBERS = "times", "weights", "keys", "versions", "origins"


class RowGroup(msgspec.Struct):
    size: int
    fields: dict[str, Dictionary]
    """The fields with at most one value in a row, by how their items start, such as `os=`.

    Kept fields come last. Code 0 stands for no value.
    """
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
        in_lines = LINE_END in names or any(name.startswith(_AMOUNT) for name in names)
        owners = owners_of(rows.offsets)
        fields, left = ({}, np.ones(len(names), np.bool_)) if in_lines else _columns(rows, owners)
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
        """A copy with only the columns that it takes to tell which rows meet these."""
        fields = {start: it for start, it in self.fields.items() if _reads(conditions, start)}
        return structs.replace(self, fields=fields, groups=None, ids=None)

    def keeping(self, kept: Sequence[str]) -> Self:
        """A copy without the columns of kept fields, but for those that `kept` names."""
        fields = {it: own for it, own in self.fields.items() if it[0] != KEPT or it in kept}
        return structs.replace(self, fields=fields)

    def with_groups_as(self, start: str) -> Self:
        """A copy in which each row's group is an item too, whose name begins with `start`."""
        assert self.groups
        column = self.groups.renamed([start + each for each in self.groups.names()])
        return structs.replace(self, fields=self.fields | {start: column})

    def meeting(self, conditions: Sequence[Condition]) -> Bools:
        """Which rows meet them all."""
        met = np.ones(self.size, np.bool_)
        for condition in conditions:
            group = self.about([condition])
            if len(group.fields) == 1 and not _names_any(condition, self.others.names()):
                (column,) = group.fields.values()  # Each of its values is judged once.
                values = np.arange(len(names := column.names()) + 1)
                each = Transactions(names, values, values[:-1].astype(np.int32))
                met &= meeting(condition, each).take(column.codes.read())
            else:
                met &= meeting(condition, structs.replace(group, numbers={}).rows())
        return met

    def column(self, name: str) -> Int64s | None:
        return self.numbers[name].read() if name in self.numbers else None

    def other_items(self, at: Int64s | None) -> Transactions:
        codes = self.others.codes.read().astype(np.int32)
        rows = Transactions(self.others.names(), offsets_of(self.lengths.read()), codes)
        return rows if at is None else rows.take(at)

    def rows(self, chosen: Bools | None = None) -> Transactions:
        places = None if chosen is None or chosen.all() else np.flatnonzero(chosen)
        others, at = self.other_items(places), slice(None) if places is None else places
        names, items = list(others.names), []
        for codes, own in (_texts(each, at) for each in self.fields.values()):
            items.append(np.where(codes < (own[:1] == [""]), -1, codes + len(names)))
            names += own
        columns: dict[str, Any] = {name: each.read()[at] for name, each in self.numbers.items()}
        if self.groups:
            columns["groups"], columns["group_names"] = _texts(self.groups, at)
        if self.ids:
            columns["ids"], columns["id_names"] = _texts(self.ids, at)
        rows = Transactions(names, others.offsets, others.items, **columns)
        if self.in_lines:
            return reduce(_in_every_line, items, rows)
        offsets, codes = with_fields(rows.offsets, rows.items, items)
        return replace(rows, offsets=offsets, items=codes)


def _columns(rows: Transactions, owners: Int64s) -> tuple[dict[str, Dictionary], Bools]:
    """The fields that get a column, and which names are left. `owners` has each item's row."""
    names, items = rows.names, rows.items
    starts, field_of = encode([name[: name.find("=") + 1] for name in names])
    counts = np.bincount(items, minlength=len(names))
    totals = np.bincount(field_of, counts, len(starts))
    dense = (totals * _SPARSEST >= len(rows)) & (totals <= len(rows))
    tried = [each for each in np.flatnonzero(dense).tolist() if starts[each]]
    tried.sort(key=lambda each: starts[each].startswith(KEPT))

    # A line of the table for each field. The last takes all other items, and is never read.
    lines, codes = np.full(len(names), len(tried)), np.zeros(len(names), np.int32)
    members = [np.flatnonzero((field_of == each) & (counts > 0)) for each in tried]
    for line, own in enumerate(members):
        lines[own], codes[own] = line, np.arange(1, len(own) + 1)
    codes = codes.astype(np.min_scalar_type(codes.max(initial=0)))
    table = np.zeros((len(tried) + 1, len(rows)), codes.dtype)
    table.ravel()[(lines * len(rows))[items] + owners] = codes[items]

    fields, left = {}, counts > 0
    for field, own, column in zip(tried, members, table, strict=False):
        if np.count_nonzero(column) == totals[field]:  # Else some row has two of its values.
            values = ["", *map(names.__getitem__, own.tolist())]
            fields[starts[field]], left[own] = Dictionary.of(values, column), False
    return fields, left


def _in_every_line(rows: Transactions, added: Int32s) -> Transactions:
    """Each row's added item starts each of its lines, which are chosen and valued one by one."""
    ends_a_line = np.array([it == LINE_END or it.startswith(_AMOUNT) for it in rows.names], bool)
    starts_a_line = np.append(False, ends_a_line[rows.items])
    starts_a_line[rows.offsets] = False
    later = np.flatnonzero(starts_a_line)
    owners = np.append(np.arange(len(rows)), rows.offsets.searchsorted(later) - 1)
    items = np.insert(rows.items, np.append(rows.offsets[:-1], later), added[owners])
    return replace(rows, offsets=rows.offsets + offsets_of(np.bincount(owners)), items=items)


def _reads(conditions: Sequence[Condition], start: str) -> bool:
    """Whether any of them depends on the items that start with this field and its `=`."""
    return any(
        _names_any(each, [start]) or each.text.startswith((start, f"!{start}"))
        for each in conditions
    )


def _names_any(condition: Condition, names: Sequence[str]) -> bool:
    if condition.field and any(values_of(condition.field, names)):
        return True
    return condition.text in names or (not condition.field and condition.value in names)


def _texts(column: Dictionary, at: slice | Int64s) -> tuple[Int32s, list[str]]:
    codes, names = column.codes.read()[at].astype(np.int32), column.names()
    return in_use(codes, names) if len(codes) < len(names) else (codes, names)


def _dictionary(names: Sequence[str], codes: Int32s) -> Dictionary:
    codes, used = in_use(codes, names)
    return Dictionary.of(used, codes)
