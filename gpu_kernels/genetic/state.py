"""What a search is asked to do, and the arrays that it works in on either device."""

from typing import NamedTuple

from ..arrays import Int32s, Int64s, Words
from ..jit import helper

# The places in `Evolution.progress`.
GENERATION, FOUND, SEEN, LAST_ADMISSION, CLAIMED = range(5)

NO_SLOT = -1
PATIENCE = 4  # Generations without a new itemset that end a young search.
SEEN_PER_ITEMSET = 16  # Keeps the table of seen itemsets in proportion to the budget.


class Plan(NamedTuple):
    """With the bitmap, all that decides the itemsets."""

    transactions: int
    items: int
    """How many of the columns are searched, from the first."""
    min_count: int
    max_size: int
    budget: int
    """The most itemsets."""
    population: int
    generations: int
    """The most generations. The search ends sooner once they stop finding anything."""
    crossover: float
    mutation: float
    tournament: int
    """Genes that compete for each mutation. Above one, surprising itemsets are found first."""
    guide_words: int
    """Words of transactions that are sampled to guide mutation."""
    seed: int


class Guide(NamedTuple):
    """A sample of the transactions, both as columns of bits and as rows of items."""

    columns: Words
    counts: Int64s
    starts: Int64s
    items: Int32s


class Archive(NamedTuple):
    """The itemsets. A chromosome lists its set genes in rising order, padded with `NO_ITEM`."""

    chromosomes: Int32s
    wheel: Int64s
    """The running sum of the itemsets' counts, from zero."""


class Seen(NamedTuple):
    """Every itemset that was counted, by fingerprint: a hash table that is at most half full."""

    fingerprints: Words
    counts: Int64s
    owners: Int32s


class Offspring(NamedTuple):
    """The children of one generation."""

    chromosomes: Int32s
    fingerprints: Words
    slots: Int64s
    """Each child's place among the seen, or `NO_SLOT` if it needs no count."""
    covers: Words
    """Room for the guide's transactions that hold each child."""
    claims: Int32s
    """A child for each slot that this generation has claimed, in any order."""


class Evolution(NamedTuple):
    guide: Guide
    archive: Archive
    seen: Seen
    offspring: Offspring
    progress: Int64s


class EvolvedItemsets(NamedTuple):
    """Distinct frequent itemsets, one a row and padded with `NO_ITEM`, and their exact counts."""

    itemsets: Int32s
    counts: Int64s


@helper
def is_over(progress: Int64s, plan: Plan) -> bool:
    """The last itemsets are the slowest to come, so an older search waits longer for them."""
    generation = progress[GENERATION]
    return bool(
        generation >= plan.generations
        or generation - progress[LAST_ADMISSION] >= PATIENCE + generation // 8
        or not 0 < progress[FOUND] < plan.budget
        or (progress[SEEN] - 2**20) // SEEN_PER_ITEMSET >= plan.budget
    )


@helper
def has_room(evolution: Evolution, plan: Plan) -> bool:
    """Whether another generation is sure to fit. Room never changes what is found."""
    progress = evolution.progress
    return bool(
        progress[FOUND] + plan.population <= len(evolution.archive.chromosomes)
        and 2 * (progress[SEEN] + plan.population) <= len(evolution.seen.fingerprints)
    )
