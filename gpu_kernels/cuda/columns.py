"""A window's bitmap that lives on the GPU."""

import numpy as np

from ..arrays import Int64s, Words
from ..bitmap import NO_ITEM, Bitmap, Extensions
from .counting import SEGMENT, CandidateBatch, count_all
from .runtime import THREADS, DeviceArray, cuda, device_zeros, gpu_kernel, launch, upload


class DeviceColumns:
    """The twin of `HostColumns`, for bitmaps without weights.

    Only a slide's own words and the itemsets to count cross to the device or back.
    """

    def __init__(self, bitmap: Bitmap) -> None:
        self._columns, self._added = upload(bitmap.columns), int(bitmap.added)

    def write(self, first_item: int, words: Int64s, bits: Words) -> None:
        bits = bits[:, : len(words)]
        if bits.size:
            launch(scatter, bits.size, self._columns, int(first_item), upload(words), upload(bits))

    def read(self, words: Int64s, bits: Words, first_word: int) -> None:
        if len(bits) and len(words):
            found = cuda.device_array((len(bits), len(words)), np.uint64)
            launch(gather, found.size, self._columns, upload(words), found)
            bits[:, first_word : first_word + len(words)] = found.copy_to_host()

    def count(self, extensions: Extensions, counts: Int64s) -> None:
        prefixes, starts, items = extensions
        run, size = slice(starts[0], starts[-1]), int(starts[-1] - starts[0])
        segments = -(-self._columns.shape[1] // SEGMENT)
        if not size:
            return
        groups = np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))
        if not prefixes.shape[1]:
            prefixes = np.full((len(prefixes), 1), NO_ITEM, np.int32)
        batch = CandidateBatch(
            upload(prefixes), upload(groups), upload(items[run]), upload(np.arange(size))
        )
        found = device_zeros(size, np.int64)
        launch(count_all, size * segments * THREADS, self._columns, self._added, batch, found)
        counts[run] += found.copy_to_host()


@gpu_kernel
def gather(columns: DeviceArray, words: DeviceArray, bits: DeviceArray) -> None:
    for place in range(cuda.grid(1), bits.size, cuda.gridsize(1)):
        item, each = place // len(words), place % len(words)
        bits[item, each] = columns[item, words[each]]


@gpu_kernel
def scatter(columns: DeviceArray, first_item: int, words: DeviceArray, bits: DeviceArray) -> None:
    for place in range(cuda.grid(1), bits.size, cuda.gridsize(1)):
        item, each = place // len(words), place % len(words)
        columns[first_item + item, words[each]] = bits[item, each]
