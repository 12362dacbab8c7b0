"""The records of the batches topic: thousands of checked messages, in columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, structs

from ..gpu_kernels.arrays import Bools, Int32s, Int64s
from ..models.data.names import normal_names
from ..models.data.origins import Origins
from ..models.data.quantities import NO_TIME
from ..models.data.ragged import offsets_of
from ..models.data.transactions import Transactions
from ..models.errors import SettingsError
from .exchange import Partition
from .formats import decode_stored, encode_stored

LARGEST_BATCH = 900_000  # Leaves room under Kafka's default limit of 1 MiB.
SHARDS = "--shards"
"""In a layout, unless there is only one."""
WAY_OUT = "Change it back, give another --name, or start afresh after `ebbmine reset`"


class Extent(Struct, frozen=True, array_like=True):
    """The offsets from `start` up to `end` of one source partition, and its rows in the batch."""

    topic: str
    partition: int
    start: int
    end: int
    rows: int
    newest: int
    """The partition's watermark at its end, if that has moved."""
    idle: bool
    """Ingest has found nothing more in the partition for idle-after."""

    @property
    def source(self) -> Partition:
        return Partition(self.topic, self.partition)


class SourceTopic(Struct, frozen=True, array_like=True):
    id: str
    """Kafka's id, which tells the topic from an earlier one of the same name."""
    partitions: int


@dataclass(frozen=True)
class Batch:
    """The rows of each extent follow those of the one before."""

    layout: Mapping[str, str]
    """The settings that made rows of the messages. One stream has one layout."""
    topics: Mapping[str, SourceTopic]
    """All that the pipeline reads, so that a miner knows which partitions to wait for."""
    read_at: int
    extents: Sequence[Extent]
    rows: Transactions
    offsets: Int64s
    """Each row's offset, counted from the start of its extent."""
    watermarks: Int64s
    """Its partition's watermark at each row, wherever the other rows went."""
    kept: Sequence[str] = ()
    """The fields that ingest was keeping without mining them."""

    def origin_of(self, row: int) -> tuple[Partition, int]:
        extent = next(extent for extent, span in self.spans() if row < span.stop)
        return extent.source, extent.start + int(self.offsets[row])

    def located(self, origins: Origins) -> "Batch":
        """With each row's origin among its columns."""
        own = np.empty_like(self.offsets)
        for extent, span in self.spans():
            if extent.rows:
                own[span] = origins.of(extent.start + self.offsets[span], *extent.source)
        return replace(self, rows=replace(self.rows, origins=own))

    def spans(self) -> Iterator[tuple[Extent, slice]]:
        """Each extent, and where its rows are."""
        first = 0
        for extent in self.extents:
            yield extent, slice(first, first + extent.rows)
            first += extent.rows

    def only(self, keep: Bools) -> "Batch":
        """The same extents with fewer rows."""
        if keep.all():
            return self
        return replace(
            self,
            extents=[structs.replace(each, rows=int(keep[at].sum())) for each, at in self.spans()],
            rows=self.rows.take(np.flatnonzero(keep)),
            offsets=self.offsets[keep],
            watermarks=self.watermarks[keep],
        )

    def message_starts(self) -> Int64s:
        """The rows with which a message begins. One may give several, which share its offset."""
        starts = np.diff(self.offsets, prepend=-1) != 0
        starts[[span.start for extent, span in self.spans() if extent.rows]] = True
        return np.flatnonzero(starts)

    def halves(self) -> tuple["Batch", "Batch"]:
        """Two batches that say the same, one after the other. It takes two messages.

        No message is cut, since a miner tells the rows that it has had by their offsets.
        """
        starts = self.message_starts()
        middle = int(starts[len(starts) // 2])
        index, (cut, span) = next(
            each for each in enumerate(self.spans()) if each[1][1].stop > middle
        )
        skipped = int(self.offsets[middle])
        before = structs.replace(
            cut, end=cut.start + skipped, rows=middle - span.start, newest=NO_TIME, idle=False
        )
        after = structs.replace(cut, start=before.end, rows=span.stop - middle)
        second = self._part([after, *self.extents[index + 1 :]], slice(middle, None))
        second.offsets[: after.rows] -= skipped
        return self._part([*self.extents[:index], before], slice(middle)), second

    def _part(self, extents: Sequence[Extent], span: slice) -> "Batch":
        offsets, watermarks = self.offsets[span].copy(), self.watermarks[span]
        return replace(
            self, extents=extents, rows=self.rows[span], offsets=offsets, watermarks=watermarks
        )


class _Numbers(Struct, array_like=True):
    """Whole numbers as distances from the least, little-endian, in the fewest bytes that do."""

    least: int
    width: int
    data: bytes

    @classmethod
    def pack(cls, numbers: Int64s | Int32s) -> "_Numbers":
        least, most = (int(numbers.min()), int(numbers.max())) if len(numbers) else (0, 0)
        width = np.min_scalar_type(most - least).itemsize
        return cls(least, width, (numbers - least).astype(f"<u{width}").tobytes())

    def unpack(self) -> Int64s:
        return np.frombuffer(self.data, f"<u{self.width}").astype(np.int64) + self.least


class _Texts(Struct, array_like=True):
    """A column of texts, as each distinct text and the positions among them."""

    names: Sequence[str]
    codes: _Numbers

    @classmethod
    def pack(cls, codes: Int32s, names: Sequence[str]) -> "_Texts":
        used = np.zeros(len(names), np.bool_)
        used[codes] = True
        if not used.all():
            codes = (np.cumsum(used, dtype=np.int32) - 1)[codes]
        return cls(list(compress(names, used.tobytes())), _Numbers.pack(codes))

    def unpack(self) -> tuple[Int32s, Sequence[str]]:
        return self.codes.unpack().astype(np.int32), self.names


class _Packed(Struct, array_like=True):
    layout: Mapping[str, str]
    topics: Mapping[str, SourceTopic]
    read_at: int
    extents: Sequence[Extent]
    offsets: _Numbers
    watermarks: _Numbers
    times: _Numbers
    sizes: _Numbers
    items: _Texts
    groups: _Texts | None
    ids: _Texts | None
    kept: Sequence[str] = ()
    numbers: dict[str, _Numbers] = {}
    """The rows' weights, keys and versions, where they have any."""


_DECODER = msgspec.msgpack.Decoder(_Packed)


def encode_batch(batch: Batch) -> bytes:
    rows = batch.rows
    assert rows.times is not None
    packed = _Packed(
        batch.layout,
        batch.topics,
        batch.read_at,
        batch.extents,
        offsets=_Numbers.pack(batch.offsets),
        watermarks=_Numbers.pack(batch.watermarks),
        times=_Numbers.pack(rows.times),
        sizes=_Numbers.pack(np.diff(rows.offsets)),
        items=_Texts.pack(rows.items, rows.names),
        groups=None if rows.groups is None else _Texts.pack(rows.groups, rows.group_names),
        ids=None if rows.ids is None else _Texts.pack(rows.ids, rows.id_names),
        kept=batch.kept,
        numbers={
            name: _Numbers.pack(column)
            for name in ("weights", "keys", "versions")
            if (column := getattr(rows, name)) is not None
        },
    )
    return encode_stored(packed)


def decode_batch(data: bytes | None) -> Batch:
    packed = decode_stored(data, _DECODER, "batches")
    items, names = packed.items.unpack()
    rows = Transactions(
        names,
        offsets_of(packed.sizes.unpack()),
        items,
        packed.times.unpack(),
        *(packed.groups.unpack() if packed.groups else (None, ())),
        *(packed.ids.unpack() if packed.ids else (None, ())),
    )
    numbers: dict[str, Any] = {name: each.unpack() for name, each in packed.numbers.items()}
    if data and data[0] == 1:  # Its names were only trimmed.
        numbers["names"] = normal_names(names)
    rows = replace(rows, **numbers)
    offsets, watermarks = packed.offsets.unpack(), packed.watermarks.unpack()
    return Batch(
        packed.layout,
        packed.topics,
        packed.read_at,
        packed.extents,
        rows,
        offsets,
        watermarks,
        packed.kept,
    )


def check_layout(stored: Mapping[str, str], wanted: Mapping[str, str]) -> None:
    for name in sorted(stored.keys() | wanted.keys()):
        was, now = stored.get(name, "none"), wanted.get(name, "none")
        if was != now:
            raise SettingsError(
                f"{name} is {now}, but the stored state was made with {was}. {WAY_OUT}"
            )
