"""The analysis that gives itemsets their value.

That is the sum of the lines which hold any of the items, in the baskets that hold them all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..gpu_kernels.arrays import Floats, Int32s, Int64s, Words
from ..gpu_kernels.bitmap import WORD
from ..gpu_kernels.jit import helper, kernel
from ..gpu_kernels.lines import lowest_bit, popcount
from .data.amounts import PARTS, Lines, join_lines_of
from .data.rows import DROPPED, Rows, numbering
from .index.index import Index
from .itemsets.analysis import FrequentItemsets, find_itemsets
from .itemsets.valued import ValuedItemsets
from .question import Question
from .store.spill import bundles

_MOST_WORDS, _BITMAP_WORDS = 128, 2**21  # Baskets are taken in blocks, whose bitmap stays small.
_END = -1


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


class _BasketBlock(NamedTuple):
    """Some baskets, with the lines that hold each item in each of them.

    Each bit of `columns` has a cell, in their order. A cell's entries are linked from `firsts`.
    """

    columns: Words
    ranks: Int32s
    """For each word of `columns`, how many bits come before it."""
    firsts: Int32s
    entries: Int32s
    """A row for each item of each line: the next entry, and the line."""
    amounts: Floats
    added_to: Int32s
    """By line: the last itemset whose value has it."""


@kernel
def _add_values(lines: Lines, itemsets: Rows, columns: Words, values: Floats) -> None:
    """`columns` has room for each item's bits in one block of baskets."""
    words, size = columns.shape[1], len(lines.rows.items)
    ranks, entries = np.empty(columns.shape, np.int32), np.empty((size, 2), np.int32)
    common, added_to = np.empty(words, np.uint64), np.full(len(lines.amounts), -1, np.int32)
    block = _BasketBlock(columns, ranks, np.empty(size, np.int32), entries, lines.amounts, added_to)
    for first in range(0, len(lines.starts) - 1, WORD * words):
        starts = lines.starts[first : first + WORD * words + 1]
        _fill(block, lines.rows, starts)
        for itemset in range(len(values)):
            items = itemsets.items[itemsets.offsets[itemset] : itemsets.offsets[itemset + 1]]
            common[:] = ~np.uint64(0)
            for item in items:
                for word in range(words):
                    common[word] &= columns[np.uint32(item), word]
            for word in range(words):
                bits = common[word]
                while bits:
                    basket, bits = WORD * word + lowest_bit(bits), bits & (bits - np.uint64(1))
                    if starts[basket + 1] - starts[basket] == 1:
                        values[itemset] += lines.amounts[starts[basket]]
                    else:
                        values[itemset] += _own_amount(block, basket, items, itemset)


@helper
def _own_amount(block: _BasketBlock, basket: int, items: Int32s, itemset: int) -> float:
    """Of the basket's lines that hold any of the items, each once."""
    amount = 0.0
    for item in items:
        entry = block.firsts[_cell(block, item, basket)]
        while entry != _END:
            entry, line = block.entries[entry, 0], block.entries[entry, 1]
            amount += block.amounts[line] * (block.added_to[line] != itemset)
            block.added_to[line] = itemset
    return amount


@helper
def _fill(block: _BasketBlock, lines: Rows, starts: Int64s) -> None:
    """With the baskets whose lines begin at `starts`, which ends with the end of the last."""
    columns, ranks, firsts, entries, _, _ = block
    offsets, items, cells = lines.offsets, lines.items, 0
    columns[:] = 0
    for basket in range(len(starts) - 1):
        for item in items[offsets[starts[basket]] : offsets[starts[basket + 1]]]:
            columns[item, basket // WORD] |= np.uint64(1) << np.uint64(basket % WORD)
    for item in range(len(columns)):
        for word in range(columns.shape[1]):
            ranks[item, word] = cells
            cells += popcount(columns[item, word])
    firsts[:cells] = _END
    for basket in range(len(starts) - 1):
        for line in range(starts[basket], starts[basket + 1]):
            for entry in range(offsets[line], offsets[line + 1]):
                cell = _cell(block, items[entry], basket)
                entries[entry, 0], entries[entry, 1], firsts[cell] = firsts[cell], line, entry


@helper
def _cell(block: _BasketBlock, item: int, basket: int) -> int:
    at = np.uint32(item), np.uint64(basket) // np.uint64(WORD)
    earlier = (np.uint64(1) << np.uint64(basket) % np.uint64(WORD)) - np.uint64(1)
    return int(block.ranks[at]) + popcount(block.columns[at] & earlier)
