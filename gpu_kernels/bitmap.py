"""The vertical bitmap of transactions, and the itemsets whose support is asked of it."""

from typing import NamedTuple

import numpy as np

from .arrays import Int32s, Int64s, Words
from .jit import helper, kernel

WORD = 64  # Transactions in a word.
LINE = 8  # Words that the CPU counts at once.
NO_ITEM = -1


class Bitmap(NamedTuple):
    """Which transactions hold each item.

    Bit `t % 64` of `columns[item, t // 64]` is set if transaction `t` holds the item. The width
    is a whole number of lines, and unused bits are clear.
    """

    columns: Words
    added: int
    """Transactions in the words from here on, a whole number of lines in, count negatively."""
    weights: Int64s | None = None
    """What each bit counts for, if not for one. Their signs take the place of `added`."""


class Extensions(NamedTuple):
    """Itemsets to count, grouped by what they have in common.

    Itemset `j`, for `starts[i] <= j < starts[i + 1]`, is the items of `prefixes[i]` and
    `items[j]`. A short prefix is padded at its end with `NO_ITEM`.
    """

    prefixes: Int32s
    starts: Int64s
    items: Int32s


def combinations(itemsets: Int32s) -> Int32s:
    """Of itemsets that are padded at their ends, those with two items or more."""
    return itemsets[itemsets[:, 1] != NO_ITEM] if itemsets.shape[1] > 1 else itemsets[:0]


@helper
def size_of(itemset: Int32s) -> int:
    """Of an itemset that may be padded at its end."""
    size = 0
    while size < len(itemset) and itemset[np.uint64(size)] != NO_ITEM:
        size += 1
    return size


def words_for(transactions: int) -> int:
    return -(-transactions // WORD)


def whole_lines(words: int) -> int:
    return -(-words // LINE) * LINE


def blank_columns(items: int, words: int) -> Words:
    """Clear columns that start on a cache line, so that no vector load straddles two."""
    width = whole_lines(words)
    return aligned(np.zeros(items * width + LINE, np.uint64)).reshape(items, width)


@kernel
def aligned(words: Words) -> Words:
    """All but a line of them."""
    skip = -np.int64(words.ctypes.data // 8) % LINE
    return words[skip : skip + len(words) - LINE]
