"""The events, as consumers see them. The JSON Schemas are generated from these models."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType


class Envelope(Struct, tag_field="type", kw_only=True):
    """What every event has. Delivery is at least once: `id` and `part` tell a repeat."""

    id: str
    view: str = ""
    """The view that it answers. With no views named, that is the miner."""
    miner: Literal["window", "fading"]
    group: str | None
    seq: int
    time: str | None
    final: bool
    part: int
    parts: int

    def __post_init__(self) -> None:
        self.view = self.view or self.miner


class ExampleEntry(Struct, gc=False):
    """Where a transaction is: a message, or a line, with its file if there may be several."""

    file: str | UnsetType = UNSET
    line: int | UnsetType = UNSET
    topic: str | UnsetType = UNSET
    partition: int | UnsetType = UNSET
    offset: int | UnsetType = UNSET


class ItemsetEntry(Struct, gc=False):
    """Items that go together. From the fading miner, `count` is a density."""

    items: list[str]
    count: int | float
    support: float
    value: float | UnsetType = UNSET
    """With `value-field`."""
    examples: list[ExampleEntry] | UnsetType = UNSET


class ItemsetsEvent(Envelope, tag="itemsets", kw_only=True):
    """One part of a report's itemsets, by falling count and then by their items, unless ranked."""

    start: int | str | None
    end: int | str | None
    total: int | float
    kind: Literal["closed", "all", "maximal"]
    min_support: float
    complete: bool
    error: float
    filtered: bool = False
    """Whether `top`, `min-size`, `max-size` or `include` was applied to the list."""
    itemsets: list[ItemsetEntry]

    @property
    def is_gapless(self) -> bool:
        """Whether no search left itemsets out. A fading list that was thinned has no gaps."""
        return self.complete or self.miner == "fading"


class RuleEntry(Struct, gc=False):
    """Transactions that hold `antecedent` tend to hold `consequent`. Null stands for infinity."""

    antecedent: list[str]
    consequent: list[str]
    count: int | float
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float | None
    kulczynski: float
    risk_ratio: float | None
    p_value: float
    baseline: float | UnsetType | None = UNSET
    """With `against`: the confidence there, or null if the antecedent is new."""
    value: float | UnsetType | None = UNSET
    """With `value-field`. Null where a side is a condition or a range, and no item."""
    examples: list[ExampleEntry] | UnsetType = UNSET


CONTEXT = "cutoff", "chronic", "restating", "left_out"
"""The fields of a rules event that tell of its target, beside the rules."""


class RulesEvent(Envelope, tag="rules", kw_only=True):
    """One part of a report's rules, best first."""

    target: str | None = None
    """With one, `support` is a share of its transactions, and `p_value` allows for the search."""
    leading: int = 0
    """With a target: how many of the first rules, over all parts, are distinct explanations."""
    cutoff: float | None = None
    """The value of the target's percentile."""
    chronic: tuple[tuple[str, ...], ...] = ()
    """What explains the target in the baseline too, and has not risen."""
    restating: tuple[str, ...] = ()
    """Fields that only restate the target."""
    left_out: tuple[str, ...] = ()
    """Fields that are ids or times, and so explain nothing."""
    sample: float | UnsetType = UNSET
    """With `shards` and a target: the share of the transactions that its counts are of."""
    min_support: float = 0.0
    complete: bool = True
    rules: list[RuleEntry]


class ChangeEvent(Envelope, tag="change", kw_only=True):
    """One change. A slide's changes are the parts of one `id`."""

    change: Literal["appeared", "surged", "dropped", "vanished", "rose", "fell"]
    items: list[str]
    support: float
    baseline: float
    measure: Literal["support", "rate", "volume"] = "support"
    """What `support` and `baseline` are: shares, a target's rates, or transactions in a slide."""
    target: str | None = None
    incident: str = ""
    start: int | str | None = None
    excess: int = 0
    where: list[str] = []
    sample: float | UnsetType = UNSET
    """With `shards`: the share of the transactions that `excess` and a volume are of."""

    @property
    def is_rise(self) -> bool:
        return self.change in ("appeared", "surged", "rose")

    @property
    def segment(self) -> list[str]:
        """Its items, without the target whose rate has changed."""
        return [item for item in self.items if item != self.target]


class EndedEvent(Envelope, tag="ended", kw_only=True):
    """The end of an incident. Those of a slide are the parts of one `id`."""

    incident: str
    outcome: Literal["returned", "settled"]
    start: int | str
    end: int | str
    members: list[list[str]]
    excess: int
    sample: float | UnsetType = UNSET


class SuggestionEntry(Struct, gc=False):
    """`count` transactions hold this item together with the one that it is suggested for."""

    item: str
    score: float
    count: int | float


class RecommendationsEvent(Struct, tag_field="type", tag="recommendations"):
    """One item's best suggestions, by falling score and then by name."""

    id: str
    """Of the report that it comes from. On the topic, that is the last one to have changed it."""
    view: str
    group: str | None
    item: str
    count: int | float
    suggestions: list[SuggestionEntry]


AnyEvent = ItemsetsEvent | RulesEvent | ChangeEvent | EndedEvent
