"""Holding a miner within `max-memory`."""

import math

import numpy as np

from ..errors import MemoryBudgetError
from ..windows.fading import FadingStream
from .groups import Groups

_TREE_SHARE = 0.4  # The rest is for the search's tables, rows not yet sealed, and thinning itself.
_THINNED_SHARE = 0.3


def state_memory(groups: Groups) -> int:
    """Bytes that cannot be made again from others."""
    blocks = sum(stream.memory for stream in groups.streams.values())
    return blocks + groups.context.vocabulary.memory


def cache_memory(groups: Groups) -> int:
    return sum(stream.cache_memory for stream in groups.streams.values())


def hold_budget(groups: Groups) -> None:
    """Thin trees and drop caches as needed, or raise. All rows have just been sealed.

    Whether trees are thinned depends on the stream alone: sizes are reckoned, never measured, and
    names count only while a block holds them.
    """
    budget, vocabulary = groups.context.settings.max_memory, groups.context.vocabulary
    trees = [stream for stream in groups.streams.values() if isinstance(stream, FadingStream)]
    limit = _TREE_SHARE * budget if trees else budget
    memory = state_memory(groups)
    if memory > limit:
        memory += vocabulary.memory_of(groups.used_ids()) - vocabulary.memory
    if trees and memory > limit:
        _shrink_largest(trees, _THINNED_SHARE * budget / memory)
        memory = state_memory(groups) - vocabulary.memory + vocabulary.memory_of(groups.used_ids())
    if memory > budget:
        raise MemoryBudgetError(_too_large(groups, memory))

    spare = budget - memory
    for stream in sorted(groups.streams.values(), key=lambda stream: stream.cache_memory):
        spare -= stream.cache_memory
        if spare < 0:
            stream.drop_cache()
    groups.context.kept = cache_memory(groups)


def _shrink_largest(trees: list[FadingStream], factor: float) -> None:
    """Cap the trees at the one size that leaves `factor` of their sum."""
    sizes = np.array([tree.memory for tree in trees])
    rising = np.sort(sizes)
    caps = (factor * sizes.sum() - (np.cumsum(rising) - rising)) / np.arange(len(sizes), 0, -1)
    cap = int(caps.max())
    for tree, size in zip(trees, sizes, strict=True):
        if size > cap:
            tree.shrink(cap)


def _too_large(groups: Groups, memory: int) -> str:
    settings, step = groups.context.settings, groups.context.step
    streams = groups.streams.values()
    start = f"max-memory is {settings.max_memory.human_readable()}, and"
    if any(isinstance(stream, FadingStream) for stream in streams):
        return (
            f"{start} the trees of {len(streams):,} groups need {_size(memory)} even when thinned. "
            "Raise max-memory, or spread the groups over more partitions."
        )
    if not settings.window:
        return (
            f"{start} the input so far needs {_size(memory)} as one window. "
            "Raise max-memory, or give a window or a half-life."
        )
    pieces = [piece for stream in streams for piece in stream.pieces]
    if step.timed:
        start_time = min(piece.slide for piece in pieces) * step.length
        filled = (max(piece.newest for piece in pieces) - start_time + 1) / settings.window.length
    else:
        filled = sum(piece.size for piece in pieces) / (settings.window.length * len(streams))
    needed = memory / min(filled, 1) * (1 + 1 / groups.context.slides)
    return (
        f"{start} a window of {settings.window} needs about {_size(needed)} on this stream. "
        "Raise max-memory, or shorten the window."
    )


def _size(memory: float) -> str:
    return f"{math.ceil(memory / 2**20):,}MiB".replace(",", "")
