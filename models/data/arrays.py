"""Arrays that grow."""

from typing import Any

import numpy as np


def padded(array: Any, length: int, filler: object = 0) -> Any:
    """A copy with at least this length. `np.pad` takes ten times as long on a short one."""
    return np.concatenate((array, np.full(max(length - len(array), 0), filler, array.dtype)))
