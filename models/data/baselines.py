"""What a question is compared with."""

from datetime import datetime
from typing import NamedTuple

from .conditions import KEPT, Condition, asked_condition
from .names import normal_name
from .quantities import Span, parse_moment, parse_span

MARK = 2 * KEPT  # No field's name starts with a space.
ALSO_BASELINE, ONLY_BASELINE = f"{MARK}also baseline", f"{MARK}only baseline"


class Interval(NamedTuple):
    start: datetime
    end: datetime

    def __str__(self) -> str:
        return f"{self.start.isoformat()}..{self.end.isoformat()}"


Baseline = Span | Interval | Condition


def parse_baseline(value: object) -> Baseline:
    if isinstance(value, Baseline):
        return value
    text = normal_name(str(value))
    if (condition := asked_condition(text)).field:
        return condition
    if ".." in text:
        return Interval(*map(parse_moment, text.split("..", 1)))
    try:
        return parse_span(value)
    except ValueError as error:
        raise ValueError(f"{error}. A baseline may also be TIME..TIME, or FIELD=VALUE") from None
