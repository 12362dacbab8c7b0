"""Transactions in columns: what every reader makes and every miner takes."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import lru_cache
from itertools import chain, count
from operator import is_
from types import NoneType
from typing import Any, NamedTuple, Self, cast

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s
from ..errors import InputError
from .names import normal_name, normal_names
from .origins import NO_ORIGIN
from .quantities import NO_TIME
from .ragged import gathered, offsets_of

ARRAYS = {list, tuple, set, frozenset}
# A dictionary takes True for 1, and a half for 0.5.
_NAMED_UNLIKE_THEIR_EQUALS = {bool, np.bool_, np.float16, np.float32, Fraction}
DELETED = NO_KEY = 0
# The columns of numbers, and what stands in each for a row that came without it.
_NUMBERS = {"times": NO_TIME, "weights": 1, "keys": NO_KEY, "versions": 1, "origins": NO_ORIGIN}


@dataclass(frozen=True, eq=False, slots=True)
class Transactions:
    """Transaction `t` holds `names[code]` for each code in `items[offsets[t]:offsets[t + 1]]`.

    Offsets start at zero. Each name is a `normal_name`, and the empty one is no item. Names and
    codes may repeat: an item counts once in a transaction. Names may be added afterwards, and
    nothing else may change. So a miner looks each up once for batches that share their `names`.
    """

    names: Sequence[str]
    offsets: Int64s
    items: Int32s
    times: Int64s | None = None
    """Event times, in milliseconds since the Unix epoch."""
    groups: Int32s | None = None
    """Each transaction's position in `group_names`."""
    group_names: Sequence[str] = ()
    ids: Int32s | None = None
    """Where rows are only the lines of baskets, each row's position in `id_names`."""
    id_names: Sequence[str] = ()
    weights: Int64s | None = None
    """How many transactions each row stands for."""
    keys: Int64s | None = None
    """A hash of each row's key, or `NO_KEY`. A row replaces the earlier one that has its key."""
    versions: Int64s | None = None
    """With keys: a hash of each row's content, or `DELETED`."""
    origins: Int64s | None = None
    """Where each row was read, as `Origins` numbers it, if examples are wanted."""

    @classmethod
    def from_baskets(cls, baskets: Iterable[Iterable[object]]) -> Self:
        """Encode baskets of items, each of which is named by `item_text`."""
        rows = plain_baskets(baskets)
        values, items = encode(list(chain.from_iterable(rows)))
        return cls(item_texts(values), offsets_of(list(map(len, rows))), items)

    @classmethod
    def from_csr(cls, matrix: Any, names: Iterable[object] | None = None) -> Self:
        """Take a scipy sparse matrix with a row for each transaction and a column for each item.

        Any value but zero and NaN is a yes. Without `names`, an item is its column's number.
        """
        if not hasattr(matrix, "tocsr") or matrix.ndim != 2:
            raise InputError(f"a 2-D sparse matrix is needed, not {type(matrix).__name__}")
        matrix = matrix.tocsr()
        width = matrix.shape[1]
        texts = _column_numbers(width) if names is None else item_texts(list(names))
        if len(texts) != width:
            raise InputError(f"{len(texts):,} names were given for {width:,} columns")
        offsets, items = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        present = (matrix.data != 0) & (matrix.data == matrix.data)
        if not present.all():
            offsets, items = offsets_of(present)[offsets], items[present]
        return cls(texts, offsets, items[: offsets[-1]])

    @classmethod
    def concatenate(cls, batches: Sequence["Transactions"]) -> Self:
        """Join batches that have the same columns. Equal names get one code."""
        offsets = offsets_of(np.concatenate([np.diff(each.offsets) for each in batches]))
        items, names = _recode([(each.items, each.names) for each in batches])
        numbers: dict[str, Any] = {}
        for name, filler in _NUMBERS.items():
            parts = [(getattr(each, name), len(each)) for each in batches]
            if any(part is not None for part, _ in parts):
                filled = [np.full(size, filler) if part is None else part for part, size in parts]
                numbers[name] = np.concatenate(filled)
        groups = [(each.groups, each.group_names) for each in batches if each.groups is not None]
        ids = [(each.ids, each.id_names) for each in batches if each.ids is not None]
        group_codes, group_names = _recode(groups) if groups else (None, [])
        id_codes, id_names = _recode(ids) if ids else (None, [])
        joined = cls(names, offsets, items, None, group_codes, group_names, id_codes, id_names)
        return replace(joined, **numbers)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, span: slice) -> Self:
        """A run of consecutive transactions."""
        start, stop, step = span.indices(len(self))
        if step != 1:
            return self.take(np.arange(start, stop, step))
        offsets = self.offsets[start : max(start, stop) + 1]
        return self._rows(span, offsets - offsets[0], self.items[offsets[0] : offsets[-1]])

    def take(self, rows: Int64s) -> Self:
        """The transactions at these positions, in this order."""
        starts = self.offsets[rows]
        offsets, places = gathered(starts, self.offsets[rows + 1] - starts)
        return self._rows(rows, offsets, self.items[places])

    def basket(self, row: int) -> set[str]:
        codes = self.items[self.offsets[row] : self.offsets[row + 1]].tolist()
        return set(map(self.names.__getitem__, codes)) - {""}

    def check(self) -> None:
        """Refuse arrays that do not fit together: compiled code would read past their ends."""
        offsets, rows = self.offsets, len(self)
        if not (
            rows >= 0
            and _is_array(offsets, np.int64, rows + 1)
            and offsets[0] == 0
            and not np.count_nonzero(offsets[1:] < offsets[:-1])
        ):
            raise InputError("offsets must be an int64 array that rises from zero")
        for name in _NUMBERS:
            if (column := getattr(self, name)) is not None and not _is_array(
                column, np.int64, rows
            ):
                raise InputError(f"{name} must be an int64 array with one for each transaction")
        for label, codes, length, names in (
            ("items", self.items, offsets[-1], self.names),
            ("groups", self.groups, rows, self.group_names),
            ("ids", self.ids, rows, self.id_names),
        ):
            if codes is not None and not (
                _is_array(codes, np.int32, length)
                and (not length or codes.view(np.uint32).max() < len(names))
            ):
                raise InputError(f"{label} must be an int32 array of {length:,} codes of names")

    def checked(self) -> Self:
        """A caller's own transactions: checked, and with every name in its one spelling."""
        self.check()
        respelled: dict[str, Any] = {}
        for label in "names", "group_names", "id_names":
            if len(own := getattr(self, label)):
                normal = _normal(_Shared(id(own), len(own), own))
                respelled |= {} if normal is own else {label: normal}
        return replace(self, **respelled) if respelled else self

    def _rows(self, rows: slice | Int64s, offsets: Int64s, items: Int32s) -> Self:
        return replace(
            self,
            offsets=offsets,
            items=items,
            **{name: it[rows] for name in _NUMBERS if (it := getattr(self, name)) is not None},
            groups=None if self.groups is None else self.groups[rows],
            ids=None if self.ids is None else self.ids[rows],
        )


class Decoded(NamedTuple):
    """What a fetch of messages held. A tombstone is neither kept nor rejected."""

    transactions: Transactions
    kept: Int64s
    """For each transaction, the position of its message in the fetch. They never fall."""
    rejected: list[tuple[int, str]]
    """The position of each bad message, and what is wrong with it."""


def item_text(value: object) -> str:
    """The name of a value: 7, 7.0 and " 7" are all `7`, True is `true`, and a null is empty."""
    if isinstance(value, Enum):
        return item_text(value.value)
    if isinstance(value, str):
        return normal_name(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, Decimal):
        whole = value.is_finite() and value == int(value)
        return str(int(value)) if whole else item_text(float(value))
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, bytes):
        return normal_name(value.decode(errors="backslashreplace"))
    if isinstance(value, np.datetime64 | np.timedelta64):
        finer = np.datetime_data(value.dtype)[0] == "ns"  # Of which `item` gives a bare number.
        return item_text((value.astype(f"{value.dtype.kind}8[us]") if finer else value).item())
    if isinstance(value, date | time):
        zoned = isinstance(value, datetime) and value.tzinfo and MINYEAR < value.year < MAXYEAR
        return (cast(datetime, value).astimezone(UTC) if zoned else value).isoformat()
    if isinstance(value, timedelta):  # As pandas writes its own.
        clock = datetime.min + timedelta(0, value.seconds, value.microseconds)
        return f"{value.days} days {clock.time()}"
    if isinstance(value, Iterable):
        raise InputError(f"an item must be text or a number, not a {type(value).__name__}")
    return normal_name(str(value))


def item_texts(values: Sequence[Any]) -> list[str]:
    """The `item_text` of each value, but quicker."""
    kinds = set(map(type, values))
    if kinds == {str}:
        return normal_names(values)
    if kinds == {str, NoneType}:
        return normal_names([value or "" for value in values])
    return list(map(str if kinds == {int} else item_text, values))


def encode(values: Sequence[Any]) -> tuple[list[Any], Int32s]:
    """The distinct values in order of appearance, and each value's place among them."""
    places: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
    except TypeError:
        return encode(item_texts(values))
    doubtful = 0 in places or 1 in places or not set(map(type, places)) <= {str, int, NoneType}
    if doubtful and _NAMED_UNLIKE_THEIR_EQUALS & set(map(type, values)):
        return encode(item_texts(values))
    return list(places), codes


def python_values(array: Any) -> list[Any]:
    """A numpy array's `tolist`, but for the kinds whose names that would change."""
    keeps = array.dtype.kind in "Mm" or array.dtype in (np.float16, np.float32)
    return list(array if keeps else array.tolist())


def plain_baskets(baskets: Iterable[Any]) -> Sequence[Any]:
    """Baskets as built-in collections, refusing what only seems to be one."""
    if isinstance(baskets, str | bytes | Mapping) or not isinstance(baskets, Iterable):
        raise InputError(f"baskets must be a list of baskets, not a {type(baskets).__name__}")
    if isinstance(baskets, list) and set(map(type, baskets)) <= ARRAYS:
        return baskets
    # Each is copied as it comes, since a generator may fill one list again and again.
    return [list(each) if type(each) in ARRAYS else _listed(each) for each in baskets]


def _listed(basket: Any) -> list[Any]:
    if isinstance(basket, str | bytes | Mapping) or not isinstance(basket, Iterable):
        raise InputError(
            f"a basket must be a list of items, not the {type(basket).__name__} {basket!r:.60}"
        )
    return python_values(basket) if isinstance(basket, np.ndarray) else list(basket)


def _recode(parts: Sequence[tuple[Int32s, Sequence[str]]]) -> tuple[Int32s, list[str]]:
    names, places = encode(list(chain.from_iterable(names for _, names in parts)))
    starts = offsets_of([len(names) for _, names in parts])
    codes = [places[start:][codes] for start, (codes, _) in zip(starts, parts, strict=False)]
    return np.concatenate(codes), names


@dataclass(unsafe_hash=True, slots=True)
class _Shared:
    """A list of names as a cache's key: equal only to the very same list, if it has not grown."""

    address: int
    length: int
    names: Sequence[str] = field(compare=False)


@lru_cache(maxsize=6)
def _normal(shared: _Shared) -> Sequence[str]:
    """Slices share their names, which are spelled once for them all, and stay shared."""
    own, normal = shared.names, item_texts(shared.names)
    return own if type(own) is tuple and all(map(is_, own, normal)) else normal


def _is_array(array: object, dtype: type, length: int) -> bool:
    return isinstance(array, np.ndarray) and array.dtype == dtype and array.shape == (length,)


@lru_cache(maxsize=4)
def _column_numbers(columns: int) -> Sequence[str]:
    return tuple(map(str, range(columns)))
