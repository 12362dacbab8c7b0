"""What goes together in a stream, right now."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ebbmine.models.changes.change import Change, IncidentEnd
    from ebbmine.models.data.transactions import Transactions
    from ebbmine.models.errors import EbbmineError, InputError, MemoryBudgetError, SettingsError
    from ebbmine.models.itemsets.listing import Itemset
    from ebbmine.models.recommendations.baskets import Recommendation
    from ebbmine.models.report import Report
    from ebbmine.models.rules.listing import Rule
    from ebbmine.pipeline.api import FadingMiner, WindowMiner, mine
    from ebbmine.pipeline.history.api import ask, trend
    from ebbmine.pipeline.kafka.parts import PartJoiner
    from ebbmine.pipeline.kafka.reader import read_events

__version__ = "0.1.0"
__all__ = [
    "Change",
    "EbbmineError",
    "FadingMiner",
    "IncidentEnd",
    "InputError",
    "Itemset",
    "MemoryBudgetError",
    "PartJoiner",
    "Recommendation",
    "Report",
    "Rule",
    "SettingsError",
    "Transactions",
    "WindowMiner",
    "ask",
    "mine",
    "read_events",
    "trend",
]

# Each name is imported on first use, so that the command starts fast and the kernels stand alone.
_HOMES = {
    "models.changes.change": ("Change", "IncidentEnd"),
    "models.errors": ("EbbmineError", "InputError", "MemoryBudgetError", "SettingsError"),
    "models.itemsets.listing": ("Itemset",),
    "models.report": ("Report",),
    "models.rules.listing": ("Rule",),
    "models.recommendations.baskets": ("Recommendation",),
    "models.data.transactions": ("Transactions",),
    "pipeline.api": ("FadingMiner", "WindowMiner", "mine"),
    "pipeline.history.api": ("ask", "trend"),
    "pipeline.kafka.parts": ("PartJoiner",),
    "pipeline.kafka.reader": ("read_events",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
