"""Batches that can be read again: the first in memory, and the others on disk."""

from collections.abc import Iterable, Iterator

from ....models.data.transactions import Transactions
from ....models.store.spill import Disk, Spilled, bundle_bytes
from .merge_sort import bytes_of, with_own_names

_SHARE_OF_BUDGET = 16  # A sixteenth, since joining and sorting rows takes several times their size.


def room_in(budget: int) -> int:
    """How many bytes of an input's rows may be held at a time."""
    return max(budget // _SHARE_OF_BUDGET, bundle_bytes(budget))


class Spool:
    def __init__(self, batches: Iterable[Transactions], room: float) -> None:
        self._batches: list[Transactions | Spilled[Transactions]] = []
        self._disk, self._room = Disk(), room
        self.rows = 0
        for each in batches:
            self.append(each)

    def append(self, rows: Transactions) -> None:
        self._room, self.rows = self._room - bytes_of(rows), self.rows + len(rows)
        fits = self._room >= 0 or not self._batches
        self._batches.append(rows if fits else self._disk.put(with_own_names(rows)))

    def reverse(self) -> None:
        self._batches.reverse()

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[Transactions]:
        return map(self.batch, range(len(self)))

    def batch(self, number: int) -> Transactions:
        """Past the last, one with no rows."""
        if number >= len(self):
            return self.batch(0)[:0]
        return rows.load() if isinstance(rows := self._batches[number], Spilled) else rows
