"""Kept fields: those that questions read, and that travel among the items without being any."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...models.data.conditions import KEPT, Condition
from ...models.data.names import folded
from ...models.data.selection import values_of
from ...models.data.transactions import Transactions, offsets_of
from .advice import listing, no_such_field
from .records import Records

log = logging.getLogger(__name__)

_FROM_PRODUCE = "If produce sent them, give it --keep-field"


def is_kept(name: str) -> bool:
    return name.startswith(KEPT)


def without_kept(rows: Transactions) -> Transactions:
    kept = np.fromiter(map(is_kept, rows.names), np.bool_, len(rows.names))
    if not kept.any():
        return rows
    mined = ~kept[rows.items]
    names = ["" if is_kept(name) else name for name in rows.names]
    return replace(
        rows, names=names, offsets=offsets_of(mined)[rows.offsets], items=rows.items[mined]
    )


class FieldCheck:
    """Finds the fields that questions name and that no record has."""

    def __init__(self, conditions: Iterable[Condition], kept: Sequence[str]) -> None:
        self._unmet = {each.text: each.field for each in conditions if each.field}
        self._unseen = set(map(folded, kept)) - set(map(folded, self._unmet.values()))
        self._fields: dict[str, None] = {}
        self._rows = 0
        self.seen: set[str] = set()

    def watch(self, rows: Transactions, records: Records | None = None) -> None:
        """A field is there if a record has it, if only as a null, or if an item spells it."""
        if not (self._unmet or self._unseen):
            return
        self._fields |= records.fields if records else {}
        self._rows += len(rows)
        self.meet(records.columns if records else ())
        self.meet(field for text, field in self._unmet.items() if text in rows.names)
        awaited = [*self._unseen, *self._unmet.values()]
        self.meet(field for field in awaited if any(values_of(field, rows.names)))

    def meet(self, fields: Iterable[str]) -> None:
        awaited = self._unseen.union(map(folded, self._unmet.values()))
        self.seen |= awaited.intersection(map(folded, fields))
        self._unseen -= self.seen
        self._unmet = {text: it for text, it in self._unmet.items() if folded(it) not in self.seen}

    def warn(self) -> None:
        """A topic has no end, and the field may yet come."""
        if self._unmet:
            missing = " or ".join(sorted(set(self._unmet.values())))
            others = f"They have: {listing(self._fields)}" if self._fields else _FROM_PRODUCE
            log.warning("no message so far has %s, which a question reads. %s", missing, others)
            self._unmet.clear()

    def finish(self) -> None:
        if self._unmet and self._rows:
            raise no_such_field(set(self._unmet.values()), self._fields)
        if self._unseen and self._rows:
            missing = " or ".join(sorted(self._unseen))
            log.warning("no record has %s to keep, but: %s", missing, listing(self._fields))
            self._unseen.clear()
