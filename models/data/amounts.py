"""Amounts, such as prices, and the lines of a basket that they belong to.

Among a transaction's items, each line is its items and then a name that spells its amount. That
name is no item, as a kept field's is none. So amounts go wherever rows are cut, joined or stored.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s, Int64s
from .baselines import ONLY_BASELINE
from .conditions import KEPT
from .ragged import cut_after, gathered, offsets_of, owners_of
from .rows import Rows, join_rows
from .transactions import Transactions
from .vocabulary import Vocabulary

PARTS = 10**6
"""Amounts count in millionths, so that sums of money are exact."""
_MARK = f"{KEPT}="  # No field's name is empty.


def amount_item(amount: float) -> str:
    return f"{_MARK}{round(amount * PARTS)}"


def is_amount(name: str) -> bool:
    return name.startswith(_MARK)


def amount_of(name: str) -> float:
    return _parts(name) / PARTS


class Lines(NamedTuple):
    """Basket `b` has the lines from `starts[b]` up to `starts[b + 1]`, with all its items."""

    starts: Int64s
    rows: Rows
    """A row for each line."""
    amounts: Floats
    """By line, in millionths."""

    @classmethod
    def of(cls, baskets: Transactions, vocabulary: Vocabulary) -> "Lines":
        """What follows a basket's last amount is a line of no value. A baseline has none."""
        names, items = baskets.names, baskets.items
        by_code = np.array([_parts(name) if is_amount(name) else np.nan for name in names], float)
        offsets = cut_after(baskets.offsets, ~np.isnan(by_code[items]))
        rows = vocabulary.encode(Transactions(names, offsets, items))
        amounts = np.nan_to_num(by_code[items[offsets[1:] - 1]])
        lines = cls(offsets.searchsorted(baskets.offsets), rows, amounts)
        if ONLY_BASELINE not in names:
            return lines
        marks = offsets_of(items == names.index(ONLY_BASELINE))[baskets.offsets]
        return lines.times(1 - np.diff(marks))

    @property
    def size(self) -> int:
        """In baskets."""
        return len(self.starts) - 1

    @property
    def memory(self) -> int:
        return self.starts.nbytes + self.rows.items.nbytes + 16 * len(self.amounts)

    @property
    def magnitudes(self) -> Floats:
        """By basket: the sum of its amounts, without their signs."""
        owners = owners_of(self.starts)
        return np.bincount(owners, np.abs(self.amounts) / PARTS, self.size).astype(np.float64)

    def take(self, chosen: Int64s) -> "Lines":
        """The lines of these baskets."""
        starts, lines = gathered(self.starts[chosen], self.starts[chosen + 1] - self.starts[chosen])
        return Lines(starts, self.rows.take(lines), self.amounts[lines])

    def times(self, factors: Floats | Int64s | float | None) -> "Lines":
        """With the amounts multiplied by one factor, or by one for each basket."""
        if isinstance(factors, np.ndarray):
            factors = factors.repeat(np.diff(self.starts))
        return self if factors is None else self._replace(amounts=self.amounts * factors)

    def renumbered(self, numbers: Int32s) -> "Lines":
        """As `Rows.renumbered`, and without the lines that have no item left."""
        offsets, items, _ = self.rows.renumbered(numbers)
        kept = offsets[1:] > offsets[:-1]
        rows = Rows(np.append(0, offsets[1:][kept]), items)
        return Lines(offsets_of(kept)[self.starts], rows, self.amounts[kept])


def join_lines_of(parts: Sequence[Lines | None]) -> Lines | None:
    """In one stream, all baskets have lines or none has."""
    if not (held := [each for each in parts if each is not None]):
        return None
    starts = offsets_of(np.concatenate([np.diff(each.starts) for each in held]))
    amounts = np.concatenate([each.amounts for each in held])
    return Lines(starts, join_rows([each.rows for each in held]), amounts)


def _parts(name: str) -> float:
    return float(name.removeprefix(_MARK))
