"""A list of itemsets that stays in arrays until someone asks for one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple, overload

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from ..data.ragged import gathered
from ..data.rows import Rows
from .tuples import TupleSource, fill

_AT_ONCE = 2**12  # Itemsets that are made together, and are still in the cache when read.


class Itemset(NamedTuple):
    items: tuple[str, ...]
    count: int | float  # type: ignore[assignment]  # The field's word, though tuples have a method.
    support: float


@dataclass(frozen=True, eq=False, slots=True)
class Itemsets(Sequence[Itemset]):
    """Itemset `i` holds `names[code]` for each code in `items[starts[i]:ends[i]]`.

    Names are sorted, and so are the codes of an itemset. Successive reports mostly list the same
    itemsets, so they share `items`. Counts are whole numbers from the window miner, and densities
    from the fading miner.
    """

    names: Sequence[str]
    starts: Int64s
    ends: Int64s
    items: Int32s
    counts: Int64s | Floats
    total: int | float

    @property
    def sizes(self) -> Int64s:
        return self.ends - self.starts

    @property
    def supports(self) -> Floats:
        return self.counts / (self.total or 1)

    def __len__(self) -> int:
        return len(self.counts)

    def __iter__(self) -> Iterator[Itemset]:
        return chain.from_iterable(self._runs())

    def columns(self, first: int | None = None) -> dict[str, Any]:
        """The fields of `Itemset`, for all or for the first few: lists of names, and arrays."""
        names = self.item_names() if first is None else (each.items for each in self[:first])
        measures = {name: each[:first] for name, each in self.measures().items()}
        return {"items": list(map(list, names))} | measures

    def measures(self) -> dict[str, Any]:
        """The columns beside the names."""
        return {"count": self.counts, "support": self.supports}

    def rows(self) -> Rows:
        """A row of codes for each itemset."""
        offsets, places = gathered(self.starts, self.sizes)
        return Rows(offsets, self.items[places])

    def item_names(self) -> Iterator[tuple[str, ...]]:
        return map(itemgetter(0), self)

    @overload
    def __getitem__(self, index: int) -> Itemset: ...
    @overload
    def __getitem__(self, index: slice) -> list[Itemset]: ...
    def __getitem__(self, index: int | slice) -> Itemset | list[Itemset]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        index = range(len(self))[index]
        codes = self.items[self.starts[index] : self.ends[index]].tolist()
        count = self.counts[index].item()
        return Itemset(tuple(self.names[code] for code in codes), count, count / self.total)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        more = f" and {len(self) - 5:,} more" if len(self) > 5 else ""
        return f"<{self[:5]}{more}>"

    def _runs(self) -> Iterator[list[Itemset]]:
        names = tuple(self.names)
        source = TupleSource(id(Itemset), id(names), self.items, float(self.total or 1))
        for first in range(0, len(self), _AT_ONCE):
            span = slice(first, first + _AT_ONCE)
            starts = self.starts[span]
            run: list[Any] = [None] * len(starts)
            fill(id(run), source, starts, self.ends[span], self.counts[span])
            yield run
