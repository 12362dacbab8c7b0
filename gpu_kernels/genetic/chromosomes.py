"""A chromosome has a gene for each frequent item, and is stored as the list of those that are set.

The list rises and is padded with `NO_ITEM`. Its fingerprint is the XOR of its genes' Zobrist keys,
so that of a neighbour takes one operation.
"""

import numpy as np

from ..arrays import Int32s
from ..bitmap import NO_ITEM, size_of
from ..jit import helper
from .splitmix import split


@helper
def zobrist_key(gene: int) -> np.uint64:
    return split(np.uint64(0), gene)


@helper
def holds(genes: Int32s, size: int, gene: int) -> bool:
    held = False
    for place in range(size):
        held |= genes[place] == gene
    return held


@helper
def cross(mother: Int32s, father: Int32s, cut: int, child: Int32s) -> tuple[int, np.uint64]:
    """One-point crossover: her genes before the cut, and his from it on, as far as they fit.

    Gives the child's size and fingerprint.
    """
    size, fingerprint = 0, np.uint64(0)
    while size < len(child) and NO_ITEM < mother[size] < cut:
        child[size] = mother[size]
        fingerprint ^= zobrist_key(mother[size])
        size += 1
    for place in range(size_of(father)):
        if father[place] >= cut and size < len(child):
            child[size] = father[place]
            fingerprint ^= zobrist_key(father[place])
            size += 1
    for place in range(size, len(child)):
        child[place] = NO_ITEM
    return size, fingerprint


@helper
def flip(genes: Int32s, size: int, gene: int) -> int:
    """Simple mutation: set the gene if it is clear, and else clear it. Gives the new size."""
    place = 0
    while place < size and genes[place] < gene:
        place += 1
    if place < size and genes[place] == gene:
        for later in range(place + 1, size):
            genes[later - 1] = genes[later]
        genes[size - 1] = NO_ITEM
        return size - 1
    for later in range(size, place, -1):
        genes[later] = genes[later - 1]
    genes[place] = gene
    return size + 1
