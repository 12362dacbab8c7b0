"""A report's lists as JSON, written from arrays with no Python object for each entry."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bytes, Int32s, Int64s
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import load, store
from ...gpu_kernels.primitives import GOLDEN
from ...models.itemsets.listing import Itemsets
from ...models.rules.listing import Rules
from .json_text import json_bytes, json_lines

COMMA, NEWLINE = b",\n"
LINE_BYTES = 64
VALUES_AT_ONCE = 2**14  # As Python objects they take several times the room of their text.
RECENT_BITS = 12


class Entries(NamedTuple):
    """The elements of a JSON array, each followed by a comma: `text[ends[i]:ends[i + 1]]`."""

    text: Bytes
    ends: Int64s

    def between(self, first: int, end: int) -> memoryview:
        """Without the last comma."""
        return self.text[self.ends[first] : self.ends[end]][:-1].data


class CodedColumn(NamedTuple):
    """Entry `i` has `values[codes[i]]`."""

    values: Any
    codes: Int32s | Int64s


class NameLists(NamedTuple):
    """Entry `i` has the names with the codes `items[starts[i]:ends[i]]` as its member `key`."""

    key: str
    names: Sequence[str]
    starts: Int64s
    ends: Int64s
    items: Int32s


def itemset_entries(itemsets: Itemsets) -> Entries:
    lists = NameLists("items", itemsets.names, itemsets.starts, itemsets.ends, itemsets.items)
    return entries_of(itemsets.measures(), lists)


def rule_entries(rules: Rules) -> Entries:
    supports, names = rules.supports, rules.names
    starts = np.arange(len(rules)) * supports.antecedents.shape[1]
    ends, items = starts + supports.sizes, supports.antecedents.ravel()
    used, codes = _coded(supports.consequents.astype(np.int64))
    columns = {"consequent": CodedColumn([[names[each]] for each in used.tolist()], codes)}
    return entries_of(
        columns | rules.measures(), NameLists("antecedent", names, starts, ends, items)
    )


def entries_of(columns: Mapping[str, Any], first: NameLists | None = None) -> Entries:
    """An object for each row. A column is coded, a list, or an array of 64-bit numbers."""
    coded = [*map(_coded, columns.values())]
    joints = [f',"{key}":' for key in columns]
    joints[0] = f"]{joints[0]}" if first else joints[0][1:]
    joints = [f'{{"{first.key}":[' if first else "{", *joints, "},"]
    cells = np.empty((len(coded), len(coded[0].codes)), np.int32)
    nothing = np.zeros(cells.shape[1], np.int64)
    lists = first or NameLists("", [], nothing, nothing, np.zeros(0, np.int32))

    pieces = bytearray("\n".join(["", *joints, ""]).encode()) + json_lines([*lists.names])
    known = len(joints) + len(lists.names)
    for own, (values, codes) in zip(cells, coded, strict=True):
        own[:], known = codes + known, known + len(values)
        for start in range(0, len(values), VALUES_AT_ONCE):
            some = values[start : start + VALUES_AT_ONCE]
            pieces += json_lines(some.tolist() if isinstance(some, np.ndarray) else some)
    pieces += bytes(LINE_BYTES)
    text = np.frombuffer(pieces, np.uint8)
    return Entries(*_write(text, np.flatnonzero(text == NEWLINE), lists[2:], cells))


def filled(event: object, entries: memoryview) -> bytes:
    """As JSON, with these in the empty array that is its last field."""
    return b"".join([json_bytes(event).removesuffix(b"]}"), entries, b"]}"])


def _coded(column: Any) -> CodedColumn:
    """Turning a number into text is the slowest step, and many numbers are repeats."""
    if isinstance(column, CodedColumn):
        return column
    if isinstance(column, list):
        return CodedColumn(column, np.arange(len(column)))
    numbers = np.ascontiguousarray(column)  # What was masked is not finite, and so becomes null.
    values, codes = _without_recent(numbers.view(np.int64))
    return CodedColumn(values.view(numbers.dtype), codes)


@kernel
def _without_recent(numbers: Int64s) -> tuple[Int64s, Int32s]:
    """Without most repeats, and each one's place among those that are left."""
    values, codes = np.empty(len(numbers) + 1, np.int64), np.empty(len(numbers), np.int32)
    recent, size = np.zeros(2**RECENT_BITS, np.int32), 0
    for place, number in enumerate(numbers):
        slot = np.uint64(number) * GOLDEN >> np.uint64(64 - RECENT_BITS)
        values[size] = number
        codes[place] = recent[slot] = recent[slot] if values[recent[slot]] == number else size
        size += codes[place] == size
    return values[:size], codes


@kernel
def _write(
    pieces: Bytes, breaks: Int64s, runs: tuple[Int64s, Int64s, Int32s], cells: Int32s
) -> tuple[Bytes, Int64s]:
    """Piece `p` is between two `breaks`. The joints come first, and then the names.

    An entry has a joint, its run of names, a joint and a cell for each column, and a last joint.
    """
    firsts, lasts, items = runs
    first_name = len(cells) + 2
    size = len(firsts) * breaks[first_name] + LINE_BYTES
    for entry in range(len(firsts)):
        for place in range(firsts[entry], lasts[entry]):
            size += _length(breaks, first_name + items[np.uint64(place)]) + 1
        for column in range(len(cells)):
            size += _length(breaks, cells[column, entry])
    text, ends = np.empty(size, np.uint8), np.zeros(len(firsts) + 1, np.int64)

    for entry in range(len(firsts)):
        at = _append(text, ends[entry], pieces, breaks, 0)
        for place in range(firsts[entry], lasts[entry]):
            at = _append(text, at, pieces, breaks, first_name + items[np.uint64(place)])
            text[np.uint64(at)] = COMMA
            at += place + 1 < lasts[entry]
        for column in range(len(cells)):
            at = _append(text, at, pieces, breaks, column + 1)
            at = _append(text, at, pieces, breaks, cells[column, entry])
        ends[entry + 1] = _append(text, at, pieces, breaks, first_name - 1)
    return text, ends


@helper
def _length(breaks: Int64s, piece: int) -> int:
    return int(breaks[np.uint64(piece + 1)] - breaks[np.uint64(piece)] - 1)


@helper
def _append(text: Bytes, at: int, pieces: Bytes, breaks: Int64s, piece: int) -> int:
    """Whole lines are copied, so both arrays need one to spare."""
    start, length = breaks[np.uint64(piece)] + 1, _length(breaks, piece)
    store(text, at, load(pieces, start))
    for step in range(LINE_BYTES, length, LINE_BYTES):
        store(text, at + step, load(pieces, start + step))
    return at + length
