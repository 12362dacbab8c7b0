"""Numbers for the distinct runs of bytes in a buffer."""

import secrets

import numpy as np
from numpy.typing import NDArray

from ...gpu_kernels.arrays import Bytes, Int32s, Int64s, Words
from ...gpu_kernels.jit import helper, kernel

Spans = NDArray[np.uint32 | np.uint64]

WORD = 8
_FULL = -1
MIXER = np.uint64(secrets.randbits(64) | 1)  # Nobody can choose items that share a slot.


def room_for_spans(most: int, data: Bytes) -> Spans:
    """An array for the start and the end of each token. Only the part that is used takes memory."""
    return np.empty((most, 2), np.uint32 if len(data) < 2**32 else np.uint64)


def distinct_tokens(data: Bytes, spans: Spans, mark: int) -> tuple[Int32s, bytes]:
    """Each token's code, and the distinct tokens, each followed by `mark`."""
    if not len(spans):  # Numba would take the one word for a contiguous array, and compile again.
        return np.zeros(0, np.int32), b""
    padded = np.concatenate([data, np.zeros(WORD, np.uint8)])
    words = np.ndarray(len(data) + 1, "<u8", padded.data, strides=(1,))
    codes = np.empty(len(spans), np.int32)
    bits = min(16, (2 * len(spans)).bit_length() + 1)
    while True:  # A table that fits the cache is worth a second try for the few that outgrow it.
        table, firsts = np.zeros((2**bits, 2), np.uint64), np.empty(2 ** (bits - 1), np.int64)
        count = _intern(words, spans, MIXER, bits, table, codes, firsts)
        if count != _FULL:
            break
        bits += 3
    tokens = np.empty(len(data) + count, np.uint8)
    size = _gather(data, spans[firsts[:count]], mark, tokens)
    return codes, tokens[:size].tobytes()


@kernel
def _intern(
    words: Words,
    spans: Spans,
    mixer: np.uint64,
    bits: int,
    table: Words,
    codes: Int32s,
    firsts: Int64s,
) -> int:
    """Number the tokens, none of which is empty, in order of appearance.

    `words[at]` is the eight bytes from `at`. A slot of `table` holds a key and a code. A token
    that is shorter than a word is its own key, so only longer ones are compared.
    """
    count = 0
    for token in range(len(spans)):
        start, end = _span(spans, token)
        short, key = end - start < WORD, np.uint64(end - start)
        if short:
            key |= words[np.uint64(start)] << np.uint64(64 - 8 * (end - start))
        else:
            for at in range(start, end, WORD):
                key = mix(key ^ words[np.uint64(min(at, end - WORD))], mixer)
            key |= np.uint64(WORD)
        slot = mix(key, mixer) * mixer >> np.uint64(64 - bits)
        while table[slot, 0]:
            code = table[slot, 1]
            if table[slot, 0] == key and (short or _same(words, spans, firsts[code], start, end)):
                codes[token] = code
                break
            slot = (slot + np.uint64(1)) & np.uint64(len(table) - 1)
        else:
            if count == len(firsts):
                return _FULL
            table[slot, 0], table[slot, 1], codes[token], firsts[count] = key, count, count, token
            count += 1
    return count


@helper
def _span(spans: Spans, token: int) -> tuple[int, int]:
    return int(np.int64(spans[token, 0])), int(np.int64(spans[token, 1]))


@helper
def mix(key: np.uint64, mixer: np.uint64) -> np.uint64:
    key = (key ^ key >> np.uint64(32)) * mixer
    return key ^ key >> np.uint64(32)


@helper
def _same(words: Words, spans: Spans, token: int, start: int, end: int) -> bool:
    other_start, other_end = _span(spans, token)
    shift = other_start - start
    if other_end - end != shift:
        return False
    differences = np.uint64(0)
    for step in range(start, end, WORD):
        at = min(step, end - WORD)
        differences |= words[np.uint64(at)] ^ words[np.uint64(at + shift)]
    return bool(differences == 0)


@kernel
def _gather(data: Bytes, spans: Spans, mark: int, tokens: Bytes) -> int:
    size = 0
    for token in range(len(spans)):
        for at in range(spans[token, 0], spans[token, 1]):
            tokens[size] = data[at]
            size += 1
        tokens[size] = mark
        size += 1
    return size
