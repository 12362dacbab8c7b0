"""Holding a miner within `max-memory`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import MemoryBudgetError
from ..index.caches import Caches
from ..store.panes import PANE_BYTES
from ..store.spill import bundle_bytes
from ..store.store import GROUP_BYTES, Store
from .fading import FadingWindow
from .window import Window

_ROW_SHARE, _LEAST_ROW_SHARE = 0.5, 0.125  # The rest is for the index and the analyses.
_ALWAYS_ALLOWED = 2**25  # For what cannot be spilled. It is little beside the process itself.
_LEAST_CACHES = 2**24  # Where each that is dropped costs passes over the disk.
_TREE_SHARE = 0.4  # The rest is for the search's tables, rows not yet sealed, and thinning itself.
_THINNED_SHARE = 0.3
_KEY_SHARE = 0.5
_LEAST_GROUP_BYTES = GROUP_BYTES + PANE_BYTES


def hold_budget(store: Store, windows: Sequence[Window[Any, Any]], caches: Caches) -> None:
    """Spill panes or thin trees, and drop caches, as needed. All rows have just been sealed.

    Whether trees are thinned depends on the stream alone: sizes are reckoned, never measured, and
    names count only while a pane holds them.
    """
    window = windows[0]
    budget = window.settings.max_memory
    if isinstance(window, FadingWindow):
        memory = _thin(store, window, budget)
    else:
        memory = spill_to_fit(store, budget, caches.memory)
        if memory > (limit := max(budget, _ALWAYS_ALLOWED)) and (memory := _in_use(store)) > limit:
            raise MemoryBudgetError(_cannot_spill(store, budget, memory))
    caches.fit(max(budget - memory, _LEAST_CACHES if store.disk.size else 0))


def spill_to_fit(store: Store, budget: int, cached: int = 0) -> int:
    """Leave rows their share of the budget, or what the rest leaves. Gives the memory after it."""
    if (memory := store.memory) > min(_ROW_SHARE * budget, budget - cached):
        spare = budget - cached - store.vocabulary.memory - store.upkeep
        rows = max(min(_ROW_SHARE * budget, spare), _LEAST_ROW_SHARE * budget)
        store.spill(int(rows), bundle_bytes(budget))
        memory = store.memory
    return memory


def _thin(store: Store, window: FadingWindow, budget: int) -> int:
    """Gives the memory that is then in use."""
    if store.keys.memory > _KEY_SHARE * budget:
        # These rows may now be replaced unnoticed, so they go into the error at once.
        for group, versions in store.keys.shrink(_THINNED_SHARE * budget).items():
            window.take_back(store.of(group), versions)
    memory = store.memory
    # What no thinning can free is left out of the trees' share.
    fixed = max(store.groups - 1, 0) * (GROUP_BYTES + 2 * PANE_BYTES) + store.keys.memory
    limit = fixed + _TREE_SHARE * (budget - fixed) if fixed < budget else budget
    if memory > limit:
        memory = _in_use(store)
    if memory > limit and fixed < budget:
        _shrink_largest(store, window, (fixed + _THINNED_SHARE * (budget - fixed)) / memory)
        memory = _in_use(store)
    if memory > budget:
        raise MemoryBudgetError(_cannot_thin(store, budget, memory))
    return memory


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


def _cannot_thin(store: Store, budget: int, memory: int) -> str:
    if len(store.series) > 1 and 2 * (store.upkeep - store.keys.memory) > memory:
        return _too_many(len(store.series), budget, memory)
    return (
        f"max-memory is {_size(budget)}, and the trees of {len(store.series):,} groups need "
        f"{_size(memory)} even when thinned. Raise max-memory, or spread the groups over more "
        "partitions."
    )


def _cannot_spill(store: Store, budget: int, memory: int) -> str:
    """Names the largest of the things that stay in memory."""
    names, keys = store.vocabulary, store.keys
    causes = {
        f"the names of {len(names):,} items. Leave out ids with exclude or fields": names.memory,
        f"{len(keys):,} keys of key-field. Shorten the window": keys.memory,
        f"the slides of {len(store.series):,} groups. Lengthen the slide, or have fewer groups": (
            store.upkeep - keys.memory
        ),
    }
    return (
        f"max-memory is {_size(budget)}, and {_size(memory)} so far must stay in memory, mostly "
        f"for {max(causes, key=causes.__getitem__)}, or raise max-memory."
    )


def _size(memory: float) -> str:
    return f"{math.ceil(memory / 2**20):,}MiB".replace(",", "")
