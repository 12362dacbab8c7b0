"""A window's bitmap that lives on the GPU."""

import numpy as np

from ..arrays import Int64s, Words
from ..bitmap import NO_ITEM, Bitmap, Extensions
from .counting import SEGMENT, Batch, count_all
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
        chosen = np.arange(starts[0], starts[-1])
        segments = -(-self._columns.shape[1] // SEGMENT)
        if not len(chosen):
            return
        groups = np.searchsorted(starts, chosen, "right").astype(np.int32) - 1
        if not prefixes.shape[1]:
            prefixes = np.full((len(prefixes), 1), NO_ITEM, np.int32)
        parts = upload(prefixes), upload(groups), upload(items[chosen])
        batch = Batch(*parts, upload(np.arange(len(chosen))))
        found = device_zeros(len(chosen), np.int64)
        launch(
            count_all, len(chosen) * segments * THREADS, self._columns, self._added, batch, found
        )
        counts[chosen] += found.copy_to_host()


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
