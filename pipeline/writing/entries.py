"""A report's lists as JSON. Itemsets are written from arrays, with no Python object for each."""

from itertools import islice, starmap
from typing import NamedTuple

import numpy as np
from msgspec import UNSET

from ...gpu_kernels.arrays import Bools, Bytes, Int32s, Int64s
from ...gpu_kernels.jit import helper, kernel
from ...models.itemsets.listing import Itemsets
from ...models.itemsets.located import LocatedItemsets
from ...models.itemsets.valued import ValuedItemsets
from ...models.rules.listing import Rules
from .json_text import json_lines
from .schema import ItemsetEntry, RuleEntry

JOINTS = b'{"items":[\n],"count":\n,"support":\n},\n'
OPEN, COUNT, SUPPORT, CLOSE, FIRST_NAME = range(5)
COMMA, NEWLINE = b",\n"
MOST_BESIDE_ITEMS = len(JOINTS) + 2 * len("-1.2345678901234567e-308")
ENTRIES_AT_ONCE = 2**14  # As Python objects they take several times the room of their text.


class Entries(NamedTuple):
    """The elements of a JSON array, each followed by a comma: `text[ends[i]:ends[i + 1]]`."""

    text: Bytes
    ends: Int64s


def itemset_entries(itemsets: Itemsets) -> Entries:
    if isinstance(itemsets, ValuedItemsets | LocatedItemsets):
        fields = ([UNSET if it is None else it for it in each] for each in itemsets)
        lines, entries = bytearray(), starmap(ItemsetEntry, fields)
        while some := json_lines(list(islice(entries, ENTRIES_AT_ONCE))):
            lines += some
        return _of_lines(lines)
    # Counts fall, so equal ones are neighbours, and each is turned into text only once.
    counts = itemsets.counts
    fresh = np.ones(len(counts), np.bool_)
    fresh[1:] = counts[1:] != counts[:-1]
    distinct = counts[fresh]
    values = [*itemsets.names, *distinct.tolist(), *(distinct / (itemsets.total or 1)).tolist()]
    pieces = np.frombuffer(JOINTS + json_lines(values), np.uint8)
    first_count = FIRST_NAME + len(itemsets.names)
    runs = itemsets.starts, itemsets.ends, itemsets.items
    return Entries(*_write(pieces, runs, fresh, first_count, len(distinct)))


def rule_entries(rules: Rules) -> Entries:
    lines = bytearray()
    for start in range(0, len(rules), ENTRIES_AT_ONCE):
        some = rules.take(np.arange(start, min(start + ENTRIES_AT_ONCE, len(rules))))
        lines += json_lines(list(map(RuleEntry, *some.fields(UNSET))))
    return _of_lines(lines)


def _of_lines(lines: bytearray) -> Entries:
    text = np.frombuffer(lines, np.uint8)
    ends = np.flatnonzero(text == NEWLINE)
    text[ends] = COMMA
    return Entries(text, np.append(0, ends + 1))


@kernel
def _write(
    pieces: Bytes,
    runs: tuple[Int64s, Int64s, Int32s],
    fresh: Bools,
    first_count: int,
    distinct: int,
) -> tuple[Bytes, Int64s]:
    """`pieces` has a line for each joint, name, distinct count and distinct support, in turn."""
    starts = np.zeros(first_count + 2 * distinct + 1, np.int64)
    line = 0
    for at in range(len(pieces)):
        if pieces[at] == NEWLINE:
            line += 1
            starts[line] = at + 1

    firsts, lasts, items = runs
    size = len(fresh) * MOST_BESIDE_ITEMS
    for itemset in range(len(fresh)):
        for item in items[firsts[itemset] : lasts[itemset]]:
            size += starts[FIRST_NAME + item + 1] - starts[FIRST_NAME + item]
    text, ends = np.empty(size, np.uint8), np.zeros(len(fresh) + 1, np.int64)

    at, count = 0, first_count - 1
    for itemset in range(len(fresh)):
        count += fresh[itemset]
        at = _append(text, at, pieces, starts, OPEN)
        for place in range(firsts[itemset], lasts[itemset]):
            at = _append(text, at, pieces, starts, FIRST_NAME + items[place])
            text[at] = COMMA
            at += 1
        at -= 1
        for piece in (COUNT, count, SUPPORT, count + distinct, CLOSE):
            at = _append(text, at, pieces, starts, piece)
        ends[itemset + 1] = at
    return text, ends


@helper
def _append(text: Bytes, at: int, pieces: Bytes, starts: Int64s, piece: int) -> int:
    start = starts[piece]
    length = int(starts[piece + 1] - start - 1)
    for step in range(length):
        text[np.uint64(at + step)] = pieces[np.uint64(start + step)]
    return at + length
