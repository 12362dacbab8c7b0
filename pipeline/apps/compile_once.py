"""Workers that share a cache compile each kernel once between them, and load it once it is there.

Each has a lock for itself, so two workers still compile different kernels side by side.
"""

import fcntl
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

PATIENCE = 60  # Seconds. Whoever holds a lock for longer may be frozen.


def compile_in_turns() -> None:
    """Numba's events come after it has looked in the cache, so its method has to be wrapped."""
    load_or_compile = CPUDispatcher.compile

    def in_turn(kernel: Any, signature: Any) -> Any:
        with global_compiler_lock, ExitStack() as stack:
            if folder := kernel.stats.cache_path:
                name = f"{kernel.__module__}.{kernel.__name__}.lock"
                with suppress(OSError):  # Without the lock, work is only done twice.
                    _lock(stack.enter_context(Path(folder, name).open("w")))
            return load_or_compile(kernel, signature)

    CPUDispatcher.compile = in_turn  # type: ignore[assignment]


def _lock(file: IO[str]) -> None:
    """It ends when the file is closed, or with the process."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return
        time.sleep(0.02)
