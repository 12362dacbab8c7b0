"""A window's bitmap, behind the few operations that a device has to offer."""

from functools import partial
from threading import Lock
from typing import Protocol

import numpy as np

from ..arrays import Int64s, Words
from ..bitmap import Bitmap, Extensions, blank_columns
from ..jit import kernel
from .counting import count_extensions
from .threads import WORK_OF_A_THREAD, share_out

SEGMENT = 1024  # Words of each column that stay in cache while many itemsets are counted.


class BitmapColumns(Protocol):
    """Made from a `Bitmap`, which it then owns."""

    def write(self, first_item: int, words: Int64s, bits: Words) -> None:
        """Set word `words[w]` of item `first_item + i` to `bits[i, w]`. `bits` may be wider."""

    def read(self, words: Int64s, bits: Words, first_word: int) -> None:
        """Set `bits[i, first_word + w]` to word `words[w]` of item `i`."""

    def count(self, extensions: Extensions, counts: Int64s) -> None:
        """Add the count of each itemset to its place in `counts`."""


class HostColumns:
    """The bitmap in main memory. Large counts are shared among the cores."""

    def __init__(self, bitmap: Bitmap) -> None:
        self._bitmap = bitmap

    def write(self, first_item: int, words: Int64s, bits: Words) -> None:
        _scatter(self._bitmap.columns[first_item:], words, bits)

    def read(self, words: Int64s, bits: Words, first_word: int) -> None:
        bits[:, first_word : first_word + len(words)] = self._bitmap.columns[: len(bits), words]

    def count(self, extensions: Extensions, counts: Int64s) -> None:
        items, width = self._bitmap.columns.shape
        size = int(extensions.starts[-1] - extensions.starts[0])
        if size * width < 2 * WORK_OF_A_THREAD:
            count_extensions(self._bitmap, extensions, counts)
        elif width > 4 * SEGMENT and size > 8 * items and self._bitmap.weights is None:
            job = partial(self._count_segments, extensions, counts, Lock())
            share_out(job, -(-width // SEGMENT), size * SEGMENT)
        else:
            share_out(partial(self._count_part, extensions, counts), size, width)

    def _count_part(self, extensions: Extensions, counts: Int64s, first: int, end: int) -> None:
        starts = np.clip(extensions.starts, *extensions.starts[0] + np.array([first, end]))
        count_extensions(self._bitmap, extensions._replace(starts=starts), counts)

    def _count_segments(
        self, extensions: Extensions, counts: Int64s, lock: Lock, first: int, end: int
    ) -> None:
        """Where each column is read many times, a copy that stays in cache repays its cost."""
        columns, added, _ = self._bitmap
        own = np.zeros(extensions.starts[-1], np.int64)
        for start in range(first * SEGMENT, end * SEGMENT, SEGMENT):
            words = columns[:, start : start + SEGMENT]
            segment = blank_columns(*words.shape)
            segment[:] = words
            count_extensions(Bitmap(segment, max(added - start, 0)), extensions, own)
        with lock:
            counts[: len(own)] += own


@kernel
def _scatter(columns: Words, words: Int64s, bits: Words) -> None:
    for item in range(len(bits)):
        for each in range(len(words)):
            columns[item, np.uint64(words[each])] = bits[item, each]
