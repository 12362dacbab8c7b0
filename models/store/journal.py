"""A mapping that is stored again and again, for bytes that follow its changes."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any, Generic, NamedTuple, SupportsBytes, TypeVar

import msgspec
from msgspec import Raw, Struct
from msgspec.msgpack import encode

Key = TypeVar("Key", bound=Hashable)
Part = bytes | SupportsBytes
"""Some of a stored state. Its bytes may be made or read only when they are asked for."""

LONGEST_TAIL = 2048  # Bytes of changes that ride in the head, so that pages are few.
_ENTRY_BYTES = 2  # MessagePack's mark before a short value.


class Snapshot(NamedTuple):
    head: bytes
    fresh: Mapping[int, Part]
    """The numbered parts, such as pages, that were made since the last snapshot."""
    live: Collection[int]
    """The numbers of all the parts that the head needs."""


class _JournalHead(Struct, array_like=True):
    first: int
    end: int
    tail: Raw


class Journal(Generic[Key]):
    """Changes go into numbered pages, which are written once. A later entry replaces an earlier.

    When the pages take twice the mapping's size, one page with the whole mapping replaces them. As
    many bytes have been replaced or removed by then, so the cost of that follows the changes too.

    >>> journal = Journal()
    >>> journal.become({"tea": b"1", "milk": b"2"})
    >>> journal.discard("tea")
    >>> head, pages, _ = journal.write()
    >>> read_journal(head, pages, str)
    {'milk': b'2'}
    """

    def __init__(self) -> None:
        self._values: dict[Key, bytes] = {}
        self._tail: dict[Key, bytes | None] = {}  # The changes that no page has.
        self._live = range(0)
        self._size = self._paged = 0  # Bytes of the mapping, and of the live pages.

    def put(self, key: Key, value: bytes) -> None:
        if self._values.get(key) != value:
            self.discard(key)
            self._values[key] = self._tail[key] = value
            self._size += _size(key, value)

    def discard(self, key: Key) -> None:
        if key in self._values:
            self._size -= _size(key, self._values.pop(key))
            self._tail[key] = None

    def become(self, values: Mapping[Key, bytes]) -> None:
        for key in [key for key in self._values if key not in values]:
            self.discard(key)
        for key, value in values.items():
            self.put(key, value)

    def write(self) -> Snapshot:
        first, end = self._live.start, self._live.stop
        if first == end or self._paged + len(tail := encode(self._tail)) > 2 * self._size:
            self._tail, self._paged, first = dict(self._values), 0, end
            tail = encode(self._tail)
        fresh = {}
        if len(tail) > LONGEST_TAIL:
            fresh[end] = tail
            self._tail, self._paged = {}, self._paged + len(tail)
            tail, end = encode({}), end + 1
        self._live = range(first, end)
        return Snapshot(encode(_JournalHead(first, end, Raw(tail))), fresh, self._live)


def read_journal(head: bytes, pages: Mapping[int, bytes], key_type: Any) -> dict[Any, bytes]:
    """The mapping as it was written, in no particular order."""
    first, end, tail = msgspec.structs.astuple(msgspec.msgpack.decode(head, type=_JournalHead))
    decoder = msgspec.msgpack.Decoder(dict[key_type, bytes | None])
    values: dict[Any, bytes | None] = {}
    for page in [*map(pages.__getitem__, range(first, end)), tail]:
        values |= decoder.decode(page)
    return {key: value for key, value in values.items() if value is not None}


def _size(key: Hashable, value: bytes) -> int:
    return len(encode(key)) + len(value) + _ENTRY_BYTES
