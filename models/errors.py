"""The errors whose message is all that a user needs."""


class EbbmineError(Exception):
    """A failure while running. The message says what to do about it."""


class SettingsError(EbbmineError, ValueError):
    """A setting that cannot be used. The message names it."""


class InputError(EbbmineError, ValueError):
    """Input that cannot be read. The message says where, and why."""


class MemoryBudgetError(EbbmineError):
    """State that does not fit in `max-memory`. The message gives the size needed."""
