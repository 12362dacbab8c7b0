"""A report as rows, for CSV and Parquet."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...models.changes.change import Change
from ...models.errors import SettingsError
from ...models.question import Question
from ...models.report import Report
from ...models.rules.listing import Rules
from .answer_tables import rules_of
from .shortfall import shortfall

log = logging.getLogger(__name__)

CHANGE_COLUMNS = (*Change._fields, "measure", "incident", "since", "excess", "where")


class Columns(NamedTuple):
    shared: dict[str, Any]
    """What is the same in every row of a report."""
    varying: dict[str, Any]
    """Arrays of numbers or of names, and lists that have each row's item names."""


def tables_of(
    reports: Iterable[Report], views: Mapping[str, Question], named: bool
) -> Iterator[Columns]:
    """The first incomplete list is logged, since one that was cut to nothing has no row for it."""
    note, kind = None, _kind_of_rows(views, named)
    for report in filter(lambda report: _rows_of(report.settings) == kind, reports):
        settings, view = report.settings, {"view": report.view} if named else {}
        if settings.recommend:
            yield Columns(view | _shared(report), report.recommendations.columns())
            continue
        lists: Sequence[Rules | None] = rules_of(report)
        for rules in lists or [None]:
            if not note and (rules is not None or not settings.gives_changes):
                note = shortfall(report if rules is None else rules, settings)
                if note:
                    log.warning("In %s, and perhaps in later reports: %s", report.id, note)
            shared, varying = _columns_of(report, rules, settings)
            yield Columns(view | shared, varying)


def _kind_of_rows(views: Mapping[str, Question], named: bool) -> str:
    """The one kind that a table holds. Named views must agree, and else the window's is taken."""
    if any(each.gives_changes and each.gives_rules for each in views.values()):
        raise SettingsError("CSV or Parquet holds rules or changes: jsonl holds both")
    if any(each.recommend and (each.gives_changes or each.gives_rules) for each in views.values()):
        raise SettingsError("CSV or Parquet holds recommendations alone: jsonl holds all answers")
    (first, kind), *others = ((view, _rows_of(each)) for view, each in views.items())
    for view, other in others:
        if named and other != kind:
            raise SettingsError(
                f"CSV or Parquet holds one kind of row, but view {first} gives {kind} and view "
                f"{view} gives {other}. Give --format jsonl, which holds them all"
            )
    return kind


def _rows_of(settings: Question) -> str:
    if settings.recommend:
        return "recommendations"
    if settings.gives_rules:
        compared = "" if settings.against is None else " against a baseline"
        return f"explanations{compared}" if settings.target else "rules"
    return "changes" if settings.gives_changes else "itemsets"


def _shared(report: Report) -> dict[str, Any]:
    return {
        "miner": report.miner,
        "group": report.group,
        "seq": report.seq,
        "final": report.final,
        "start": report.start,
        "end": report.end,
        "total": report.total,
    }


def _columns_of(report: Report, rules: Rules | None, settings: Question) -> Columns:
    """A table holds one kind of row: the rules or the changes if asked for, else the itemsets."""
    complete = (report if rules is None else rules).complete
    shared = _shared(report) | {"complete": complete, "error": report.error}
    if rules is not None:
        shared["total"] = rules.total
        leading = {"leading": np.arange(len(rules)) < rules.leading} if settings.target else {}
        return Columns(shared, rules.columns() | leading)
    if settings.gives_changes:
        return Columns(shared, _change_columns(report))
    itemsets = report.itemsets
    varying = itemsets.columns()
    return Columns(shared, {"items": varying.pop("items"), "size": itemsets.sizes} | varying)


def _change_columns(report: Report) -> dict[str, Any]:
    """The end of an incident is a row for each member, with no support and no baseline."""
    rows: list[tuple[Any, ...]] = [
        (*each, each.measure, each.incident, each.start, each.excess, each.where)
        for each in report.changes
    ]
    for end in report.ended:
        rest = None, None, None, end.incident, end.start, end.excess, ()
        rows += [(end.outcome, items, *rest) for items in end.members]
    columns = {name: [row[place] for row in rows] for place, name in enumerate(CHANGE_COLUMNS)}
    return {
        name: list(map(list, cells)) if name in ("items", "where") else np.array(cells, object)
        for name, cells in columns.items()
    }
