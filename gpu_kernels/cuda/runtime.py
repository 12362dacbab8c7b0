"""What every kernel here shares: how it is compiled and launched, and how arrays reach it."""

import warnings
from collections.abc import Callable
from typing import Any

import numba.cuda
import numpy as np
from numba.core import config
from numpy.typing import NDArray

from ..cache import guard_cache

cuda: Any = numba.cuda
DeviceArray = Any

# The simulator runs a Python thread for each thread of a block.
SIMULATED = bool(config.ENABLE_CUDASIM)  # type: ignore[attr-defined]
THREADS = 4 if SIMULATED else 256
MOST_BLOCKS = 3 if SIMULATED else 4096  # Every kernel strides over what its grid does not cover.

if not hasattr(np, "row_stack"):  # numba-cuda still looks for it.
    np.row_stack = np.vstack
warnings.filterwarnings("ignore", ".*Grid size .* under-utilization")
if SIMULATED:  # The generator's arithmetic wraps around, which only uncompiled numpy remarks on.
    warnings.filterwarnings("ignore", "overflow encountered", module=".*gpu_kernels")


def gpu_kernel(function: Callable[..., None]) -> Any:
    """Without link-time optimisation, so that the PTX which the tests check is what runs."""
    if SIMULATED:
        return cuda.jit(function)
    return guard_cache(cuda.jit(cache=True, lto=False)(function))


def gpu_helper(function: Callable[..., Any]) -> Any:
    """For code that names `cuda`. What both devices run is a `jit.helper`."""
    return cuda.jit(device=True)(function)


def launch(kernel: Any, threads: int, *arguments: object) -> None:
    """Start a kernel that has work for so many threads."""
    kernel[min(-(-threads // THREADS), MOST_BLOCKS), THREADS](*arguments)


def upload(array: NDArray[Any]) -> DeviceArray:
    """An empty array would have a null address, so it gets one cell, which nothing reads."""
    if not array.size:
        array = np.zeros([max(length, 1) for length in array.shape], array.dtype)
    return cuda.to_device(np.ascontiguousarray(array))


def device_zeros(length: int, dtype: type[np.generic]) -> DeviceArray:
    array = cuda.device_array(length, dtype)
    launch(clear, length, array)
    return array


@gpu_kernel
def clear(array: DeviceArray) -> None:
    for place in range(cuda.grid(1), len(array), cuda.gridsize(1)):
        array[place] = 0


def try_gpu() -> str:
    """Compile and run a small kernel, and give the GPU's name. Raises whatever goes wrong."""
    if not cuda.is_available():
        raise RuntimeError("CUDA finds no device")
    device_zeros(1, np.int64).copy_to_host()
    return "the simulator" if SIMULATED else str(cuda.get_current_device().name)
