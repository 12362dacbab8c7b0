"""A Python miner as one file: a mark, a checksum, and its settings and state in MessagePack."""

import os
import uuid
from pathlib import Path

import msgspec
from xxhash import xxh3_128_digest

from ..models.errors import InputError
from ..models.miner import Miner
from ..models.snapshot import FORMAT, snapshot
from ..models.store.segments import Segments

MARK = b"ebbmine miner\n"
_CHECKSUM_BYTES = 16


class Saved(msgspec.Struct):
    settings: str
    """A JSON object of those that were given."""
    parts: dict[str, bytes]
    grouped: bool
    set_aside: dict[str, int]
    fields_seen: list[str]
    format: int = FORMAT


class _Version(msgspec.Struct):
    format: int


class WholeSnapshots:
    """A snapshot has only what is new since the last, and a file needs everything."""

    def __init__(self) -> None:
        self._earlier: dict[str, bytes] = {}

    def take(self, miner: Miner) -> dict[str, bytes]:
        fresh, needed = snapshot(miner)
        parts = {name: fresh[name] if name in fresh else self._earlier[name] for name in needed}
        # The panes are most of the state, so they are written again rather than held twice.
        miner.segments = Segments()
        self._earlier = {name: data for name, data in parts.items() if not name.startswith("miner")}
        return parts


def encode(saved: Saved) -> bytes:
    body = msgspec.msgpack.encode(saved)
    return b"".join([MARK, xxh3_128_digest(body), body])


def decode(data: bytes, name: str) -> Saved:
    """The checksum comes first, since compiled code trusts the arrays."""
    if not data.startswith(MARK):
        raise InputError(f"{name} is not a miner that ebbmine has saved")
    rest = memoryview(data)[len(MARK) :]
    checksum, body = rest[:_CHECKSUM_BYTES], rest[_CHECKSUM_BYTES:]
    if checksum != xxh3_128_digest(body):
        raise InputError(f"{name} is damaged or cut short: its checksum is wrong")
    if (stored := msgspec.msgpack.decode(body, type=_Version).format) > FORMAT:
        raise InputError(f"{name} has format {stored}, and this ebbmine reads up to {FORMAT}")
    return msgspec.msgpack.decode(body, type=Saved)


def write_atomically(path: Path, data: bytes) -> None:
    """Whatever happens, the path holds the old file or the new one."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
