"""The search on the CPU."""

from functools import partial

import numpy as np

from ..arrays import Int64s, Words
from ..bitmap import NO_ITEM
from ..cpu.columns import SEGMENT
from ..cpu.threads import share_out, worth_sharing
from ..cpu.tidsets import support
from ..jit import helper, kernel
from ..primitives import find_slot
from .admission import admit, close_generation
from .breeding import breed
from .chromosomes import zobrist_key
from .guide import sample_guide
from .state import (
    CLAIMED,
    FOUND,
    NO_SLOT,
    SEEN,
    Archive,
    Evolution,
    EvolvedItemsets,
    Offspring,
    Plan,
    Seen,
    has_room,
    is_over,
)

WORK_OF_A_CHILD = 8192  # Breeding one takes as long as counting over so many words.
TYPICAL_GENES = 4
FIRST_CHILDREN = 4096  # A search starts with room for these, which is all that a small one needs.


def search_on_host(columns: Words, counts: Int64s, plan: Plan) -> EvolvedItemsets:
    """Search a bitmap's columns, which are frequent items and have these counts."""
    shared = worth_sharing(plan.population * (WORK_OF_A_CHILD + TYPICAL_GENES * columns.shape[1]))
    if plan.generations <= FIRST_CHILDREN // plan.population and not shared:
        return itemsets_in(*_search_at_once(columns, counts, plan))
    evolution = begin(columns, counts, plan, FIRST_CHILDREN // plan.population)
    while not (_advance_together if shared else _advance)(columns, evolution, plan):
        evolution = _with_room(evolution, plan)
    return itemsets_in(evolution.archive, evolution.progress[FOUND])


def itemsets_in(archive: Archive, found: int) -> EvolvedItemsets:
    return EvolvedItemsets(
        archive.chromosomes[:found], archive.wheel[1 : found + 1] - archive.wheel[:found]
    )


@kernel
def begin(columns: Words, counts: Int64s, plan: Plan, generations: int) -> Evolution:
    """The first population, which is the items themselves, with room for so many generations."""
    items, population = plan.items, plan.population
    guide = sample_guide(columns[:items], plan.transactions, plan.guide_words, plan.seed)
    width = max(min(plan.max_size, items), 1)
    room = items + population * generations
    slots = 2
    while slots < 2 * room:
        slots *= 2
    archive = Archive(np.empty((room, width), np.int32), np.zeros(room + 1, np.int64))
    seen = _blank_seen(slots)
    offspring = Offspring(
        np.empty((population, width), np.int32),
        np.zeros(population, np.uint64),
        np.zeros(population, np.int64),
        np.empty((population, guide.columns.shape[1] * (plan.tournament > 1)), np.uint64),
        np.zeros(population, np.int32),
    )
    for item in range(items):
        for place in range(width):
            archive.chromosomes[item, place] = NO_ITEM if place else item
        archive.wheel[item + 1] = archive.wheel[item] + counts[item]
        slot = find_slot(seen.fingerprints, zobrist_key(item))
        seen.fingerprints[slot], seen.counts[slot] = zobrist_key(item), counts[item]
    progress = np.zeros(CLAIMED + 1, np.int64)
    progress[FOUND] = progress[SEEN] = items
    return Evolution(guide, archive, seen, offspring, progress)


@kernel
def _advance(columns: Words, evolution: Evolution, plan: Plan) -> bool:
    """Run generations while there is room. Gives whether the search is over."""
    while not is_over(evolution.progress, plan):
        if not has_room(evolution, plan):
            return False
        for index in range(plan.population):
            breed(evolution, plan, index)
        _claim(evolution)
        _count(columns, evolution, 0, evolution.progress[CLAIMED])
        _admit(evolution, plan)
    return True


@kernel
def _search_at_once(columns: Words, counts: Int64s, plan: Plan) -> tuple[Archive, int]:
    """For a small search, handing its arrays to Python and back would cost more than it does."""
    evolution = begin(columns, counts, plan, plan.generations)
    _advance(columns, evolution, plan)
    return evolution.archive, evolution.progress[FOUND]


def _advance_together(columns: Words, evolution: Evolution, plan: Plan) -> bool:
    """The same on all cores."""
    progress, work_of_a_count = evolution.progress, TYPICAL_GENES * columns.shape[1]
    while not is_over(progress, plan):
        if not has_room(evolution, plan):
            return False
        share_out(partial(_breed_part, evolution, plan), plan.population, WORK_OF_A_CHILD)
        _claim_all(evolution)
        share_out(partial(_count_part, columns, evolution), progress[CLAIMED], work_of_a_count)
        _admit_all(evolution, plan)
    return True


@kernel
def _breed_part(evolution: Evolution, plan: Plan, first: int, end: int) -> None:
    for index in range(first, end):
        breed(evolution, plan, index)


@helper
def _claim(evolution: Evolution) -> None:
    _, _, seen, offspring, progress = evolution
    for index in range(len(offspring.slots)):
        if offspring.slots[index] != NO_SLOT:
            slot = offspring.slots[index] = find_slot(
                seen.fingerprints, offspring.fingerprints[index]
            )
            if not seen.fingerprints[slot]:
                seen.fingerprints[slot] = offspring.fingerprints[index]
                offspring.claims[progress[CLAIMED]] = index
                progress[CLAIMED] += 1
            seen.owners[slot] = index


@helper
def _count(columns: Words, evolution: Evolution, first: int, end: int) -> None:
    offspring, width = evolution.offspring, columns.shape[1]
    for start in range(0, width, SEGMENT):
        for claim in range(first, end):
            index = offspring.claims[claim]
            count = support(
                columns, offspring.chromosomes[index], start, min(start + SEGMENT, width)
            )
            evolution.seen.counts[offspring.slots[index]] += count


@helper
def _admit(evolution: Evolution, plan: Plan) -> None:
    found = evolution.progress[FOUND]
    weight = evolution.archive.wheel[found]
    close_generation(evolution, plan, admit(evolution, plan, 0, plan.population, found, weight))


_claim_all, _count_part, _admit_all = kernel(_claim), kernel(_count), kernel(_admit)


def _with_room(evolution: Evolution, plan: Plan) -> Evolution:
    _, archive, seen, _, progress = evolution
    if (lacking := progress[FOUND] + plan.population) > len(archive.chromosomes):
        archive = Archive(
            np.pad(archive.chromosomes, ((0, lacking), (0, 0))), np.pad(archive.wheel, (0, lacking))
        )
    if 2 * (progress[SEEN] + plan.population) > len(seen.fingerprints):
        seen = _blank_seen(2 * len(seen.fingerprints))
        _move_seen(evolution.seen, seen)
    return evolution._replace(archive=archive, seen=seen)


@kernel
def _blank_seen(slots: int) -> Seen:
    return Seen(np.zeros(slots, np.uint64), np.zeros(slots, np.int64), np.zeros(slots, np.int32))


@kernel
def _move_seen(old: Seen, new: Seen) -> None:
    for each in range(len(old.fingerprints)):
        fingerprint = old.fingerprints[each]
        if fingerprint:
            slot = find_slot(new.fingerprints, fingerprint)
            new.fingerprints[slot], new.counts[slot] = fingerprint, old.counts[each]
