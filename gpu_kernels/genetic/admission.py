"""The last step of a generation: frequent children join the archive, in their order."""

from ..jit import helper
from .state import CLAIMED, FOUND, GENERATION, LAST_ADMISSION, NO_SLOT, SEEN, Evolution, Plan


@helper
def fitness(evolution: Evolution, plan: Plan, index: int) -> int:
    """The child's count if it is a new frequent itemset, or else zero."""
    slot = evolution.offspring.slots[index]
    if slot == NO_SLOT or evolution.seen.owners[slot] != index:
        return 0
    count: int = evolution.seen.counts[slot]
    return count if count >= plan.min_count else 0


@helper
def admit(evolution: Evolution, plan: Plan, first: int, end: int, place: int, weight: int) -> int:
    """Archive the itemsets among these children from `place` on, and give the place after them.

    `weight` is the sum of the counts before that place.
    """
    chromosomes, wheel = evolution.archive
    for index in range(first, end):
        count = fitness(evolution, plan, index)
        if count:
            for gene in range(chromosomes.shape[1]):
                chromosomes[place, gene] = evolution.offspring.chromosomes[index, gene]
            place += 1
            weight += count
            wheel[place] = weight
    return place


@helper
def close_generation(evolution: Evolution, plan: Plan, found: int) -> None:
    progress = evolution.progress
    progress[GENERATION] += 1
    if found > progress[FOUND]:
        progress[LAST_ADMISSION] = progress[GENERATION]
    progress[FOUND] = min(found, plan.budget)
    progress[SEEN] += progress[CLAIMED]
    progress[CLAIMED] = 0
