"""A report's suggestions as events, one for each item, and for a person to read."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ...models.report import Report
from .json_text import json_bytes
from .plain import ROWS_SHOWN, aligned, amount, more_rows
from .schema import RecommendationsEvent, SuggestionEntry

ITEMS_AT_ONCE = 512
SUGGESTIONS_SHOWN = 3


def recommendation_events(report: Report, codes: Int64s | None = None) -> Iterator[bytes]:
    """An event for each item with one of these codes, or by default for each that has a list."""
    table, envelope = report.recommendations, (report.id, report.view, report.group)
    names, counts, total, _ = table.catalogue
    codes = np.flatnonzero(table.lengths) if codes is None else codes
    for start in range(0, len(codes), ITEMS_AT_ONCE):
        some = codes[start : start + ITEMS_AT_ONCE]
        _, items, scores, joint = table.lists(some)
        named, numbers = map(names.__getitem__, items.tolist()), joint.astype(type(total)).tolist()
        entries = map(SuggestionEntry, named, scores.tolist(), numbers)
        for code, count in zip(some.tolist(), counts[some].tolist(), strict=True):
            listed = list(islice(entries, table.lengths[code]))
            yield json_bytes(
                RecommendationsEvent(*envelope, names[code], type(total)(count), listed)
            )


def recommendation_lines(report: Report) -> Iterator[str]:
    """The first suggestions of the commonest items."""
    table = report.recommendations
    names, counts, total, _ = table.catalogue
    if not len(listed := np.flatnonzero(table.lengths)):
        yield "No two items were bought together, so there is nothing to suggest."
        return
    rows, commonest = [], listed[np.argsort(-counts[listed], kind="stable")]
    for code in commonest[: report.settings.top or ROWS_SHOWN]:
        first = [names[each] for each in table.lists(np.array([code])).items[:SUGGESTIONS_SHOWN]]
        rows.append((amount(type(total)(counts[code])), f"{names[code]} => {', '.join(first)}"))
    yield from aligned(("count", "suggestions"), rows)
    yield from more_rows(len(listed) - len(rows))
