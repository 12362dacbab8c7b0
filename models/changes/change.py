"""A change, as a report tells of it."""

from typing import Literal, NamedTuple


class Change(NamedTuple):
    """An itemset whose support has just moved by more than chance explains."""

    change: Literal["appeared", "surged", "dropped", "vanished"]
    items: tuple[str, ...]
    support: float
    """In the slides since the change began."""
    baseline: float
    """In the slides before."""
