"""Python's lists of text and whole numbers, encoded without leaving compiled code."""

from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ...gpu_kernels.cpu.cpython import (
    EQUAL,
    POINTER,
    Address,
    as_sequence,
    clear_error,
    compare,
    elements_of,
    error_raised,
    hash_of,
    int_value,
    is_shared,
    length_of,
    list_append,
    object_kernel,
    release,
    type_of,
    utf8_of,
    word_at,
)
from ...gpu_kernels.jit import helper, kernel
from ...gpu_kernels.lines import prefetch, prefetch_at
from ...gpu_kernels.primitives import find_slot
from ...models.data.transactions import Transactions, item_texts
from .interning import MIXER, WORD, mix

EncodeBaskets = Callable[[Sequence[Any]], Transactions]

FEWEST_COMPILED = 50
# A key's lowest byte is one of these, or else one more than the length of a short text.
_UNUSUAL, _NUMBER, _HASHED = 0, WORD + 1, WORD + 2
_FIRST_SLOTS, _GROWTH, _RECENT = 2**10, 4, 2**12
_CHUNK, _AHEAD = 2**9, 32  # Items at a time, and baskets that are fetched ahead.
_TEXT = "".__sizeof__()  # Where a text's characters start, which may be in the next cache line.


class _Known(NamedTuple):
    """The objects that compiled code has to know when it sees them."""

    list: Address = id(list)
    tuple: Address = id(tuple)
    set: Address = id(set)
    frozenset: Address = id(frozenset)
    str: Address = id(str)
    int: Address = id(int)
    none: Address = id(None)


class _Table(NamedTuple):
    """A hash table of the distinct values so far, each of which has its code as its place."""

    keys: Words
    codes: Int32s
    values: Address
    mixer: np.uint64


class _Scratch(NamedTuple):
    baskets: Int64s
    """Those of a chunk, as lists or tuples."""
    objects: Int64s
    places: Int64s
    keys: Int64s
    """These three are for the chunk's items that have to be read."""
    recent: Int64s
    """Some objects, each with its code. One that comes again need not be read."""
    size: Int64s
    """Where Python writes a text's length."""


def encode_baskets(baskets: Sequence[Any]) -> Transactions:
    """The same as `Transactions.from_baskets`, and for many plain baskets far faster."""
    if len(baskets) < FEWEST_COMPILED:
        return Transactions.from_baskets(baskets)
    return BasketEncoder(0).encode(baskets)


class BasketEncoder:
    """Successive batches share their `names`, so a value is spelled and looked up only once.

    It starts again once it knows more than `most` values.
    """

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, Lock()
        self._start()

    def _start(self) -> None:
        self._values: list[Any] = []
        self._names: list[str] = []
        self._keys, self._codes = np.zeros(1, np.uint64), np.zeros(1, np.int32)

    def encode(self, baskets: Sequence[Any]) -> Transactions:
        with self._lock:
            values, names = self._values, self._names
            if type(baskets) is list and (values or len(baskets) >= FEWEST_COMPILED):
                table = _Table(self._keys, self._codes, id(values), MIXER)
                self._start()  # Whatever fails from here on leaves nothing half done.
                offsets, items, table, done = _encode(id(baskets), table, _Known())
                if done:
                    # The copy brings the scattered objects into the cache, many at a time.
                    names += item_texts(values[len(names) :])
                    if len(values) <= self._most:
                        self._values, self._names = values, names
                        self._keys, self._codes = table.keys, table.codes
                    return Transactions(names, offsets, items)
        return Transactions.from_baskets(baskets)


@object_kernel
def _encode(baskets: Address, table: _Table, known: _Known) -> tuple[Int64s, Int32s, _Table, bool]:
    """Offsets, codes, the table with their values, and whether all was plain."""
    offsets, room = np.zeros(length_of(baskets) + 1, np.int64), _CHUNK
    for row in range(len(offsets) - 1):
        basket = _plain_basket(baskets, row, known)
        if not basket:
            return offsets, np.empty(0, np.int32), table, False
        offsets[row + 1] = offsets[row] + length_of(basket)
        room = max(room, offsets[row + 1] - offsets[row])
    items, row = np.empty(offsets[-1], np.int32), 0
    lists = np.empty((4, room), np.int64)
    recent, size = np.zeros((_RECENT, 2), np.int64), np.zeros(1, np.intp)
    scratch = _Scratch(lists[0], lists[1], lists[2], lists[3], recent, size)
    while row < len(offsets) - 1:
        end = row + 1
        while end < min(len(offsets) - 1, row + room) and offsets[end + 1] - offsets[row] <= room:
            end += 1
        while 2 * (length_of(table.values) + offsets[end] - offsets[row]) > len(table.keys):
            table = _grown(table)
        if not _encode_chunk(baskets, row, offsets[row : end + 1], items, table, known, scratch):
            clear_error()
            return offsets, items, table, False
        row = end
    return offsets, items, table, True


@kernel
def _grown(table: _Table) -> _Table:
    keys = np.zeros(max(_GROWTH * len(table.keys), _FIRST_SLOTS), np.uint64)
    codes = np.empty(len(keys), np.int32)
    for old, key in enumerate(table.keys):
        slot = find_slot(keys, key)
        keys[slot], codes[slot] = key, table.codes[old]
    return _Table(keys, codes, table.values, table.mixer)


@helper
def _encode_chunk(
    baskets: Address,
    first: int,
    offsets: Int64s,
    items: Int32s,
    table: _Table,
    known: _Known,
    scratch: _Scratch,
) -> bool:
    """Objects lie anywhere in memory, so each step fetches ahead what the next will read.

    Copying a set can start the garbage collector, and so let another thread change the baskets.
    No later step can.
    """
    held = scratch.baskets[: len(offsets) - 1]
    for row in range(len(held)):
        given = _plain_basket(baskets, first + row, known)
        basket = as_sequence(given, 0) if given else 0
        held[row] = basket
        if basket:
            start, length = elements_of(basket, type_of(basket) == known.list)
            prefetch_at(start)
            prefetch_at(start + POINTER * length - 1)
    unread = _code_recent(held, offsets, items, known, scratch)
    done = unread >= 0 and _code_others(unread, items, table, known, scratch)
    for basket in held:
        release(basket)
    return done


@helper
def _plain_basket(baskets: Address, row: int, known: _Known) -> Address:
    first, length = elements_of(baskets, True)
    if row >= length:
        return 0
    prefetch_at(word_at(first + POINTER * min(row + _AHEAD, length - 1)))
    basket: Address = word_at(first + POINTER * row)
    return basket * (type_of(basket) in (known.list, known.tuple, known.set, known.frozenset))


@helper
def _code_recent(
    held: Int64s, offsets: Int64s, items: Int32s, known: _Known, scratch: _Scratch
) -> int:
    """Lists the other objects, and gives how many. Negative if a basket has changed."""
    recent, objects, places, unread = scratch.recent, scratch.objects, scratch.places, 0
    for row, basket in enumerate(held):
        if not basket:
            return -1
        first, length = elements_of(basket, type_of(basket) == known.list)
        start = offsets[row]
        if length != offsets[row + 1] - start:
            return -1
        for each in range(length):
            item = word_at(first + POINTER * each)
            prefetch_at(item)
            prefetch_at(item + _TEXT)
            slot = _recent_slot(item)
            objects[np.uint64(unread)], places[np.uint64(unread)] = item, start + each
            items[np.uint64(start + each)] = recent[slot, 1]
            unread += recent[slot, 0] != item
    return unread


@helper
def _recent_slot(item: Address) -> np.uint64:
    return np.uint64(item >> 4) % np.uint64(_RECENT)


@helper
def _code_others(
    count: int, items: Int32s, table: _Table, known: _Known, scratch: _Scratch
) -> bool:
    """False for anything unusual, such as two long texts with one hash."""
    _, objects, places, keys, recent, size = scratch
    for each in range(count):
        keys[each] = _key(objects[each], known, size)
        if keys[each] == _UNUSUAL:
            return False
        home = int(mix(np.uint64(keys[each]), table.mixer) & np.uint64(len(table.keys) - 1))
        prefetch(table.keys, home)
        prefetch(table.codes, home)
    hashed = 0
    for each in range(count):
        item, place, mixed = objects[each], places[each], mix(np.uint64(keys[each]), table.mixer)
        slot = np.uint64(find_slot(table.keys, mixed))
        if not table.keys[slot]:
            table.keys[slot], table.codes[slot] = mixed, length_of(table.values)
            if list_append(table.values, item):
                return False
        items[np.uint64(place)] = table.codes[slot]
        again = _recent_slot(item) * np.uint64(is_shared(item))  # No other can come again.
        recent[again, 0], recent[again, 1] = item, table.codes[slot]
        objects[np.uint64(hashed)], places[np.uint64(hashed)] = item, table.codes[slot]
        hashed += keys[each] & 0xFF == _HASHED
    return _equal_their_values(objects[:hashed], places, table.values)


@helper
def _equal_their_values(objects: Int64s, codes: Int64s, values: Address) -> bool:
    first, _ = elements_of(values, True)
    for each in range(len(objects)):
        codes[each] = word_at(first + POINTER * codes[each])
        prefetch_at(codes[each])
        prefetch_at(codes[each] + _TEXT)
    for each in range(len(objects)):  # noqa: SIM110
        if compare(objects[each], codes[each], EQUAL) < 1:
            return False
    return True


@helper
def _key(item: Address, known: _Known, size: Int64s) -> int:
    """A short text or a small number is its own key, so only the others are compared."""
    if type_of(item) == known.str:
        text = utf8_of(item, size.ctypes.data)
        if not text:
            return _UNUSUAL
        if size[0] < WORD:
            return int((word_at(text) & (1 << 8 * size[0]) - 1) << 8 | size[0] + 1)
    elif type_of(item) == known.int:
        number = int_value(item)
        if number == -1 and error_raised():
            return _UNUSUAL
        if number << 8 >> 8 == number:
            return number << 8 | _NUMBER
    elif item != known.none:
        return _UNUSUAL
    return hash_of(item) << 8 | _HASHED
