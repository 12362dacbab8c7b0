"""A column store's encodings: bit packing, deltas and dictionaries, all of them compressed."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow
from numpy.typing import NDArray

from ...gpu_kernels.arrays import Int64s

_ZSTD = pyarrow.Codec("zstd", 1)
_WIDTHS = 1, 2, 4, 8, 16, 32, 64


class Compressed(msgspec.Struct, array_like=True):
    length: int
    data: memoryview

    @classmethod
    def of(cls, plain: memoryview) -> Self:
        return cls(plain.nbytes, memoryview(_ZSTD.compress(plain.cast("B"), asbytes=True)))

    def plain(self) -> memoryview:
        return memoryview(_ZSTD.decompress(self.data, self.length))


class Counts(msgspec.Struct, array_like=True):
    """Numbers from zero up, bit-packed.

    With fewer than 8 bits each, they are cut into equal runs, and each run has some bits of every
    byte. So a whole run is unpacked with one shift.
    """

    size: int
    bits: int
    packed: Compressed

    @classmethod
    def of(cls, numbers: NDArray[Any]) -> Self:
        bits = next(each for each in _WIDTHS if not int(numbers.max(initial=0)) >> each)
        packed = numbers.astype(f"<u{max(bits // 8, 1)}")
        if bits < 8:
            runs = np.pad(packed, (0, -len(packed) % 64)).view(np.uint64).reshape(8 // bits, -1)
            packed = np.bitwise_or.reduce(runs << _shifts(bits))
        return cls(len(numbers), bits, Compressed.of(packed.data))

    def read(self) -> NDArray[Any]:
        if self.bits >= 8:
            return np.frombuffer(self.packed.plain(), f"<u{self.bits // 8}")
        runs = np.frombuffer(self.packed.plain(), np.uint64) >> _shifts(self.bits)
        runs &= np.uint64(0x0101010101010101 * (2**self.bits - 1))
        return runs.view(np.uint8).ravel()[: self.size]


class Deltas(msgspec.Struct, array_like=True):
    """Any numbers, as the steps between them. Sums wrap around as the steps did."""

    first: int
    least: int
    steps: Counts

    @classmethod
    def of(cls, numbers: Int64s) -> Self:
        steps = np.diff(numbers, prepend=numbers[0])
        least = int(steps.min())
        return cls(int(numbers[0]), least, Counts.of((steps - least).view(np.uint64)))

    def read(self) -> Int64s:
        numbers: Int64s = self.steps.read().astype(np.int64)
        numbers += self.least
        numbers[0] = self.first
        return np.cumsum(numbers, out=numbers)


class Dictionary(msgspec.Struct, array_like=True):
    """Texts, as the distinct ones and each one's place among them."""

    distinct: Compressed
    codes: Counts
    counts: Counts
    """How often each comes."""

    @classmethod
    def of(cls, names: Sequence[str], codes: NDArray[Any]) -> Self:
        counts = np.bincount(codes, minlength=len(names))
        return cls(_compressed(names), Counts.of(codes), Counts.of(counts))

    def renamed(self, names: Sequence[str]) -> Self:
        return msgspec.structs.replace(self, distinct=_compressed(names))

    def names(self) -> list[str]:
        return msgspec.msgpack.decode(self.distinct.plain(), type=list[str])


def _compressed(names: Sequence[str]) -> Compressed:
    return Compressed.of(memoryview(msgspec.msgpack.encode(names)))


def _shifts(bits: int) -> NDArray[np.uint64]:
    return np.arange(0, 8, bits, dtype=np.uint64)[:, None]
