"""A window's bitmap that lives on the GPU."""

import numpy as np

from ..arrays import Int64s, Words
from ..bitmap import NO_ITEM, WORD, Bitmap, Extensions
from .counting import SEGMENT, CandidateBatch, DeviceBitmap, count_all, tiling, weigh_all
from .memory import ARENA, upload
from .runtime import LANES, DeviceArray, cuda, gpu_kernel, launch


class DeviceColumns:
    """The twin of `HostColumns`. Only a slide's own words and the itemsets to count are sent.

    The weights stay the caller's array. It may change those of the words that it has written,
    until its next count.
    """

    def __init__(self, bitmap: Bitmap) -> None:
        columns, added, self._weights = bitmap
        width = columns.shape[1]
        words = cuda.device_array(columns.size + SEGMENT, np.uint64)
        upload(words, columns)
        self._unsent = np.ones(width, np.bool_)  # The words whose weights may have changed.
        if self._weights is not None:
            added, self._sent_weights = width, cuda.device_array(width * WORD + 1, np.int64)
        self._bitmap = DeviceBitmap(words, width, min(int(added), width))

    def write(self, first_item: int, words: Int64s, bits: Words) -> None:
        bits = bits[:, : len(words)]
        if self._weights is not None:
            self._unsent[words] = True
        if bits.size:
            with ARENA.job():
                sent = ARENA.send(np.asarray(words, np.int64), bits).arrays
                launch(scatter, bits.size, self._bitmap, int(first_item), *sent)

    def read(self, words: Int64s, bits: Words, first_word: int) -> None:
        if len(bits) and len(words):
            with ARENA.job():
                sent = ARENA.send(np.asarray(words, np.int64))
                found = ARENA.empty(((len(bits), len(words)), np.uint64))
                launch(gather, len(bits) * len(words), self._bitmap, *sent.arrays, *found.arrays)
                bits[:, first_word : first_word + len(words)] = found.fetch(len(bits))[0]

    def count(self, extensions: Extensions, counts: Int64s) -> None:
        prefixes, starts, items = extensions
        run, size = slice(starts[0], starts[-1]), int(starts[-1] - starts[0])
        _, _, jobs = tiling(self._bitmap.width, self._bitmap.added, size)
        if not jobs:
            return
        groups = np.arange(len(starts) - 1, dtype=np.int32).repeat(starts[1:] - starts[:-1])
        if not prefixes.shape[1]:
            prefixes = np.full((len(prefixes), 1), NO_ITEM, np.int32)
        arrays = (np.asarray(each, np.int32) for each in (prefixes, groups, items[run]))
        with ARENA.job():
            batch = CandidateBatch(*ARENA.send(*arrays).arrays)
            found = ARENA.zeros(((size,), np.int64))
            if self._weights is None:
                launch(count_all, jobs * LANES, self._bitmap, batch, *found.arrays)
            else:
                weights = self._send_weights(self._weights)
                launch(weigh_all, jobs * LANES, self._bitmap, weights, batch, *found.arrays)
            counts[run] += found.fetch(size)[0]

    def _send_weights(self, weights: Int64s) -> DeviceArray:
        """In one transfer, from the first word that was written to the last."""
        if len(words := self._unsent.nonzero()[0]):
            span = slice(int(words[0]) * WORD, int(words[-1] + 1) * WORD)
            upload(self._sent_weights[span], weights[span])
            self._unsent[:] = False
        return self._sent_weights


@gpu_kernel
def gather(bitmap: DeviceBitmap, words: DeviceArray, bits: DeviceArray) -> None:
    for place in range(cuda.grid(1), bits.size, cuda.gridsize(1)):
        item, each = place // len(words), place % len(words)
        bits[item, each] = bitmap.words[item * bitmap.width + words[each]]


@gpu_kernel
def scatter(bitmap: DeviceBitmap, first_item: int, words: DeviceArray, bits: DeviceArray) -> None:
    for place in range(cuda.grid(1), bits.size, cuda.gridsize(1)):
        item, each = place // len(words), place % len(words)
        bitmap.words[(first_item + item) * bitmap.width + words[each]] = bits[item, each]
