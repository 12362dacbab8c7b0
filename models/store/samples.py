"""An even sample of more rows than the searches for candidates and changes can hold."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ...gpu_kernels.primitives import GOLDEN
from ..data.rows import Rows, join_rows
from .panes import ROWS, SubWindow

_FEWEST_ITEMS, _BYTES_PER_ITEM = 2**22, 256  # Of `max-memory`: eight periods are held, twice over.


def sample_of(
    panes: Sequence[SubWindow], budget: int, read: Callable[[SubWindow], Rows] = ROWS
) -> Rows:
    return even_sample(map(read, panes), sum([it.length for it in panes]), budget)


def even_sample(parts: Iterable[Rows], items: int, budget: int) -> Rows:
    """All the rows if they have few items. Else a Weyl sequence picks, which favours no rhythm."""
    if items <= (most := max(budget // _BYTES_PER_ITEM, _FEWEST_ITEMS)):
        return join_rows([*parts])
    taken, seen = [], 0
    for rows in parts:
        turns = np.arange(seen, seen := seen + rows.size, dtype=np.uint64) * GOLDEN
        taken.append(rows.take(np.flatnonzero(turns < np.uint64(2**64 * most // items))))
    return join_rows(taken)
