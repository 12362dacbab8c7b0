"""Transactions in columns: what every reader makes and every miner takes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, count
from typing import Any, NamedTuple, Self

import numpy as np

from ..gpu_kernels.arrays import Int32s, Int64s


@dataclass(frozen=True, eq=False, slots=True)
class Transactions:
    """Transaction `t` holds `names[code]` for each code in `items[offsets[t]:offsets[t + 1]]`.

    Offsets start at zero. Names are trimmed text, and the empty name is no item. Names and codes
    may repeat: an item counts once in a transaction. Nothing here may change afterwards, so a
    miner looks each name up only once for batches that share one `names` object.
    """

    names: Sequence[str]
    offsets: Int64s
    items: Int32s
    times: Int64s | None = None
    """Event times, in milliseconds since the Unix epoch."""
    groups: Int32s | None = None
    """Each transaction's position in `group_names`."""
    group_names: Sequence[str] = ()
    ids: Int32s | None = None
    """Where rows are only the lines of baskets, each row's position in `id_names`."""
    id_names: Sequence[str] = ()

    @classmethod
    def from_baskets(cls, baskets: Iterable[Iterable[object]]) -> Self:
        rows = [list(basket) for basket in baskets]
        codes: defaultdict[object, int] = defaultdict(count().__next__)
        offsets = np.cumsum([0, *map(len, rows)], dtype=np.int64)
        items = np.fromiter(map(codes.__getitem__, chain.from_iterable(rows)), np.int32)
        return cls(["" if value is None else str(value).strip() for value in codes], offsets, items)

    @classmethod
    def from_csr(cls, matrix: Any) -> Self:
        """Take a scipy sparse matrix with a row for each transaction and a column for each item."""
        offsets, items = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        return cls(_column_numbers(matrix.shape[1]), offsets, items)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, span: slice) -> Self:
        """A run of consecutive transactions."""
        start, stop, _ = span.indices(len(self))
        offsets = self.offsets[start : max(start, stop) + 1]
        return type(self)(
            self.names,
            offsets - offsets[0],
            self.items[offsets[0] : offsets[-1]],
            None if self.times is None else self.times[span],
            None if self.groups is None else self.groups[span],
            self.group_names,
            None if self.ids is None else self.ids[span],
            self.id_names,
        )


class Decoded(NamedTuple):
    """What a fetch of messages held. A tombstone is neither kept nor rejected."""

    transactions: Transactions
    kept: Int64s
    """For each transaction, the position of its message in the fetch. They rise."""
    rejected: list[tuple[int, str]]
    """The position of each bad message, and what is wrong with it."""


@lru_cache(maxsize=4)
def _column_numbers(columns: int) -> Sequence[str]:
    return tuple(map(str, range(columns)))
