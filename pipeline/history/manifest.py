"""What an index holds, and the folder that it is kept in."""

import mmap
import tempfile
import weakref
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import msgspec
import pyarrow
from xxhash import xxh3_128_hexdigest

from ...agents.mining.sources import Sources
from ...models.data.origins import Origins
from ...models.data.quantities import NEVER, NO_TIME

MANIFEST, _PARTIAL = "manifest", "partial"
FORMAT = 1


class ZoneMap(msgspec.Struct, array_like=True):
    """What is known of a row group without reading it."""

    name: str
    """Of its file, which is the hash of its bytes."""
    bytes: int
    partition: int
    rows: int
    items: int
    oldest: int
    newest: int
    """Of its event times, or `NO_TIME`."""
    kept: tuple[str, ...]
    read_from: int
    read_to: int
    """When ingest read its first and its last rows."""
    next_offset: int
    """Just past its last batch."""


class Manifest(msgspec.Struct):
    source: Literal["kafka", "file"]
    reading: dict[str, Any] = {}
    """The settings that made the rows, as a user writes them."""
    row_groups: list[ZoneMap] = []
    """Each partition's in the order of reading."""
    origins: Origins = msgspec.field(default_factory=Origins)
    fields: list[str] = []
    """The fields that mined items are of, as `os` is for `os=ios`."""
    begins: int = NO_TIME
    """Rows from before this time may have expired."""
    reached: int = NEVER
    """Rows from this time on may not be indexed yet."""
    skipped_to: int = NEVER
    """The history has older rows than this, which one question had no need to read."""
    topic_id: str = ""
    offsets: dict[int, int] = {}
    """By partition of the batches topic: the next to read."""
    repeats: dict[int, Sources] = {}
    """By partition: how far the sources were read, which tells a row that ingest sent twice."""
    after_loss: set[int] = set()
    """The partitions whose next batch follows some that were never indexed."""
    format: int = FORMAT

    @property
    def span(self) -> tuple[int, int] | None:
        """The stretch that it has all the rows of, if they have times. The end is excluded."""
        timed = [each for each in self.row_groups if each.newest != NO_TIME]
        if not timed:
            return None
        start = max(min(self.skipped_to, *(each.oldest for each in timed)), self.begins)
        return start, max(min(max(each.newest for each in timed) + 1, self.reached), start)

    @property
    def grouped_by(self) -> str:
        return str(self.reading.get("group_by") or "")

    @property
    def askable(self) -> list[str]:
        """The fields that a question about its newest rows may name."""
        kept = self.row_groups[-1].kept if self.row_groups else ()
        return sorted({*self.fields, *kept, self.grouped_by} - {""})

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.row_groups)


class Files(Protocol):
    """Where an index keeps its row groups, by name."""

    def __getitem__(self, name: str, /) -> Any: ...
    def __setitem__(self, name: str, data: bytes, /) -> None: ...


class TemporaryFiles:
    """For an index that serves one command. They share a file with no name, so none outlives it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  # It lasts as long as the index.
        weakref.finalize(self, self._file.close)
        self._places: dict[str, slice] = {}
        self._mapped = memoryview(b"")

    def __getitem__(self, name: str) -> memoryview:
        if len(self._mapped) < (place := self._places[name]).stop:
            self._mapped = memoryview(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
        return self._mapped[place]

    def __setitem__(self, name: str, data: bytes) -> None:
        start = self._file.tell()
        self._places[name] = slice(start, start + self._file.write(data))
        self._file.flush()


class Folder:
    """One process writes it, and any read it. A row group is written before it is listed."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __getitem__(self, name: str) -> memoryview:
        """Python's own `mmap` holds a descriptor, and a process may have fewer than row groups."""
        with pyarrow.memory_map(str(self.path / name)) as file:
            return memoryview(file.read_buffer())

    def __setitem__(self, name: str, data: bytes) -> None:
        partial = self.path / _PARTIAL
        partial.write_bytes(data)
        partial.replace(self.path / name)

    def manifest(self) -> Manifest:
        return msgspec.msgpack.decode(self[MANIFEST], type=Manifest)

    def save(self, manifest: Manifest) -> None:
        listed = {each.name for each in manifest.row_groups}
        present = {each.name for each in self.path.iterdir()} - {MANIFEST, _PARTIAL}
        if gone := listed - present:
            raise FileNotFoundError(self.path / gone.pop())
        self[MANIFEST] = msgspec.msgpack.encode(manifest)
        for name in present - listed:
            (self.path / name).unlink()

    def sound_manifest(self) -> Manifest | None:
        """None unless every file is intact. Nothing is synced, so a power cut may damage any."""
        try:
            manifest = self.manifest()
            sound = all(name_of(self[each.name]) == each.name for each in manifest.row_groups)
        except (OSError, ValueError, msgspec.DecodeError):
            return None
        return manifest if sound and manifest.format == FORMAT else None


class SavedIndex(NamedTuple):
    folder: Folder
    manifest: Manifest


def name_of(data: Any) -> str:
    return xxh3_128_hexdigest(data)
