"""The questions of `mine`, put to a history."""

from collections.abc import Iterator

from ...models.report import Report
from ..one_pass import one_pass
from ..settings import Settings
from ..views import Views
from .reader import History


def reports_on(history: History, views: Views[Settings]) -> Iterator[Report]:
    return one_pass(views.questions, history.portions(views))
