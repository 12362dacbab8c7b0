"""History for Python."""

import os
from collections.abc import Iterable
from itertools import chain
from typing import Any

from ...models.errors import SettingsError
from ...models.miner import settled
from ...models.report import Report
from ..api import read_data
from ..flags import FLAGS
from ..kafka.settings import KafkaSettings
from ..reading.assembly import Assembly
from ..reading.files.reader import read_files
from ..settings import Settings, check, with_field_names
from ..unused import refuse_unused_keywords
from ..views import views_of
from .asking import reports_on
from .files import history_of
from .loading import load_history
from .settings import UNTIL_READ
from .trends import Trend, trend_of


def ask(**settings: Any) -> list[Report]:
    """The reports of `ebbmine ask`. Without a window or groups, there is one."""
    return settled(reports_on(*load_history(_checked("ask", settings, UNTIL_READ))))


def trend(data: Any = None, times: Iterable[Any] | None = None, **settings: Any) -> Trend:
    """The buckets of `ebbmine trend`: of whatever `mine` takes, or else of a pipeline's history.

    >>> trend([["tea"], ["tea"], ["jam"], ["tea"]], item="tea", buckets=2).buckets
    [Bucket(start=0, total=2, count=2, target=0), Bucket(start=2, total=2, count=1, target=0)]
    """
    checked = _checked("trend", settings, {})
    if data is None:
        return trend_of(*load_history(checked))
    checked.refuse(KafkaSettings.model_fields, "data that is given")
    views = views_of(checked)
    assembly = Assembly(views.reading, views.conditions)
    if isinstance(data, os.PathLike):
        if times is not None:
            raise SettingsError("a file has its times in a field: give time_field")
        portions = read_files([os.fspath(data)], views.reading, views.conditions)
    else:
        portions = assembly.stream(iter([read_data(data, times, views.reading, assembly)]))
    history = history_of(portions, views.reading)
    assembly.set_aside.log()
    return trend_of(history, views)


def _checked(command: str, given: dict[str, Any], defaults: dict[str, str]) -> Settings:
    values = with_field_names(given)
    settings = check(Settings, defaults | values, {"from_": "from"})
    taken = {"view", *chain(*FLAGS[command].values())} - {"format"}
    for name in values.keys() - taken:
        raise SettingsError(f"{name} is not a setting of {command}")
    refuse_unused_keywords(settings)
    return settings
