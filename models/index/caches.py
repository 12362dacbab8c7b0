"""Everything that a miner keeps from report to report and could make again, under one budget."""

from collections.abc import Hashable
from typing import Protocol

from ...gpu_kernels.arrays import Bools


class Cached(Protocol):
    @property
    def memory(self) -> int: ...

    def mark_used(self, used: Bools) -> None:
        """Mark the ids that must keep their names even when no pane holds them."""


Cache = dict[str, Cached]


class Caches:
    """A cache for each owner, such as one group of one view. Any may be dropped at any moment."""

    def __init__(self) -> None:
        self.memory = 0
        self._kept: dict[Hashable, tuple[Hashable, Cache, int]] = {}

    def take(self, owner: Hashable, version: Hashable = None) -> Cache:
        """The owner's cache, or an empty one if that was kept under another version."""
        kept_under, cache, memory = self._kept.pop(owner, (None, {}, 0))
        self.memory -= memory
        return cache if kept_under == version else {}

    def keep(self, owner: Hashable, version: Hashable, cache: Cache) -> None:
        if cache:
            memory = sum([each.memory for each in cache.values()])
            self._kept[owner] = version, cache, memory
            self.memory += memory

    def fit(self, spare: int) -> None:
        """Drop the largest until the rest take no more than this."""
        for owner in sorted(self._kept, key=lambda owner: -self._kept[owner][2]):
            if self.memory > spare:
                self.take(owner)

    def mark_used(self, used: Bools) -> None:
        for _, cache, _ in self._kept.values():
            for each in cache.values():
                each.mark_used(used)
