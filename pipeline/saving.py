"""A Python miner as one file, which is written and read part by part.

It has a mark, a checksum of all that follows, the parts of the state, a `Saved` in MessagePack, and
the length of that in eight bytes.
"""

import os
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import msgspec
from xxhash import xxh3_128

from ..models.errors import InputError
from ..models.miner import Miner
from ..models.snapshot import FORMAT, snapshot
from ..models.store.journal import Part
from ..models.store.segments import Segments

MARK = b"ebbmine miner\n"
_CHECKSUM_BYTES, _LENGTH_BYTES, _READ_BYTES = 16, 8, 2**20


class Saved(msgspec.Struct):
    settings: str
    """A JSON object of those that were given."""
    grouped: bool
    set_aside: dict[str, int]
    fields_seen: list[str]
    given: int = 0
    """How many records have had a position, for examples."""
    format: int = FORMAT
    sizes: dict[str, int] = {}
    """Of the parts, in their order."""


class _Version(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class _SavedPart:
    file: BinaryIO
    start: int
    size: int

    def __bytes__(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.size)


class WholeSnapshots:
    """A snapshot has only what is new since the last, and a file needs everything."""

    def __init__(self) -> None:
        self._earlier: dict[str, Part] = {}

    def take(self, miner: Miner) -> dict[str, Part]:
        fresh, needed = snapshot(miner)
        parts = {name: fresh[name] if name in fresh else self._earlier[name] for name in needed}
        # The panes are most of the state, so they are written again rather than held twice.
        miner.segments = Segments()
        self._earlier = {name: data for name, data in parts.items() if not name.startswith("miner")}
        return parts


def write(file: BinaryIO, saved: Saved, parts: Mapping[str, Part]) -> None:
    checksum = xxh3_128()

    def add(data: bytes) -> int:
        checksum.update(data)
        return file.write(data)

    file.write(MARK + bytes(_CHECKSUM_BYTES))
    saved.sizes = {name: add(bytes(part)) for name, part in parts.items()}
    add(add(msgspec.msgpack.encode(saved)).to_bytes(_LENGTH_BYTES))
    file.seek(len(MARK))
    file.write(checksum.digest())


def read(file: BinaryIO, name: str) -> tuple[Saved, dict[str, Part]]:
    """The parts need the file open. The checksum comes first, since compiled code trusts arrays."""
    if file.read(len(MARK)) != MARK:
        raise InputError(f"{name} is not a miner that ebbmine has saved")
    expected, start, checksum = file.read(_CHECKSUM_BYTES), file.tell(), xxh3_128()
    while data := file.read(_READ_BYTES):
        checksum.update(data)
    if checksum.digest() != expected:
        raise InputError(f"{name} is damaged or cut short: its checksum is wrong")
    end = file.seek(-_LENGTH_BYTES, os.SEEK_END)
    length = int.from_bytes(file.read())
    body = bytes(_SavedPart(file, end - length, length))
    if (stored := msgspec.msgpack.decode(body, type=_Version).format) > FORMAT:
        raise InputError(f"{name} has format {stored}, and this ebbmine reads up to {FORMAT}")
    saved = msgspec.msgpack.decode(body, type=Saved)
    starts = accumulate(saved.sizes.values(), initial=start)
    sizes = saved.sizes.items()
    return saved, {part: _SavedPart(file, next(starts), size) for part, size in sizes}


def write_atomically(path: Path, fill: Callable[[BinaryIO], None]) -> None:
    """Whatever happens, the path holds the old file or the new one."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            fill(file)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
