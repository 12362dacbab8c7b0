"""The search on the GPU. The host only starts it, gives it room, and fetches the itemsets."""

from itertools import chain, islice
from typing import Any

import numpy as np

from ..arrays import Int64s, Words
from ..genetic.host import begin, itemsets_in
from ..genetic.state import (
    FOUND,
    SEEN,
    Archive,
    Evolution,
    EvolvedItemsets,
    Guide,
    Offspring,
    Plan,
    Seen,
    has_room,
    is_over,
)
from .counting import SEGMENT, DeviceBitmap
from .generations import RUN, Scratch, evolve, move
from .memory import ARENA, Region, layout_of, upload
from .runtime import THREADS, launch

CHILDREN_PER_LAUNCH = 2**22  # A launch cannot be interrupted, and a display's driver times it out.
GROWTH = 2

_most_seen = 2**16  # By any search so far. The next starts with room for more, and need not stop.


def search_on_device(columns: Words, counts: Int64s, plan: Plan) -> EvolvedItemsets:
    """The twin of `search_on_host`, with the same itemsets in the same order."""
    global _most_seen
    first = begin(columns, counts, plan, 0)
    progress = first.progress
    if is_over(progress, plan):
        return itemsets_in(first.archive, progress[FOUND])

    generations = max(CHILDREN_PER_LAUNCH // plan.population, 1)
    possible = min(plan.items + plan.population * plan.generations, 2 ** min(plan.items, 62))
    with ARENA.job():
        bitmap, scratch = _send_bitmap(columns[: plan.items]), _scratch(plan.population)
        evolution, sent = _send_evolution(first)
        evolution, archive = _with_room(evolution, min(possible, GROWTH * _most_seen), plan)
        while True:
            arguments = bitmap, evolution, plan, scratch
            launch(evolve, _resident_threads(*arguments), *arguments, generations)
            (progress,) = sent.fetch(len(progress))
            _most_seen = max(_most_seen, int(progress[SEEN]))
            if is_over(progress, plan):
                break
            if not has_room(evolution._replace(progress=progress), plan):
                evolution, archive = _with_room(evolution, GROWTH * int(progress[SEEN]), plan)
        found = int(progress[FOUND])
        wheel, chromosomes = archive.fetch(found + 1, found)
    return itemsets_in(Archive(chromosomes, wheel), found)


def _send_bitmap(columns: Words) -> DeviceBitmap:
    (words,) = ARENA.empty(((columns.size + SEGMENT,), np.uint64)).arrays
    upload(words, columns)
    return DeviceBitmap(words, columns.shape[1], columns.shape[1])


def _scratch(population: int) -> Scratch:
    children, runs = ((population,), np.int64), ((-(-population // RUN),), np.int64)
    return Scratch(*ARENA.empty(((population,), np.int32), children, children, runs, runs).arrays)


def _send_evolution(first: Evolution) -> tuple[Evolution, Region]:
    """Also gives the region, which starts with the progress."""
    sent = ARENA.send(first.progress, *first.guide, *first.archive, *first.seen)
    children: Any = first.offspring
    arrays = chain(sent.arrays, ARENA.empty(*map(layout_of, children)).arrays)
    progress = next(arrays)
    parts: Any = [
        kind(*islice(arrays, len(kind._fields))) for kind in (Guide, Archive, Seen, Offspring)
    ]
    return Evolution._make((*parts, progress)), sent


def _with_room(evolution: Evolution, itemsets: int, plan: Plan) -> tuple[Evolution, Region]:
    """For a generation more after so many itemsets are counted. Also gives the archive's region."""
    itemsets = max(itemsets, plan.items)
    rows, width = min(itemsets, plan.budget) + plan.population, evolution.archive[0].shape[1]
    slots = (2 << (itemsets + plan.population - 1).bit_length(),)
    archive = ARENA.empty(((rows + 1,), np.int64), ((rows, width), np.int32))
    seen = ARENA.zeros((slots, np.uint64), (slots, np.int64), (slots, np.int32))
    grown = evolution._replace(archive=Archive(*archive.arrays[::-1]), seen=Seen(*seen.arrays))
    old, new = (evolution.archive, evolution.seen), (grown.archive, grown.seen)
    launch(move, len(evolution.seen.fingerprints), evolution.progress, *old, *new)
    return grown, archive


def _resident_threads(*arguments: Any) -> int:
    """The most threads that run at once, as a barrier of the whole grid needs.

    Only the compiled kernel can tell, and a launch of no generations compiles it.
    """
    if not evolve.overloads:
        launch(evolve, 1, *arguments, 0)
    compiled = evolve.overloads[next(iter(evolve.overloads), None)]
    return THREADS * int(compiled.max_cooperative_grid_blocks(THREADS))
