"""How hard to search: decided by the purpose and the data, and never by the device."""

from typing import Literal, NamedTuple

from ..arrays import Int64s
from ..bitmap import words_for
from .state import Plan

Purpose = Literal["surprises", "everything"]

CROSSOVER = 0.2
MUTATION = 0.95
COMMON_ITEMS = 64  # A hunt for surprises must stay a small part of a slide.
ENDLESS = 2**62
MOST_SURPRISING_WORDS = 1024  # Beyond this the measure of surprise would overflow.
MOST_COVER_WORDS = 2**23  # In a hunt for surprises, each child has room for one column.
GUIDE_SUPPORT = 128  # Transactions of the guide that hold an itemset at the threshold.


class Overrides(NamedTuple):
    """What the user has set, which comes before what is chosen here."""

    population: int | None = None
    generations: int | None = None
    crossover: float | None = None
    mutation: float | None = None
    max_size: int | None = None


NO_OVERRIDES = Overrides()


def plan_search(
    purpose: Purpose,
    transactions: int,
    counts: Int64s,
    min_count: int,
    budget: int,
    seed: int,
    overrides: Overrides = NO_OVERRIDES,
) -> Plan:
    """Plan for what co-occurs beyond chance, or for all that is frequent.

    `counts` are those of the frequent items.
    """
    items, words, crossover = len(counts), words_for(transactions), CROSSOVER
    if purpose == "surprises":
        items = min(items, COMMON_ITEMS + words // 8)
        # The longer the transactions, the fewer of the draws land on any one pattern.
        by_length = 16 + 10 * int(counts.sum()) // max(transactions, 1)
        population = min(by_length, 16 + items) + words // 8
        generations, tournament = 5, 8
        guide_words = 16 + words // 16
        crossover = 0.05  # Two surprises seldom make a third.
    else:
        # Few items have few itemsets, however many transactions there are.
        population = min(max(256, 2 * items, transactions // 128), 2 ** min(items + 3, 14))
        generations, tournament = ENDLESS, 1
        guide_words = -(-words * GUIDE_SUPPORT // min_count)
    population, generations = (
        overrides.population or population,
        overrides.generations or generations,
    )
    if tournament > 1:
        guide_words = min(guide_words, MOST_SURPRISING_WORDS, MOST_COVER_WORDS // population)
    # Each generation adds a gene, and a longer itemset has more subsets than the budget allows.
    max_size = min(generations + 1, budget.bit_length(), overrides.max_size or items)
    return Plan(
        transactions,
        min(items, budget),
        min_count,
        max_size,
        budget,
        population,
        generations,
        crossover if overrides.crossover is None else float(overrides.crossover),
        MUTATION if overrides.mutation is None else float(overrides.mutation),
        tournament,
        guide_words,
        seed,
    )
