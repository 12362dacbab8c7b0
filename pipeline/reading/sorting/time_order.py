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


class TimeOrder:
    """Sorts as `sort` says, or if that is None, where the rows are far from time order.

    About `room` bytes of rows are held at a time, and the others wait on disk.
    """

    def __init__(self, sort: bool | None) -> None:
        self._sort, self._logged = sort, False

    def judged_by_first(
        self, first: Transactions, batches: Iterator[Transactions], room: float
    ) -> Iterator[Transactions]:
        """The batches stream through, unless the `first` of them is far from order."""
        return _sorted(batches, room) if self._must_sort([[first]]) else batches

    def judged_by_all(
        self, batches: Iterator[Transactions], room: float, several: bool = False
    ) -> Iterator[Transactions]:
        """All wait until the last is read. Of `several` files, any may belong before the first."""
        samples: Iterable[Iterable[Transactions]] = ()
        if self._sort is None:
            spool = Spool(batches, room)
            batches, samples = iter(spool), chain([spool], pairwise(spool) if several else ())
        return _sorted(batches, room) if self._must_sort(samples) else batches

    def _must_sort(self, samples: Iterable[Iterable[Transactions]]) -> bool:
        if self._sort is not None:
            return self._sort
        if (far := any(map(_is_far_from_order, samples))) and not self._logged:
            log.info("the records are not in time order, so they are all read, and then sorted")
            self._logged = True
        return far


def _sorted(batches: Iterator[Transactions], room: float) -> Iterator[Transactions]:
    return by_time(latest_versions(batches, room), room)


def by_time(parts: Iterable[Placed], room: float) -> Iterator[Transactions]:
    return (each.rows for each in sorted_by(_time_key, parts, room))


def _time_key(part: Placed) -> Int64s:
    return part.places if part.rows.times is None else part.rows.times


def latest_versions(batches: Iterator[Transactions], room: float) -> Iterator[Placed]:
    """The rows that no later one replaces, in no order."""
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

    A row is late if it is behind by a tenth of the whole span. A long run of such rows is too many,
    and so is a third of all. The batches are read twice.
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
