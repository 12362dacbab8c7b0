"""History for Python."""

import os
from typing import Any

from ...models.miner import settled
from ...models.report import Report
from ..settings import Settings, check, with_field_names
from ..views import views_of
from .asking import reports_on
from .files import history_of_files
from .loading import load_history
from .settings import UNTIL_READ
from .trends import Trend, trend_of


def ask(**settings: Any) -> list[Report]:
    """The reports of `ebbmine ask`. Without a window or groups, there is one."""
    return settled(reports_on(*load_history(_checked(UNTIL_READ | settings))))


def trend(file: os.PathLike[str] | str | None = None, **settings: Any) -> Trend:
    """The buckets of `ebbmine trend`, for a file or else for a pipeline's history."""
    checked = _checked(settings)
    if file is None:
        return trend_of(*load_history(checked))
    views = views_of(checked)
    return trend_of(history_of_files([os.fspath(file)], views), views)


def _checked(settings: dict[str, Any]) -> Settings:
    return check(Settings, with_field_names(settings), {"from_": "from"})
