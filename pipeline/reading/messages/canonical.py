"""The messages of `produce`: whole baskets, which no reading setting is applied to again."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, filterfalse, groupby
from operator import attrgetter
from typing import Annotated, Self

import msgspec
import numpy as np

from ....gpu_kernels.arrays import Int64s
from ....models.data.amounts import amount_item, amount_of, is_amount
from ....models.data.conditions import KEPT, kept_item
from ....models.data.names import folded
from ....models.data.order_lines import LINE_END
from ....models.data.quantities import NO_TIME
from ....models.data.transactions import (
    DELETED,
    NO_KEY,
    Transactions,
    encode,
    item_texts,
)
from ..amounts import LARGEST_AMOUNT
from ..formats.nested import explain_decoding
from ..formats.scanning import scan_json
from ..kept import is_kept
from ..lists import encode_baskets
from ..records import HEAVIEST, LONGEST_ITEM
from ..settings import DEFAULT_ITEMS_FIELD, RecordSettings, parts_of
from ..times import EARLIEST, LATEST

CANONICAL_HEADER = ("ebbmine", b"1")

_Name = Annotated[str, msgspec.Meta(max_length=LONGEST_ITEM)]
_Fields = dict[_Name, list[_Name]]
_Amount = Annotated[float, msgspec.Meta(ge=-LARGEST_AMOUNT, le=LARGEST_AMOUNT)]
_Hash = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class CanonicalMessage(msgspec.Struct, omit_defaults=True, gc=False):
    items: list[_Name]
    time: Annotated[int, msgspec.Meta(ge=EARLIEST, le=LATEST)] | None = None
    """In milliseconds since the Unix epoch."""
    group: _Name | None = None
    fields: _Fields = {}
    """The values of the fields that were kept."""
    weight: Annotated[int, msgspec.Meta(ge=0, le=HEAVIEST)] = 1
    key: _Hash = NO_KEY
    version: _Hash = 1
    lines: list[tuple[Annotated[int, msgspec.Meta(ge=0)], _Fields]] = []
    """Where an order's lines differ in those values: each one's number of items, and its own."""
    amounts: list[tuple[Annotated[int, msgspec.Meta(ge=0)], _Amount]] = []
    """For each line: how many of the items come before its end, and its amount."""

    def __post_init__(self) -> None:
        if self.lines and sum(size for size, _ in self.lines) != len(self.items):
            raise ValueError("its lines do not add up to its items")
        if self.amounts and max(self.amounts)[0] > len(self.items):
            raise ValueError("it has amounts beyond its items")

    @classmethod
    def of(cls, names: list[str], time: int | None, group: str | None) -> Self:
        """From a row's names, with its kept fields, amounts and line ends among them."""
        basket = cls(list(filterfalse(is_kept, names)), time, group, _fields_in(names))
        before = accumulate(not is_kept(name) for name in names)
        places = zip(before, names, strict=True)
        basket.amounts = [(int(at), amount_of(name)) for at, name in places if is_amount(name)]
        if LINE_END in names:
            lines = [list(run) for is_end, run in groupby(names, LINE_END.__eq__) if not is_end]
            own = [(len(line) - sum(map(is_kept, line)), _fields_in(line)) for line in lines]
            basket.lines = own if any(fields != basket.fields for _, fields in own) else []
        return basket

    def value(self, field: str) -> str:
        """A kept field's last value, or nothing."""
        return "".join(self.fields.get(folded(field), [])[-1:])


_decode = msgspec.json.Decoder(CanonicalMessage).decode


def read_canonical(
    payloads: Sequence[bytes], timestamps: Sequence[int], settings: RecordSettings
) -> tuple[Transactions, dict[int, str]]:
    """A transaction for each message, and what is wrong with the bad ones."""
    if not (settings.time_field or settings.group_by or settings.value_field):
        scanned = scan_json(payloads, DEFAULT_ITEMS_FIELD, bare=False)
        if scanned is not None:
            return replace(scanned, times=np.array(timestamps, np.int64)), {}

    baskets, reasons = [], {}
    for row, payload in enumerate(payloads):
        try:
            basket = _decode(payload)
        except (ValueError, RecursionError) as error:
            basket, reasons[row] = CanonicalMessage([]), explain_decoding(error)
        if basket.version == DELETED:
            basket.time = NO_TIME
        elif flag := _complete(basket, timestamps[row], settings):
            reasons.setdefault(row, f"produce was not given {flag}")
        if not settings.value_field:
            basket.amounts = []
        baskets.append(basket)
    transactions = replace(
        encode_baskets([basket.items for basket in baskets]),
        times=np.array([basket.time for basket in baskets], np.int64),
    )
    if settings.group_by:
        names, groups = encode(item_texts([basket.group for basket in baskets]))
        transactions = replace(transactions, groups=groups, group_names=names)
    if settings.weight_field:
        transactions = replace(transactions, weights=_numbers(baskets, "weight"))
    keys, versions = _numbers(baskets, "key"), _numbers(baskets, "version")
    if keys.any() or DELETED in versions:
        transactions = replace(transactions, keys=keys, versions=versions)
    return _with_kept(transactions, baskets, settings.keep_field), reasons


def _complete(basket: CanonicalMessage, timestamp: int, settings: RecordSettings) -> str | None:
    """Fill in its time and its group. Gives the first flag whose value it still lacks."""
    lacking = None
    if basket.time is None:
        basket.time, lacking = timestamp, "--time-field" if settings.time_field else None
    if settings.group_by and not basket.group:
        parts = list(map(basket.value, parts_of(settings.group_by)))
        basket.group = ", ".join(parts)
        lacking = lacking or (None if all(parts) else "--group-by")
    return lacking or ("--value-field" if settings.value_field and not basket.amounts else None)


def _numbers(baskets: list[CanonicalMessage], field: str) -> Int64s:
    return np.fromiter(map(attrgetter(field), baskets), np.int64, len(baskets))


def _fields_in(names: list[str]) -> _Fields:
    fields: _Fields = {}
    for name in dict.fromkeys(filter(is_kept, names)):
        if name != LINE_END and not is_amount(name):
            field, _, value = name.removeprefix(KEPT).partition("=")
            fields.setdefault(field, []).append(value)
    return fields


def _with_kept(
    rows: Transactions, baskets: list[CanonicalMessage], fields: Sequence[str]
) -> Transactions:
    """Put the amounts and the kept values after the items of their basket, or of their line."""
    if not (fields or any(each.lines or each.amounts for each in baskets)):
        return rows
    kept: list[str] = []
    places, counts, at = [], [0], 0
    for basket in baskets:
        kept += [amount_item(amount) for _, amount in basket.amounts]
        places += [at + end for end, _ in basket.amounts]
        for size, values in basket.lines or [(len(basket.items), basket.fields)]:
            more = [
                kept_item(name, each) for name in fields for each in values.get(folded(name), ())
            ]
            if basket.lines:
                more.append(LINE_END)
            at += size
            kept += more
            places += [at] * len(more)
        counts.append(len(kept))
    names, codes = encode(kept)
    items = np.insert(rows.items, np.array(places, np.int64), codes + len(rows.names))
    return replace(rows, names=[*rows.names, *names], offsets=rows.offsets + counts, items=items)
