"""A list of itemsets that have values."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

from ...gpu_kernels.arrays import Floats, Int64s
from .listing import Itemsets


class ValuedItemset(NamedTuple):
    items: tuple[str, ...]
    count: int | float  # type: ignore[assignment]  # The field's word, though tuples have a method.
    support: float
    value: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ValuedItemsets(Itemsets):
    values: Floats

    @classmethod
    def of(cls, itemsets: Itemsets, values: Floats) -> Self:
        return cls(*(getattr(itemsets, each.name) for each in fields(itemsets)), values=values)

    def take(self, chosen: Int64s) -> Self:
        arrays = "starts", "ends", "counts", "values"
        return replace(self, **{name: getattr(self, name)[chosen] for name in arrays})

    def measures(self) -> dict[str, Any]:
        return super().measures() | {"value": self.values}

    def __iter__(self) -> Iterator[Any]:
        plain = zip(super().__iter__(), self.values.tolist(), strict=True)
        return (ValuedItemset(*itemset, value) for itemset, value in plain)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return ValuedItemset(*super().__getitem__(index), self.values[index].item())
