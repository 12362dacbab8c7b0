"""Linear probing and Shell's sort, which compile far sooner than numba's own dict and sort."""

from typing import Any

import numpy as np

from .arrays import Words
from .jit import helper

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, for Fibonacci hashing.
KEYED = np.dtype([("key", "i4")])
"""To sort 32-bit integers, view them as records of this type."""


@helper
def find_slot(keys: Words, key: np.uint64) -> int:
    """Where a well-mixed key is in a table of 2ⁿ slots, or else the zero slot where it belongs."""
    last = len(keys) - 1
    slot = np.int64(key & np.uint64(last))
    while keys[slot] != key and keys[slot]:
        slot = (slot + 1) & last
    return slot  # type: ignore[return-value]


@helper
def shell_sort(records: Any, start: int, end: int, sign: int) -> None:
    """Sort a run of records by their field `key` times `sign`. The place at `end` is free."""
    gap, spare = 1, np.uint64(end)
    while 9 * gap < end - start:
        gap = 3 * gap + 1
    while gap:
        for each in range(start + gap, end):
            records[spare], at = records[np.uint64(each)], each
            key = sign * records[spare].key
            while at - gap >= start and sign * records[np.uint64(at - gap)].key > key:
                records[np.uint64(at)] = records[np.uint64(at - gap)]
                at -= gap
            records[np.uint64(at)] = records[spare]
        gap //= 3
