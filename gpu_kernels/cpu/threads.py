"""Large jobs on all cores: plain threads over kernels that release the GIL.

Numba's own thread pools are not safe both under `fork` and from several threads at once.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from numba.core import config

CORES: int = config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
WORK_OF_A_THREAD = 2**25  # In words counted: a few milliseconds, beside which waking it is free.


def worth_sharing(work: int) -> bool:
    return CORES > 1 and work >= 2 * WORK_OF_A_THREAD


def share_out(job: Callable[[int, int], None], tasks: int, work_of_a_task: int) -> None:
    """Call `job(first, end)` on runs of tasks that together cover them all."""
    parts = min(CORES, tasks, tasks * work_of_a_task // WORK_OF_A_THREAD)
    if parts < 2:
        job(0, tasks)
        return
    cuts = [tasks * part // parts for part in range(parts + 1)]
    list(_pool(os.getpid()).map(job, cuts[:-1], cuts[1:]))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(CORES, "ebbmine-count")
