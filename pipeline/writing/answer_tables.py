"""Rules and changes, for a person to read."""

from collections import deque
from collections.abc import Iterator

from ...models.changes.change import Change, IncidentEnd
from ...models.question import Question
from ...models.report import Report
from ...models.rules.evidence import DEFAULT_CONFIDENCE
from ...models.rules.listing import Rule, Rules
from ..terminal import printable
from .cause_tables import cause_lines, context_lines
from .plain import ROWS_SHOWN, aligned, amount, more_rows, percent, value_cells, with_examples
from .shortfall import shortfall

VARIATIONS_SHOWN = 5
_NO_CHANGE = "No change stands out from chance. None is looked for until the window is full."
_NO_DIFFERENCE = "Nothing differs from the baseline beyond chance, or one of the two is empty."


def rules_of(report: Report) -> list[Rules]:
    """Each target's rules, or the general ones if they are asked for."""
    if targets := report.settings.target:
        return [report.rules(target=text) for text in dict.fromkeys(map(str, targets))]
    return [report.rules()] if report.settings.rules else []


def rule_lines(rules: Rules, settings: Question) -> Iterator[str]:
    if rules.context:
        yield from context_lines(rules, rules.context)
    if not rules:
        yield _no_rules(rules, settings) if rules.complete else "No rule is listed."
    elif rules.target is None:
        shown = rules[: settings.top or ROWS_SHOWN]
        header = "count", "support", "confidence", "lift", *["value"] * bool(settings.value_field)
        yield from aligned((*header, "rule"), list(map(_row, shown)))
        yield from more_rows(len(rules) - len(shown))
    else:
        shown = rules[: settings.top or rules.leading + VARIATIONS_SHOWN]
        yield from cause_lines(shown, rules.leading, compared=settings.against is not None)
        yield from more_rows(len(rules) - len(shown))
    if note := shortfall(rules, settings):
        yield note


def _row(rule: Rule) -> tuple[str, ...]:
    text = with_examples(f"{' + '.join(rule.antecedent)} => {rule.consequent[0]}", rule)
    shares = percent(rule.support), percent(rule.confidence)
    return amount(rule.count), *shares, f"{rule.lift:,.2f}", *value_cells(rule), text


def _no_rules(rules: Rules, settings: Question) -> str:
    default = 0 if rules.target else DEFAULT_CONFIDENCE
    confidence = default if settings.min_confidence is None else settings.min_confidence
    target = printable(rules.target or "")
    if rules.context and rules.context.hits < max(settings.least_count, 1):
        if rules.context.hits:
            return "That is too few to explain. Lower --min-count."
        return f"{target} is in too few transactions, or in none. Is it written as in the input?"
    return (
        f"No rule {f'for {target} ' if target else ''}reaches a support of "
        f"{rules.min_support * 100:.3g}%, a confidence of {confidence:g} and a lift of "
        f"{settings.least_lift:g}. "
        "Lower --min-support, --min-count, --min-confidence or --min-lift."
    )


class ChangeLog:
    """The last changes of a whole run: each is told once, so the last report would not do."""

    def __init__(self, settings: Question) -> None:
        self._rows: deque[tuple[str, ...]] = deque(maxlen=settings.top or ROWS_SHOWN)
        self._seen, self._compared = 0, settings.gives_differences
        self._dated = bool(settings.window)

    def add(self, report: Report) -> None:
        shown = self._rows.maxlen if self._compared else None  # The clearest come first.
        group = "" if report.group is None else f"{report.group}: "
        rows = [*map(_change_row, report.changes), *map(_end_row, report.ended)]
        self._rows.extend(
            (str(report.end), *figures, group + text) for *figures, text in rows[:shown]
        )
        self._seen += len(rows)

    def lines(self) -> Iterator[str]:
        if not self._rows:
            yield _NO_DIFFERENCE if self._compared else _NO_CHANGE
            return
        first = int(not self._dated)
        header = ("at", "change", "from", "to", "items")
        yield from aligned(header[first:], [row[first:] for row in self._rows])
        if earlier := self._seen - len(self._rows):
            which = "more" if self._compared else "earlier"
            yield f"And {earlier:,} {which}: --format csv has all."


def _change_row(change: Change) -> tuple[str, ...]:
    figures, text = (change.baseline, change.support), " + ".join(change.items)
    if change.measure == "volume":
        return change.change, *(amount(round(each)) for each in figures), "transactions in a slide"
    if change.target:
        segment = " + ".join(each for each in change.items if each != change.target)
        text = f"{change.target} in {segment or 'all'}"
    where = f" (most in {', '.join(change.where)})" if change.where else ""
    return change.change, *map(percent, figures), text + where


def _end_row(end: IncidentEnd) -> tuple[str, ...]:
    first, *others = (" + ".join(each) or "transactions in a slide" for each in end.members)
    more = f" and {len(others)} more" if others else ""
    return end.outcome, "", "", f"{first}{more}, from {end.start} to {end.end}"
