"""The records of the partials topic: what shards tell the merge, in rounds.

A round is a view's reports of all groups at one moment. A shard sends its partial results, and once
Kafka has them, a `ShardMark` to say so. Either may come twice.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.msgpack import Decoder
from xxhash import xxh3_64_intdigest

from ..models.data.quantities import NO_TIME
from ..models.shards.partial import Partial
from ..models.store.codec import decoder_of, encode_with_arrays
from .formats import decode_stored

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


_DECODER: Decoder[ChunkRecord | ShardMark] = Decoder(ChunkRecord | ShardMark)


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


def decode_record(data: bytes | None) -> ChunkRecord | ShardMark:
    return decode_stored(data, _DECODER, "partials")
