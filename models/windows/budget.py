"""Holding a miner within `max-memory`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import MemoryBudgetError
from ..index.caches import Caches
from ..store.panes import PANE_BYTES
from ..store.store import GROUP_BYTES, Store
from .fading import FadingWindow
from .window import Window

_TREE_SHARE = 0.4  # The rest is for the search's tables, rows not yet sealed, and thinning itself.
_THINNED_SHARE = 0.3
_KEY_SHARE = 0.5
_LEAST_GROUP_BYTES = GROUP_BYTES + PANE_BYTES


def hold_budget(store: Store, windows: Sequence[Window[Any, Any]], caches: Caches) -> None:
    """Thin trees and drop caches as needed, or raise. All rows have just been sealed.

    Whether trees are thinned depends on the stream alone: sizes are reckoned, never measured, and
    names count only while a pane holds them.
    """
    window = max(windows, key=lambda each: each.settings.slides)
    budget = window.settings.max_memory
    if isinstance(window, FadingWindow) and store.keys.memory > _KEY_SHARE * budget:
        # These rows may now be replaced unnoticed, so they go into the error at once.
        for group, versions in store.keys.shrink(_THINNED_SHARE * budget).items():
            window.take_back(store.of(group), versions)
    memory = store.memory
    # What no thinning can free is left out of the trees' share.
    fixed = max(store.groups - 1, 0) * (GROUP_BYTES + 2 * PANE_BYTES) + store.keys.memory
    fades = isinstance(window, FadingWindow) and fixed < budget
    limit = fixed + _TREE_SHARE * (budget - fixed) if fades else budget
    if memory > limit:
        memory = _in_use(store)
    if memory > limit and fades and isinstance(window, FadingWindow):
        _shrink_largest(store, window, (fixed + _THINNED_SHARE * (budget - fixed)) / memory)
        memory = _in_use(store)
    if memory > budget:
        raise MemoryBudgetError(_too_large(store, window, memory))
    caches.fit(budget - memory)


def too_many_groups(groups: int, budget: int) -> bool:
    return groups * _LEAST_GROUP_BYTES > budget


def refuse_too_many_groups(store: Store, budget: int, taken: int) -> None:
    """New groups take far more room than their rows, so they are counted after every batch."""
    if too_many_groups(groups := store.groups, budget):
        error = MemoryBudgetError(_too_many(groups, budget, groups * _LEAST_GROUP_BYTES))
        error.taken = taken
        raise error


def _too_many(groups: int, budget: int, memory: int) -> str:
    return (
        f"max-memory is {_size(budget)}, and {groups:,} groups need {_size(memory)} so far, "
        "however few transactions each has. Group by a field with fewer values, raise max-memory, "
        "or spread the groups over more partitions."
    )


def _in_use(store: Store) -> int:
    return store.memory - store.vocabulary.memory + store.vocabulary.memory_of(store.used_ids())


def _shrink_largest(store: Store, window: FadingWindow, factor: float) -> None:
    """Cap the trees at the one size that leaves `factor` of their sum."""
    sizes = np.array([series.memory for series in store.series.values()])
    rising = np.sort(sizes)
    caps = (factor * sizes.sum() - (np.cumsum(rising) - rising)) / np.arange(len(sizes), 0, -1)
    cap = int(caps.max())
    for series, size in zip(store.series.values(), sizes, strict=True):
        if size > cap:
            window.shrink(series, cap)


def _too_large(store: Store, window: Window[Any, Any], memory: int) -> str:
    settings, step, groups = window.settings, window.slides, store.series.values()
    start = f"max-memory is {settings.max_memory.human_readable()}, and"
    upkeep = sum(GROUP_BYTES + PANE_BYTES * len(series.panes) for series in groups)
    if len(groups) > settings.slides and 2 * upkeep > memory:
        return _too_many(len(groups), settings.max_memory, memory)
    if isinstance(window, FadingWindow):
        return (
            f"{start} the trees of {len(groups):,} groups need {_size(memory)} even when thinned. "
            "Raise max-memory, or spread the groups over more partitions."
        )
    if not settings.window:
        return (
            f"{start} the input so far needs {_size(memory)} as one window. "
            "Raise max-memory, or give a window or a half-life."
        )
    panes = [pane for series in groups for pane in series.panes]
    if step.timed:
        start_time = step.start(min(pane.slide for pane in panes))
        filled = (max(pane.newest for pane in panes) - start_time + 1) / settings.window.length
    else:
        filled = sum(pane.size for pane in panes) / (settings.window.length * len(groups))
    needed = memory / min(filled, 1) * (1 + 1 / settings.slides)
    return (
        f"{start} a window of {settings.window} needs about {_size(needed)} on this stream. "
        "Raise max-memory, or shorten the window."
    )


def _size(memory: float) -> str:
    return f"{math.ceil(memory / 2**20):,}MiB".replace(",", "")
