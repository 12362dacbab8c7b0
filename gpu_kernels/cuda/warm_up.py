"""JIT warm-up: every kernel is compiled and tried once, so that no job waits for the compiler."""

from functools import cache

import numpy as np

from ..bitmap import LINE, WORD, Bitmap, Extensions, blank_columns
from ..genetic.effort import Overrides, plan_search
from .columns import DeviceColumns
from .runtime import SIMULATED, cuda
from .search import search_on_device


@cache
def start_gpu() -> str:
    """Give the GPU's name once it is ready. Raises whatever goes wrong."""
    if not cuda.is_available():
        raise RuntimeError("CUDA finds no device")
    bits, words = blank_columns(2, 1), np.arange(1)
    bits[:, 0] = 1
    pair = Extensions(np.zeros((1, 1), np.int32), np.arange(2), np.ones(1, np.int32))
    for weights in (None, np.ones(LINE * WORD, np.int64)):
        columns = DeviceColumns(Bitmap(bits, LINE, weights))
        columns.count(pair, np.zeros(1, np.int64))
    columns.read(words, bits, 0)
    columns.write(0, words, bits)
    counts = np.ones(2, np.int64)
    plan = plan_search("everything", 1, counts, 1, 3, 0, Overrides(population=2, generations=1))
    search_on_device(bits, counts, plan)
    return "the simulator" if SIMULATED else str(cuda.get_current_device().name)
