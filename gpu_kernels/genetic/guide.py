"""A sample of the sub-window's own transactions, from which mutation takes its genes.

Among thousands of items, a gene drawn blindly almost never fits. Drawn from a transaction that
holds the parent, each itemset comes up in proportion to its support.
"""

import numpy as np

from ..arrays import Int32s, Words
from ..bitmap import NO_ITEM, WORD
from ..jit import helper, kernel
from ..lines import lowest_bit, popcount
from .chromosomes import holds
from .splitmix import below, split
from .state import Guide

NO_ROW = -1
LEAST_SURPRISE = 4
LEAST_TOGETHER = 5
ONE = np.uint64(1)


@kernel
def sample_guide(columns: Words, transactions: int, most_words: int, seed: int) -> Guide:
    """One word from each of so many equal stretches of the bitmap, so that no burst is missed."""
    words = -(-transactions // WORD)
    sample = np.empty((len(columns), min(words, most_words)), np.uint64)
    rows = sample.shape[1] * WORD
    counts, starts = np.zeros(len(columns), np.int64), np.zeros(rows + 2, np.int64)
    for each in range(sample.shape[1]):
        first, end = words * each // sample.shape[1], words * (each + 1) // sample.shape[1]
        word = first + below(split(np.uint64(seed), each), end - first)
        rows -= max((word + 1) * WORD - transactions, 0)
        for item in range(len(columns)):
            bits = sample[item, each] = columns[item, word]
            counts[item] += popcount(bits)
            while bits:
                starts[each * WORD + lowest_bit(bits) + 2] += 1
                bits &= bits - ONE
    for row in range(rows):
        starts[row + 2] += starts[row + 1]
    items = np.empty(starts[rows + 1], np.int32)
    for each in range(sample.shape[1]):
        for item in range(len(columns)):
            bits = sample[item, each]
            while bits:
                after = np.uint64(each * WORD + lowest_bit(bits) + 1)
                items[np.uint64(starts[after])] = item
                starts[after] += 1
                bits &= bits - ONE
    return Guide(sample, counts, starts[: rows + 1], items)


@helper
def row_holding(columns: Words, genes: Int32s, size: int, random_state: np.uint64) -> int:
    """A random transaction that holds the first `size` genes, or `NO_ROW`."""
    words, span = columns.shape[1], 1
    while span < words:
        span *= 2
    # An odd step visits each place in a power of two once, and leaps over long empty runs.
    word, step = below(random_state, words), below(random_state << np.uint64(24), span) | 1
    for _ in range(span):
        bits = _cover(columns, genes, size, word) if word < words else np.uint64(0)
        if bits:
            later = bits & (~np.uint64(0) << (random_state & np.uint64(WORD - 1)))
            return word * WORD + lowest_bit(later if later else bits)
        word = (word + step) & (span - 1)
    return NO_ROW


@helper
def random_gene(guide: Guide, row: int, random_state: np.uint64) -> int:
    start = guide.starts[row]
    gene: int = guide.items[start + below(random_state, guide.starts[row + 1] - start)]
    return gene


@helper
def surprising_gene(
    guide: Guide,
    row: int,
    genes: Int32s,
    size: int,
    tournament: int,
    random_state: np.uint64,
    room: Words,
) -> int:
    """Of so many of the row's items, the one that joins the genes most often beyond chance.

    Gives `NO_ITEM` if none stands out. Whole numbers keep the choice the same on either device.
    """
    columns, counts, starts, items = guide
    rows, support = len(starts) - 1, 0
    for word in range(len(room)):
        room[word] = _cover(columns, genes, size, word)
        support += popcount(room[word])
    best, best_surprise = NO_ITEM, LEAST_SURPRISE * support * (rows - support) // rows
    start, length = starts[row], starts[row + 1] - starts[row]
    place = below(random_state, length)
    for _ in range(min(tournament, length)):
        place = place + 1 if place + 1 < length else 0
        gene = items[np.uint64(start + place)]
        alone, together = counts[np.uint32(gene)], 0
        for word in range(len(room)):
            together += popcount(columns[np.uint32(gene), word] & room[word])
        excess = max(together * rows - support * alone, 0)
        # Pearson's chi-squared, times a factor that all of them share.
        surprise, spread = excess * excess, alone * (rows - alone)
        if (
            surprise > best_surprise * spread
            and together >= LEAST_TOGETHER
            and not holds(genes, size, gene)
        ):
            best, best_surprise = gene, surprise // spread
    return best


@helper
def _cover(columns: Words, genes: Int32s, size: int, word: int) -> np.uint64:
    bits = ~np.uint64(0)
    for place in range(size):
        bits &= columns[np.uint32(genes[place]), np.uint64(word)]
    return bits
