"""Many generations in one launch: the grid meets at a barrier after each step."""

from typing import NamedTuple

import numpy as np

from ..genetic.admission import admit, close_generation, fitness
from ..genetic.breeding import breed
from ..genetic.state import (
    CLAIMED,
    FOUND,
    NO_SLOT,
    Archive,
    Evolution,
    Plan,
    Seen,
    has_room,
    is_over,
)
from .counting import CandidateBatch, DeviceBitmap, count_batch
from .runtime import THREADS, DeviceArray, cuda, gpu_helper, gpu_kernel

RUN = THREADS  # Children in one piece of the prefix sum that places them in the archive.


class Scratch(NamedTuple):
    """What the steps of a generation pass on to each other."""

    first_genes: DeviceArray
    """Of each claim."""
    slots: DeviceArray
    """Of each claim."""
    fitness: DeviceArray
    """Of each child."""
    admitted: DeviceArray
    """How many children of each run."""
    weights: DeviceArray
    """The fitness of each run."""


@gpu_kernel
def evolve(
    bitmap: DeviceBitmap, evolution: Evolution, plan: Plan, scratch: Scratch, most: int
) -> None:
    """Run at most so many generations, while there is room.

    All threads leave the loop together, since what decides that changes only in the last step.
    """
    grid, progress, offspring = cuda.cg.this_grid(), evolution.progress, evolution.offspring
    thread, threads = cuda.grid(1), cuda.gridsize(1)
    claims = CandidateBatch(offspring.chromosomes, offspring.claims, scratch.first_genes)
    # No two children take the same path, so the fewer share a warp, the sooner it is done.
    apart = max(threads // plan.population, 1)
    first_child = plan.population if thread % apart else thread // apart
    for _ in range(most):
        if is_over(progress, plan) or not has_room(evolution, plan):
            break
        found = progress[FOUND]
        for index in range(first_child, plan.population, threads):
            breed(evolution, plan, index)
        grid.sync()

        for index in range(thread, plan.population, threads):
            _claim(evolution, scratch, index)
        for run in range(thread, len(scratch.admitted), threads):
            scratch.admitted[run] = scratch.weights[run] = 0
        grid.sync()

        count_batch(bitmap, None, claims, progress[CLAIMED], evolution.seen.counts, scratch.slots)
        grid.sync()

        for index in range(thread, plan.population, threads):
            count = scratch.fitness[index] = fitness(evolution, plan, index)
            if count:
                cuda.atomic.add(scratch.admitted, index // RUN, 1)
                cuda.atomic.add(scratch.weights, index // RUN, count)
        grid.sync()

        for index in range(thread, plan.population, threads):
            if scratch.fitness[index]:
                admitted, weight = _before(scratch, index)
                weight += evolution.archive.wheel[found]
                admit(evolution, plan, index, index + 1, found + admitted, weight)
        if thread == threads - 1:
            close_generation(evolution, plan, found + _before(scratch, plan.population)[0])
        grid.sync()


@gpu_kernel
def move(
    progress: DeviceArray, archive: Archive, seen: Seen, new_archive: Archive, new_seen: Seen
) -> None:
    """Copy the archive and the seen itemsets into larger arrays."""
    thread, threads = cuda.grid(1), cuda.gridsize(1)
    found, width = progress[FOUND], archive.chromosomes.shape[1]
    for place in range(thread, found * width, threads):
        row, gene = place // width, place % width
        new_archive.chromosomes[row, gene] = archive.chromosomes[row, gene]
    for place in range(thread, found + 1, threads):
        new_archive.wheel[place] = archive.wheel[place]
    for place in range(thread, len(seen.fingerprints), threads):
        fingerprint = seen.fingerprints[place]
        if fingerprint:
            home = np.int64(fingerprint & np.uint64(len(new_seen.fingerprints) - 1))
            slot, _ = _take_slot(new_seen.fingerprints, home, fingerprint)
            new_seen.counts[slot] = seen.counts[place]


@gpu_helper
def _take_slot(fingerprints: DeviceArray, slot: int, fingerprint: np.uint64) -> tuple[int, bool]:
    """Probe from `slot` on. Gives the fingerprint's slot, and whether this thread put it there."""
    before = cuda.atomic.cas(fingerprints, slot, np.uint64(0), fingerprint)
    while before and before != fingerprint:
        slot = (slot + 1) & (len(fingerprints) - 1)
        before = cuda.atomic.cas(fingerprints, slot, np.uint64(0), fingerprint)
    return slot, not before


@gpu_helper
def _claim(evolution: Evolution, scratch: Scratch, index: int) -> None:
    _, _, seen, offspring, progress = evolution
    if offspring.slots[index] != NO_SLOT:
        slot, first = _take_slot(
            seen.fingerprints, offspring.slots[index], offspring.fingerprints[index]
        )
        offspring.slots[index] = slot
        cuda.atomic.max(seen.owners, slot, index)
        if first:
            claim = cuda.atomic.add(progress, CLAIMED, 1)
            offspring.claims[claim], scratch.slots[claim] = index, slot
            scratch.first_genes[claim] = offspring.chromosomes[index, 0]


@gpu_helper
def _before(scratch: Scratch, index: int) -> tuple[int, int]:
    """How many are admitted before this child, and the sum of their counts."""
    admitted = weight = 0
    for run in range(index // RUN):
        admitted += scratch.admitted[run]
        weight += scratch.weights[run]
    for earlier in range(index // RUN * RUN, index):
        admitted += 1 if scratch.fitness[earlier] else 0
        weight += scratch.fitness[earlier]
    return admitted, weight
