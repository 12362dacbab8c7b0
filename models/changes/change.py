"""Changes and the ends of incidents, as a report tells of them."""

from typing import Any, Literal, NamedTuple, Self

ChangeKind = Literal["appeared", "surged", "dropped", "vanished", "rose", "fell"]
Measure = Literal["support", "rate", "volume"]
Outcome = Literal["returned", "settled"]


class _Figures(NamedTuple):
    change: ChangeKind
    items: tuple[str, ...]
    support: float
    """The measure now."""
    baseline: float
    """The measure just before the change began."""


class Change(_Figures):
    """What has moved by more than chance and habit explain. As a tuple it has four values.

    >>> change, items, support, baseline = Change("surged", ("ice",), 0.2, 0.1, excess=100)
    """

    measure: Measure = "support"
    """The items' share of transactions, the target's rate in them, or transactions in a slide."""
    target: str | None = None
    """Of a rate. It is one of `items`, and the others say where."""
    incident: str = ""
    """An id that changes share if they moved together."""
    start: int | str | None = None
    """When it began, as a position or a time."""
    excess: int = 0
    """Transactions since the start beyond those of the baseline. Negative for a fall."""
    where: tuple[str, ...] = ()
    """Other items that hold far more than their share of the excess."""

    def __new__(
        cls,
        change: ChangeKind,
        items: tuple[str, ...],
        support: float,
        baseline: float,
        **more: Any,
    ) -> Self:
        self = super().__new__(cls, change, items, support, baseline)
        vars(self).update(more)
        return self


class IncidentEnd(NamedTuple):
    """An incident is over: its members have `returned` to normal, or `settled` at a new level."""

    incident: str
    outcome: Outcome
    start: int | str
    end: int | str
    members: tuple[tuple[str, ...], ...]
    """The items of each, by falling excess."""
    excess: int
    """Of the member that had most."""


class News(NamedTuple):
    changes: tuple[Change, ...] = ()
    ended: tuple[IncidentEnd, ...] = ()


NO_NEWS = News()
