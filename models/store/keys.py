"""The latest version of each key that the panes hold, so that a later one can replace it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct

from ..data.transactions import DELETED, NO_KEY
from .journal import Journal, Snapshot, read_journal

_BYTES_A_KEY = 400


class Version(Struct, array_like=True, gc=False):
    fingerprint: int
    serial: int
    """Marks its row in the panes."""
    group: str | None
    slide: int
    weight: int


class KeyTable:
    def __init__(self) -> None:
        self.replaced: defaultdict[str | None, list[Version]] = defaultdict(list)
        """By group: versions whose rows have yet to be taken out."""
        self._latest: dict[int, Version] = {}
        self._by_slide: defaultdict[str | None, defaultdict[int, list[int]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._serial = 0
        self._journal: Journal[int] = Journal()
        self._touched: set[int] = set()

    @property
    def memory(self) -> int:
        return _BYTES_A_KEY * len(self._latest)

    def apply(self, records: Iterable[tuple[int, int, str | None, int, int]]) -> list[int]:
        """Take keys with their fingerprints, groups, slides and weights.

        Gives each one's serial, or zero for a delete and for a repeat of the latest version.
        A row without a key gets -1.
        """
        latest, serials = self._latest, []
        for key, fingerprint, group, slide, weight in records:
            if key == NO_KEY:
                serials.append(0 if fingerprint == DELETED else -1)
                continue
            old = latest.get(key)
            if old and old.fingerprint == fingerprint:
                serials.append(0)
                continue
            if old:
                self.replaced[old.group].append(old)
            if fingerprint == DELETED:
                self._forget(key)
                serials.append(0)
                continue
            self._serial += 1
            latest[key] = Version(fingerprint, self._serial, group, slide, weight)
            self._by_slide[group][slide].append(key)
            self._touched.add(key)
            serials.append(self._serial)
        return serials

    def expire(self, group: str | None, before: int) -> None:
        """Forget the group's versions in earlier slides."""
        if not (slides := self._by_slide.get(group)):
            return
        for slide in [each for each in slides if each < before]:
            for key in slides.pop(slide):
                version = self._latest.get(key)
                if version and (version.group, version.slide) == (group, slide):
                    self._forget(key)
        if not slides:
            del self._by_slide[group]

    def shrink(self, size: float) -> dict[str | None, list[Version]]:
        """Forget the oldest versions until the rest fit so many bytes, and give them by group."""
        latest, forgotten = self._latest, defaultdict(list)
        keys = sorted(latest, key=lambda key: -latest[key].serial)
        for key in keys[int(size // _BYTES_A_KEY) :]:
            forgotten[latest[key].group].append(latest[key])
            self._forget(key)
        self._index()
        return forgotten

    def snapshot(self) -> Snapshot:
        for key in self._touched:
            self._journal.put(key, msgspec.msgpack.encode(self._latest[key]))
        self._touched = set()
        written = self._journal.write()
        return written._replace(head=msgspec.msgpack.encode((self._serial, written.head)))

    def restore(self, head: bytes, pages: Mapping[int, bytes]) -> None:
        """The next snapshot writes everything again."""
        self._serial, journal = msgspec.msgpack.decode(head)
        decode = msgspec.msgpack.Decoder(Version).decode
        stored = read_journal(journal, pages, int)
        self._latest = {key: decode(data) for key, data in stored.items()}
        self._touched = set(self._latest)
        self._index()

    def _index(self) -> None:
        self._by_slide.clear()
        for key, version in self._latest.items():
            self._by_slide[version.group][version.slide].append(key)

    def _forget(self, key: int) -> None:
        self._latest.pop(key, None)
        self._touched.discard(key)
        self._journal.discard(key)

    def __len__(self) -> int:
        return len(self._latest)

    def __bool__(self) -> bool:
        return self._serial > 0
