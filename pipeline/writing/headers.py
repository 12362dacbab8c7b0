"""The headers of an output record, which tell a consumer what its view asks."""

import glob
from urllib.parse import urlencode

from ...models.data.conditions import Condition
from ...models.data.names import folded
from ...models.question import Question
from ..reading.settings import parts_of
from ..settings import as_written, dashed

SEEKS_CHANGES = "changes"
"""1 if the view gives changes, else 0."""
QUESTION = "question"
"""The view's `query_of`, unless that is empty."""

_RECORDS = "where", "group_by", "per", "exclude"
_THRESHOLDS = "min_support", "min_count", "min_confidence", "min_lift"
_LISTING = "kind", "include", "min_size", "max_size"


def headers_of(view: Question) -> list[tuple[str, bytes]]:
    headers = {SEEKS_CHANGES: str(int(view.gives_changes)), QUESTION: query_of(view)}
    return [(name, value.encode()) for name, value in headers.items() if value]


def query_of(view: Question) -> str:
    """The settings that give its answer about any other stretch or group, as an address's query.

    >>> query_of(Question(window="1h", where="store=1", min_support="2%"))
    'where=store%3D1&min-support=2%25'
    """
    given = {
        name: as_written(value)
        for name in (*_RECORDS, *_THRESHOLDS, *_LISTING)
        if (value := getattr(view, name)) != Question.model_fields[name].default
    }
    if view.min_support:
        given["min_support"] = f"{float(100 * view.min_support):.10g}%"
    if globs := _of_its_groups(view):
        given["exclude"] = [*view.exclude, *globs]
    if isinstance(view.against, Condition):  # Any other baseline belongs to a stretch.
        given["against"] = view.against.text
    return urlencode({dashed(name): value for name, value in given.items()}, doseq=True)


def _of_its_groups(view: Question) -> list[str]:
    """Globs for the items that only its groups leave out, unless a target needs their field."""
    needed = {folded(field or "") for field in (view.per, *(each.field for each in view.target))}
    fields = parts_of(view.group_by) if view.group_by else []
    starts = [f"{field}=" for field in fields if folded(field) not in needed]
    return [f"{glob.escape(it)}*" for it in starts if it not in view.names_in_groups(starts)]
