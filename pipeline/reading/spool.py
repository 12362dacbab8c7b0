"""Batches that can be read again: the first in memory, and the others on disk."""

from collections.abc import Iterable, Iterator

from ...models.data.transactions import Transactions
from ...models.store.spill import Disk, Spilled
from .sorting import bytes_of, with_own_names


class Spool:
    def __init__(self, batches: Iterable[Transactions], room: float) -> None:
        self._batches: list[Transactions | Spilled[Transactions]] = []
        disk, size = Disk(), 0
        for rows in batches:
            fits = (size := size + bytes_of(rows)) <= room or not self._batches
            self._batches.append(rows if fits else disk.put(with_own_names(rows)))

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[Transactions]:
        return map(self.batch, range(len(self)))

    def batch(self, number: int) -> Transactions:
        """Past the last, one with no rows."""
        if number >= len(self):
            return self.batch(0)[:0]
        return rows.load() if isinstance(rows := self._batches[number], Spilled) else rows
