"""Making a pattern tree smaller, at a stated cost in accuracy.

Threshold sampling: a path of density d below the level τ survives with chance d/τ, at density τ.
Every itemset's density stays right on average, and Freedman's inequality bounds how far it strays.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import structs

from ...gpu_kernels.arrays import Floats
from ..data.amounts import join_lines_of
from ..data.rows import join_rows
from ..data.vocabulary import Vocabulary
from ..question import Question
from ..store.pattern_tree import NODE_BYTES, PATH_BYTES, TreePane, grow_tree

_DOUBT = 1e-3  # The chance that some listed itemset strays past the bound.
_PANES = 16  # Neighbours are merged up to this share of the size, so that equal paths meet.


def thinning_error(settings: Question, panes: Sequence[TreePane], now: int) -> float:
    """A density by which, with 99.9% confidence, no listed itemset is off."""
    faded = [(pane, settings.fade(now - pane.updated)) for pane in panes if pane.variance]
    variance = sum(pane.variance * factor**2 for pane, factor in faded)
    boost = max((pane.boost * factor for pane, factor in faded), default=0)
    surprise = math.log(2 * settings.max_itemsets / _DOUBT)
    return math.sqrt(2 * variance * surprise) + 2 / 3 * boost * surprise


def merge_small(
    settings: Question, vocabulary: Vocabulary, panes: deque[TreePane], size: int
) -> Iterator[TreePane]:
    """The same paths in fewer panes, for a tree of `size` bytes. Lets go of the old as it goes."""
    run: list[TreePane] = []
    run_memory = 0
    while panes:
        pane = panes.popleft()
        if run and run_memory + pane.memory > max(size // _PANES, 2**14):
            yield _merge(settings, vocabulary, run)
            run, run_memory = [], 0
        run.append(pane)
        run_memory += pane.memory
    if run:
        yield _merge(settings, vocabulary, run)


def sampling_level(settings: Question, panes: Sequence[TreePane], now: int, share: float) -> float:
    """The level, as of `now`, that is expected to leave this share of the paths' bytes."""
    densities = (pane.densities * settings.fade(now - pane.updated) for pane in panes)
    sizes = (np.diff(pane.starts) * NODE_BYTES + PATH_BYTES for pane in panes)
    return _level(densities, sizes, share)


def thin_lines(
    settings: Question, panes: Sequence[TreePane], now: int, share: float, salt: int
) -> list[TreePane]:
    """Sample the baskets' lines as paths are sampled, but by their amounts."""
    valued = [(pane.lines, settings.fade(now - pane.updated)) for pane in panes if pane.lines]
    amounts = [lines.magnitudes * factor for lines, factor in valued]
    level = _level(amounts, (np.diff(lines.starts) + 1 for lines, _ in valued), share)
    random, thinned = np.random.default_rng([settings.seed, salt]), []
    for pane, (lines, _), own in zip(panes, valued, amounts, strict=True):
        kept = np.flatnonzero(random.random(len(own)) * level < own)
        sample = lines.take(kept).times(np.maximum(level / own[kept], 1))
        thinned.append(structs.replace(pane, lines=sample))
    return thinned


def thin(
    settings: Question,
    vocabulary: Vocabulary,
    pane: TreePane,
    level: float,
    now: int,
    salt: int,
) -> TreePane:
    """Sample the paths. `salt` must be new each time, or the same survivors would always win."""
    factor = settings.fade(now - pane.updated)
    paths, densities = pane.paths(), pane.densities * factor
    light = densities < level
    draws = np.random.default_rng([settings.seed, salt]).random(paths.size)
    kept = np.flatnonzero(draws * level < densities)
    boosted = np.maximum(densities[kept], level)
    return TreePane(
        pane.slide,
        pane.size,
        pane.newest,
        *grow_tree(paths.take(kept), boosted, vocabulary),
        updated=now,
        density=pane.density * factor,
        variance=float(pane.variance * factor**2 + (densities * (level - densities))[light].sum()),
        boost=max(pane.boost * factor, level if light.any() else 0.0),
        lines=pane.lines and pane.lines.times(factor),
    )


def _level(weights: Iterable[Floats], sizes: Iterable[Any], share: float) -> float:
    # Bytes by eighth of a halving of weight: the level need not be any finer.
    steps = 8
    floor = -64 * steps
    bytes_at = np.zeros(-2 * floor)
    for some, own in zip(weights, sizes, strict=True):
        bins = np.ceil(np.log2(some.clip(2.0**-64, 2.0**63)) * steps).astype(np.int64) - floor
        bytes_at += np.bincount(bins, own, len(bytes_at))
    levels = 2 ** ((np.arange(len(bytes_at)) + floor) / steps)
    expected = bytes_at.sum() - np.cumsum(bytes_at) + np.cumsum(bytes_at * levels) / levels
    return float(levels[np.argmax(expected <= share * bytes_at.sum())])


def _merge(settings: Question, vocabulary: Vocabulary, panes: Sequence[TreePane]) -> TreePane:
    if len(panes) == 1:
        return panes[0]
    updated = max(pane.updated for pane in panes)
    faded = [(pane, settings.fade(updated - pane.updated)) for pane in panes]
    densities = np.concatenate([pane.densities * factor for pane, factor in faded])
    return TreePane(
        max(pane.slide for pane in panes),
        sum(pane.size for pane in panes),
        max(pane.newest for pane in panes),
        *grow_tree(join_rows([pane.paths() for pane in panes]), densities, vocabulary),
        updated=updated,
        density=sum(pane.density * factor for pane, factor in faded),
        variance=sum(pane.variance * factor**2 for pane, factor in faded),
        boost=max(pane.boost * factor for pane, factor in faded),
        lines=join_lines_of([pane.lines and pane.lines.times(factor) for pane, factor in faded]),
    )
