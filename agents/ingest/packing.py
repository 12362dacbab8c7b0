"""From a poll's checked messages to records for each partition of the batches topic."""

from dataclasses import replace
from operator import attrgetter

import numpy as np
from xxhash import xxh3_64_intdigest

from ...gpu_kernels.arrays import Bools, Int64s
from ...models.data.quantities import NO_TIME
from ...models.data.ragged import emptied
from ...models.data.transactions import DELETED, Decoded, Transactions
from ...models.shards.dealing import deal
from ..batches import Batch, Extent, encode_batch
from ..exchange import Fetch, Partition, Poll
from .watermarks import Watermarks


def make_batch(poll: Poll, decoded: Decoded, clocks: Watermarks) -> Batch:
    """With an extent for each fetch, none of them marked idle, and as yet no layout or topics."""
    rows, kept = decoded.transactions, decoded.kept
    assert rows.times is not None
    offsets, watermarks, extents = np.empty_like(kept), np.empty_like(rows.times), []
    first_record = 0
    for fetch in poll.fetches:
        bounds = first_record, first_record + len(fetch.records)
        span = slice(*np.searchsorted(kept, bounds).tolist())
        times = rows.times[span]
        offsets[span] = _offsets_within(fetch)[kept[span] - first_record]
        before = clocks.now(fetch.source)
        if len(times):
            keys = None if rows.keys is None else rows.keys[span]
            watermarks[span] = clocks.follow(fetch.source, times, keys, poll.now)
        newest = now if (now := clocks.now(fetch.source)) > before else NO_TIME
        extents.append(Extent(*fetch.source, fetch.start, fetch.end, len(times), newest, False))
        first_record = bounds[1]
    return Batch({}, {}, poll.now, extents, rows, offsets, watermarks)


def split_by_group(batch: Batch, partitions: int) -> list[Batch]:
    """A batch for each partition, even with no rows: all miners must learn how time goes."""
    rows = batch.rows
    targets = np.zeros(len(rows), np.int64)
    if rows.groups is not None and partitions > 1:
        hashes = [xxh3_64_intdigest(name.encode()) % partitions for name in rows.group_names]
        targets = np.array(hashes, np.int64)[rows.groups]
    if rows.versions is None:
        return [batch.only(targets == partition) for partition in range(partitions)]
    # A key's last version may have been in any group, so the other partitions get a delete.
    return [replace(batch, rows=_as_deletes(rows, targets != each)) for each in range(partitions)]


def split_into_shards(batch: Batch, shards: int) -> list[Batch]:
    """As `split_by_group`, but each partition gets a sample of every group."""
    origins, starts = batch.offsets.copy(), batch.message_starts()
    for extent, span in batch.spans():
        origins[span] += extent.start + (xxh3_64_intdigest(str(extent.source).encode()) >> 2)
    # The records of one message are alike, so they too are dealt one by one.
    places = np.arange(len(origins)) - starts.repeat(np.diff(starts, append=len(origins)))
    targets = deal(batch.rows, origins ^ (places << 44), shards)
    return [batch.only(targets == shard) for shard in range(shards)]


def _as_deletes(rows: Transactions, chosen: Bools) -> Transactions:
    assert rows.versions is not None
    offsets, items = emptied(rows.offsets, rows.items, chosen)
    versions = np.where(chosen, DELETED, rows.versions)
    return replace(rows, offsets=offsets, items=items, versions=versions)


def encode_in_pieces(batch: Batch, room: int, oversize: set[tuple[Partition, int]]) -> list[bytes]:
    """Records that Kafka will take. `oversize` gets the origin of a message that fits in none."""
    data = encode_batch(batch)
    if len(data) <= room or not len(batch.rows):
        return [data]
    if len(batch.message_starts()) > 1:
        return [
            piece for half in batch.halves() for piece in encode_in_pieces(half, room, oversize)
        ]
    oversize.add(batch.origin_of(0))
    return [encode_batch(batch.only(np.zeros(len(batch.rows), np.bool_)))]


def _offsets_within(fetch: Fetch) -> Int64s:
    count = len(fetch.records)
    if count == fetch.end - fetch.start:
        return np.arange(count)
    return np.fromiter(map(attrgetter("offset"), fetch.records), np.int64, count) - fetch.start
