"""Numbers for the distinct runs of bytes in a buffer."""

import secrets

import numpy as np

from ...gpu_kernels.arrays import Bytes, Int32s, Int64s, Words
from ...gpu_kernels.jit import helper, kernel

NO_MARK = -1
_FULL = -1
_MIXER = np.uint64(secrets.randbits(64) | 1)  # Nobody can choose items that share a slot.


def distinct_tokens(data: Bytes, spans: Int64s, mark: int) -> tuple[Int32s, bytes, int]:
    """Each token's code; the distinct tokens, each followed by `mark`; and their number."""
    codes, tokens = np.empty(len(spans), np.int32), np.empty(len(data) + len(spans), np.uint8)
    bits = min(16, (2 * len(spans)).bit_length() + 1)
    while True:  # A table that fits the cache is worth a second try for the few that outgrow it.
        table = np.zeros((2**bits, 2), np.uint64)
        count, size = _intern(data, spans, mark, _MIXER, bits, table, codes, tokens)
        if count != _FULL:
            return codes, tokens[:size].tobytes(), count
        bits += 3


@kernel
def _intern(
    data: Bytes,
    spans: Int64s,
    mark: int,
    mixer: np.uint64,
    bits: int,
    table: Words,
    codes: Int32s,
    tokens: Bytes,
) -> tuple[int, int]:
    """Number the tokens `data[spans[t, 0]:spans[t, 1]]` in order of appearance.

    A slot of `table` holds a key and the first token that had it. The key of a
    token under 8 bytes is its length and bytes, so only longer ones are compared.
    """
    count = size = 0
    for token in range(len(spans)):
        start, end = spans[token, 0], spans[token, 1]
        short, key = end - start < 8, np.uint64(end - start)
        for at in range(start, end):
            byte = np.uint64(data[np.uint64(at)])
            key = (
                key << np.uint64(8) | byte if short else (key ^ byte ^ key >> np.uint64(32)) * mixer
            )
        key |= np.uint64(not short) << np.uint64(63)
        mixed = key * mixer
        slot = np.int64((mixed ^ mixed >> np.uint64(32)) * mixer >> np.uint64(64 - bits))
        while table[slot, 0]:
            first = np.int64(table[slot, 1])
            if table[slot, 0] == key and (short or _same(data, spans, first, token)):
                codes[token] = codes[first]
                break
            slot = (slot + 1) & (len(table) - 1)
        else:
            if 2 * count >= len(table):
                return _FULL, 0
            table[slot, 0], table[slot, 1], codes[token] = key, token, count
            count += 1
            for at in range(start, end):
                tokens[size] = data[at]
                size += 1
            if mark != NO_MARK:
                tokens[size] = mark
                size += 1
    return count, size


@helper
def _same(data: Bytes, spans: Int64s, one: np.int64, other: int) -> bool:
    length = spans[one, 1] - spans[one, 0]
    if length != spans[other, 1] - spans[other, 0]:
        return False
    differences = 0
    for at in range(length):
        differences |= data[np.uint64(spans[one, 0] + at)] ^ data[np.uint64(spans[other, 0] + at)]
    return differences == 0
