"""The form of all that agents store in Kafka: one byte of format version, then MessagePack."""

from typing import TypeVar

import msgspec

from ..models.errors import EbbmineError

VERSION = 2

Stored = TypeVar("Stored")


def encode_stored(record: object) -> bytes:
    return bytes([VERSION]) + msgspec.msgpack.encode(record)


def decode_stored(data: bytes | None, decoder: msgspec.msgpack.Decoder[Stored], of: str) -> Stored:
    """Reads any format up to this one. `of` names the topic, for the message that refuses it."""
    try:
        if not data:
            raise msgspec.DecodeError("it is empty")
        if not 1 <= data[0] <= VERSION:
            raise msgspec.DecodeError(f"it is in format {data[0]}, and this reads up to {VERSION}")
        return decoder.decode(memoryview(data)[1:])
    except msgspec.DecodeError as error:
        raise EbbmineError(
            f"The {of} topic holds a record that this ebbmine did not write ({error}). "
            "Run the version that wrote it, or start afresh after `ebbmine reset`"
        ) from None
