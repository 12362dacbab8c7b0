"""Support counting on the GPU, with or without weights, for windows and for fitness alike."""

from typing import Any, NamedTuple

import numpy as np

from ..bitmap import NO_ITEM, WORD
from ..jit import helper
from ..lines import lowest_bit, popcount
from .runtime import LANES, SIMULATED, DeviceArray, cuda, gpu_helper, gpu_kernel

DEPTH = 8  # Words that a thread keeps in registers.
SEGMENT = LANES * DEPTH
MOST_TILE = 32
FEWEST_JOBS = 4 if SIMULATED else 2**14  # Tiles shrink to make so many, so that no warp is idle.
SUMMED_LANES = 1 if SIMULATED else LANES  # The simulator has no shuffles.
_SHUFFLES = SUMMED_LANES.bit_length() - 1


class DeviceBitmap(NamedTuple):
    """A `Bitmap`'s columns, end to end. A segment of padding lets loads run past a column's end."""

    words: DeviceArray
    width: int
    added: int


class CandidateBatch(NamedTuple):
    """Itemset `i` is the items of `prefixes[groups[i]]` and `items[i]`."""

    prefixes: DeviceArray
    groups: DeviceArray
    items: DeviceArray


@helper
def tiling(width: int, added: int, size: int) -> tuple[int, int, int]:
    """Itemsets in a tile, tiles, and jobs. No segment has words on both sides of `added`."""
    segments = (added + SEGMENT - 1) // SEGMENT + (width - added + SEGMENT - 1) // SEGMENT
    tile = min(max(size * segments // FEWEST_JOBS, 1), MOST_TILE)
    tiles = (size + tile - 1) // tile
    return tile, tiles, tiles * segments


@gpu_helper
def count_batch(
    bitmap: DeviceBitmap,
    weights: DeviceArray | None,
    batch: CandidateBatch,
    size: int,
    counts: DeviceArray,
    places: DeviceArray | None,
) -> None:
    """Add the counts of the first `size` itemsets, in order or else at `places`.

    Every thread of the grid calls this. A warp's job is a tile of itemsets in one segment of the
    transactions. The warps of a block share a segment, which stays in their processor's cache.
    """
    cover = cuda.local.array(DEPTH, np.uint64)  # The transactions that hold the prefix.
    words, width, added = bitmap
    tile, tiles, jobs = tiling(width, added, size)
    lane, positive = cuda.threadIdx.x % LANES, (added + SEGMENT - 1) // SEGMENT

    for job in range(cuda.grid(1) // LANES, jobs, cuda.gridsize(1) // LANES):
        segment, first, group = job // tiles, job % tiles * tile, -1
        start, end, sign = segment * SEGMENT + lane, added, 1
        if segment >= positive:
            start, end, sign = added + (segment - positive) * SEGMENT + lane, width, -1

        for each in range(np.uint64(first), np.uint64(min(first + tile, size))):
            if batch.groups[each] != group:
                group = batch.groups[each]
                for step in range(DEPTH):
                    cover[step] = ~np.uint64(0) if start + step * LANES < end else np.uint64(0)
                for place in range(batch.prefixes.shape[1]):
                    item = batch.prefixes[np.uint32(group), place]
                    if item == NO_ITEM:
                        break
                    for step in range(DEPTH):
                        cover[step] &= words[np.uint64(item * width + start + step * LANES)]

            column, tally = batch.items[each] * width + start, 0
            for step in range(DEPTH):
                bits = cover[step] & words[np.uint64(column + step * LANES)]
                if weights is None:
                    tally += popcount(bits)
                else:
                    tally += _weigh(bits, weights, (start + step * LANES) * WORD)
            if weights is None:
                total = sign * _warp_sum(tally, np.int32)
            else:
                total = _warp_sum(tally, np.int64)
            if total and lane % SUMMED_LANES == 0:
                cuda.atomic.add(counts, np.int64(each) if places is None else places[each], total)


@helper
def _weigh(bits: np.uint64, weights: DeviceArray, first: int) -> int:
    weight = 0
    while bits:
        weight += weights[np.uint64(first + lowest_bit(bits))]
        bits &= bits - np.uint64(1)
    return weight


@gpu_helper
def _warp_sum(value: int, dtype: Any) -> int:
    for shuffle in range(_SHUFFLES):
        value += cuda.shfl_xor_sync(-1, dtype(value), 1 << shuffle)
    return np.int64(dtype(value))  # type: ignore[return-value]


@gpu_kernel
def count_all(bitmap: DeviceBitmap, batch: CandidateBatch, counts: DeviceArray) -> None:
    count_batch(bitmap, None, batch, len(counts), counts, None)


@gpu_kernel
def weigh_all(
    bitmap: DeviceBitmap, weights: DeviceArray, batch: CandidateBatch, counts: DeviceArray
) -> None:
    count_batch(bitmap, weights, batch, len(counts), counts, None)
