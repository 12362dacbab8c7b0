"""Many generations in one launch: the grid meets at a barrier after each step."""

from typing import NamedTuple

import numpy as np

from ..genetic.admission import admit, close_generation, fitness
from ..genetic.breeding import breed
from ..genetic.state import CLAIMED, FOUND, NO_SLOT, Evolution, Plan, has_room, is_over
from .counting import CandidateBatch, count_batch
from .runtime import THREADS, DeviceArray, cuda, gpu_helper, gpu_kernel

RUN = THREADS // 2  # Children in one piece of the prefix sum.


class Sums(NamedTuple):
    """The two levels of the prefix sum that places a generation's itemsets."""

    fitness: DeviceArray
    """Of each child."""
    itemsets: DeviceArray
    """Of each run."""
    weights: DeviceArray
    """Of each run."""


@gpu_kernel
def evolve(
    columns: DeviceArray,
    evolution: Evolution,
    plan: Plan,
    batch: CandidateBatch,
    sums: Sums,
    most: int,
) -> None:
    """Run at most so many generations, while there is room. `batch` lists the offspring's claims.

    All threads leave the loop together, since what decides that changes only in the last step.
    """
    grid, progress = cuda.cg.this_grid(), evolution.progress
    thread, threads = cuda.grid(1), cuda.gridsize(1)
    for _ in range(most):
        if is_over(progress, plan) or not has_room(evolution, plan):
            break
        found = progress[FOUND]
        for index in range(thread, plan.population, threads):
            breed(evolution, plan, index)
        grid.sync()

        for index in range(thread, plan.population, threads):
            _claim(evolution, batch, index)
        for run in range(thread, len(sums.itemsets), threads):
            sums.itemsets[run] = sums.weights[run] = 0
        grid.sync()

        count_batch(columns, columns.shape[1], batch, progress[CLAIMED], evolution.seen.counts)
        grid.sync()

        for index in range(thread, plan.population, threads):
            count = sums.fitness[index] = fitness(evolution, plan, index)
            if count:
                cuda.atomic.add(sums.itemsets, index // RUN, 1)
                cuda.atomic.add(sums.weights, index // RUN, count)
        grid.sync()

        for index in range(thread, plan.population, threads):
            if sums.fitness[index]:
                itemsets, weight = _before(sums, index)
                weight += evolution.archive.wheel[found]
                admit(evolution, plan, index, index + 1, found + itemsets, weight)
        if thread == threads - 1:
            close_generation(evolution, plan, found + _before(sums, plan.population)[0])
        grid.sync()


@gpu_kernel
def move(old: Evolution, new: Evolution) -> None:
    """Copy the archive and the seen itemsets into larger arrays."""
    thread, threads = cuda.grid(1), cuda.gridsize(1)
    found, width = old.progress[FOUND], old.archive.chromosomes.shape[1]
    for place in range(thread, found * width, threads):
        row, gene = place // width, place % width
        new.archive.chromosomes[row, gene] = old.archive.chromosomes[row, gene]
    for place in range(thread, found + 1, threads):
        new.archive.wheel[place] = old.archive.wheel[place]
    for place in range(thread, len(old.seen.fingerprints), threads):
        fingerprint = old.seen.fingerprints[place]
        if fingerprint:
            home = np.int64(fingerprint & np.uint64(len(new.seen.fingerprints) - 1))
            slot, _ = _take_slot(new.seen.fingerprints, home, fingerprint)
            new.seen.counts[slot] = old.seen.counts[place]


@gpu_helper
def _take_slot(fingerprints: DeviceArray, slot: int, fingerprint: np.uint64) -> tuple[int, bool]:
    """Probe from `slot` on. Gives the fingerprint's slot, and whether this thread put it there."""
    before = cuda.atomic.cas(fingerprints, slot, np.uint64(0), fingerprint)
    while before and before != fingerprint:
        slot = (slot + 1) & (len(fingerprints) - 1)
        before = cuda.atomic.cas(fingerprints, slot, np.uint64(0), fingerprint)
    return slot, not before


@gpu_helper
def _claim(evolution: Evolution, batch: CandidateBatch, index: int) -> None:
    _, _, seen, offspring, progress = evolution
    if offspring.slots[index] != NO_SLOT:
        slot, first = _take_slot(
            seen.fingerprints, offspring.slots[index], offspring.fingerprints[index]
        )
        offspring.slots[index] = slot
        cuda.atomic.max(seen.owners, slot, index)
        if first:
            claim = cuda.atomic.add(progress, CLAIMED, 1)
            batch.groups[claim], batch.places[claim] = index, slot
            batch.items[claim] = offspring.chromosomes[index, 0]


@gpu_helper
def _before(sums: Sums, index: int) -> tuple[int, int]:
    """How many itemsets come before this child, and the sum of their counts."""
    itemsets = weight = 0
    for run in range(index // RUN):
        itemsets += sums.itemsets[run]
        weight += sums.weights[run]
    for earlier in range(index // RUN * RUN, index):
        itemsets += 1 if sums.fitness[earlier] else 0
        weight += sums.fitness[earlier]
    return itemsets, weight
