"""A report's suggestions as events, one for each item, and for a person to read."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ...models.data.ragged import offsets_of
from ...models.report import Report
from .entries import CodedColumn, entries_of, filled
from .plain import ROWS_SHOWN, aligned, amount, more_rows
from .schema import RecommendationsEvent

ITEMS_AT_ONCE = 512
MOST_STEPS = 16  # Each turns all the names into text.
SUGGESTIONS_SHOWN = 3


def recommendation_events(report: Report, codes: Int64s | None = None) -> Iterator[bytes]:
    """An event for each item with one of these codes, or by default for each that has a list."""
    table, envelope = report.recommendations, (report.id, report.view, report.group)
    names, counts, total, _ = table.catalogue
    codes = np.flatnonzero(table.lengths) if codes is None else codes
    step = max(ITEMS_AT_ONCE, len(names) // MOST_STEPS)
    for start in range(0, len(codes), step):
        some = codes[start : start + step]
        _, items, scores, joint = table.lists(some)
        entries = entries_of(
            {"item": CodedColumn(names, items), "score": scores, "count": joint.astype(type(total))}
        )
        spans = pairwise(offsets_of(table.lengths[some]).tolist())
        for code, count, span in zip(some.tolist(), counts[some].tolist(), spans, strict=True):
            event = RecommendationsEvent(*envelope, names[code], type(total)(count), [])
            yield filled(event, entries.between(*span))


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
