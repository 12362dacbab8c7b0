"""What every kernel here shares: how it is compiled and launched."""

import warnings
from collections.abc import Callable
from typing import Any

import numba.cuda
import numpy as np
from numba.core import config

from ..cache import guard_cache

cuda: Any = numba.cuda
DeviceArray = Any

# The simulator runs a Python thread for each thread of a block.
SIMULATED = bool(config.ENABLE_CUDASIM)  # type: ignore[attr-defined]
LANES = 2 if SIMULATED else 32  # Threads in a warp.
THREADS = 4 if SIMULATED else 128  # In a block.
MOST_BLOCKS = 3 if SIMULATED else 2**16  # Every kernel strides over what its grid does not cover.

if not hasattr(np, "row_stack"):  # numba-cuda still looks for it.
    np.row_stack = np.vstack
# A small job is meant to have a small grid.
config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # type: ignore[attr-defined]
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
    """Start a kernel that has work for so many threads. The arguments' types must never vary."""
    kernel[min(-(-threads // THREADS), MOST_BLOCKS), THREADS](*arguments)
    # Finding the types is half of a launch's time. `specialize` would bypass the disk cache.
    kernel._specialized = True
