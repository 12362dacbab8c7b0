"""An arena of device memory that all jobs reuse, and transfers of several arrays as one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import accumulate
from math import prod
from threading import Lock
from typing import Any

import numpy as np
from numba.cuda.cudadrv import driver
from numpy.typing import NDArray

from .runtime import SIMULATED, DeviceArray, cuda

Layout = tuple[tuple[int, ...], Any]  # An array's shape and dtype.

_ALIGNMENT = 256
_REMEMBERED_REGIONS = 64  # Describing its arrays to numba takes longer than a small job.


def upload(target: DeviceArray, source: NDArray[Any]) -> None:
    """Copy to the start of a flat array."""
    if source.size:
        driver.host_to_device(target, np.ascontiguousarray(source).reshape(-1), source.nbytes)


class Region:
    """Device arrays that lie side by side, so that one call clears, fills or fetches them all."""

    def __init__(self, block: DeviceArray, start: int, layouts: Sequence[Layout]) -> None:
        self._layouts, self._offsets = layouts, _offsets(layouts)
        self._bytes = _view(block, start, (self._offsets[-1],), np.uint8)
        self.arrays = [
            _view(block, start + offset, *layout)
            for offset, layout in zip(self._offsets, layouts, strict=False)
        ]

    def clear(self) -> None:
        driver.device_memset(self._bytes, 0, self._offsets[-1])

    def fill(self, sources: Sequence[NDArray[Any]]) -> None:
        packed = np.empty(self._offsets[-1], np.uint8)
        for offset, source in zip(self._offsets, sources, strict=False):
            np.ndarray(source.shape, source.dtype, packed, offset)[...] = source
        upload(self._bytes, packed)

    def fetch(self, *rows: int) -> list[NDArray[Any]]:
        """So many rows of the first array, so many of the second, and so on."""
        layouts = [
            ((length, *shape[1:]), dtype)
            for length, (shape, dtype) in zip(rows, self._layouts, strict=False)
        ]
        packed = np.empty(self._offsets[len(rows) - 1] + _size(*layouts[-1]), np.uint8)
        driver.device_to_host(packed, self._bytes, len(packed))
        return [
            np.ndarray(*layout, packed, offset)
            for offset, layout in zip(self._offsets, layouts, strict=False)
        ]


class Arena:
    """Hands out regions of one block. It allocates only for a job larger than any before."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._size = self._used = 0

    @contextmanager
    def job(self) -> Iterator[None]:
        """Regions last until its end. Jobs take turns, as the GPU would run them anyway."""
        with self._lock:
            cuda.current_context()  # Binds the GPU to this thread.
            self._used = 0
            yield

    def empty(self, *layouts: Layout) -> Region:
        start, end = self._used, self._used + _offsets(layouts)[-1]
        if end > self._size:  # The job's earlier regions keep the old block alive.
            size = end + end // 2
            block = cuda.device_array(size, np.uint8)
            self._region, self._size = lru_cache(_REMEMBERED_REGIONS)(partial(Region, block)), size
        self._used = end
        return self._region(start, layouts)

    def zeros(self, *layouts: Layout) -> Region:
        region = self.empty(*layouts)
        region.clear()
        return region

    def send(self, *arrays: NDArray[Any]) -> Region:
        region = self.empty(*map(layout_of, arrays))
        region.fill(arrays)
        return region


ARENA = Arena()


def layout_of(array: NDArray[Any]) -> Layout:
    return array.shape, array.dtype


def _offsets(layouts: Sequence[Layout]) -> list[int]:
    """Where each array starts, and where the last ends."""
    return [0, *accumulate(-(-_size(*each) // _ALIGNMENT) * _ALIGNMENT for each in layouts)]


def _cells(shape: tuple[int, ...]) -> tuple[int, ...]:
    """An empty array would have a null address, so it gets cells which nothing reads."""
    return shape if all(shape) else tuple(max(length, 1) for length in shape)


def _size(shape: tuple[int, ...], dtype: Any) -> int:
    return prod(_cells(shape)) * int(np.dtype(dtype).itemsize)


def _view(block: DeviceArray, start: int, shape: tuple[int, ...], dtype: Any) -> DeviceArray:
    shape, end = _cells(shape), start + _size(shape, dtype)
    if SIMULATED:
        return block[start:end].view(dtype).reshape(shape)
    # The same, in one step and not in three.
    strides = [prod(shape[axis + 1 :]) * np.dtype(dtype).itemsize for axis in range(len(shape))]
    return type(block)(shape, strides, dtype, gpu_data=block.gpu_data.view(start, end))
