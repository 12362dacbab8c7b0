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
    length_of,
    list_append,
    list_get,
    object_kernel,
    release,
    type_of,
    utf8_of,
    word_at,
)
from ...gpu_kernels.jit import helper
from ...gpu_kernels.primitives import find_slot
from ...models.data.transactions import Transactions, item_texts
from .interning import MIXER, WORD, mix

EncodeBaskets = Callable[[Sequence[Any]], Transactions]

FEWEST_COMPILED = 50
# A key's lowest byte is one of these, or else one more than the length of a short text.
_UNUSUAL, _NUMBER, _HASHED = 0, WORD + 1, WORD + 2
_FIRST_SLOTS, _GROWTH, _RECENT = 2**10, 4, 2**10
_FULL, _DONE, _GIVEN_UP = range(3)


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
    offsets = np.zeros(length_of(baskets) + 1, np.int64)
    for row in range(len(offsets) - 1):
        basket = list_get(baskets, row)
        if not _is_plain(basket, known):
            return offsets, np.empty(0, np.int32), table, False
        offsets[row + 1] = offsets[row] + length_of(basket)
    items, row = np.empty(offsets[-1], np.int32), 0
    scratch = _Scratch(np.zeros((_RECENT, 2), np.int64), np.zeros(1, np.intp))
    while True:
        row, outcome = _encode_from(row, baskets, offsets, items, table, known, scratch)
        if outcome != _FULL:
            clear_error()
            return offsets, items, table, outcome == _DONE
        keys = np.zeros(max(_GROWTH * len(table.keys), _FIRST_SLOTS), np.uint64)
        codes = np.empty(len(keys), np.int32)
        for old, key in enumerate(table.keys):
            slot = find_slot(keys, key)
            keys[slot], codes[slot] = key, table.codes[old]
        table = _Table(keys, codes, table.values, table.mixer)


@helper
def _encode_from(
    first: int,
    baskets: Address,
    offsets: Int64s,
    items: Int32s,
    table: _Table,
    known: _Known,
    scratch: _Scratch,
) -> tuple[int, int]:
    """Go on while the table has room. Gives the row at which it stopped, and why.

    Copying a set can start the garbage collector, and so let another thread change the baskets.
    """
    for row in range(first, len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        if 2 * (elements_of(table.values, True)[1] + end - start) > len(table.keys):
            return row, _FULL
        given = list_get(baskets, row)
        basket = as_sequence(given, 0) if _is_plain(given, known) else 0
        whole = basket != 0 and _encode_basket(basket, items[start:end], table, known, scratch)
        release(basket)
        if not whole:
            return row, _GIVEN_UP
    return 0, _DONE


@helper
def _is_plain(basket: Address, known: _Known) -> bool:
    return basket != 0 and type_of(basket) in (known.list, known.tuple, known.set, known.frozenset)


@helper
def _encode_basket(
    basket: Address, items: Int32s, table: _Table, known: _Known, scratch: _Scratch
) -> bool:
    first, length = elements_of(basket, type_of(basket) == known.list)
    if length != len(items):
        return False
    for place in range(length):
        item = word_at(first + POINTER * place)
        recent = scratch.recent[np.uint64(item >> 4) % np.uint64(_RECENT)]
        if recent[0] != item:
            recent[0], recent[1] = item, _code(item, table, known, scratch.size)
            if recent[1] < 0:
                return False
        items[place] = recent[1]
    return True


@helper
def _code(item: Address, table: _Table, known: _Known, size: Int64s) -> int:
    """Negative for anything unusual, such as two long texts with one hash."""
    key = _key(item, known, size)
    if key == _UNUSUAL:
        return -1
    mixed = mix(np.uint64(key), table.mixer)
    slot = np.uint64(find_slot(table.keys, mixed))
    if not table.keys[slot]:
        table.keys[slot], table.codes[slot] = mixed, length_of(table.values)
        return -1 if list_append(table.values, item) else int(table.codes[slot])
    code = int(table.codes[slot])
    same = key & 0xFF != _HASHED or compare(item, list_get(table.values, code), EQUAL) > 0
    return code if same else -1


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
