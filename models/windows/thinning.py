"""Making a pattern tree smaller, at a stated cost in accuracy.

Threshold sampling: a path of density d below the level τ survives with chance d/τ, at density τ.
Every itemset's density stays right on average, and Freedman's inequality bounds how far it strays.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from ..data.rows import join_rows
from .pattern_tree import NODE_BYTES, PATH_BYTES, TreePart, grow_tree
from .stream import Context

_DOUBT = 1e-3  # The chance that some listed itemset strays past the bound.
_PARTS = 16  # Neighbours are merged up to this share of the size, so that equal paths meet.


def fade(context: Context, ticks: int) -> float:
    """What a density is multiplied by in so many ticks."""
    return 2 ** (-ticks * context.settings.halvings_per_tick)


def thinning_error(context: Context, parts: Sequence[TreePart], now: int) -> float:
    """A density by which, with 99.9% confidence, no listed itemset is off."""
    faded = [(part, fade(context, now - part.updated)) for part in parts if part.variance]
    variance = sum(part.variance * factor**2 for part, factor in faded)
    boost = max((part.boost * factor for part, factor in faded), default=0)
    surprise = math.log(2 * context.settings.max_itemsets / _DOUBT)
    return math.sqrt(2 * variance * surprise) + 2 / 3 * boost * surprise


def merge_small(context: Context, parts: deque[TreePart], size: int) -> Iterator[TreePart]:
    """The same paths in fewer parts, for a tree of `size` bytes. Lets go of the old as it goes."""
    run: list[TreePart] = []
    run_memory = 0
    while parts:
        part = parts.popleft()
        if run and run_memory + part.memory > max(size // _PARTS, 2**14):
            yield _merge(context, run)
            run, run_memory = [], 0
        run.append(part)
        run_memory += part.memory
    if run:
        yield _merge(context, run)


def sampling_level(context: Context, parts: Sequence[TreePart], now: int, share: float) -> float:
    """The level, as of `now`, that is expected to leave this share of the paths' bytes."""
    # Bytes by eighth of a halving of density: the level need not be any finer.
    steps = 8
    floor = -64 * steps
    bytes_at = np.zeros(-2 * floor)
    for part in parts:
        densities = np.maximum(part.densities * fade(context, now - part.updated), 2.0**-64)
        bins = np.ceil(np.log2(densities) * steps).astype(np.int64) - floor
        own = np.diff(part.starts) * NODE_BYTES + PATH_BYTES
        bytes_at += np.bincount(bins, own, len(bytes_at))
    levels = 2 ** ((np.arange(len(bytes_at)) + floor) / steps)
    expected = bytes_at.sum() - np.cumsum(bytes_at) + np.cumsum(bytes_at * levels) / levels
    return float(levels[np.argmax(expected <= share * bytes_at.sum())])


def thin(context: Context, part: TreePart, level: float, now: int, salt: int) -> TreePart:
    """Sample the paths. `salt` must be new each time, or the same survivors would always win."""
    factor = fade(context, now - part.updated)
    paths, densities = part.paths(), part.densities * factor
    light = densities < level
    draws = np.random.default_rng([context.settings.seed, salt]).random(paths.size)
    kept = np.flatnonzero(draws * level < densities)
    boosted = np.maximum(densities[kept], level)
    return TreePart(
        part.slide,
        part.size,
        part.newest,
        *grow_tree(paths.take(kept), boosted, context.vocabulary),
        updated=now,
        density=part.density * factor,
        variance=float(part.variance * factor**2 + (densities * (level - densities))[light].sum()),
        boost=max(part.boost * factor, level if light.any() else 0.0),
    )


def _merge(context: Context, parts: Sequence[TreePart]) -> TreePart:
    if len(parts) == 1:
        return parts[0]
    updated = max(part.updated for part in parts)
    faded = [(part, fade(context, updated - part.updated)) for part in parts]
    densities = np.concatenate([part.densities * factor for part, factor in faded])
    return TreePart(
        max(part.slide for part in parts),
        sum(part.size for part in parts),
        max(part.newest for part in parts),
        *grow_tree(join_rows([part.paths() for part in parts]), densities, context.vocabulary),
        updated=updated,
        density=sum(part.density * factor for part, factor in faded),
        variance=sum(part.variance * factor**2 for part, factor in faded),
        boost=max(part.boost * factor for part, factor in faded),
    )
