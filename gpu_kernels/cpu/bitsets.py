"""Sets of up to 128 items as one value in compiled code."""

import operator
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from ..arrays import Words
from ..bitmap import WORD
from ..jit import helper
from ..lines import popcount

BITS = 2 * WORD
FIELD = "u8", 2
"""The type of a record's field that has one, for `read` and `write`."""


class Bitset(NamedTuple):
    low: np.uint64
    high: np.uint64

    def __and__(self, other: "Bitset") -> "Bitset":
        return Bitset(self.low & other.low, self.high & other.high)

    def __or__(self, other: "Bitset") -> "Bitset":
        return Bitset(self.low | other.low, self.high | other.high)

    def __xor__(self, other: "Bitset") -> "Bitset":
        return Bitset(self.low ^ other.low, self.high ^ other.high)

    def __invert__(self) -> "Bitset":
        return Bitset(~self.low, ~self.high)


def _define(operation: Any) -> None:
    method = getattr(Bitset, f"__{operation.__name__.strip('_')}__")

    def choose(first: Any, *_: Any) -> Any:
        return method if getattr(first, "instance_class", None) is Bitset else None

    overload(operation, strict=False, jit_options={"forceinline": True})(choose)


for _operation in operator.and_, operator.or_, operator.xor, operator.invert:
    _define(_operation)


@helper
def read(words: Words) -> Bitset:
    return Bitset(words[0], words[1])


@helper
def write(words: Words, bitset: Bitset) -> None:
    words[0], words[1] = bitset


@helper
def has_any(bitset: Bitset) -> bool:
    return bool(bitset.low | bitset.high)


@helper
def members(bitset: Bitset) -> int:
    return popcount(bitset.low) + popcount(bitset.high)


@helper
def full_if(condition: bool) -> Bitset:
    """All items or none, to choose with where a branch would be hard to predict."""
    word = np.uint64(-np.int64(condition))
    return Bitset(word, word)


@helper
def lowest(bitset: Bitset) -> Bitset:
    low, high = bitset
    return Bitset(low & -low, np.uint64(0) if low else high & -high)


@helper
def bit_at(words: Words, bit: int) -> int:
    word: int = np.int64(words[np.uint64(bit >> 6)])  # type: ignore[assignment]
    return word >> (bit & WORD - 1) & 1
