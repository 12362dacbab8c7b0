"""Support counting on the GPU, for verification, completion and the search's fitness alike."""

from typing import NamedTuple

import numpy as np

from ..bitmap import NO_ITEM
from ..lines import popcount
from .runtime import THREADS, DeviceArray, cuda, gpu_helper, gpu_kernel

DEPTH = 8  # Words that a thread keeps in registers.
SEGMENT = THREADS * DEPTH
MOST_TILE = min(32, THREADS)
JOBS_PER_BLOCK = 4  # Tiles shrink until there are this many, so that no block stands idle.


class CandidateBatch(NamedTuple):
    """Itemset `i` is `prefixes[groups[i]]` and `items[i]`, and is counted at `places[i]`."""

    prefixes: DeviceArray
    groups: DeviceArray
    items: DeviceArray
    places: DeviceArray


@gpu_helper
def count_batch(
    columns: DeviceArray, added: int, batch: CandidateBatch, size: int, counts: DeviceArray
) -> None:
    """Add the counts of the batch's first `size` itemsets. Every thread of the grid calls this.

    A block's job is a tile of itemsets in one segment of the transactions. Neighbouring threads
    read neighbouring words, and blocks that run together share a segment, which stays in cache.
    The block sums in shared memory, and adds to `counts` once for each itemset.
    """
    tallies = cuda.shared.array(MOST_TILE, np.int32)
    covers = cuda.local.array(DEPTH, np.uint64)
    thread, width = cuda.threadIdx.x, columns.shape[1]
    segments = (width + SEGMENT - 1) // SEGMENT
    tile = min(max(size * segments // (JOBS_PER_BLOCK * cuda.gridDim.x), 1), MOST_TILE)
    tiles = (size + tile - 1) // tile

    for job in range(cuda.blockIdx.x, tiles * segments, cuda.gridDim.x):
        start = job // tiles * SEGMENT + thread
        first = job % tiles * tile
        end = min(first + tile, size)
        if thread < MOST_TILE:
            tallies[thread] = 0
        cuda.syncthreads()

        for each in range(first, end):
            group = batch.groups[each]
            if each == first or group != batch.groups[each - 1]:
                for step in range(DEPTH):
                    covers[step] = ~np.uint64(0) if start + step * THREADS < width else np.uint64(0)
                for place in range(batch.prefixes.shape[1]):
                    item = batch.prefixes[group, place]
                    if item == NO_ITEM:
                        break
                    for step in range(DEPTH):
                        if covers[step]:
                            covers[step] &= columns[
                                np.uint32(item), np.uint64(start + step * THREADS)
                            ]
            item, tally = batch.items[each], 0
            for step in range(DEPTH):
                word = start + step * THREADS
                if covers[step]:
                    count = popcount(covers[step] & columns[np.uint32(item), np.uint64(word)])
                    tally += count if word < added else -count
            if tally:
                cuda.atomic.add(tallies, each - first, tally)
        cuda.syncthreads()

        # The thread that reads a tally is the one that clears it, so no barrier is needed between.
        if first + thread < end and tallies[thread]:
            cuda.atomic.add(counts, batch.places[first + thread], tallies[thread])
    cuda.syncthreads()  # Plain numba's simulator unbinds `cuda` here once any thread returns.


@gpu_kernel
def count_all(columns: DeviceArray, added: int, batch: CandidateBatch, counts: DeviceArray) -> None:
    count_batch(columns, added, batch, len(batch.items), counts)
