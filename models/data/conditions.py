"""Conditions on records, such as `status>=500`, and the fields that they read.

A record's fields travel as its items: `field=value` for a mined field, and the same after a space
for one that is only kept. Names are trimmed, so no item of a user's starts with a space.
"""

import operator
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from .names import folded
from .numbers import number_in, readings

KEPT = " "
_CONDITION = re.compile(r"(.+?)\s*(!=|!~|<=|>=|==|[=<>~])\s*(.*)", re.DOTALL)
_PERCENTILE = re.compile(r"p(100|\d\d?(?:\.\d+)?)")
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Condition(NamedTuple):
    """`FIELD OP VALUE`, `ITEM` or `!ITEM`. Text that is exactly an item always means that item."""

    text: str
    field: str | None = None
    operator: str = "="
    value: str = ""

    def __str__(self) -> str:
        return self.text

    @property
    def negated(self) -> bool:
        """Whether a record meets it by having no value that matches."""
        return self.operator.startswith("!")

    @property
    def percentile(self) -> float | None:
        """As in `latency_ms>p99`, which only a target can be."""
        written = _PERCENTILE.fullmatch(self.value) if self.operator in _ORDERS else None
        return float(written[1]) if written else None

    @property
    def orders_numbers(self) -> bool:
        numeric = number_in(self.value) is not None or self.percentile is not None
        return numeric and self.operator in _ORDERS

    @property
    def doubtful(self) -> list[str]:
        """Its numbers that have two readings, as `1,400` and `1.400` have."""
        ends = [] if self.operator.endswith("~") else self.value.split("..")
        return [text for text in ends if len(readings(text)) > 1]

    @property
    def compare(self) -> Callable[[Any, Any], Any]:
        return _ORDERS.get(self.operator, operator.eq)

    def matches(self, value: str) -> bool:
        """Two numbers are compared as numbers, and two texts as text. A range has both ends."""
        if self.operator.endswith("~"):
            return fnmatchcase(value, self.value)
        own, wanted = number_in(value), number_in(self.value)
        compare: Callable[[Any, Any], bool] = self.compare
        if own is not None and self.operator not in _ORDERS and (ends := _range_in(self.value)):
            return ends[0] <= own <= ends[1]
        if wanted is None:
            return compare(value, self.value)
        if self.operator not in _ORDERS and wanted % 1 and _zeros(value) != _zeros(self.value):
            return False  # Version 1.1 is not 1.10.
        return own is not None and compare(own, wanted)


def parse_condition(text: str) -> Condition:
    if not text.strip():
        raise ValueError("must be an item, or a condition such as status>=500")
    if text.startswith("!") and text[1:].strip():
        return Condition(text, None, "!=", text[1:].strip())
    parts = _CONDITION.fullmatch(text)
    return Condition(text, *parts.groups()) if parts else Condition(text)


def asked_condition(text: str) -> Condition:
    """One that a user gave. A bound of `1,400` would be compared as text, unnoticed."""
    condition = parse_condition(text)
    is_bound = condition.operator in _ORDERS or ".." in condition.value
    for number in condition.doubtful:
        if is_bound and number_in(number) is None:
            raise ValueError(f"{text} is in doubt: write {' or '.join(sorted(readings(number)))}")
    return condition


def _zeros(text: str) -> int:
    return len(text) - len(text.rstrip("0"))


def _range_in(text: str) -> tuple[float, float] | None:
    low, _, high = text.partition("..")
    first, last = number_in(low), number_in(high)
    return None if first is None or last is None else (first, last)


def kept_item(field: str, value: str) -> str:
    return f"{KEPT}{folded(field)}={value}"
