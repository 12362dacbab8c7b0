"""Joining order lines into baskets, by their ids."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np

from ....gpu_kernels.arrays import Int64s
from ....models.data.amounts import is_amount
from ....models.data.order_lines import LINE_END
from ....models.data.ragged import offsets_of, owners_of
from ....models.data.transactions import Transactions
from ....models.windows.sessions import Sessions
from ..records import ROWS_IN_A_BATCH
from ..versions import hashes
from .merge_sort import Placed, folded_by, in_place, placed
from .time_order import by_time


def join_lines(lines: Transactions) -> Transactions:
    """A basket for each group and id, in the place and with the time of its first line."""
    return _as_baskets(_joined(next(placed([lines]))))


def join_all_lines(
    batches: Iterable[Transactions], room: float, max_basket: int
) -> Iterator[Transactions]:
    """As `join_lines`, with about `room` bytes at a time. An order's lines may be anywhere."""
    fold = partial(_joined, longest=max_basket)
    orders = folded_by(_order_key, fold, map(fold, placed(batches)), room)
    return map(_as_baskets, in_place(orders, room))


def join_sessions(
    batches: Iterable[Transactions], room: float, max_basket: int, gap: timedelta
) -> Generator[Transactions, None, int]:
    """A basket for each session of an id. Returns how many were too large, and so left out."""
    sessions = Sessions(gap, timedelta(0), max_basket)
    for lines in by_time(placed(batches), room):
        for start in range(0, len(lines), ROWS_IN_A_BATCH):
            yield sessions.feed(lines[start : start + ROWS_IN_A_BATCH])
    yield sessions.finish()
    return sessions.set_aside


def _joined(part: Placed, longest: float = np.inf) -> Placed:
    """A row for each order, by its first line. Past `longest` items, repeats are left out."""
    lines = part.rows
    assert lines.ids is not None
    keys = lines.ids.astype(np.int64)
    if lines.groups is not None:
        keys = keys * len(lines.group_names) + lines.groups
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    if len(starts) == len(lines):
        return part
    firsts, together = order[starts], lines.take(order)
    offsets = together.offsets[np.append(starts, len(lines))]
    orders = replace(together.take(starts), offsets=offsets, items=together.items)
    if np.diff(offsets).max() > longest:
        orders = _without_repeats(orders)
    return Placed(orders, part.places[firsts]).take(np.argsort(firsts))


def _without_repeats(orders: Transactions) -> Transactions:
    """Each item once in its order, unless it matters which line an item is in."""
    if LINE_END in orders.names or any(map(is_amount, orders.names)):
        return orders
    owners = owners_of(orders.offsets)
    kept = np.zeros(len(owners), np.bool_)
    kept[np.unique(owners * len(orders.names) + orders.items, return_index=True)[1]] = True
    return replace(orders, offsets=offsets_of(kept)[orders.offsets], items=orders.items[kept])


def _order_key(part: Placed) -> Int64s:
    lines = part.rows
    keys: Int64s = hashes(lines.id_names)[lines.ids]
    return keys if lines.groups is None else keys + 3 * hashes(lines.group_names)[lines.groups]


def _as_baskets(orders: Placed) -> Transactions:
    return replace(orders.rows, ids=None, id_names=(), weights=None, keys=None, versions=None)
