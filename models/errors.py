"""The errors whose message is all that a user needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .data.transactions import Transactions
    from .report import Report


class EbbmineError(Exception):
    """A failure while running. The message says what to do about it."""


class SettingsError(EbbmineError, ValueError):
    """A setting that cannot be used. The message names it."""


class InputError(EbbmineError, ValueError):
    """Input that cannot be read. The message says where, and why."""


class MemoryBudgetError(EbbmineError):
    """State that does not fit in `max-memory`. The message gives the size needed."""

    reports: Sequence["Report"] = ()
    """The reports that the call had completed."""
    taken: int = 0
    """How many of the call's transactions the miner took."""
    rest: "Transactions"
    """The others, with their times and groups. The miner is as if it had never seen them."""
