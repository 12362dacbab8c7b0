"""Which shard a row goes to. Each shard is a random sample, and the same in every replay."""

import numpy as np
from xxhash import xxh3_64_intdigest

from ...gpu_kernels.arrays import Int64s
from ...gpu_kernels.genetic.splitmix import below, mix
from ...gpu_kernels.jit import kernel
from ..data.transactions import NO_KEY, Transactions


def deal(rows: Transactions, origins: Int64s, shards: int) -> Int64s:
    """A key's versions stay together, and so do a basket's lines. Others go by their origins."""
    marks = rows.keys
    if rows.ids is not None:
        digests = [xxh3_64_intdigest(name.encode()) if name else NO_KEY for name in rows.id_names]
        marks = np.array(digests, np.uint64).view(np.int64)[rows.ids]
    return _spread(origins if marks is None else np.where(marks == NO_KEY, origins, marks), shards)


@kernel
def _spread(marks: Int64s, shards: int) -> Int64s:
    homes = np.empty(len(marks), np.int64)
    for row, mark in enumerate(marks):
        homes[row] = below(mix(np.uint64(mark)), shards)
    return homes
