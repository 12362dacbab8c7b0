"""History for Python."""

from typing import Any

from ...models.miner import settled
from ...models.report import Report
from ..one_pass import one_pass
from ..settings import Settings, check, with_field_names
from .asking import read_history


def ask(**settings: Any) -> list[Report]:
    """The reports of `ebbmine ask`. Without a window or groups, there is one."""
    views, portions = read_history(check(Settings, with_field_names(settings), {"from_": "from"}))
    return settled(one_pass(views.questions, portions))
