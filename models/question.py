"""A question: which records, which stretch of them, and which answers."""

import math
from collections.abc import Hashable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)

from .data.baselines import MARK, Baseline, Interval, parse_baseline
from .data.conditions import Condition, asked_condition, kept_item
from .data.names import normal_name
from .data.quantities import (
    EPOCH,
    NEVER,
    NO_TIME,
    Span,
    milliseconds,
    parse_duration,
    parse_moment,
    parse_share,
    parse_span,
    parse_zone,
    round_part,
)
from .errors import SettingsError

DEFAULT_SUPPORT = Fraction(1, 100)
DEFAULT_MEMORY = 2**31
DEFAULT_COUNT = 5
DEFAULT_ITEMSETS = 1_000_000
ENDLESS = Span(2**62, timed=False)
"""The slide of a question without a clock, which takes the whole stream as one window."""
GAP_IN_HALF_LIVES = -math.log2(1 - 0.35)  # Dai and Chen report whenever 35% has faded.


def _as_item(value: object) -> str:
    text = normal_name(str(value))
    text.encode()  # Refuses a command-line argument that was not UTF-8.
    return text


def _as_rate(value: object) -> object:
    return float(parse_share(value)) if isinstance(value, str) and "%" in value else value


def _as_several(value: object) -> object:
    return (value,) if isinstance(value, str | int) else value


MinerName = Literal["window", "fading"]
Kind = Literal["closed", "all", "maximal"]
Share = Annotated[Fraction, PlainValidator(parse_share)]
Stretch = Annotated[Span, PlainValidator(parse_span)]
Duration = Annotated[timedelta, PlainValidator(parse_duration)]
Item = Annotated[str, BeforeValidator(_as_item), Field(min_length=1)]
Items = Annotated[tuple[Item, ...], BeforeValidator(_as_several)]
Conditions = Annotated[
    tuple[Annotated[Condition, PlainValidator(lambda text: asked_condition(_as_item(text)))], ...],
    BeforeValidator(_as_several),
]
Instant = Annotated[datetime, PlainValidator(parse_moment)]
Zone = Annotated[tzinfo, PlainValidator(parse_zone)]
Count = Annotated[int, Field(ge=1, lt=2**62)]
Rate = Annotated[float, BeforeValidator(_as_rate), Field(ge=0, le=1)]


def setting(default: Any, description: str) -> Any:
    """Declare a setting. The default is written as a user would write it."""
    return Field(default, description=description, validate_default=True)


class Question(BaseModel):
    """What to mine. The properties fill in the defaults that depend on other settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    where: Conditions = setting(
        (), "Keep the records that meet this, as in status>=500. Repeatable."
    )
    group_by: Item | None = setting(None, "Mine each value of this field as a stream of its own.")

    value_field: Item | None = setting(
        None, "An amount, such as a line's price. Itemsets and rules gain its sum as their value."
    )

    min_support: Share | None = setting(
        None, "Least share of transactions, as 1% or 0.01. With no threshold given: 1% and 5."
    )
    min_count: Count | None = setting(None, "Least number of transactions.")
    kind: Kind = setting("closed", "Which frequent itemsets to list.")

    window: Stretch | None = setting(None, "Length of the window: transactions, or a time (1h).")
    slide: Stretch | None = setting(
        None, "Step of the window, which it divides. Default: a round tenth."
    )
    half_life: Stretch | None = setting(None, "Transactions, or time, in which a weight halves.")
    decay: Annotated[float, Field(gt=0, lt=1)] | None = setting(
        None, "Factor by which weights fade with each transaction, instead of a half-life."
    )
    every: Stretch | None = setting(None, "Gap between fading reports. Default: 0.62 half-lives.")
    from_: Instant | None = setting(None, "Leave out the events before this time.")
    to: Instant | None = setting(None, "Leave out the events from this time on.")
    last: Stretch | None = setting(None, "Only this much, up to the stream's time: 10m, or 5000.")
    against: Annotated[Baseline, PlainValidator(parse_baseline)] | None = setting(
        None, "The baseline: a length just before, TIME..TIME, or a condition such as store=2."
    )
    time_zone: Zone | None = setting(
        None, "Where days start and times without a zone are, as in Europe/Paris. Default: UTC."
    )
    grace: Duration = setting("10s", "How late an event may be and still make its slide.")

    search: Literal["exact", "genetic"] = setting(
        "exact", "Whether the window miner completes what the genetic search finds."
    )
    population: Annotated[int, Field(ge=2, le=2**20)] | None = setting(
        None, "Individuals in a generation. Default: chosen from the data."
    )
    generations: Count | None = setting(None, "Generations. Default: chosen from the data.")
    crossover: Rate | None = setting(None, "Chance that a child has two parents.")
    mutation: Rate | None = setting(None, "Chance that a child mutates.")
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "Where the miners count.")
    seed: Annotated[int, Field(ge=0, lt=2**63)] = setting(0, "Seeds every random choice.")

    top: Count | None = setting(None, "List only the first so many itemsets or rules.")
    rank: Literal["count", "value", "lift", "confidence"] | None = setting(
        None, "The order, and so what top keeps. Default: itemsets by count, rules by significance."
    )
    min_size: Count | None = setting(None, "List only itemsets of at least this many items.")
    max_size: Count | None = setting(None, "List only itemsets of at most this many items.")
    include: Items = setting((), "List only itemsets that hold this item. Repeat to ask for more.")
    exclude: Items = setting((), "Remove the items that match this glob before mining. Repeatable.")

    rules: bool = setting(False, "Give association rules.")
    min_confidence: Rate | None = setting(None, "Least confidence of a rule. Default: 0.1.")
    min_lift: Annotated[float, Field(ge=0)] = setting(1, "Least lift of a rule.")
    target: Conditions = setting(
        (), "Explain this item or condition, as in status>=500 or latency>p99. Repeatable."
    )
    per: Item | None = setting(None, "Take a target's percentile within each value of this field.")
    recommend: bool = setting(False, "Give each item's 50 best suggestions, whatever its support.")
    changes: bool = setting(False, "Give the window miner's change events.")
    examples: Annotated[int, Field(ge=1, le=1000)] | None = setting(
        None, "Say where this many of each itemset's or rule's transactions are."
    )

    max_itemsets: Count = setting(DEFAULT_ITEMSETS, "Most itemsets, and most rules, in one report.")
    proportional: bool = setting(
        False, "List fewer where there is little data. On for run, unless max-itemsets is given."
    )
    max_memory: Annotated[ByteSize, Field(ge=2**16)] = setting(
        "2GiB", "Memory for one miner in one partition. A larger window goes to disk."
    )

    @model_validator(mode="after")
    def _check_agreement(self) -> Self:
        if self.slide and self.window:
            if self.slide.timed != self.window.timed:
                raise ValueError("slide and window must both be transactions, or both be times")
            if self.window.length % self.slide.length:
                raise ValueError(f"slide {self.slide} must divide window {self.window}")
        if self.last and (self.from_ or self.to):
            raise ValueError("give last, or from and to, not both")
        if self.bounds[0] >= self.bounds[1]:
            raise ValueError(f"from {self.from_} must be before to {self.to}")
        if self.rank == "value" and not self.value_field:
            raise ValueError("rank value needs value-field")
        if self.half_life and self.decay:
            raise ValueError("give half-life or decay, not both")
        if self.every and self.fades and self.every.timed != self._fades_by_time:
            raise ValueError("every and half-life must both be transactions, or both be times")
        if self.min_size and self.max_size and self.min_size > self.max_size:
            raise ValueError(f"min-size {self.min_size} is above max-size {self.max_size}")
        for item in self.include:
            if any(fnmatchcase(item, glob) for glob in self.exclude):
                raise ValueError(f"include {item!r} is removed by exclude")
        for target in self.target:
            if target.negated and not target.field:
                raise ValueError(f"target {target.text!r} must be an item, or compare a field")
            item = f"{target.field}={target.value}" if target.field else target.text
            if any(fnmatchcase(item, glob) for glob in self.exclude):
                raise ValueError(f"target {target.text!r} is removed by exclude")
        if self.per and any(fnmatchcase(f"{self.per}=", glob) for glob in self.exclude):
            raise ValueError(f"per {self.per!r} is removed by exclude")
        return self

    def check_baseline(self) -> None:
        """Apart from the other checks, since settings get their one clock only in a view."""
        against, stretch = self.against, self.window or self.last
        if against is None:
            return
        if self.fades:
            raise SettingsError("against needs a window or a stretch: what fades has no baseline")
        if isinstance(against, Span):
            if not (stretch or self.from_):
                raise SettingsError(
                    f"against {against} is just before window, last or from: give one"
                )
            if against.timed != (stretch.timed if stretch else True):
                raise SettingsError(
                    f"against {against} and its stretch must both be times, or not be"
                )
            if self.window and against.length % self.step.length:
                raise SettingsError(f"slide {self.step} must divide against {against}")
        elif stretch and not stretch.timed:
            raise SettingsError(f"against {against} needs a stretch in time, not one of {stretch}")
        elif isinstance(against, Interval):
            if self.window:
                raise SettingsError("against a range of times needs from or last, and no window")
            if self.epoch_ms(against.start) >= self.epoch_ms(against.end):
                raise SettingsError(f"against {against} must start before it ends")
        if self.changes and self.target and not self.earlier_slides:
            raise SettingsError(
                "with a target, changes needs against to be a length before a window"
            )

    @property
    def gives_differences(self) -> bool:
        return self.against is not None and not self.target

    @property
    def gives_changes(self) -> bool:
        return self.changes or self.gives_differences

    @property
    def earlier_slides(self) -> int:
        """How many slides just before the window make its baseline."""
        if self.window and isinstance(self.against, Span):
            return self.against.length // self.step.length
        return 0

    @property
    def baseline_bounds(self) -> tuple[int, int] | None:
        """As `bounds`, for a baseline whose times are fixed."""
        if isinstance(self.against, Interval):
            return self.epoch_ms(self.against.start), self.epoch_ms(self.against.end)
        if isinstance(self.against, Span) and self.against.timed and not self.window:
            return self.bounds[0] - self.against.length, self.bounds[0]
        return None

    @property
    def kept_items(self) -> list[str]:
        """The prefixes of the items that its analyses read even if they are not mined."""
        fields = filter(None, [*(each.field for each in self.target), self.per])
        return [kept_item(field, "") for field in fields] + [MARK] * (self.against is not None)

    def names_in_groups(self, names: Sequence[str]) -> Sequence[str]:
        """The names of rows that a miner has put in groups. Only reading settings change any."""
        return names

    @property
    def least_lift(self) -> float:
        """What is new may still be below an overall rate that something chronic has raised."""
        return 0 if self.against is not None and self.min_lift == 1 else self.min_lift

    @property
    def gives_rules(self) -> bool:
        return bool(self.rules or self.target)

    @property
    def least_share(self) -> Fraction:
        """The threshold as a share of the total, or zero."""
        return self.min_support or (Fraction(0) if self.min_count else DEFAULT_SUPPORT)

    @property
    def least_count(self) -> int:
        """The threshold as a number of transactions, or zero."""
        return self.min_count or (0 if self.min_support else DEFAULT_COUNT)

    def least_reported(self, group: str | None) -> float:
        """A group with a smaller total is reported only when it changes."""
        return 1 if group is None else max(self.least_count, 1)

    def threshold(self, total: int, unit: float = 1) -> int:
        """The least frequent count out of `total`, where one transaction counts for `unit`."""
        share = self.least_share
        by_share = -(-total * share.numerator // share.denominator)
        return max(by_share, math.ceil(self.least_count * unit), 1)

    def share_in_force(self, total: float, raised_to: float | None = None) -> float:
        """The threshold as a share of `total`, given the count that a budget raised it to."""
        least = raised_to or self.least_count
        return max(float(self.least_share), min(least / total, 1.0) if total else 0.0)

    @property
    def miner(self) -> MinerName:
        return "fading" if self.fades else "window"

    @property
    def step(self) -> Span:
        """The slide, or the gap between fading reports."""
        if self.fades:
            gap = math.ceil(GAP_IN_HALF_LIVES / self.halvings_per_tick)
            return self.every or Span(gap, self._fades_by_time)
        return self.slide or (round_part(self.window) if self.window else ENDLESS)

    @property
    def slides(self) -> int:
        """How many slides make a window."""
        return self.window.length // self.step.length if self.window else 1

    @property
    def bounded(self) -> bool:
        return bool(self.from_ or self.to)

    @property
    def needs_times(self) -> bool:
        spans = self.window, self.half_life, self.last
        fixed = self.bounded or isinstance(self.against, Interval)
        return fixed or any(span and span.timed for span in spans)

    @property
    def bounds(self) -> tuple[int, int]:
        """`from` and `to`, in milliseconds since the Unix epoch."""
        start = self.epoch_ms(self.from_) if self.from_ else NO_TIME
        return start, self.epoch_ms(self.to) if self.to else NEVER

    def epoch_ms(self, moment: datetime) -> int:
        """A time without a zone is local."""
        return milliseconds(moment.replace(tzinfo=moment.tzinfo or self.time_zone or UTC) - EPOCH)

    @property
    def sharing(self) -> Hashable:
        """Sliding windows that agree in this can have the same panes."""
        records = frozenset(self.where), self.group_by, frozenset(self.exclude)
        stretch = self.bounds, self.last, self.time_zone, self.step, self.grace
        return *records, *stretch, None if self.earlier_slides else self.against, self.max_memory

    @property
    def fades(self) -> bool:
        return bool(self.half_life or self.decay)

    @property
    def halvings_per_tick(self) -> float:
        """How fast weights fade, for each transaction or millisecond."""
        return 1 / self.half_life.length if self.half_life else -math.log2(self.decay or 1)

    def fade(self, ticks: int) -> float:
        """What a density is multiplied by in so many ticks."""
        return 2 ** (-ticks * self.halvings_per_tick)

    @property
    def _fades_by_time(self) -> bool:
        return bool(self.half_life and self.half_life.timed)
