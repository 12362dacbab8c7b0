"""Buffering the baskets or records that come one to a call, while they can complete no report.

A call on a miner costs as much as a hundred baskets in it, and no report depends on how the
stream is cut into batches. So a basket may wait if it is valid and within the miner's `Headroom`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..models.data.quantities import NO_TIME, milliseconds
from ..models.data.transactions import ARRAYS, item_text, item_texts
from ..models.miner import Miner, settled
from ..models.windows.headroom import Headroom
from .reading.extraction import extract
from .reading.formats.nested import from_objects
from .reading.hints import Hints
from .reading.lists import EncodeBaskets
from .reading.objects.layouts import Layouts, has_layouts
from .reading.objects.reader import with_groups
from .reading.times import EARLIEST, LATEST, now_ms, read_time
from .settings import MiningSettings

_MOST_ITEMS = 2**14  # Few, since those that wait count against no budget.
_SEQUENCES = {list, tuple}
_TEXT, _NUMBERS, _LARGEST = {str}, {int}, 2**64  # Such items are sure to have names.


class BasketBuffer:
    """`flush` it before anything else is asked of the miner."""

    def __init__(
        self, miner: Miner, settings: MiningSettings, encode: EncodeBaskets, hints: Hints
    ) -> None:
        self._miner, self._settings = miner, settings
        self._encode, self._hints, self._layouts = encode, hints, Layouts(settings)
        self._max_basket, self._zone = settings.max_basket, settings.time_zone
        unfit = settings.item_separator or settings.time_format or settings.examples
        self._usable = has_layouts(settings) and not unfit
        self._shape: tuple[bool, bool, bool] | None = None
        """That of the calls that may wait: see `_shape_of`."""
        self._timed = self._grouped = False
        self._headroom: Headroom | None = None
        self._baskets: list[Any] = []
        self._times: list[int] = []
        self._groups: list[str | None] = []
        self._items, self._allowed_times = 0, range(0)

    def expect_more_like(self, baskets: Any, times: Any, groups: Any) -> None:
        """The miner has taken these, so the settings allow calls of their shape."""
        self._shape, settings = None, self._settings
        if not (self._usable and (shape := _shape_of(baskets, times, groups))):
            return
        is_record, timed, grouped = shape
        if (timed and settings.time_field) or (grouped and settings.group_by):
            return
        if is_record:
            self._layouts.learn(baskets[0])
        elif settings.names_fields:
            return
        self._shape = shape
        self._timed = bool(timed or settings.time_field)
        self._grouped = bool(grouped or settings.group_by)

    def take(self, baskets: Any, times: Any, groups: Any) -> bool:
        """Whether the arguments of `update` are now waiting. If not, nothing has changed."""
        if not self._shape or _shape_of(baskets, times, groups) != self._shape:
            return False
        if not (headroom := self._headroom or self._begin()):
            return False
        time = group = None
        if not self._shape[0]:
            items = len(basket := _checked(baskets[0]))
        elif readable := self._layouts.readable(baskets[0]):
            basket, items, time, group = readable
        else:
            return False
        time = times[0] if times else time
        moment = read_time(time, None, self._zone) if self._timed else NO_TIME
        group = item_text(groups[0] if groups else group) if self._grouped else None
        if not (
            items <= self._max_basket
            and group != ""
            and self._items < _MOST_ITEMS
            and (not self._timed or moment in self._allowed_times)
            and headroom.take(items, moment, group)
        ):
            return False
        self._baskets.append(basket)
        self._times.append(moment)
        self._groups.append(group)
        self._items += items + 1
        return True

    def flush(self) -> None:
        self._headroom = None
        if not self._baskets:
            return
        if type(self._baskets[0]) is dict:
            rows, _ = extract(from_objects(self._baskets, self._settings), self._settings)
            self._hints.watch(rows, self._settings)
        else:
            rows = self._encode(self._baskets)
        if self._timed:
            rows = replace(rows, times=np.array(self._times, np.int64))
        if self._grouped:
            rows = with_groups(rows, self._groups)
        self._baskets, self._times, self._groups, self._items = [], [], [], 0
        reports = settled(self._miner.feed(rows))
        assert not reports

    def _begin(self) -> Headroom | None:
        furthest = now_ms() + milliseconds(self._settings.max_ahead)
        self._allowed_times = range(EARLIEST, min(furthest, LATEST))
        self._headroom = self._miner.headroom()
        return self._headroom


def _checked(basket: Any) -> Any:
    """A copy. A bad item must fail this call, not a later one."""
    items = tuple(basket)
    kinds = {*map(type, items)}
    named = kinds == _TEXT or (kinds == _NUMBERS and sum(map(abs, items)) <= _LARGEST)
    return items if named else tuple(item_texts(items))


def _shape_of(baskets: Any, times: Any, groups: Any) -> tuple[bool, bool, bool] | None:
    """Whether a call of one has a record, whether a time, and whether a group. Else None."""
    for values in baskets, times, groups:
        if values is not None and not (type(values) in _SEQUENCES and len(values) == 1):
            return None
    if not baskets or not ((is_record := type(baskets[0]) is dict) or type(baskets[0]) in ARRAYS):
        return None
    return is_record, times is not None, groups is not None
