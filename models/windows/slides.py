"""Where slides begin: at multiples of their length, or by a time zone's calendar."""

import math
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ..data.quantities import EPOCH, MILLISECONDS, Span, milliseconds

_WEEK, _DAY, _HOUR = MILLISECONDS["w"], MILLISECONDS["d"], MILLISECONDS["h"]
_FIRST_MONDAY = 4 * _DAY
_FINEST_OFFSET = _HOUR // 4
_DATED = range(-6 * 10**13, 25 * 10**13)  # The times that Python's calendar has.


class Slides:
    """Slide `n` begins at `n` lengths from the stream's start, or from the Unix epoch."""

    def __init__(self, span: Span) -> None:
        self.span = span
        self.length, self.timed = span

    def of(self, time: int) -> int:
        return time // self.length

    def of_each(self, times: Int64s) -> Int64s:
        return times // self.length

    def start(self, slide: int) -> int:
        return slide * self.length

    def oldest(self, slide: int, slides: int) -> int:
        """The first slide of a window of so many that ends with this one."""
        return slide - slides + 1

    def local(self, time: int) -> int:
        """The time that the local clock shows."""
        return time


class LocalSlides(Slides):
    """Days start at local midnight, and weeks on Monday.

    Slides of more than an hour follow the local clock, so a change of daylight saving stretches
    one of them. Shorter ones keep their length, and a window of whole days has more or fewer.
    """

    def __init__(self, span: Span, zone: tzinfo) -> None:
        super().__init__(span)
        self._zone = zone
        self._origin = 0 if self.length % _WEEK else _FIRST_MONDAY
        usual = datetime(2020, 1, 1, tzinfo=zone).utcoffset() or timedelta()
        self._offset = milliseconds(usual) % self.length if self.length <= _HOUR else None

    def of(self, time: int) -> int:
        if self._offset is not None:
            return (time + self._offset) // self.length
        slide = (self.local(time) - self._origin) // self.length
        return slide + (time >= self.start(slide + 1)) - (time < self.start(slide))

    def of_each(self, times: Int64s) -> Int64s:
        if self._offset is not None:
            return (times + self._offset) // self.length
        grain = math.gcd(self.length, _FINEST_OFFSET)
        grains, places = np.unique(times // grain, return_inverse=True)
        return np.array([self.of(each * grain) for each in grains.tolist()], np.int64)[places]

    def start(self, slide: int) -> int:
        if self._offset is not None:
            return slide * self.length - self._offset
        return self._universal(slide * self.length + self._origin)

    def oldest(self, slide: int, slides: int) -> int:
        window, end = slides * self.length, self.start(slide + 1)
        if self._offset is None or window % _DAY:
            return super().oldest(slide, slides)
        midnight = (self.local(end - 1) // _DAY + 1) * _DAY
        start = self._universal(midnight - window) - (self._universal(midnight) - end)
        return self.of(max(start, self._universal(midnight - window - _DAY)))

    def local(self, time: int) -> int:
        if time not in _DATED:
            return time
        moment = (EPOCH + timedelta(milliseconds=time)).astimezone(self._zone)
        return milliseconds(moment.replace(tzinfo=UTC) - EPOCH)

    def _universal(self, local: int) -> int:
        if local not in _DATED:
            return local
        moment = (EPOCH + timedelta(milliseconds=local)).replace(tzinfo=self._zone)
        return milliseconds(moment - EPOCH)


def slides_of(span: Span, zone: tzinfo | None) -> Slides:
    return LocalSlides(span, zone) if zone and span.timed else Slides(span)
