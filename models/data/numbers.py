"""Numbers as people write them: with a decimal comma, or with their digits in groups of three."""

import math
import re
from ipaddress import IPv4Address

_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_GROUPED = r"[1-9]\d{0,2}(?P<gap>[%s\s])\d{3}(?:(?P=gap)\d{3})*"
_WRITTEN = {
    mark: re.compile(rf"(?P<whole>[-+]?(?:\d+|{_GROUPED % other}))(?:[{mark}](?P<fraction>\d+))?")
    for mark, other in (".,", ",.")
}


def with_point(text: str, mark: str) -> str | None:
    """The plain spelling of a number whose decimal mark is known, or None if it is no such."""
    if not (parts := _WRITTEN[mark].fullmatch(text)):
        return None
    whole = parts["whole"].replace(parts["gap"] or "", "")
    return f"{whole}.{parts['fraction']}" if parts["fraction"] else whole


def readings(text: str) -> set[str]:
    """Its plain spellings, by either decimal mark. `1,400` and `1.400` have two."""
    return {plain for mark in _WRITTEN if (plain := with_point(text, mark))}


def number_in(text: str) -> float | None:
    """None for what is not surely one number, though a lone point is always a decimal mark.

    Whole numbers stay whole, since long ids would be equal as floats.
    """
    if _PLAIN.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() and len(text) < 100 else float(text)
    return number_in(*plain) if len(plain := readings(text)) == 1 and not is_address(text) else None


def is_address(text: str) -> bool:
    """`192.168.100.200` is far likelier to be a host than digits in groups."""
    try:
        return text.count(".") == 3 and bool(IPv4Address(text))
    except ValueError:
        return False


def as_number(text: str) -> float:
    """The same, but with NaN for None, and with whatever else Python takes for a float."""
    try:
        return float(text)
    except ValueError:
        return math.nan if (number := number_in(text)) is None else float(number)
