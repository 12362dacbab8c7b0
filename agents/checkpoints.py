"""A partition's state in its table: immutable records, and a manifest that makes them count.

Every key starts with the id of the owner that wrote it, new each time that a partition is loaded.
A worker that wakes after losing its partition can thus overwrite nothing, and deletes only what
its own manifest has made needless. Only a restart of the same instance builds on earlier records.
"""

import asyncio
import secrets
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from ..models.errors import EbbmineError
from ..models.store.journal import Journal, Part, read_journal
from . import metrics
from .exchange import Message, Partition, Producer, Table
from .formats import decode_stored, encode_stored

CHUNK = 500_000
BURST = 2**23
"""Bytes of parts that are held until they have been delivered."""
MANIFEST = b"/manifest"

_Records = list[tuple[bytes, bytes | None]]


class _Blob(Struct, frozen=True, array_like=True):
    """Bytes of any length, in the records `prefix/0`, `prefix/1` and so on."""

    prefix: str
    chunks: int
    checksum: int
    size: int = 0

    @property
    def keys(self) -> list[bytes]:
        return [f"{self.prefix}/{chunk}".encode() for chunk in range(self.chunks)]

    def read(self, table: Table) -> bytes | None:
        data = b"".join(table.get(key) or b"" for key in self.keys)
        return data if xxh3_64_intdigest(data) == self.checksum else None


@dataclass(frozen=True)
class _StoredPart:
    blob: _Blob
    table: Table

    def __bytes__(self) -> bytes:
        if (data := self.blob.read(self.table)) is None:
            raise EbbmineError(
                "Another worker replaced the stored state while it was being loaded. "
                "Nothing is lost: start this one again"
            )
        return data


class _Manifest(Struct):
    offset: int
    index: _Blob
    """It may itself be too large for one record."""


_MANIFEST_DECODER = msgspec.msgpack.Decoder(_Manifest)


class _Index(Struct, array_like=True):
    """A journal that maps the name of each part to its blob."""

    head: bytes
    pages: dict[int, _Blob]


class Checkpoint(NamedTuple):
    offset: int
    """The first record of the input that the state does not cover."""
    parts: Mapping[str, _StoredPart]
    """Each is read from the table when its bytes are asked for."""


def newest_checkpoint(table: Table) -> Checkpoint | None:
    """The furthest checkpoint that is whole."""
    for manifest in sorted(_manifests(table), key=lambda each: -each.offset):
        blobs = _read_index(manifest.index, table)
        if blobs and all(each.read(table) is not None for each in blobs.values()):
            parts = {name: _StoredPart(it, table) for name, it in blobs.items()}
            return Checkpoint(manifest.offset, parts)
    return None


def _read_index(blob: _Blob, table: Table) -> dict[str, _Blob] | None:
    if (data := blob.read(table)) is None:
        return None
    index = msgspec.msgpack.decode(data, type=_Index)
    pages = {
        number: page for number, at in index.pages.items() if (page := at.read(table)) is not None
    }
    if len(pages) < len(index.pages):
        return None
    entries = read_journal(index.head, pages, str)
    return {name: msgspec.msgpack.decode(entry, type=_Blob) for name, entry in entries.items()}


def _manifests(table: Table) -> Iterator[_Manifest]:
    for key in table.keys():  # noqa: SIM118  # A table is no mapping.
        if key.endswith(MANIFEST) and (data := table.get(key)):
            yield decode_stored(data, _MANIFEST_DECODER, "state")


class CheckpointWriter:
    """One owner's checkpoints of one partition of a changelog."""

    def __init__(
        self, changelog: Partition, table: Table, producer: Producer, instance: str | None = None
    ) -> None:
        self._changelog = changelog
        self._producer = producer
        self._chunk = min(CHUNK, producer.room(changelog.topic))
        self._instance = instance
        self._owner = (instance or "") + secrets.token_hex(8)
        self._written = 0
        self._blobs: dict[str, _Blob] = {}
        self._index: Journal[str] = Journal()
        self._index_pages: dict[int, _Blob] = {}
        # Only what was there before this owner wrote anything is ever swept. Of two owners, at
        # most one can have seen the other's records, so one's checkpoint always stays whole.
        self._keys = set(table.keys())

    @property
    def size(self) -> int:
        return sum(blob.size for blob in self._blobs.values())

    def adopt(self, checkpoint: Checkpoint) -> bool:
        """Take its parts as written, if this instance wrote all that the table has.

        Those earlier owners have ended, so none can wake and delete a part.
        """
        own = self._instance and self._instance.encode()
        if not (own and all(key.startswith(own) for key in self._keys)):
            return False
        self._blobs = {name: part.blob for name, part in checkpoint.parts.items()}
        return True

    def is_alone(self, table: Table) -> bool:
        """Whether nobody else has written to the table, or deleted from it."""
        return self._keys == set(table.keys())

    async def write(self, offset: int, fresh: Mapping[str, Part], live: Collection[str]) -> None:
        """Store the parts in `fresh`. Those in `live` stay as an earlier call stored them."""
        self._written += 1
        prefix = f"{self._owner}/{self._written}"

        # 1. The new parts. If no manifest comes to name them, the next owner sweeps them.
        records: _Records = []
        before = self._blobs
        self._blobs = {name: before[name] for name in live if name not in fresh}
        waiting = iter(fresh.items())
        while await asyncio.to_thread(self._cut_burst, prefix, waiting, before, records):
            await self._send(records)
            records.clear()
        index = self._cut_index(prefix, records)
        await self._send(records)

        # 2. The manifest, which makes this the state that a restart finds.
        manifest = encode_stored(_Manifest(offset, index))
        manifest_key = prefix.encode() + MANIFEST
        await self._send([(manifest_key, manifest)])

        # 3. Delete what only older manifests needed.
        blobs = [index, *self._index_pages.values(), *self._blobs.values()]
        keys = {manifest_key}.union(*(blob.keys for blob in blobs))
        needless, self._keys = sorted(self._keys - keys), keys
        if needless:
            await self._send([(key, None) for key in needless])
            # 4. End on a live record: Faust's recovery waits for the last offset, which
            # compaction would remove if it were a deletion.
            await self._send([(manifest_key, manifest)])

    def _cut_burst(
        self,
        prefix: str,
        parts: Iterator[tuple[str, Part]],
        before: Mapping[str, _Blob],
        records: _Records,
    ) -> bool:
        """Gives whether any parts may be left."""
        size = 0
        for name, part in parts:
            data, blob = bytes(part), before.get(name)
            unchanged = blob and blob.checksum == xxh3_64_intdigest(data)
            self._blobs[name] = (
                before[name] if unchanged else self._cut(f"{prefix}/{name}", data, records)
            )
            if (size := size + len(data)) >= BURST:
                return True
        return False

    def _cut_index(self, prefix: str, records: _Records) -> _Blob:
        self._index.become({name: msgspec.msgpack.encode(at) for name, at in self._blobs.items()})
        head, fresh, live = self._index.write()
        for page, part in fresh.items():
            self._index_pages[page] = self._cut(f"{prefix}/index.{page}", bytes(part), records)
        self._index_pages = {page: self._index_pages[page] for page in live}
        index = msgspec.msgpack.encode(_Index(head, self._index_pages))
        return self._cut(f"{prefix}/index", index, records)

    async def _send(self, records: _Records) -> None:
        topic, partition = self._changelog
        await self._producer.deliver(
            [Message(topic, data, key, partition) for key, data in records]
        )
        metrics.CHECKPOINT_BYTES.inc(sum(len(data or b"") for _, data in records))

    def _cut(self, prefix: str, data: bytes, records: _Records) -> _Blob:
        starts = range(0, len(data), self._chunk)
        blob = _Blob(prefix, len(starts), xxh3_64_intdigest(data), len(data))
        records += zip(blob.keys, (data[at : at + self._chunk] for at in starts), strict=True)
        return blob
