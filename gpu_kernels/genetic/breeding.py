"""The first step of a generation: one child from the archive."""

import numpy as np

from ..arrays import Int32s, Int64s
from ..bitmap import NO_ITEM
from ..jit import helper
from .chance import below, branch, happens
from .chromosomes import cross, flip, holds, mark_of, size_of
from .guide import NO_ROW, random_gene, row_holding, surprising_gene
from .state import FOUND, GENERATION, NO_SLOT, Evolution, Plan, Seen, find_slot

MOST_MUTATIONS = 16
NEW, FREQUENT, RARE = range(3)
_MOTHER, _MATES, _FATHER, _CUT, _MUTATES, _ROW, _GENE = range(7)


@helper
def breed(evolution: Evolution, plan: Plan, index: int) -> None:
    """Write the child, and if it needs a count, the slot from which to look for a place.

    A child that is known to be rare gives way to a copy of its mother. One that has been counted
    already mutates, again and again, until it is new.
    """
    guide, archive, seen, brood, progress = evolution
    luck = branch(branch(np.uint64(plan.seed), progress[GENERATION]), index)
    child = brood.chromosomes[index]
    mother = archive.chromosomes[spin(archive.wheel, progress[FOUND], branch(luck, _MOTHER))]

    size, fingerprint, standing, row = 0, np.uint64(0), RARE, NO_ROW
    if happens(branch(luck, _MATES), plan.crossover):
        father = archive.chromosomes[spin(archive.wheel, progress[FOUND], branch(luck, _FATHER))]
        cut = father[below(branch(luck, _CUT), size_of(father))]
        size, fingerprint = cross(mother, father, cut, child)
        standing = _judge(seen, plan, child, size, fingerprint, NO_ITEM)
    if standing == RARE:
        size, fingerprint = cross(mother, mother, mother[0], child)
        standing = FREQUENT
    if standing == FREQUENT and happens(branch(luck, _MUTATES), plan.mutation):
        row = row_holding(guide.columns, child, size, branch(luck, _ROW))

    # The row holds the child after any flip of its own items, so it serves for every attempt.
    for attempt in range(0 if row == NO_ROW else MOST_MUTATIONS):
        draw = branch(luck, _GENE + attempt)
        if plan.contenders > 1:
            room = brood.holders[index]
            gene = surprising_gene(guide, row, child, size, plan.contenders, draw, room)
            if gene == NO_ITEM:
                break
        else:
            gene = random_gene(guide, row, draw)
        if size == (1 if holds(child, size, gene) else len(child)):
            continue
        mutant = fingerprint ^ mark_of(gene)
        verdict = _judge(seen, plan, child, size, mutant, gene)
        if verdict != RARE:
            size, fingerprint, standing = flip(child, size, gene), mutant, verdict
        if verdict == NEW or (verdict == RARE and plan.contenders > 1):
            break

    brood.fingerprints[index] = fingerprint
    brood.slots[index] = find_slot(seen.fingerprints, fingerprint) if standing == NEW else NO_SLOT


@helper
def spin(wheel: Int64s, found: int, luck: np.uint64) -> int:
    """Roulette selection: each find's chance is its share of all the counts."""
    ball = np.int64(luck % np.uint64(wheel[found]))
    first = 0
    while found > 1:
        half = found >> 1
        first += half if wheel[np.uint64(first + half)] <= ball else 0
        found -= half
    return first


@helper
def _judge(
    seen: Seen, plan: Plan, genes: Int32s, size: int, fingerprint: np.uint64, flipped: int
) -> int:
    """What is known of the itemset with this fingerprint: the genes, but for the `flipped` one.

    A new itemset with a rare subset is rare. Unless the search hunts for surprises, it also waits
    until all its subsets are found, which saves three counts in four.
    """
    standing = _look_up(seen, plan.min_count, fingerprint)
    if standing == NEW and size > 1 and not holds(genes, size, flipped):
        for place in range(size):
            subset = _look_up(seen, plan.min_count, fingerprint ^ mark_of(genes[place]))
            if subset == RARE or (subset == NEW and plan.contenders == 1):
                return RARE
    return standing


@helper
def _look_up(seen: Seen, min_count: int, fingerprint: np.uint64) -> int:
    slot = np.uint64(find_slot(seen.fingerprints, fingerprint))
    if not seen.fingerprints[slot]:
        return NEW
    return FREQUENT if seen.counts[slot] >= min_count else RARE
