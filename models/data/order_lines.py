"""Baskets that still show their order lines, so that a condition can choose among those.

`produce` joins lines before any pipeline has asked about them, and marks where each ended.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...gpu_kernels.arrays import Bools
from .conditions import KEPT
from .ragged import cut_after, offsets_of
from .transactions import Transactions

LINE_END = f"{KEPT}/"


def with_line_ends(lines: Transactions) -> Transactions:
    items = np.insert(lines.items, lines.offsets[1:], len(lines.names))
    offsets = lines.offsets + np.arange(len(lines) + 1)
    return replace(lines, names=[*lines.names, LINE_END], offsets=offsets, items=items)


def choose_lines(
    baskets: Transactions, meets: Callable[[Transactions], Bools]
) -> tuple[Transactions, Bools]:
    """The baskets with only the lines that meet the test, and which of them have any left."""
    is_end = np.array([name == LINE_END for name in baskets.names], np.bool_)[baskets.items]
    bounds = cut_after(baskets.offsets, is_end)
    chosen = meets(Transactions(baskets.names, bounds, baskets.items))
    stays = np.repeat(chosen, np.diff(bounds))
    offsets = offsets_of(stays)[baskets.offsets]
    left = replace(baskets, offsets=offsets, items=baskets.items[stays])
    # A row without items has no line, and is judged as a whole.
    return left, (np.diff(offsets) > 0) | ((np.diff(baskets.offsets) == 0) & meets(baskets))
