"""A list of itemsets that have examples."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

from ..data.origins import Example
from .listing import Itemsets


class LocatedItemset(NamedTuple):
    items: tuple[str, ...]
    count: int | float  # type: ignore[assignment]  # The field's word, though tuples have a method.
    support: float
    value: float | None
    examples: list[Example]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LocatedItemsets(Itemsets):
    plain: Itemsets
    """The same without examples. They may have values."""
    examples: list[list[Example]]

    @classmethod
    def of(cls, plain: Itemsets, examples: list[list[Example]]) -> Self:
        arrays = (getattr(plain, each.name) for each in fields(Itemsets))
        return cls(*arrays, plain=plain, examples=examples)

    def measures(self) -> dict[str, Any]:
        return self.plain.measures() | {"examples": self.examples}

    def __iter__(self) -> Iterator[Any]:
        return map(_located, self.plain, self.examples)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return list(map(_located, self.plain[index], self.examples[index]))
        return _located(self.plain[index], self.examples[index])


def _located(itemset: Any, examples: list[Example]) -> LocatedItemset:
    value = getattr(itemset, "value", None)
    return LocatedItemset(itemset.items, itemset.count, itemset.support, value, examples)
