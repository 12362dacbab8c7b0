"""The messages of `produce`: whole baskets, which no reading setting is applied to again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np

from ...models.data.transactions import Transactions, encode, item_texts
from .extraction import LONGEST_ITEM
from .records import explain_decoding
from .scanning import encode_baskets, scan_json
from .settings import DEFAULT_ITEMS_FIELD, RecordSettings
from .times import EARLIEST, LATEST

FINISHED_HEADER = ("ebbmine", b"1")

_Name = Annotated[str, msgspec.Meta(max_length=LONGEST_ITEM)]


class Finished(msgspec.Struct, omit_defaults=True, gc=False):
    items: list[_Name]
    time: Annotated[int, msgspec.Meta(ge=EARLIEST, le=LATEST)] | None = None
    """In milliseconds since the Unix epoch."""
    group: _Name | None = None


_decode = msgspec.json.Decoder(Finished).decode


def read_finished(
    payloads: Sequence[bytes], timestamps: Sequence[int], settings: RecordSettings
) -> tuple[Transactions, dict[int, str]]:
    """A transaction for each message, and what is wrong with the bad ones."""
    if not (settings.time_field or settings.group_by):
        scanned = scan_json(payloads, DEFAULT_ITEMS_FIELD, bare=False)
        if scanned is not None:
            return replace(scanned, times=np.array(timestamps, np.int64)), {}

    baskets, reasons = [], {}
    for row, payload in enumerate(payloads):
        try:
            basket = _decode(payload)
        except (ValueError, RecursionError) as error:
            basket, reasons[row] = Finished([]), explain_decoding(error)
        if basket.time is None:
            basket.time = timestamps[row]
            if settings.time_field:
                reasons.setdefault(row, "produce was not given --time-field")
        if settings.group_by and not basket.group:
            reasons.setdefault(row, "produce was not given --group-by")
        baskets.append(basket)
    transactions = replace(
        encode_baskets([basket.items for basket in baskets]),
        times=np.array([basket.time for basket in baskets], np.int64),
    )
    if settings.group_by:
        names, groups = encode(item_texts([basket.group for basket in baskets]))
        transactions = replace(transactions, groups=groups, group_names=names)
    return transactions, reasons
