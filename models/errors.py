"""The errors whose message is all that a user needs."""

from typing import Any


class EbbmineError(Exception):
    """A failure while running. The message says what to do about it."""


class SettingsError(EbbmineError, ValueError):
    """A setting that cannot be used. The message names it."""


class InputError(EbbmineError, ValueError):
    """Input that cannot be read. The message says where, and why."""


class MemoryBudgetError(EbbmineError):
    """State that does not fit in `max-memory`. The message says which, and its size."""

    reports: Any = ()
    """The reports that the call had completed."""
    taken: int = 0
    """How many of the call's transactions the miner took."""
    rest: Any
    """The others, as `Transactions`. The miner is as if it had never seen them."""


class DiskFullError(MemoryBudgetError):
    """What does not fit in `max-memory` does not fit on disk either. The message says where."""


class RegistryUnavailableError(EbbmineError):
    """The Schema Registry cannot be asked now. Nothing is lost: read the same fetch again later."""
