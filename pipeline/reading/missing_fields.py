"""Finding the fields that the settings name and that no record has, as after a misspelling."""

import logging
from collections.abc import Iterable, Sequence

from ...models.data.conditions import Condition
from ...models.data.names import folded
from ...models.data.selection import values_of
from ...models.data.transactions import Transactions
from ...models.errors import InputError
from .advice import listing, no_such_field
from .records import DELETE, TOMBSTONE, Records, is_within
from .settings import EVERY_FIELD, RecordSettings

log = logging.getLogger(__name__)

_FROM_PRODUCE = "If produce sent them, give it --keep-field"


def fields_found(records: Records, settings: RecordSettings) -> set[str]:
    """Those of the named fields that some record has."""
    paths = records.columns
    return {name for name in settings.fields_read if any(is_within(p, name) for p in paths)}


class RequiredFields:
    """Those that the items, the ids and the times are read from, in one file or one call."""

    def __init__(self, settings: RecordSettings, seen: set[str]) -> None:
        """`seen` has those of a stream's earlier files or calls, and gains these."""
        self._settings, self._seen = settings, seen
        self._missing = set(settings.fields_read) - {EVERY_FIELD}
        self._others: dict[str, None] = {}
        self._records = self._deletes = 0

    def watch(self, records: Records, unusable: int) -> None:
        """A table must have them all. In JSON one may come later, unless no record is of use."""
        found = fields_found(records, self._settings)
        self._seen |= found
        self._missing -= found if records.tabular else self._seen
        self._records += records.count
        if self._missing:
            self._others |= records.fields
            self._deletes += sum(op in (DELETE, TOMBSTONE) for op in records.operations.values())
            if self._others and (records.tabular or unusable == self._records):
                raise self._error()

    def finish(self) -> None:
        if self._missing and self._records > self._deletes:
            raise self._error()

    def _error(self) -> InputError:
        if self._settings.names_items or self._settings.items_path not in self._missing:
            return no_such_field(self._missing, self._others)
        return InputError(
            f"the records have no field 'items', but these: {listing(self._others)}. Give "
            "--items-field NAME for an array of items, --fields '*' or --fields A,B for "
            "attributes, --id-field A --items-field B for order lines, or --records-field NAME for "
            "an array of records"
        )


class AskedFields:
    """Those that conditions read, whose lack is an error, and those that are only to be kept."""

    def __init__(self, conditions: Iterable[Condition], kept: Sequence[str]) -> None:
        self._asked = {each.text: each.field for each in conditions if each.field}
        """The fields not yet seen, by the text of their conditions."""
        self._kept = set(map(folded, kept)) - set(map(folded, self._asked.values()))
        self._others: dict[str, None] = {}
        self._rows = 0
        self.seen: set[str] = set()

    def watch(self, rows: Transactions, records: Records | None = None) -> None:
        """A field is there if a record has it, if only as a null, or if an item spells it."""
        if not (self._asked or self._kept):
            return
        self._rows += len(rows)
        if records:
            self._others |= records.fields
            self.mark_seen(records.columns)
        self.mark_seen(field for text, field in self._asked.items() if text in rows.names)
        awaited = [*self._kept, *self._asked.values()]
        self.mark_seen(field for field in awaited if any(values_of(field, rows.names)))

    def mark_seen(self, fields: Iterable[str]) -> None:
        awaited = self._kept.union(map(folded, self._asked.values()))
        self.seen |= awaited.intersection(map(folded, fields))
        self._kept -= self.seen
        self._asked = {text: it for text, it in self._asked.items() if folded(it) not in self.seen}

    def warn(self) -> None:
        """In place of `finish` on a topic, where the field may yet come."""
        if self._asked:
            missing = " or ".join(sorted(set(self._asked.values())))
            others = f"They have: {listing(self._others)}" if self._others else _FROM_PRODUCE
            log.warning("no message so far has %s, which a question reads. %s", missing, others)
            self._asked.clear()

    def finish(self) -> None:
        if self._asked and self._rows:
            raise no_such_field(set(self._asked.values()), self._others)
        if self._kept and self._rows:
            missing = " or ".join(sorted(self._kept))
            log.warning("no record has %s to keep, but: %s", missing, listing(self._others))
            self._kept.clear()
