"""Event times as people write them, read into milliseconds since the Unix epoch."""

import calendar
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo
from itertools import product, repeat
from operator import attrgetter, sub
from typing import Any

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ...models.data.numbers import as_number
from ...models.data.quantities import EPOCH
from ...models.data.transactions import item_text, item_texts
from ...models.errors import InputError

MISSING, UNREADABLE = -(2**63), -(2**63) + 1
EARLIEST, LATEST = -11_676_096_000_000, 221_845_392_000_000  # The years 1600 and 9000.
END_OF_DATES = 253_402_387_200_000  # The year 10000 has begun in every zone.
LARGEST_SECONDS = 10**11  # As seconds this is the year 5138; as milliseconds, 1973.
EPOCH_FORMAT, SPREADSHEET_FORMAT = "epoch", "excel"
SPREADSHEET_EPOCH_DAY = 25_569
TICKS_IN_A_MILLISECOND = {"epoch-us": 1000, "epoch-ns": 1_000_000}

_NAIVE_EPOCH, _MILLISECOND = EPOCH.replace(tzinfo=None), timedelta(milliseconds=1)
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_BASIC_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_MONTHS = {
    name.lower(): str(number)
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
}
_WRITTEN_DATE = re.compile(
    r"(?:[a-z]{3,9},? (?=\d+ [a-z]|[a-z]))?(\w{1,9})[ /.-](\w{1,9}),?[ /.-](\d{1,4})"
    r"(?:[ ,:t]+(\d\d?)(:[\d:.]+) ?([ap]m)? ?(z|utc|gmt|[+-][\d:]+)?)?"
)
_DATES = [
    *(f"%{a}{mark}%{b}{mark}%{y}" for mark in "/.-" for y in "Yy" for a, b in ("dm", "md")),
    *("%d-%b-%y", "%d %b %y"),
]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %H:%M:%S %z"]


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def read_times(values: Sequence[Any], time_format: str | None, zone: tzinfo | None) -> Int64s:
    """A time for each value, or `MISSING`, or `UNREADABLE`. One without a zone is in `zone`."""
    if time_format in (EPOCH_FORMAT, SPREADSHEET_FORMAT, *TICKS_IN_A_MILLISECOND):
        texts = item_texts(values)
        numbers = np.array(list(map(as_number, texts)), np.float64)
        if time_format == SPREADSHEET_FORMAT:
            numbers = np.round((numbers - SPREADSHEET_EPOCH_DAY) * 86_400)
        elif time_format in TICKS_IN_A_MILLISECOND:
            numbers /= TICKS_IN_A_MILLISECOND[time_format] * 1000
        bad = np.isnan(numbers) & np.array(list(map(bool, texts)), np.bool_)
        times = np.where(bad, UNREADABLE, from_numbers(numbers))
        return from_local(times, zone) if time_format == SPREADSHEET_FORMAT else times
    if not time_format and (kinds := set(map(type, values))) <= {int, float}:
        with suppress(OverflowError):
            return from_numbers(np.array(values, np.float64))
    elif not time_format and kinds == {str} and {text[4:5] for text in values} == {"-"}:
        with suppress(ValueError, TypeError):
            return _from_iso(values, zone)
    read = np.fromiter(
        (read_time(value, time_format, zone) for value in values), np.int64, len(values)
    )
    return bounded(read)


def _from_iso(texts: Sequence[str], zone: tzinfo | None) -> Int64s:
    """With no Python call for each. Fails unless all are ISO 8601, and all or none has a zone."""
    moments = list(map(datetime.fromisoformat, texts))
    has_zone = moments[0].tzinfo is not None
    spans = list(map(sub, moments, repeat(EPOCH if has_zone else _NAIVE_EPOCH)))
    days, seconds, microseconds = (
        np.fromiter(map(attrgetter(unit), spans), np.int64, len(spans))
        for unit in ("days", "seconds", "microseconds")
    )
    times = bounded((days * 86_400 + seconds) * 1000 + microseconds // 1000)
    return times if has_zone else from_local(times, zone)


def bounded(times: Int64s) -> Int64s:
    """Programs write the year 1 for no time and the year 9999 for never. Both are set aside."""
    return np.where((times > UNREADABLE) & (times < EARLIEST), MISSING, np.minimum(times, LATEST))


def from_local(times: Int64s, zone: tzinfo | None) -> Int64s:
    """The true times for `bounded` ones that were local to this zone, but were read as UTC."""
    if not zone:
        return times
    minutes, places = np.unique(times.clip(EARLIEST) // 60_000, return_inverse=True)
    starts = [_since_epoch(_NAIVE_EPOCH + timedelta(minutes=at), zone) for at in minutes.tolist()]
    return np.where(times > UNREADABLE, np.array(starts, np.int64)[places] + times % 60_000, times)


def from_numbers(numbers: Any) -> Int64s:
    """Read epoch seconds or milliseconds, told apart by their size."""
    numbers = np.asarray(numbers, np.float64)
    times = np.where(np.abs(numbers) < LARGEST_SECONDS, numbers * 1000, numbers)
    readable = (times >= EARLIEST) & (times <= END_OF_DATES)
    unread = np.where(np.isnan(times), MISSING, UNREADABLE)
    return bounded(
        np.where(readable, _whole(np.where(readable, times, 0)).astype(np.int64), unread)
    )


def refuse_doubtful(times: Int64s, written: Iterable[Any]) -> None:
    """Refuse times that were `written` as numbers, if all are in the range of another format."""
    times = times[times > UNREADABLE]
    for first, last, kind, time_format in (
        (32_874_000, 60_000_000, "a spreadsheet's day numbers", SPREADSHEET_FORMAT),
        (19_900_101_000, 20_601_231_000, "dates", "%Y%m%d"),
        (199_001_010_000, 206_012_312_359, "dates", "%Y%m%d%H%M"),
        (19_900_101_000_000, 20_601_231_235_959, "dates", "%Y%m%d%H%M%S"),
    ):
        in_range = len(times) and first <= times.min() and times.max() <= last
        if in_range and any(_is_epoch_number(each, item_text(each)) for each in written):
            raise InputError(
                f"the times look like {kind}, so give --time-format {time_format}. "
                f"If they count from 1970, give --time-format {EPOCH_FORMAT}"
            )


def advice(values: Sequence[Any], time_format: str | None) -> str:
    """What to do about these times, some of which could not be read."""
    if time_format:
        return f"it does not fit --time-format {time_format!r}"
    texts = [text for text in map(item_text, values[:: len(values) // 200 + 1]) if text]
    formats = [
        f"--time-format {day + clock!r}"
        for day, clock in product(_DATES, _CLOCKS)
        if texts and all(read_time(text, day + clock) != UNREADABLE for text in texts)
    ]
    for name, ticks in TICKS_IN_A_MILLISECOND.items():
        if texts and all(10**11 < as_number(text) / ticks < 10**13 for text in texts):
            formats = [f"--time-format {name}"]
    if len(formats) > 1:
        return f"it could be day-first or month-first, so give {' or '.join(formats)}"
    wanted = formats[0] if formats else "--time-format"
    return f"it is neither ISO 8601 nor epoch seconds or milliseconds, so give {wanted}"


def read_time(value: Any, time_format: str | None, zone: tzinfo | None = None) -> int:
    """One time, which is not yet `bounded`."""
    if type(value) in (int, float) and not time_format and abs(value) <= END_OF_DATES:
        return _from_number(value)
    text = value.strip() if type(value) is str else item_text(value)
    if not text:
        return MISSING
    try:
        if time_format and not isinstance(value, date):
            return _since_epoch(datetime.strptime(text, time_format), zone)
        if text[4:5] == "-" or not _is_epoch_number(value, text):
            try:
                return _since_epoch(datetime.fromisoformat(text), zone)
            except ValueError:
                return _since_epoch(datetime.fromisoformat(_as_iso(text)), zone)
        return _from_number(float(text))
    except (ValueError, OverflowError, re.error):
        return UNREADABLE


def _from_number(number: float) -> int:
    moment = int(_whole(number * 1000 if abs(number) < LARGEST_SECONDS else number))
    return moment if EARLIEST <= moment <= END_OF_DATES else UNREADABLE


def _as_iso(text: str) -> str:
    """The ISO 8601 for a date that has only one reading: its year is first, or its month named."""
    if not (found := _WRITTEN_DATE.fullmatch(text.lower())):
        return ""
    year, month, day, hour, minutes, half, zone = found.groups("")
    if len(day) == 4 and year in _MONTHS:
        month, day, year = year, month, day
    elif len(day) == 4 and month in _MONTHS:
        day, year = year, day
    hour = str(int(hour) % 12 + 12 * (half == "pm")) if half else hour
    clock = f"{hour:0>2}{minutes}{'' if zone.isalpha() else zone}"
    return f"{year}-{_MONTHS.get(month, month):0>2}-{day:0>2} {clock}"


def _is_epoch_number(value: object, text: str) -> bool:
    """Any number, but the text 20240131, which is a date in ISO 8601."""
    return bool(_NUMBER.fullmatch(text)) and not (
        isinstance(value, str) and _BASIC_DATE.fullmatch(text)
    )


def _whole(milliseconds: Any) -> Any:
    """Round down, except for what a float lost in holding a decimal fraction of a second."""
    return (milliseconds + 0.001) // 1


def _since_epoch(moment: datetime, zone: tzinfo | None) -> int:
    if zone and not moment.tzinfo:
        moment = moment.replace(tzinfo=zone)
    return (moment - (EPOCH if moment.tzinfo else _NAIVE_EPOCH)) // _MILLISECOND
