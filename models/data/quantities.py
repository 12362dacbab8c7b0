"""Shares, spans and times, as people write them."""

import re
from datetime import UTC, date, datetime, timedelta, tzinfo
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

MILLISECONDS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
LONGEST_SPAN = 10**13  # Three centuries of milliseconds, so that sums of times stay dates.
NO_TIME = -(2**62)  # Earlier than any time, and safe to subtract from.
NEVER = 2**62  # Later than any time.
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SHARE = re.compile(r"([-+]?(?:\d+/[1-9]\d*|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?))\s*(%?)")
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|[wdhms])\s*")


class Span(NamedTuple):
    """A stretch of a stream: so many transactions, or if `timed`, milliseconds of event time."""

    length: int
    timed: bool

    def __str__(self) -> str:
        if not self.timed:
            return str(self.length)
        unit = next(unit for unit, size in MILLISECONDS.items() if self.length % size == 0)
        return f"{self.length // MILLISECONDS[unit]}{unit}"


def parse_share(value: object) -> Fraction:
    """Read `1%` or `0.01` exactly. A float is taken as it prints, so 0.07 is 7/100."""
    text = str(value).strip()
    if not (written := _SHARE.fullmatch(text)):
        raise ValueError(f"{text!r} is not a share such as 1% or 0.01")
    share = Fraction(written[1]) / (100 if written[2] else 1)
    if not 0 < share <= 1:
        raise ValueError(f"must be above 0 and at most 100%, written as 1% or 0.01, not {text}")
    return share


def parse_span(value: object) -> Span:
    """Read a number of transactions, or a time such as `1h30m`."""
    span = _read_span(value)
    if not 0 < span.length <= LONGEST_SPAN:
        raise ValueError(f"must be above zero and at most {LONGEST_SPAN:,} long, not {value}")
    return span


def parse_duration(value: object) -> timedelta:
    """Read a time such as `10s`. Only zero needs no unit."""
    span = _read_span(value)
    if (span.length and not span.timed) or not 0 <= span.length <= LONGEST_SPAN:
        raise ValueError(f"{value} is not a time such as 10s, 5m or 1h")
    return timedelta(milliseconds=span.length)


def parse_moment(value: object) -> datetime:
    """Read ISO 8601, or epoch seconds or milliseconds. It has no zone if it was given none."""
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    try:
        if re.fullmatch(r"\d{9,}(\.\d*)?|0", text):
            number = float(text)
            return EPOCH + timedelta(milliseconds=number if number >= 1e11 else 1000 * number)
        return datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text!r} is not a time such as 2026-03-01 or 2026-03-01T12:00Z"
        ) from None


def parse_zone(value: object) -> tzinfo:
    try:
        return value if isinstance(value, tzinfo) else ZoneInfo(str(value).strip())
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{value!r} is not a time zone such as Europe/Paris or UTC") from None


def round_part(window: Span) -> Span:
    """A tenth, or where that is no whole number of its unit, the longest round part below it."""
    length, timed = window
    for size, larger in zip(MILLISECONDS.values(), (0, 0, 24, 60, 60, 1000), strict=True):
        tenth, rest = divmod(length, 10 * size)
        for count in range(min(tenth, 1000) if timed else 0, 0, -1):
            fits = length % (count * size) == 0 and larger % count == 0
            if fits or (count == tenth and not rest):
                return Span(count * size, timed)
    parts = next(parts for parts in range(10, 0, -1) if length % parts == 0)
    return Span(length // parts, timed)


def milliseconds(duration: timedelta) -> int:
    return duration // timedelta(milliseconds=1)


def iso_time(epoch_ms: int) -> str:
    moment = EPOCH + timedelta(milliseconds=epoch_ms)
    precision = "milliseconds" if moment.microsecond else "seconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def _read_span(value: object) -> Span:
    if isinstance(value, Span):
        return value
    if isinstance(value, timedelta):
        return Span(milliseconds(value), timed=True)
    return _span_of(str(value).strip())


@lru_cache(maxsize=64)
def _span_of(text: str) -> Span:
    """Every miner's settings read the same few defaults."""
    if text and not _DURATION_PART.sub("", text):
        parts = _DURATION_PART.findall(text)
        return Span(round(sum(Fraction(n) * MILLISECONDS[unit] for n, unit in parts)), timed=True)
    if whole := re.fullmatch(r"(-?\d+(?:_\d+)*)(?:\.0+)?", text):
        return Span(int(whole[1]), timed=False)
    raise ValueError(f"{text!r} is neither a number of transactions nor a time such as 5m, 1h, 7d")
