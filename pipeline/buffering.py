"""Buffering the baskets that come one to a call, for as long as they can complete no report.

A call on a miner costs as much as a hundred baskets in it, and no report depends on how the
stream is cut into batches. So a basket may wait if it is valid and within the miner's `Headroom`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..models.data.quantities import NO_TIME, milliseconds
from ..models.data.transactions import ARRAYS, item_text, item_texts
from ..models.miner import Miner, settled
from ..models.windows.headroom import Headroom
from .reading.lists import EncodeBaskets
from .reading.objects.reader import with_groups
from .reading.times import EARLIEST, LATEST, now_ms, read_time
from .settings import MiningSettings
from .views import Views

_MOST_ITEMS = 2**14  # Few, since those that wait count against no budget.
_SEQUENCES = {list, tuple}
_TEXT, _NUMBERS, _LARGEST = {str}, {int}, 2**64  # Such items are sure to have names.


class BasketBuffer:
    """`flush` it before anything else is asked of the miner."""

    def __init__(self, miner: Miner, views: Views[MiningSettings], encode: EncodeBaskets) -> None:
        self._miner, self._settings, self._encode = miner, views.reading, encode
        self._max_basket, self._zone = views.reading.max_basket, views.reading.time_zone
        self._usable = not (
            views.conditions
            or views.reading.names_fields
            or views.reading.item_separator
            or views.reading.time_format
            or views.reading.examples
        )
        self._shape: tuple[bool, bool] | None = None
        """That of the calls that may wait: see `_shape_of`."""
        self._headroom: Headroom | None = None
        self._baskets: list[Sequence[str]] = []
        self._times: list[int] = []
        self._groups: list[str | None] = []
        self._items, self._allowed_times = 0, range(0)

    def expect_more_like(self, baskets: Any, times: Any, groups: Any) -> None:
        """The miner has taken these, so the settings allow calls of their shape."""
        self._shape = _shape_of(baskets, times, groups) if self._usable else None

    def take(self, baskets: Any, times: Any, groups: Any) -> bool:
        """Whether the arguments of `update` are now waiting. If not, nothing has changed."""
        if not self._shape or _shape_of(baskets, times, groups) != self._shape:
            return False
        if not (headroom := self._headroom or self._begin()):
            return False
        basket: Sequence[Any] = tuple(baskets[0])
        kinds = {*map(type, basket)}
        if kinds != _TEXT and (kinds != _NUMBERS or sum(map(abs, basket)) > _LARGEST):
            basket = tuple(item_texts(basket))  # A bad item must fail this call, not a later one.
        moment = NO_TIME if times is None else read_time(times[0], None, self._zone)
        group = None if groups is None else item_text(groups[0])
        if not (
            len(basket) <= self._max_basket
            and self._items < _MOST_ITEMS
            and (times is None or moment in self._allowed_times)
            and headroom.take(len(basket), moment, group)
        ):
            return False
        self._baskets.append(basket)
        self._times.append(moment)
        self._groups.append(group)
        self._items += len(basket) + 1
        return True

    def flush(self) -> None:
        self._headroom = None
        if not self._baskets:
            return
        rows = self._encode(self._baskets)
        if self._times[0] != NO_TIME:
            rows = replace(rows, times=np.array(self._times, np.int64))
        if self._groups[0] is not None:
            rows = with_groups(rows, self._groups)
        self._baskets, self._times, self._groups, self._items = [], [], [], 0
        reports = settled(self._miner.feed(rows))
        assert not reports

    def _begin(self) -> Headroom | None:
        furthest = now_ms() + milliseconds(self._settings.max_ahead)
        self._allowed_times = range(EARLIEST, min(furthest, LATEST))
        self._headroom = self._miner.headroom()
        return self._headroom


def _shape_of(baskets: Any, times: Any, groups: Any) -> tuple[bool, bool] | None:
    """Whether a call of one plain basket has a time, and whether a group. None for any other."""
    for values in baskets, times, groups:
        if values is not None and not (type(values) in _SEQUENCES and len(values) == 1):
            return None
    plain = baskets and type(baskets[0]) in ARRAYS
    return (times is not None, groups is not None) if plain else None
