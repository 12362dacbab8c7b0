"""Putting an input in time order, if it is far from that."""

import logging
from collections.abc import Iterator
from itertools import chain, pairwise
from tempfile import SpooledTemporaryFile

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ...models.data.transactions import Transactions
from ...models.store.codec import decoder_of, encode_with_arrays
from .versions import creation_times, latest_versions

log = logging.getLogger(__name__)

LONGEST_LATE_RUN = 100
MOST_BYTES_HELD = 2**27


class Ordering:
    def __init__(self, sort: bool | None) -> None:
        self._sort, self._told = sort, False

    def by_its_start(self, batches: Iterator[Transactions]) -> Iterator[Transactions]:
        """One file streams through, unless its first batch is far from order."""
        if (first := next(batches, None)) is not None:
            yield from self._arranged(chain([first], batches), [_times(first)])

    def as_a_whole(self, batches: Iterator[Transactions]) -> Iterator[Transactions]:
        """Any of several files may belong before the first, so all wait until the last is read."""
        if self._sort is not None:
            yield from self._arranged(batches, [])
            return
        with SpooledTemporaryFile(MOST_BYTES_HELD) as spool:
            times, sizes = [np.empty(0, np.int64)], []
            for batch in batches:
                times.append(_times(batch))
                sizes.append(spool.write(encode_with_arrays(batch)))
            spool.seek(0)
            again = map(decoder_of(Transactions).decode, map(spool.read, sizes))
            yield from self._arranged(again, list(map(np.concatenate, [*pairwise(times), times])))

    def _arranged(
        self, batches: Iterator[Transactions], samples: list[Int64s]
    ) -> Iterator[Transactions]:
        sort = self._sort
        if sort is None and (sort := any(map(_is_far_from_order, samples))) and not self._told:
            log.info("the records are not in time order, so they are held in memory and sorted")
            self._told = True
        if not sort:
            yield from batches
        elif held := list(batches):
            whole = Transactions.concatenate(held)
            held.clear()
            yield by_time(latest_versions(whole))


def by_time(rows: Transactions) -> Transactions:
    return rows if rows.times is None else rows.take(np.argsort(rows.times, kind="stable"))


def _times(rows: Transactions) -> Int64s:
    return np.empty(0, np.int64) if rows.times is None else creation_times(rows)


def _is_far_from_order(times: Int64s) -> bool:
    """Whether this is more than some events being late: newest first, say, or joined files."""
    if len(times) < 2:
        return False
    in_order = np.flatnonzero(np.maximum.accumulate(times) - times <= np.ptp(times) / 10)
    longest_run = np.diff(in_order, append=len(times)).max() - 1
    return bool(
        len(times) - len(in_order) > max(len(times) / 3, 2) or longest_run > LONGEST_LATE_RUN
    )
