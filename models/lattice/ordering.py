"""Putting itemsets of equal count in the order of their items."""

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ...gpu_kernels.jit import kernel


def report_order(
    offsets: Int64s, ranks: Int32s, itemsets: Int64s, counts: Int64s | Floats, alphabet: int
) -> Int64s:
    """Sort distinct itemsets, given by falling count, by their items where the counts are equal.

    Each round packs a tie's number and its next few items into one integer, for numpy's vector
    sort, and leaves only what is still tied to the next.
    """
    order, places = itemsets.copy(), np.arange(len(itemsets))
    keys, bits, depth = counts.view(np.int64), alphabet.bit_length(), 0
    while True:
        places, ties = _ties(places, keys)
        if not len(places):
            return order
        fitting = (63 - int(ties[-1]).bit_length()) // bits
        tied = order[places]
        _pack(ties, tied, offsets, ranks, (depth, depth + fitting), bits)
        by_key = np.argsort(ties)
        order[places], keys = tied[by_key], ties[by_key]
        depth += fitting


@kernel
def _ties(places: Int64s, keys: Int64s) -> tuple[Int64s, Int64s]:
    """The places whose key equals a neighbour's, and a rising number for each run of them."""
    tied, numbers = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    found = number = 0
    as_before = False
    for each in range(len(keys)):
        as_next = each + 1 < len(keys) and keys[each] == keys[each + 1]
        tied[np.uint64(found)], numbers[np.uint64(found)] = places[each], number
        found += as_before | as_next
        number += as_before & ~as_next
        as_before = as_next
    return tied[:found], numbers[:found]


@kernel
def _pack(
    keys: Int64s, itemsets: Int64s, offsets: Int64s, ranks: Int32s, span: tuple[int, int], bits: int
) -> None:
    """Append a span of each itemset to its key. An itemset that has ended sorts first."""
    for each, itemset in enumerate(itemsets):
        start, wanted_end = offsets[itemset] + span[0], offsets[itemset] + span[1]
        end = max(start, min(wanted_end, offsets[itemset + 1]))
        key = keys[each]
        for place in range(np.uint64(start), np.uint64(end)):
            key = (key << bits) + ranks[place] + 1
        keys[each] = key << bits * (wanted_end - end)
