"""A window's bitmap, behind the few operations that a device has to offer."""

from typing import Protocol

import numpy as np

from .arrays import Int64s, Words
from .bitmap import Bitmap, Extensions
from .counting import count_extensions
from .jit import kernel
from .threads import share_out, worth_sharing


class Columns(Protocol):
    """Made from a `Bitmap`, which it then owns."""

    def write(self, first_item: int, words: Int64s, bits: Words) -> None:
        """Set word `words[w]` of item `first_item + i` to `bits[i, w]`. `bits` may be wider."""

    def count(self, extensions: Extensions, counts: Int64s) -> None:
        """Add the count of each wanted itemset to its place in `counts`."""


class HostColumns:
    """The bitmap in main memory. Large counts are shared among the cores."""

    def __init__(self, bitmap: Bitmap) -> None:
        self._bitmap = bitmap

    def write(self, first_item: int, words: Int64s, bits: Words) -> None:
        _scatter(self._bitmap.columns[first_item:], words, bits)

    def count(self, extensions: Extensions, counts: Int64s) -> None:
        prefixes, starts, items, wanted = extensions
        width = self._bitmap.columns.shape[1]
        if not worth_sharing(len(items) * width):
            count_extensions(self._bitmap, extensions, counts)
            return

        def count_part(first: int, end: int) -> None:
            part = Extensions(prefixes, np.clip(starts, places[first], places[end]), items, wanted)
            count_extensions(self._bitmap, part, counts)

        places = np.append(np.flatnonzero(wanted), len(items))
        share_out(count_part, len(places) - 1, width)


@kernel
def _scatter(columns: Words, words: Int64s, bits: Words) -> None:
    for item in range(len(bits)):
        for each in range(len(words)):
            columns[item, np.uint64(words[each])] = bits[item, each]
