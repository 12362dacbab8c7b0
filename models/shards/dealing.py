"""Which shard a row goes to. Each shard is a random sample, and the same in every replay."""

import numpy as np
from xxhash import xxh3_64_intdigest

from ...gpu_kernels.arrays import Int64s
from ...gpu_kernels.genetic.splitmix import below, mix
from ...gpu_kernels.jit import kernel
from ..data.transactions import NO_KEY, Transactions


def deal(rows: Transactions, origins: Int64s, shards: int) -> Int64s:
    """A key's versions stay together, and so do a basket's lines. Others go by their origins."""
    hashes = rows.keys
    if rows.ids is not None:
        digests = [xxh3_64_intdigest(name.encode()) if name else NO_KEY for name in rows.id_names]
        hashes = np.array(digests, np.uint64).view(np.int64)[rows.ids]
    return _spread(
        origins if hashes is None else np.where(hashes == NO_KEY, origins, hashes), shards
    )


@kernel
def _spread(hashes: Int64s, shards: int) -> Int64s:
    dealt = np.empty(len(hashes), np.int64)
    for row, each in enumerate(hashes):
        dealt[row] = below(mix(np.uint64(each)), shards)
    return dealt
