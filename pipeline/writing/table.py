"""The last reports, for a person to read."""

from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

import numpy as np

from ...models.question import Question
from ...models.report import Report
from ..terminal import printable
from .answer_tables import ChangeLog, rule_lines, rules_of
from .plain import ROWS_SHOWN, aligned, amount, more_rows, percent, value_cells, with_examples
from .recommendations import recommendation_lines
from .shortfall import shortfall

GROUPS_SHOWN = 10


def write_table(
    reports: Iterable[Report], views: Mapping[str, Question], named: bool, out: BinaryIO
) -> None:
    last: dict[str, dict[str | None, Report]] = {view: {} for view in views}
    changes = {view: ChangeLog(each) for view, each in views.items() if each.gives_changes}
    for report in reports:
        last[report.view][report.group] = report
        if report.view in changes:
            changes[report.view].add(report)
    paragraphs: list[Iterable[str]] = []
    for view in views:
        paragraphs += [[f"View {view}"]] * named
        groups = sorted(last[view].values(), key=lambda report: (-report.total, report.group or ""))
        paragraphs += [_report_lines(report, report.settings) for report in groups[:GROUPS_SHOWN]]
        if more := groups[GROUPS_SHOWN:]:
            paragraphs.append([f"And {len(more):,} smaller groups: --format csv has all."])
        if named and view in changes:
            paragraphs.append(changes.pop(view).lines())
    paragraphs += [each.lines() for each in changes.values()]
    out.write("\n".join("".join(f"{line}\n" for line in each) for each in paragraphs).encode())


def least_size(settings: Question) -> int:
    """Single items would crowd out the combinations, so they are shown only if asked for."""
    return settings.min_size or min(settings.max_size or 2, 2)


def _report_lines(report: Report, settings: Question) -> Iterator[str]:
    yield _title(report, settings)
    if settings.gives_rules:
        for place, rules in enumerate(rules_of(report)):
            yield from [""] * bool(place)
            yield from rule_lines(rules, settings)
    if settings.recommend:
        yield from recommendation_lines(report)
    if settings.gives_rules or settings.recommend or settings.gives_differences:
        return
    yield from _itemset_lines(report, settings)
    if note := shortfall(report, settings):
        yield note


def _title(report: Report, settings: Question) -> str:
    group = "" if report.group is None else f"{printable(report.group)}: "
    if report.miner == "fading":
        error = f", supports within {percent(report.error)}" if report.error else ""
        end = "" if report.end is None else f" up to {report.end}"
        return f"{group}fading{end}, a weight of {amount(report.total)}{error}"
    span = f" in the window from {report.start} to {report.end}" if settings.window else ""
    if settings.bounded and not settings.window:
        span = (f" from {report.start}" if report.start else "") + f" to {report.end}"
    plural = "" if report.total == 1 else "s"
    return f"{group}{amount(report.total)} transaction{plural}{span if report.position else ''}"


def _itemset_lines(report: Report, settings: Question) -> Iterator[str]:
    itemsets = report.itemsets
    chosen = np.flatnonzero(itemsets.sizes >= least_size(settings))
    shown = [itemsets[place] for place in chosen[: settings.top or ROWS_SHOWN].tolist()]
    if not shown and not report.complete:
        yield "No combination is listed."
        return
    if not shown:
        floor = f", and a count of {settings.least_count:,}" if settings.least_count else ""
        share = float(settings.least_share) or report.min_support
        filtered = settings.include or settings.max_size or least_size(settings) > 2
        yield (
            f"No combination {'that the filters let through ' if filtered else ''}reaches the "
            f"threshold: a support of {share * 100:.3g}%{floor}. "
            "Lower --min-support or --min-count."
        )
        return
    rows = [
        (
            amount(each.count),
            percent(each.support),
            *value_cells(each),
            with_examples(" + ".join(each.items), each),
        )
        for each in shown
    ]
    yield from aligned(("count", "support", *["value"] * bool(settings.value_field), "items"), rows)
    yield from more_rows(len(chosen) - len(shown))
