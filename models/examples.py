"""The analysis behind `--examples`: where the first transactions that hold each itemset are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..gpu_kernels.arrays import Bools, Int32s, Int64s, Words
from ..gpu_kernels.bitmap import WORD, blank_columns, words_for
from ..gpu_kernels.jit import kernel
from ..gpu_kernels.lines import lowest_bit
from .causes.stretches import Stretches, read_stretches
from .causes.subgroups import tidset_of
from .causes.target import outcomes_of
from .data.conditions import parse_condition
from .data.origins import NO_ORIGIN, Example, Origins
from .data.rows import DROPPED, Rows, numbering
from .errors import MemoryBudgetError
from .index.index import Index
from .index.vertical import BitTarget, set_bits
from .itemsets.listing import Itemsets
from .itemsets.located import LocatedItemsets
from .question import Question
from .rules.listing import Rules

_MOST_WORDS, _BITMAP_WORDS = 512, 2**21  # Rows are taken in blocks, until all have enough.
_EXAMPLE_BYTES = 250
_NO_PAIRS = np.zeros(0, np.int32)


class ExampleFinder:
    def __init__(self, index: Index, settings: Question, origins: Origins) -> None:
        self._index, self._settings, self._origins = index, settings, origins

    def of_itemsets(self, itemsets: Itemsets) -> LocatedItemsets:
        return LocatedItemsets.of(itemsets, self._find(itemsets.names, itemsets.rows()))

    def of_rules(self, rules: Rules) -> Rules:
        """A rule's examples hold both its sides."""
        sides = rules.supports.itemsets()
        return replace(rules, examples=self._find(rules.names, sides, rules.target))

    def _find(
        self, names: Sequence[str], itemsets: Rows, target: str | None = None
    ) -> list[list[Example]]:
        index, settings, most = self._index, self._settings, self._settings.examples or 0
        if _EXAMPLE_BYTES * most * itemsets.size > settings.max_memory:
            raise MemoryBudgetError(
                f"{most} examples for each of {itemsets.size:,} itemsets or rules take more than "
                "max-memory. Give top, or ask for fewer"
            )
        if not itemsets.size:
            return []
        stretches = read_stretches(index, compared=settings.against is not None)
        assert index.read_origins
        origins = np.concatenate(list(map(index.read_origins, [*index.earlier, *index.panes])))
        used = np.unique(itemsets.items)
        slots = np.full(len(stretches.names), DROPPED, np.int32)
        met = {len(used): stretches.present & (origins != NO_ORIGIN)}
        for slot, name in enumerate(names[code] for code in used.tolist()):
            if name != target and (item := index.vocabulary.id_of(name)) != DROPPED:
                slots[item] = slot
            else:  # A range of numbers, or the target.
                met[slot] = outcomes_of(parse_condition(name), settings.per, stretches).hits
        itemsets = itemsets.renumbered(numbering(used, len(names)))
        rows, found = np.full((itemsets.size, most), -1), np.zeros(itemsets.size, np.int64)
        for first, columns in _blocks(stretches, slots, met, len(used) + 1):
            _note_rows(itemsets.offsets, itemsets.items, columns, first, rows, found)
            if found.min() == most:
                break
        located = np.where(rows < 0, NO_ORIGIN, origins[rows]).tolist()
        return [[self._origins.example(it) for it in own if it != NO_ORIGIN] for own in located]


def _blocks(
    stretches: Stretches, slots: Int32s, met: dict[int, Bools], size: int
) -> Iterator[tuple[int, Words]]:
    """Each block's first row, and its bitmap. `met` has the rows of the slots that are no items."""
    step, first = WORD * int(np.clip(_BITMAP_WORDS // size, 1, _MOST_WORDS)), 0
    for part in stretches.parts.rows():
        for start in range(0, part.size, step):
            rows = part.between(start, min(start + step, part.size))
            columns = blank_columns(size, words := words_for(rows.size))
            set_bits(rows, 1, slots, BitTarget(columns, np.arange(words), _NO_PAIRS))
            for slot, chosen in met.items():
                columns[slot] = tidset_of(chosen[first : first + rows.size])
            yield first, columns
            first += rows.size


@kernel
def _note_rows(
    offsets: Int64s, slots: Int32s, columns: Words, first: int, rows: Int64s, found: Int64s
) -> None:
    """Fill each itemset's line of `rows` from `found` on. The last column has those that may."""
    for itemset in range(len(found)):
        word = 0
        while word < columns.shape[1] and found[itemset] < rows.shape[1]:
            bits = columns[-1, word]
            for place in range(offsets[itemset], offsets[itemset + 1]):
                bits &= columns[slots[place], word]
            while bits and found[itemset] < rows.shape[1]:
                rows[itemset, found[itemset]] = first + WORD * word + lowest_bit(bits)
                found[itemset] += 1
                bits &= bits - np.uint64(1)
            word += 1
