"""Intersection and popcount of tidset bitmaps, a cache line at a time."""

from typing import Any

import numpy as np

from ..arrays import Int32s, Words
from ..bitmap import LINE, size_of
from ..jit import helper
from ..lines import load, ones, popcounts, store, total, zeros


@helper
def intersect(columns: Words, itemset: Int32s, into: Words, at: int) -> None:
    """Write the tidset of a padded itemset to `into`, from the word `at`."""
    width, size = columns.shape[1], size_of(itemset)
    for word in range(0, width, LINE):
        store(into, at + word, _common(columns, itemset, size, word))


@helper
def support(columns: Words, itemset: Int32s, start: int, end: int) -> int:
    """Of a padded itemset, in the words from `start` up to `end`."""
    size, counts = size_of(itemset), zeros()
    for word in range(start, end, LINE):
        counts = counts + popcounts(_common(columns, itemset, size, word))
    count: int = total(counts)
    return count


@helper
def overlap(one: Words, one_at: int, other: Words, other_at: int, start: int, end: int) -> Any:
    """A line whose total is what two tidsets, which begin at those words, share in some words."""
    counts = zeros()
    for word in range(start, end, LINE):
        counts = counts + popcounts(load(one, one_at + word) & load(other, other_at + word))
    return counts


@helper
def _common(columns: Words, itemset: Int32s, size: int, word: int) -> Any:
    line = ones()
    for place in range(size):
        line = line & load(columns, itemset[np.uint64(place)] * columns.shape[1] + word)
    return line
