"""The rows of a row group that no correction has replaced or deleted."""

from collections.abc import Mapping, Sequence
from itertools import dropwhile, groupby
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int64s
from ...models.data.quantities import NO_TIME
from ...models.data.transactions import Transactions
from ..reading.versions import are_latest
from .manifest import Files, ZoneMap
from .row_groups import RowGroup
from .writer import read_row_group, time_range

_KEY_FILTER = 2**23  # Cells of a Bloom filter with one hash.


class Part(NamedTuple):
    """Some of a row group's rows."""

    zone: ZoneMap
    group: RowGroup
    chosen: Bools

    @classmethod
    def whole(cls, zone: ZoneMap, group: RowGroup) -> "Part":
        return cls(zone, group, np.ones(group.size, np.bool_))

    @classmethod
    def of(cls, rows: Transactions) -> "Part":
        zone = ZoneMap("", 0, 0, len(rows), len(rows.items), *time_range(rows), (), 0, 0, 0)
        return cls.whole(zone, RowGroup.of(rows))

    def times(self) -> Int64s:
        times = self.group.column("times")
        return np.full(self.group.size, NO_TIME) if times is None else times

    def within(self, start: int, end: int) -> Bools:
        if start <= self.zone.oldest and self.zone.newest < end:
            return np.ones(self.group.size, np.bool_)
        times = self.times()
        return (start <= times) & (times < end)

    def newest(self, rows: Bools) -> int:
        if rows.all():
            return self.zone.newest
        return int(self.times().max(where=rows, initial=NO_TIME))


def standing_parts(files: Files, zones: Sequence[ZoneMap], every: Sequence[ZoneMap]) -> list[Part]:
    """The row groups of `zones`, less the rows that any in `every` corrects, and without keys."""
    parts = [Part.whole(each, read_row_group(files, each)) for each in zones]
    keyed = [each for each in parts if "keys" in each.group.numbers]
    for partition, own in groupby(keyed, lambda each: each.zone.partition):
        later = [each for each in every if each.partition == partition]
        _take_back_replaced(files, {each.zone.name: each for each in own}, later)
    for each in keyed:
        del each.group.numbers["keys"], each.group.numbers["versions"]
    return parts


def _take_back_replaced(files: Files, parts: Mapping[str, Part], zones: Sequence[ZoneMap]) -> None:
    """A key's versions are in order within a partition, and any later group may hold one."""
    may_be_own = np.zeros(_KEY_FILTER, np.bool_)
    for part in parts.values():
        may_be_own[part.group.numbers["keys"].read() % _KEY_FILTER] = True
    columns: dict[str, tuple[Int64s, Int64s]] = {}
    for zone in dropwhile(lambda each: each.name not in parts, zones):
        if "keys" in (numbers := read_row_group(files, zone).numbers):
            wanted = may_be_own[(keys := numbers["keys"].read()) % _KEY_FILTER]
            columns[zone.name] = keys[wanted], numbers["versions"].read()[wanted]
    latest = are_latest(*map(np.concatenate, zip(*columns.values(), strict=True)))
    ends = np.cumsum([len(keys) for keys, _ in columns.values()])
    for name, own in zip(columns, np.split(latest, ends), strict=False):
        if name in parts:
            parts[name].chosen[:] = own
