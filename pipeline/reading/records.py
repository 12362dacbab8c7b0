"""Records as columns of coded values: the one form that extraction reads, whatever the source."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ...models.data.names import folded
from ...models.data.transactions import Transactions
from .settings import EVERY_FIELD, ReadingSettings, RecordSettings

ROWS_IN_A_BATCH = 2**17
LONGEST_ITEM = 10_000
HEAVIEST = 10**9
UPDATE, DELETE, TOMBSTONE = "u", "d", "tombstone"
"""The operations that change an earlier record. The first two are Debezium's own codes."""


class Column(NamedTuple):
    """Record `rows[i]` has the value `values[codes[i]]`. A record may have any number of values."""

    values: Sequence[Any]
    codes: Int32s
    rows: Int64s


@dataclass(slots=True)
class Records:
    """A batch of records, of which each becomes one row."""

    count: int
    columns: dict[str, Column] = field(default_factory=dict)
    """The fields that the settings ask for, by their dotted paths."""
    fields: dict[str, None] = field(default_factory=dict)
    """The paths that were seen, asked for or not."""
    tabular: bool = False
    """Whether every record has every field, if only as a null."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why a record cannot be read, by its row."""
    unit: str = "row"
    """What a user counts places in the source by: lines or rows."""
    numbered: Callable[[Int64s], Int64s] = np.asarray
    """The numbers of the lines, or of the rows, of the objects at these places."""
    with_arrays: list[Int64s] = field(default_factory=list)
    """The records whose items are in an array, which may be empty without anything lacking."""
    operations: dict[int, str] = field(default_factory=dict)
    """By row, for the records that are Debezium's change events."""
    message_key: Callable[[int], str] | None = None
    """On a topic, gives the key of a record's message."""
    origins: Int64s | None = None
    """The place of each record's object, where one may hold many records, as in telemetry."""
    times: Int64s | None = None
    """Those that the records' format gives, or `MISSING`."""

    def origin_of(self, row: int) -> int:
        return row if self.origins is None else int(self.origins[row])

    def place(self, row: int) -> str:
        """Where a record is, in words."""
        return f"{self.unit} {self.numbered(np.array([self.origin_of(row)]))[0]}"

    def positions(self) -> Int64s:
        """The number of each record's line or row."""
        return self.numbered(np.arange(self.count) if self.origins is None else self.origins)

    def on_lines(self, lines: Sequence[int]) -> Self:
        self.unit = "line"
        self.numbered = lambda places: np.array(lines, np.int64)[places]
        return self

    def on_rows(self, first: int) -> Self:
        self.numbered = lambda places: first + places
        return self

    def fault(self, rows: Int64s, reason: str) -> None:
        """A record keeps its first fault."""
        self.faults |= {row: reason for row in rows.tolist() if row not in self.faults}


class Opened(NamedTuple):
    """A file's records, and the settings that they are read by, with those found in the file."""

    records: Iterator[Records]
    settings: ReadingSettings
    kind: str = ""
    """The format's name and a space, for the log."""


def is_within(path: str, name: str) -> bool:
    """Whether `path` is the field `name`, or lies inside it."""
    return name == EVERY_FIELD or f"{folded(path)}.".startswith(f"{folded(name)}.")


def is_wanted(path: str, settings: RecordSettings) -> bool:
    """Whether it is a named field, lies inside one, or is on the way to one."""
    return any(
        is_within(path, name) or is_within(name, path) for name in settings.fields_read
    ) or any(is_within(name, path) for name in settings.keep_field)


def from_baskets(baskets: Transactions, path: str) -> Records:
    rows = np.arange(len(baskets))
    column = Column(baskets.names, baskets.items, np.repeat(rows, np.diff(baskets.offsets)))
    return Records(len(baskets), {path: column}, tabular=True, with_arrays=[rows])


def concatenated(columns: Sequence[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    values: list[Any] = []
    codes, rows = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    for column in columns:
        codes.append(column.codes + np.int32(len(values)))
        rows.append(column.rows)
        values += column.values
    return Column(values, np.concatenate(codes), np.concatenate(rows))
