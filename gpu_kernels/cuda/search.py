"""The search on the GPU. The host only starts it, gives it room, and fetches the itemsets."""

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
    Plan,
    Seen,
    has_room,
    is_over,
)
from .counting import CandidateBatch
from .generations import RUN, Sums, evolve, move
from .runtime import THREADS, cuda, device_zeros, launch, upload

GENERATIONS_PER_LAUNCH = 256  # A launch cannot be interrupted, and a display's driver times it out.
GROWTH = 4


def search_on_device(columns: Words, counts: Int64s, plan: Plan) -> EvolvedItemsets:
    """The twin of `search_on_host`, with the same itemsets in the same order."""
    first = begin(columns, counts, plan, 0)
    progress = first.progress
    if is_over(progress, plan):
        return itemsets_in(first.archive, progress[FOUND])

    bits, evolution = upload(columns), _uploaded(first)
    population, runs = plan.population, -(-plan.population // RUN)
    batch = CandidateBatch(
        evolution.offspring.chromosomes,
        evolution.offspring.claims,
        cuda.device_array(population, np.int32),
        cuda.device_array(population, np.int64),
    )
    sums = Sums(*(cuda.device_array(length, np.int64) for length in (population, runs, runs)))
    blocks = _resident_blocks(bits, evolution, plan, batch, sums)
    while not is_over(progress, plan):
        if not has_room(evolution._replace(progress=progress), plan):
            evolution = _with_room(evolution, progress, population)
        evolve[blocks, THREADS](bits, evolution, plan, batch, sums, GENERATIONS_PER_LAUNCH)
        progress = evolution.progress.copy_to_host()

    found = int(progress[FOUND])
    chromosomes: Any = evolution.archive.chromosomes
    wheel: Any = evolution.archive.wheel
    archive = Archive(chromosomes[:found].copy_to_host(), wheel[: found + 1].copy_to_host())
    return itemsets_in(archive, found)


def _uploaded(state: Any) -> Any:
    return type(state)(*map(_uploaded, state)) if isinstance(state, tuple) else upload(state)


def _resident_blocks(*arguments: object) -> int:
    """The most blocks that run at once, as a barrier of the whole grid needs.

    Only the compiled kernel can tell, and a launch of no generations compiles it.
    """
    if not evolve.overloads:
        evolve[1, THREADS](*arguments, 0)
    compiled = evolve.overloads[next(iter(evolve.overloads), None)]
    return int(compiled.max_cooperative_grid_blocks(THREADS))


def _with_room(evolution: Evolution, progress: Int64s, population: int) -> Evolution:
    itemsets = GROWTH * int(progress[FOUND] + population)
    slots = 2 << (GROWTH * int(progress[SEEN] + population) - 1).bit_length()
    width = evolution.archive.chromosomes.shape[1]
    grown = evolution._replace(
        archive=Archive(
            cuda.device_array((itemsets, width), np.int32),
            cuda.device_array(itemsets + 1, np.int64),
        ),
        seen=Seen(*(device_zeros(slots, dtype) for dtype in (np.uint64, np.int64, np.int32))),
    )
    launch(move, len(evolution.seen.fingerprints), evolution, grown)
    return grown
