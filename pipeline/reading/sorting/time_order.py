"""Putting an input in time order, if it is far from that."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from ....gpu_kernels.arrays import Int64s
from ....models.data.transactions import NO_KEY, Transactions
from ..versions import are_latest, creation_times
from .merge_sort import Placed, folded_by, placed, sorted_by
from .spool import Spool

log = logging.getLogger(__name__)

LONGEST_LATE_RUN = 100


class Ordering:
    """About `room` bytes of rows are held at a time, and the others wait on disk."""

    def __init__(self, sort: bool | None) -> None:
        self._sort, self._told = sort, False

    def by_its_start(self, batches: Iterator[Transactions], room: float) -> Iterator[Transactions]:
        """One file streams through, unless its first batch is far from order."""
        if (first := next(batches, None)) is not None:
            yield from self._arranged(chain([first], batches), [[first]], room)

    def as_a_whole(
        self, batches: Iterator[Transactions], room: float, several: bool = False
    ) -> Iterator[Transactions]:
        """All wait until the last is read. Any of several files may belong before the first."""
        if self._sort is not None:
            return self._arranged(batches, [], room)
        spool = Spool(batches, room)
        return self._arranged(iter(spool), chain([spool], pairwise(spool) if several else ()), room)

    def _arranged(
        self,
        batches: Iterator[Transactions],
        samples: Iterable[Iterable[Transactions]],
        room: float,
    ) -> Iterator[Transactions]:
        sort = self._sort
        if sort is None and (sort := any(map(_is_far_from_order, samples))) and not self._told:
            log.info("the records are not in time order, so they are all read, and then sorted")
            self._told = True
        return by_time(latest_versions(batches, room), room) if sort else batches


def by_time(parts: Iterable[Placed], room: float) -> Iterator[Transactions]:
    return (each.rows for each in sorted_by(_time_key, parts, room))


def _time_key(part: Placed) -> Int64s:
    return part.places if part.rows.times is None else part.rows.times


def latest_versions(batches: Iterator[Transactions], room: float) -> Iterator[Placed]:
    """In no order, and without the rows that later ones replace."""
    if (first := next(batches, None)) is None:
        return
    parts = placed(chain([first], batches))
    if first.keys is None:
        yield from parts
        return
    for rows, places in folded_by(_version_key, _latest, parts, room):
        yield Placed(replace(rows, keys=None, versions=None), places)


def _version_key(part: Placed) -> Int64s:
    keys = part.rows.keys
    return part.places if keys is None else np.where(keys == NO_KEY, part.places, keys)


def _latest(part: Placed) -> Placed:
    keys, versions = part.rows.keys, part.rows.versions
    if keys is None or versions is None:
        return part
    return part.take(np.flatnonzero(are_latest(keys, versions)))


def _is_far_from_order(batches: Iterable[Transactions]) -> bool:
    """Whether this is more than some events being late: newest first, say, or joined files.

    The batches are read twice.
    """
    ends = [int(end) for times in _times(batches) for end in (times.min(), times.max())]
    slack = (max(ends, default=0) - min(ends, default=0)) / 10
    newest, size, late, last_in_order = min(ends, default=0), 0, 0, 0
    for times in _times(batches):
        so_far = np.maximum.accumulate(times).clip(newest)
        in_order = np.append(last_in_order, size + np.flatnonzero(so_far - times <= slack))
        size, late = size + len(times), late + len(times) + 1 - len(in_order)
        if np.diff(in_order, append=size).max() - 1 > LONGEST_LATE_RUN:
            return True
        newest, last_in_order = so_far[-1], in_order[-1]
    return late > max(size / 3, 2)


def _times(batches: Iterable[Transactions]) -> Iterator[Int64s]:
    return filter(len, (creation_times(rows) for rows in batches if rows.times is not None))
