"""The first step of a generation: one child from the archive."""

import numpy as np

from ..arrays import Int32s, Int64s
from ..bitmap import NO_ITEM, size_of
from ..jit import helper
from ..primitives import find_slot
from .chromosomes import cross, flip, holds, zobrist_key
from .guide import NO_ROW, random_gene, row_holding, surprising_gene
from .splitmix import below, happens, split
from .state import FOUND, GENERATION, NO_SLOT, Evolution, Plan, Seen

MOST_MUTATIONS = 16
NEW, FREQUENT, RARE = range(3)
_MOTHER, _MATES, _FATHER, _CUT, _MUTATES, _ROW, _GENE = range(7)


@helper
def breed(evolution: Evolution, plan: Plan, index: int) -> None:
    """Write the child, and if it needs a count, the slot from which to look for a place.

    A child that is known to be rare gives way to a copy of its mother. One that has been counted
    already mutates, again and again, until it is new.
    """
    guide, archive, seen, offspring, progress = evolution
    random_state = split(split(np.uint64(plan.seed), progress[GENERATION]), index)
    child = offspring.chromosomes[index]
    mother = archive.chromosomes[
        roulette(archive.wheel, progress[FOUND], split(random_state, _MOTHER))
    ]

    size, fingerprint, status, row = 0, np.uint64(0), RARE, NO_ROW
    if happens(split(random_state, _MATES), plan.crossover):
        father = archive.chromosomes[
            roulette(archive.wheel, progress[FOUND], split(random_state, _FATHER))
        ]
        cut = father[below(split(random_state, _CUT), size_of(father))]
        size, fingerprint = cross(mother, father, cut, child)
        status = _classify(seen, plan, child, size, fingerprint, NO_ITEM)
    if status == RARE:
        size, fingerprint = cross(mother, mother, mother[0], child)
        status = FREQUENT
    if status == FREQUENT and happens(split(random_state, _MUTATES), plan.mutation):
        row = row_holding(guide.columns, child, size, split(random_state, _ROW))

    # The row holds the child after any flip of its own items, so it serves for every attempt.
    for attempt in range(0 if row == NO_ROW else MOST_MUTATIONS):
        draw = split(random_state, _GENE + attempt)
        if plan.tournament > 1:
            room = offspring.covers[index]
            gene = surprising_gene(guide, row, child, size, plan.tournament, draw, room)
            if gene == NO_ITEM:
                break
        else:
            gene = random_gene(guide, row, draw)
        if size == (1 if holds(child, size, gene) else len(child)):
            continue
        mutant = fingerprint ^ zobrist_key(gene)
        mutant_status = _classify(seen, plan, child, size, mutant, gene)
        if mutant_status != RARE:
            size, fingerprint, status = flip(child, size, gene), mutant, mutant_status
        if mutant_status == NEW or (mutant_status == RARE and plan.tournament > 1):
            break

    offspring.fingerprints[index] = fingerprint
    offspring.slots[index] = find_slot(seen.fingerprints, fingerprint) if status == NEW else NO_SLOT


@helper
def roulette(wheel: Int64s, found: int, random_state: np.uint64) -> int:
    """Roulette selection: each itemset's chance is its share of all the counts."""
    ball = np.int64(random_state % np.uint64(wheel[found]))
    first = 0
    while found > 1:
        half = found >> 1
        first += half if wheel[np.uint64(first + half)] <= ball else 0
        found -= half
    return first


@helper
def _classify(
    seen: Seen, plan: Plan, genes: Int32s, size: int, fingerprint: np.uint64, flipped: int
) -> int:
    """What is known of the itemset with this fingerprint: the genes, but for the `flipped` one.

    A new itemset with a rare subset is rare. Unless the search hunts for surprises, it also waits
    until all its subsets are found, which saves three counts in four.
    """
    status = _look_up(seen, plan.min_count, fingerprint)
    if status == NEW and size > 1 and not holds(genes, size, flipped):
        for place in range(size):
            subset = _look_up(seen, plan.min_count, fingerprint ^ zobrist_key(genes[place]))
            if subset == RARE or (subset == NEW and plan.tournament == 1):
                return RARE
    return status


@helper
def _look_up(seen: Seen, min_count: int, fingerprint: np.uint64) -> int:
    slot = np.uint64(find_slot(seen.fingerprints, fingerprint))
    if not seen.fingerprints[slot]:
        return NEW
    return FREQUENT if seen.counts[slot] >= min_count else RARE
