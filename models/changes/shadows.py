"""A shadow is a change that is only another's effect, such as that of a subset or a rival value."""

import numpy as np

from ...gpu_kernels.arrays import Floats, Int64s, Words
from ...gpu_kernels.jit import kernel
from .bitmap_slice import BitmapSlice, count_by_period
from .contrast import divergence, sides
from .shift import Shift, Sides


class KnownChanges:
    """The changes that may cast shadows, with their tidsets in the bitmap."""

    def __init__(self, tidsets: Words, counts: Int64s, parts: Floats) -> None:
        self.tidsets, self.counts = tidsets, counts
        self._parts = parts
        """Of each one's transactions, the part in excess, if it is a rise that is under way."""

    def add(self, tidset: Words, counts: Int64s) -> None:
        self.tidsets = np.concatenate((self.tidsets, tidset[None]))
        self.counts = np.concatenate((self.counts, counts[None]))
        self._parts = np.append(self._parts, 0)

    def least_left(self, bitmap: BitmapSlice, tidset: Words, shift: Shift, seen: Sides) -> float:
        """The least part of a shift's evidence that remains without one known change."""
        span = min(shift.span, max(len(bitmap.sizes) - 1, 1))
        level = (float(seen.old), float(seen.old_size)) if shift.building else (0.0, 0.0)
        known = self.tidsets, self.counts, self._parts
        return _least_left(known, tidset, bitmap.starts, bitmap.sizes, span, level, shift.recurring)


@kernel
def _least_left(
    known: tuple[Words, Int64s, Floats],
    tidset: Words,
    starts: Int64s,
    sizes: Int64s,
    span: int,
    level: tuple[float, float],
    recurring: bool,
) -> float:
    """A change that is at least half as strong is left out on both sides. Against an older
    `level`, a rise that is under way has its excess left out.
    """
    tidsets, counts, parts = known
    shared, least = np.empty(len(sizes), np.int64), 1.0
    count_by_period(starts, tidset, tidset, shared)
    new, new_size, old, old_size = sides(shared, sizes, span)
    near, far = (
        divergence(new, new_size, old, old_size),
        divergence(new, new_size, level[0], level[1]),
    )
    for each in range(len(parts)):
        count_by_period(starts, tidset, tidsets[each], shared)
        new_shared, _, old_shared, _ = sides(shared, sizes, span)
        new_own, _, old_own, _ = sides(counts[each], sizes, span)
        if recurring and new_shared + old_shared == new_own + old_own == new + old:
            continue  # It is the earlier change itself.
        if near and abs(divergence(new_own, new_size, old_own, old_size)) >= abs(near) / 2:
            rest = new - new_shared, new_size - new_own, old - old_shared, old_size - old_own
            least = min(least, divergence(rest[0], rest[1], rest[2], rest[3]) / near)
        if far and parts[each]:
            kept, kept_size = new - parts[each] * new_shared, new_size - parts[each] * new_own
            least = min(least, divergence(kept, kept_size, level[0], level[1]) / far)
    return least
