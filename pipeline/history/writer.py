"""Adds rows to an index: cuts them into row groups, merges the small, and drops the old."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from ...agents.batches import Batch
from ...agents.mining.sources import Sources
from ...models.data.conditions import KEPT
from ...models.data.quantities import NO_TIME
from ...models.data.transactions import Transactions
from ..reading.settings import RecordSettings
from ..settings import field_name
from .manifest import Files, Manifest, ZoneMap, name_of
from .row_groups import RowGroup

MOST_ROWS, MOST_ITEMS = 2**18, 2**22
"""In a row group, roughly."""
MERGED_WITHIN = 3_600_000
"""Rows expire a group at a time, so those that were read further apart stay apart."""
MOST_FIELDS = 1000


class IndexWriter:
    """After `flush`, the manifest lists all the rows that its offsets have passed."""

    def __init__(self, manifest: Manifest, files: Files, most_items: int = MOST_ITEMS) -> None:
        self.manifest, self._files, self._most_items = manifest, files, min(most_items, MOST_ITEMS)
        self._open: dict[int, tuple[ZoneMap, list[Transactions]]] = {}

    def add_batch(self, partition: int, offset: int, batch: Batch) -> int:
        """Gives how many of its rows were new."""
        manifest = self.manifest
        manifest.reading = manifest.reading or reading_of(batch.layout)
        if partition in manifest.after_loss and (reached := time_reached(batch)) != NO_TIME:
            manifest.begins = max(manifest.begins, reached)
            manifest.after_loss.remove(partition)
        batch, _ = manifest.repeats.setdefault(partition, Sources()).admit(batch, True)
        manifest.offsets[partition] = offset + 1
        self.add(batch.located(manifest.origins).rows, tuple(batch.kept), partition, batch.read_at)
        return len(batch.rows)

    def add(
        self, rows: Transactions, kept: tuple[str, ...], partition: int = 0, read_at: int = 0
    ) -> None:
        for start in range(0, len(rows), MOST_ROWS):
            if partition in self._open and self._open[partition][0].kept != kept:
                self._seal(partition)
            blank = ZoneMap("", 0, partition, 0, 0, NO_TIME, NO_TIME, kept, read_at, read_at, 0)
            zone, held = self._open.setdefault(partition, (blank, []))
            held.append(some := rows[start : start + MOST_ROWS])
            zone.rows, zone.items = zone.rows + len(some), zone.items + len(some.items)
            zone.read_to, zone.next_offset = read_at, self.manifest.offsets.get(partition, 0)
            if zone.rows >= MOST_ROWS or zone.items >= self._most_items:
                self._seal(partition)

    def flush(self) -> None:
        for partition in list(self._open):
            self._seal(partition)

    def drop(self, is_old: Callable[[ZoneMap], bool], most_bytes: int) -> bool:
        """Oldest first, since a correction must outlast what it corrects. Says whether any went."""
        manifest, listed = self.manifest, self.manifest.row_groups
        before, size = len(listed), sum(each.bytes for each in listed)
        while firsts := {each.partition: each for each in reversed(listed)}.values():
            if not (going := [each for each in firsts if size > most_bytes or is_old(each)]):
                break
            listed.remove(oldest := min(going, key=lambda each: each.read_from))
            size -= oldest.bytes
            manifest.begins = max(manifest.begins, oldest.newest + 1)
        return len(listed) < before

    def _seal(self, partition: int) -> None:
        """A small group takes in those before it, so each row is written about log n times."""
        zone, held = self._open.pop(partition)
        listed = self.manifest.row_groups
        for last in reversed([each for each in listed if each.partition == partition]):
            if not self._may_merge(last, zone):
                break
            listed.remove(last)
            held.insert(0, read_row_group(self._files, last).rows())
            zone.rows, zone.items = zone.rows + last.rows, zone.items + last.items
            zone.read_from = last.read_from
        rows = Transactions.concatenate(held)
        zone.oldest, zone.newest = time_range(rows)
        data = msgspec.msgpack.encode(RowGroup.of(rows))
        zone.name, zone.bytes = name_of(data), len(data)
        self._files[zone.name] = data
        listed.append(zone)
        fields = {name.partition("=")[0] for name in rows.names if "=" in name and name[0] != KEPT}
        known = self.manifest.fields
        known += sorted(fields.difference(known))[: MOST_FIELDS - len(known)]

    def _may_merge(self, last: ZoneMap, new: ZoneMap) -> bool:
        return (
            last.rows <= min(2 * new.rows, MOST_ROWS - new.rows)
            and last.items + new.items <= self._most_items
            and last.kept == new.kept
            and new.read_to - last.read_from <= MERGED_WITHIN
        )


def read_row_group(files: Files, zone: ZoneMap) -> RowGroup:
    return msgspec.msgpack.decode(files[zone.name], type=RowGroup)


def time_range(rows: Transactions) -> tuple[int, int]:
    """A delete has no time."""
    if rows.times is None or not len(times := rows.times[rows.times != NO_TIME]):
        return NO_TIME, NO_TIME
    return int(times.min()), int(times.max())


def time_reached(batch: Batch) -> int:
    """No earlier batch holds much later events. It is `NO_TIME` if the batch does not tell."""
    return max([NO_TIME, *(extent.newest for extent in batch.extents)])


def reading_of(layout: Mapping[str, str]) -> dict[str, Any]:
    """The settings that a pipeline's batches say they were made with."""
    stored: dict[str, Any] = {field_name(key[2:]): value for key, value in layout.items()}
    stored = {name: value for name, value in stored.items() if name in RecordSettings.model_fields}
    stored["bins"] = ast.literal_eval(stored.get("bins", "{}"))
    defaults = {"time_field": "Kafka's timestamp"}
    return defaults | ({"session_gap": "30m"} if "id_field" in stored else {}) | stored
