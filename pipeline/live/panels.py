"""Reports, rules and changes as tables. Item names go in as Text, which rich never interprets."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from ..terminal import printable
from ..writing.schema import ChangeEvent, ItemsetsEvent, RuleEntry, RulesEvent
from .latest import Answers, combinations

BARS = "▁▂▃▄▅▆▇█"
COLOURS = {"window": "cyan", "fading": "magenta"}
GUTTER = 3


def titled(title: Text | str, body: RenderableType) -> RenderableType:
    heading = Text(title, "bold") if isinstance(title, str) else title
    heading.no_wrap, heading.overflow = True, "ellipsis"
    return Group(heading, body)


def side_by_side(*panels: RenderableType) -> Table:
    grid = Table.grid(*(Column(ratio=1) for _ in panels), padding=(0, GUTTER), expand=True)
    grid.add_row(*panels)
    return grid


def half_of(screen_width: int) -> int:
    """The width of one of two panels side by side."""
    return (screen_width - GUTTER) // 2


def in_pairs(panels: Iterable[RenderableType]) -> RenderableType:
    """Two to a line, with an empty line between the lines."""
    listed = [*panels, ""]
    pairs = zip(listed[::2], listed[1::2], strict=False)
    return Group(*[part for pair in pairs for part in ("", side_by_side(*pair))][1:])


def itemsets_panel(name: str, answers: Answers, rows: int, width: int) -> RenderableType:
    if not (report := answers.report):
        return titled(printable(name), note("No report yet"))
    colour = COLOURS[report.miner]
    title = Text.assemble((printable(name), f"bold {colour}"))
    for fact in _facts(report):
        if len(title) + len(fact) + 2 <= width:
            title.append(f"  {printable(fact)}", "dim")
    trend_width = max((width - 20) // 3, 2)
    lines = [
        (
            names(each.items),
            Text(share(each.support)),
            Text(sparkline(answers.trend(each)[-trend_width:]).rjust(trend_width), colour),
        )
        for each in combinations(report, rows)
    ]
    none = f"No combination reaches {share(report.min_support)}"
    none = none if report.total else "No transaction is in this stretch"
    return titled(title, table(lines, none if report.complete else "The list was cut short"))


def rules_table(rules: Iterable[RuleEntry], rows: int) -> RenderableType:
    lines = [
        (
            Text.assemble(names(rule.antecedent), (" → ", "dim"), names(rule.consequent)),
            Text(_rough_share(rule.confidence)),
            Text(f"lift {_factor(rule.lift)}", "dim"),
        )
        for rule in islice(rules, rows)
    ]
    return table(lines, "No rules yet")


def causes_table(event: RulesEvent | None, rows: int) -> RenderableType:
    """A target's distinct explanations."""
    lines = [
        (
            names(rule.antecedent),
            Text(f"in {_rough_share(rule.support)}"),
            Text(f"{_factor(rule.risk_ratio or math.inf)}x the risk", "dim"),
        )
        for rule in (event.rules[: min(rows, event.leading)] if event else [])
    ]
    if not (event and event.chronic):
        return table(lines, "No cause stands out yet")
    chronic = note(f"Chronic: {', '.join(map(' + '.join, event.chronic))}")
    return Group(table(lines, "No new cause stands out"), chronic)


def changes_table(answers: Answers, rows: int) -> RenderableType:
    lines = []
    for _, event in answers.changes[:rows]:
        arrow, colour = ("▲", "green") if event.is_rise else ("▼", "red")
        colour = colour if event.measure == "support" else "yellow"  # More errors are no good news.
        what = Text.assemble((f"{arrow} {event.change:<9}", colour), _subject(event))
        figure = "{:,.0f}".format if event.measure == "volume" else share
        figures = Text(f"{figure(event.baseline)} → {figure(event.support)}")
        lines.append((what, figures, Text(answers.outcome(event) or "", "dim")))
    return table(lines, "No changes yet")


def _subject(event: ChangeEvent) -> Text:
    if event.measure == "volume":
        return Text("transactions in a slide")
    if not event.target:
        return names(event.items)
    rate = Text(f"rate of {printable(event.target)}")
    return Text.assemble(rate, (" in ", "dim"), names(event.segment)) if event.segment else rate


def table(lines: Sequence[Sequence[Text]], when_empty: str) -> RenderableType:
    """The first column takes the room that the figures leave."""
    if not lines:
        return note(when_empty)
    figures = (Column(justify="right", no_wrap=True) for _ in lines[0][1:])
    grid = Table.grid(Column(ratio=1, no_wrap=True), *figures, padding=(0, 1), expand=True)
    for line in lines:
        grid.add_row(*line)
    return grid


def note(text: str) -> Text:
    return Text(printable(text), "dim")


def names(items: Sequence[str]) -> Text:
    return Text(" + ", "dim").join(Text(printable(item), "not dim") for item in items)


def share(value: float) -> str:
    return f"{value:.1%}" if value >= 0.01 or not value else f"{value * 100:.2g}%"


def _rough_share(value: float) -> str:
    return f"{value:.0%}" if 0.1 <= value <= 0.99 else share(value)


def sparkline(values: Sequence[float], top: float | None = None) -> str:
    """Bars that start at zero, so that a steady value looks steady."""
    top = top or max(values, default=0) * 1.25 or 1
    return "".join(BARS[max(0, min(int(value / top * 8), 7))] for value in values)


def _factor(value: float) -> str:
    return f"{value:.1f}" if value < 10 else f"{value:,.0f}"


def _facts(report: ItemsetsEvent) -> Iterator[str]:
    """The most important first."""
    if not report.complete:
        yield "incomplete"
    if not report.final:
        yield "provisional"
    total = f"{report.total:,.0f}"
    yield f"{total} transactions" if report.miner == "window" else f"total weight {total}"
    if report.time:
        yield report.time
