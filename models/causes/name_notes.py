"""What has been read from the names, kept so that the next report reads only the new ones."""

from collections.abc import Callable, Hashable, Sequence
from operator import is_not
from typing import Any, Self

import numpy as np

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s
from ..data.arrays import padded
from ..data.names import field_of

UNREAD = -np.inf
_FIELD_BYTES = 150


class NameNotes:
    """A number for each id under each key, which depends on the id's name alone."""

    def __init__(self) -> None:
        self.names: Sequence[str] = ()
        self._notes: dict[Hashable, Floats] = {}
        self._fields: dict[str, int] = {}

    @property
    def memory(self) -> int:
        return 8 * len(self.names) * (len(self._notes) + 1) + _FIELD_BYTES * len(self._fields)

    def mark_used(self, used: Bools) -> None:
        """It holds on to no id, since it sees which have another name."""

    def follow(self, names: Sequence[str]) -> Self:
        renamed = np.fromiter(map(is_not, self.names, names), np.bool_)
        for key, notes in self._notes.items():
            kept = np.where(renamed, UNREAD, notes[: len(renamed)])
            self._notes[key] = padded(kept, len(names), UNREAD)
        self.names = [*names]
        return self

    def so_far(self, key: Hashable) -> Floats:
        if key not in self._notes:
            self._notes[key] = np.full(len(self.names), UNREAD)
        return self._notes[key]

    def of(
        self, key: Hashable, read: Callable[[list[str]], Any], ids: Int32s | Int64s | None = None
    ) -> Floats:
        """Of these ids, or of all. `read` gives the notes of some names, and may leave `UNREAD`."""
        notes, ids = self.so_far(key), np.arange(len(self.names)) if ids is None else ids
        new = ids[notes[ids] == UNREAD]
        notes[new] = read(self.names_of(new))
        return notes[ids]

    def names_of(self, ids: Int32s | Int64s) -> list[str]:
        return list(map(self.names.__getitem__, ids.tolist()))

    def by_field(self, ids: Int64s) -> dict[str, Int32s]:
        """In the order of the fields' names. Plain items are of the field without a name."""
        known = self._fields

        def read(names: list[str]) -> list[int]:
            return [known.setdefault(field_of(name), len(known)) for name in names]

        fields = self.of("field", read, ids)
        order = np.argsort(fields, kind="stable")
        starts = np.flatnonzero(np.diff(fields[order], prepend=-1))
        members = np.split(ids[order].astype(np.int32), starts)[1:]
        return dict(sorted((field_of(self.names[each[0]]), each) for each in members))
