"""Kept fields: those that only questions read. They are stored among the items, but not mined."""

from dataclasses import replace

import numpy as np

from ...models.data.conditions import KEPT
from ...models.data.ragged import offsets_of
from ...models.data.transactions import Transactions


def is_kept(name: str) -> bool:
    return name.startswith(KEPT)


def without_kept(rows: Transactions) -> Transactions:
    kept = np.fromiter(map(is_kept, rows.names), np.bool_, len(rows.names))
    if not kept.any():
        return rows
    mined = ~kept[rows.items]
    names = ["" if is_kept(name) else name for name in rows.names]
    return replace(
        rows, names=names, offsets=offsets_of(mined)[rows.offsets], items=rows.items[mined]
    )
