"""The analysis that gives itemsets their value.

That is the sum of the lines which hold any of the items, in the baskets that hold them all.
"""

from collections.abc import Sequence

import numpy as np

from ..gpu_kernels.arrays import Floats, Int32s, Words
from ..gpu_kernels.bitmap import WORD
from ..gpu_kernels.jit import helper, kernel
from ..gpu_kernels.lines import lowest_bit
from .data.amounts import PARTS, Lines, join_lines_of
from .data.rows import DROPPED, Rows, numbering
from .index.index import Index
from .itemsets.analysis import FrequentItemsets, find_itemsets
from .itemsets.valued import ValuedItemsets
from .question import Question
from .store.spill import bundles

_MOST_WORDS, _BITMAP_WORDS = 128, 2**21  # Baskets are taken in blocks, whose bitmap stays small.


def find_valued_itemsets(index: Index, settings: Question) -> FrequentItemsets:
    by_value = settings.rank == "value"
    found = find_itemsets(
        index, settings.model_copy(update={"top": None}) if by_value else settings
    )
    plain = found.itemsets
    itemsets = ValuedItemsets.of(plain, itemset_values(index, plain.names, plain.rows()))
    if by_value:
        itemsets = itemsets.take(np.argsort(-itemsets.values, kind="stable")[: settings.top])
    return found._replace(itemsets=itemsets)


def itemset_values(index: Index, names: Sequence[str], itemsets: Rows) -> Floats:
    """Each row has the codes of an itemset's names. It gets NaN if one of them is no item."""
    values = np.zeros(itemsets.size)
    if not itemsets.size or not index.panes:
        return values
    used = np.flatnonzero(np.bincount(itemsets.items))
    ids = np.array([index.vocabulary.id_of(names[code]) for code in used.tolist()], np.int32)
    numbers = np.full(index.vocabulary.universe, DROPPED, np.int32)
    numbers[ids[ids != DROPPED]] = np.flatnonzero(ids != DROPPED)
    itemsets = itemsets.renumbered(numbering(used, len(names)))
    columns = np.empty((len(used), np.clip(_BITMAP_WORDS // len(used), 1, _MOST_WORDS)), np.uint64)
    held = filter(None, map(index.read_lines, index.panes))
    for lines in filter(None, map(join_lines_of, bundles(held, lambda it: it.memory, index.room))):
        _add_values(lines.renumbered(numbers), itemsets, columns, values)
    values[np.logical_or.reduceat((ids == DROPPED)[itemsets.items], itemsets.offsets[:-1])] = np.nan
    return values / (index.unit or 1) / PARTS


@kernel
def _add_values(lines: Lines, itemsets: Rows, columns: Words, values: Floats) -> None:
    """`columns` has room for each item's bits in one block of baskets."""
    baskets, words, offsets = len(lines.starts) - 1, columns.shape[1], lines.rows.offsets
    common, owners = np.empty(words, np.uint64), np.full(len(columns), -1, np.int32)
    for first in range(0, baskets, WORD * words):
        columns[:] = 0
        for place in range(min(WORD * words, baskets - first)):
            start, end = lines.starts[first + place], lines.starts[first + place + 1]
            for item in lines.rows.items[offsets[start] : offsets[end]]:
                columns[item, place // WORD] |= np.uint64(1) << np.uint64(place % WORD)
        for itemset in range(len(values)):
            common[:] = ~np.uint64(0)
            for item in itemsets.items[itemsets.offsets[itemset] : itemsets.offsets[itemset + 1]]:
                owners[item] = itemset
                for word in range(words):
                    common[word] &= columns[np.uint32(item), word]
            for word in range(words):
                bits = common[word]
                while bits:
                    basket = first + WORD * word + lowest_bit(bits)
                    values[itemset] += _own_amount(lines, basket, owners, itemset)
                    bits &= bits - np.uint64(1)


@helper
def _own_amount(lines: Lines, basket: int, owners: Int32s, itemset: int) -> float:
    offsets, amount = lines.rows.offsets, 0.0
    for line in range(lines.starts[basket], lines.starts[basket + 1]):
        for place in range(offsets[line], offsets[line + 1]):
            if owners[np.uint32(lines.rows.items[place])] == itemset:
                amount += lines.amounts[line]
                break
    return amount
