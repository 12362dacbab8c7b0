"""Which records a question is about, and in which groups."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s
from .conditions import KEPT, Condition
from .names import folded
from .order_lines import LINE_END, choose_lines
from .ragged import any_in_runs, owners_at
from .transactions import Transactions, encode


class Selection:
    """It reads fields from the items, so it serves files, Python and stored batches alike."""

    def __init__(
        self,
        where: Sequence[Condition],
        group_by: str | None,
        against: object = None,
        renamed: Callable[[Sequence[str]], Sequence[str]] = lambda names: names,
    ) -> None:
        """A baseline that is a condition takes the place of those in `where` on its field.

        `renamed` gives the names of the rows that it has put in groups.
        """
        self._where, self._group_by, self._renamed = where, group_by, renamed
        self.baseline: list[Condition] = []
        if isinstance(against, Condition):
            own = folded(against.field or "")
            self.baseline = [against, *(it for it in where if folded(it.field or "") != own)]

    def sides(self, rows: Transactions) -> tuple[Bools, Bools]:
        """Which rows are the question's own, and which those of its baseline's condition."""
        return _meeting_all(self._where, rows), _meeting_all(self.baseline, rows)

    def __call__(self, rows: Transactions) -> Transactions:
        rows, chosen = self.choose(rows)
        return rows if chosen is None else rows.take(np.flatnonzero(chosen))

    def choose(self, rows: Transactions) -> tuple[Transactions, Bools | None]:
        """The rows with their groups, and which of them to keep if that may not be all."""
        if self._where and LINE_END in rows.names:
            rows, left = choose_lines(rows, self._wanted)
            tests = [left]
        else:
            tests = [self._wanted(rows)] if self._where else []
        if self.baseline and rows.ids is not None:  # Its lines form baskets of their own.
            ids = np.where(_meeting_all(self._where, rows), rows.ids, rows.ids + len(rows.id_names))
            apart = [*rows.id_names, *(KEPT + name for name in rows.id_names)]
            rows = replace(rows, ids=ids, id_names=apart)
        if self._group_by and rows.groups is None:
            groups, names = _groups(self._group_by, rows)
            rows = replace(rows, names=self._renamed(rows.names), groups=groups, group_names=names)
            tests.append(np.array([bool(name) for name in names], np.bool_)[groups])
        return rows, np.logical_and.reduce(tests) if tests else None

    def _wanted(self, rows: Transactions) -> Bools:
        own = _meeting_all(self._where, rows)
        return own | _meeting_all(self.baseline, rows) if self.baseline else own


def _meeting_all(conditions: Sequence[Condition], rows: Transactions) -> Bools:
    met = np.ones(len(rows), np.bool_)
    for each in conditions:
        met &= meeting(each, rows)
    return met


def meeting(condition: Condition, rows: Transactions) -> Bools:
    """Which rows hold the item that the condition spells, or meet it by their field."""

    def holding(wanted: Bools) -> Bools:
        return any_in_runs(rows.offsets, wanted[rows.items])

    itself, matching = np.zeros((2, len(rows.names)), np.bool_)
    itself[[code for code, name in enumerate(rows.names) if name == condition.text]] = True
    if condition.field:
        for code, value in values_of(condition.field, rows.names):
            matching[code] = condition.matches(value)
    elif condition.negated:
        matching[[code for code, name in enumerate(rows.names) if name == condition.value]] = True
    if condition.negated:
        return ~holding(matching) | holding(itself)
    return holding(matching | itself)


def values_of(field: str, names: Sequence[str]) -> Iterator[tuple[int, str]]:
    """The code and the value of each name that is of this field, mined or kept."""
    spelled = r"\s+".join(map(re.escape, field.split()))
    start = re.compile(f"{KEPT}{re.escape(folded(field))}=|{spelled}=", re.IGNORECASE).match
    for code, found in enumerate(map(start, names)):
        if found:
            yield code, found.string[found.end() :]


def _groups(key: str, rows: Transactions) -> tuple[Int32s, list[str]]:
    """The group of a row that lacks any of the fields is empty."""
    (codes, names), *later = (_column(field.strip(), rows) for field in key.split(","))
    for more_codes, more in later:
        pairs, codes = encode(list(zip(codes.tolist(), more_codes.tolist(), strict=True)))
        names = [names[a] and more[b] and f"{names[a]}, {more[b]}" for a, b in pairs]
    return codes, names


def _column(field: str, rows: Transactions) -> tuple[Int32s, list[str]]:
    """Kept values come last in a row, and so win over a binned field's ranges."""
    values = dict(values_of(field, rows.names))
    names, numbers = encode(["", *values.values()])
    by_code = np.zeros(len(rows.names), np.int32)
    by_code[list(values)] = numbers[1:]
    places = np.flatnonzero(by_code[rows.items])
    codes = np.zeros(len(rows), np.int32)
    codes[owners_at(rows.offsets, places)] = by_code[rows.items[places]]
    return codes, names
