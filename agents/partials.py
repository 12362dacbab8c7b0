"""The records of the partials topic: what shards tell the merge, in rounds.

A round is a view's reports of all groups at one moment. A shard sends its partial results, and once
Kafka has them, a `ShardMark` to say so. Either may come twice.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from ..models.data.quantities import NO_TIME
from ..models.errors import EbbmineError
from ..models.shards.partial import Partial
from ..models.store.codec import decoder_of, encode_with_arrays
from .batches import VERSION

FINAL = -1
_FRAME = 128  # Bytes of a record beside its data and its names.


class Round(NamedTuple):
    end: int
    """Of the slide, in milliseconds since the Unix epoch."""
    read: int = FINAL
    """For provisional reports: the sum of the source offsets that the shard had reached."""


class Chunk(Struct, array_like=True, frozen=True):
    """Says which piece of which partial result a record has."""

    shard: int
    group: str | None
    checksum: int
    """Of the whole. A repeat has the same meaning, but may have other bytes."""
    number: int
    chunks: int


class ChunkRecord(Struct, array_like=True, tag=True):
    view: str
    round: Round
    chunk: Chunk
    data: bytes


class ShardMark(Struct, array_like=True, tag=True):
    view: str
    shard: int
    closed: int
    """All its final rounds that end by this time have been sent."""
    previewed: Round = Round(NO_TIME)
    """Its last provisional round."""


_DECODER = msgspec.msgpack.Decoder(ChunkRecord | ShardMark)


def chunk_records(
    partial: Partial, view: str, round_: Round, shard: int, group: str | None, room: int
) -> Iterator[ChunkRecord]:
    """Each takes at most `room` bytes."""
    data = encode_with_arrays(partial)
    size = max(room - _FRAME - len(f"{view}{group}".encode()), 1)
    starts, checksum = range(0, len(data), size), xxh3_64_intdigest(data)
    for number, start in enumerate(starts):
        chunk = Chunk(shard, group, checksum, number, len(starts))
        yield ChunkRecord(view, round_, chunk, data[start : start + size])


def decode_partial(data: bytes) -> Partial:
    partial: Partial = decoder_of(Partial).decode(data)
    return partial


def encode_record(record: ChunkRecord | ShardMark) -> bytes:
    """A version byte, then MessagePack."""
    return bytes([VERSION]) + msgspec.msgpack.encode(record)


def decode_record(data: bytes | None) -> ChunkRecord | ShardMark:
    try:
        if not data or data[0] != VERSION:
            raise msgspec.DecodeError(f"it is not in format {VERSION}")
        record: ChunkRecord | ShardMark = _DECODER.decode(memoryview(data)[1:])
    except msgspec.DecodeError as error:
        raise EbbmineError(
            f"The partials topic holds a record that this ebbmine did not write ({error}). "
            "Run the version that wrote it, or start afresh after `ebbmine reset`"
        ) from None
    return record
