"""Item names and their ids."""

import fnmatch
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress, filterfalse, repeat

import numpy as np
from xxhash import xxh3_64_intdigest

from ...gpu_kernels.arrays import Bools, Int32s, Int64s, Words
from ...gpu_kernels.jit import kernel
from .arrays import padded
from .conditions import KEPT
from .rows import DROPPED, Rows
from .transactions import Transactions

NAME_IN_ITEMS = 100  # Learning a name takes as long as passing over so many items.
_UNKNOWN = -2
_QUEUED = -3
_FIRST_ROWS = 16
_BYTES_PER_NAME = 150  # A string's header, a dictionary entry, an integer and the arrays' cells.


class Vocabulary:
    """Gives each name an id, and gives that id away again once the name is forgotten.

    Ids depend on how the stream was cut into batches, so nothing that decides a report may be
    ordered by them. `hashes` depends on the names alone.
    """

    def __init__(self, exclude: Sequence[str] = (), kept: Iterable[str] = ()) -> None:
        """Of the items that are only kept, it takes those that start with one of `kept`."""
        self.has_kept = False
        self.names: list[str] = []
        self.memory = 0
        self._ids = {"": DROPPED}
        self._free: list[int] = []
        self._hashes: Words = np.zeros(0, np.uint64)
        self._unhashed: list[int] = []
        self._excludes = bool(exclude)
        spared = "".join(f"(?!{re.escape(each)})" for each in kept)
        dropped = "|".join([KEPT, *map(fnmatch.translate, exclude)])
        self._is_dropped = re.compile(f"{spared}(?:{dropped})").match
        self._last_row = np.zeros(0, np.int64)  # By id: the latest row that held it.
        self._rows_seen = 0
        self._source: Sequence[str] = ()
        self._one_to_one: bool | None = None
        self._translation = np.zeros(0, np.int32)  # From the codes of `_source` to ids.
        self._unknown = 0  # Codes that have no translation.

    def __len__(self) -> int:
        """How many names are known."""
        return len(self.names) - len(self._free)

    @property
    def universe(self) -> int:
        """Every id is below this."""
        return len(self.names)

    @property
    def hashes(self) -> Words:
        """By id. Made when first asked for, which a single search never does."""
        if ids := self._unhashed:
            names = [self.names[each].encode(errors="surrogatepass") for each in ids]
            self._hashes[ids] = np.fromiter(map(xxh3_64_intdigest, names), np.uint64, len(ids))
            self._unhashed = []
        return self._hashes

    def id_of(self, name: str) -> int:
        """The name's id, or `DROPPED`."""
        return self._ids.get(name, DROPPED)

    def encode(self, transactions: Transactions) -> Rows:
        """The rows by id, without empty, excluded and repeated items."""
        self._translate_names(transactions)
        offsets, codes = transactions.offsets, transactions.items
        items = np.empty(len(codes), np.int32)  # Numpy asks for huge pages, and numba does not.
        if self._is_one_to_one() and _rise(offsets, codes):
            _look_up(codes, self._translation, items)
            return Rows(offsets.copy(), items)
        seen, self._rows_seen = self._rows_seen, self._rows_seen + len(transactions)
        offsets = _translate(offsets, codes, self._translation, self._last_row, seen, items)
        return Rows(offsets, items if offsets[-1] == len(items) else items[: offsets[-1]].copy())

    def learn(self, names: Sequence[str]) -> Int32s:
        """The ids of these names, giving one to each that has none."""
        ids = self._ids_of(names, _UNKNOWN)
        if len(places := (ids == _UNKNOWN).nonzero()[0]):
            unknown = [*map(names.__getitem__, places.tolist())]
            new = [*dict.fromkeys(unknown)]
            if self._may_drop(new):
                new = [*filterfalse(self._is_dropped, new)]
                self.has_kept |= any(name.startswith(KEPT) for name in new)
            added = self._add(new)
            ids[places] = added if len(added) == len(places) else self._ids_of(unknown, DROPPED)
        return ids

    def keep_only(self, used: Bools) -> None:
        """Forget every name whose id is not marked."""
        self.names = self.names.copy()  # Reports read the list that they were made with.
        used = used.copy()
        used[self._free] = True
        unused = np.flatnonzero(~used).tolist()
        for each in unused:
            name, self.names[each] = self.names[each], ""
            del self._ids[name]
            self.memory -= _BYTES_PER_NAME + len(name)
        self._free += unused
        self._unhashed = [*filter(self.names.__getitem__, self._unhashed)]
        self._translation[(self._translation >= 0) & ~used[self._translation.clip(0)]] = _UNKNOWN
        self._unknown = int(np.count_nonzero(self._translation == _UNKNOWN))

    def restore(self, names: Mapping[int, str]) -> None:
        """Start with these names, under the ids that they had."""
        self.names = [names.get(each, "") for each in range(max(names, default=-1) + 1)]
        self._hashes, self._unhashed = np.zeros(self.universe, np.uint64), list(names)
        self.memory = _BYTES_PER_NAME * len(names) + sum(map(len, self.names))
        self._ids.update(zip(names.values(), names, strict=True))
        self.has_kept = any(name.startswith(KEPT) for name in self.names)
        self._free = [each for each, name in enumerate(self.names) if not name]
        self._last_row = np.zeros(self.universe, np.int64)

    def respell(self, spelling: Callable[[str], str]) -> None:
        """A name whose new spelling is another's keeps its own, since a row may hold both."""
        for each, name in enumerate(self.names):
            if (new := spelling(name)) not in self._ids:
                self.names[each], self._ids[new] = new, self._ids.pop(name)
                self.memory += len(new) - len(name)

    def memory_of(self, used: Bools) -> int:
        """What `memory` would be with the marked names alone."""
        return sum(_BYTES_PER_NAME + len(name) for name in compress(self.names, used.tolist()))

    def _translate_names(self, transactions: Transactions) -> None:
        """Give ids to the names in these rows, or to all, if that is sooner than finding which."""
        names = transactions.names
        if names is not self._source:
            self._source, self._one_to_one, self._unknown = names, None, len(names)
            self._translation = np.full(len(names), _UNKNOWN, np.int32)
        elif len(names) > len(self._translation):
            self._unknown += len(names) - len(self._translation)
            self._translation = padded(self._translation, len(names), _UNKNOWN)
            self._one_to_one = False  # To find out would take a pass over all names each time.
        if not self._unknown:
            return
        if NAME_IN_ITEMS * self._unknown + len(names) < len(transactions.items):
            codes: Int32s | Int64s = np.flatnonzero(self._translation == _UNKNOWN)
        else:
            codes = _queue_unknown(transactions.items, self._translation)
        self._unknown -= len(codes)
        if len(codes) == len(names):
            self._translation = self.learn(names)
        elif len(codes):
            self._translation[codes] = self.learn([names[code] for code in codes.tolist()])

    def _ids_of(self, names: Sequence[str], default: int) -> Int32s:
        return np.fromiter(map(self._ids.get, names, repeat(default)), np.int32, len(names))

    def _may_drop(self, names: Sequence[str]) -> bool:
        """Fields that are only kept are no items. Their names sort first."""
        return self._excludes or min(names, default="!") < "!"

    def _is_one_to_one(self) -> bool:
        """Whether each code of the source is an item of its own."""
        if self._one_to_one is None:
            names = self._source
            self._one_to_one = not self._may_drop(names) and len({"", *names}) > len(names)
        return self._one_to_one

    def _add(self, names: list[str]) -> Int32s:
        ids = [self._free.pop() for _ in range(min(len(names), len(self._free)))]
        for reused, name in zip(ids, names, strict=False):
            self.names[reused] = name
        start, given = self.universe, np.array(ids, np.int32)
        self.names += names[len(ids) :]
        ids += range(start, self.universe)
        if self.universe > len(self._hashes):
            room = self.universe + self.universe // 2
            self._hashes, self._last_row = padded(self._hashes, room), padded(self._last_row, room)
        self._ids.update(zip(names, ids, strict=True))
        self._unhashed += ids
        self.memory += _BYTES_PER_NAME * len(names) + sum(map(len, names))
        return np.concatenate((given, np.arange(start, self.universe, dtype=np.int32)))


@kernel
def _queue_unknown(codes: Int32s, translation: Int32s) -> Int32s:
    """Each of the codes that has no translation yet, once."""
    unknown = np.empty(min(len(codes), len(translation)), np.int32)
    found = 0
    for code in codes:
        if translation[np.uint32(code)] == _UNKNOWN:
            translation[code] = _QUEUED
            unknown[found] = code
            found += 1
    return unknown[:found]


@kernel
def _rise(offsets: Int64s, codes: Int32s) -> bool:
    """Whether codes rise in each row, as a sparse matrix's do, so that none can be repeated."""
    for row in range(min(len(offsets) - 1, _FIRST_ROWS)):  # Other data mostly shows at once.
        for place in range(offsets[row] + 1, offsets[row + 1]):
            if codes[place] <= codes[place - 1]:
                return False
    falls = 0
    for place in range(len(codes) - 1):
        falls += codes[np.uint64(place + 1)] <= codes[place]
    for row in range(len(offsets) - 1):
        end = np.uint64(offsets[np.uint64(row + 1)])
        if offsets[row] < end < len(codes):
            falls -= codes[end] <= codes[end - np.uint64(1)]
    return falls == 0


@kernel
def _look_up(codes: Int32s, translation: Int32s, items: Int32s) -> None:
    for place, code in enumerate(codes):
        items[place] = translation[np.uint32(code)]


@kernel
def _translate(
    offsets: Int64s,
    codes: Int32s,
    translation: Int32s,
    last_row: Int64s,
    rows_seen: int,
    items: Int32s,
) -> Int64s:
    new_offsets = np.zeros(len(offsets), np.int64)
    kept = 0
    for row in range(1, len(offsets)):
        for place in range(offsets[row - 1], offsets[row]):
            item = translation[np.uint32(codes[np.uint64(place)])]
            if item != DROPPED and last_row[np.uint32(item)] != rows_seen + row:
                last_row[np.uint32(item)] = rows_seen + row
                items[np.uint64(kept)] = item
                kept += 1
        new_offsets[row] = kept
    return new_offsets
