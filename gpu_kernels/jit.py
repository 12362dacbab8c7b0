"""The decorators under which all CPU code is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from .cache import guard_cache

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk.

    The GIL is released, or a long call would expire a Kafka consumer's session.
    """
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    return cast(Function, guard_cache(compiled))


def helper(function: Function) -> Function:
    """Make a function that allocates nothing callable from kernels, on either device.

    Without `_nrt=False` each call counts references to every array that it is given.
    """
    return register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function)
