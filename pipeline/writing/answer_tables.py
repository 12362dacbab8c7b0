"""Rules and changes, for a person to read."""

from collections import deque
from collections.abc import Iterator

from ...models.question import Question
from ...models.report import Report
from ...models.rules.evidence import DEFAULT_CONFIDENCE
from ...models.rules.listing import Rule, Rules
from ..terminal import printable
from .plain import ROWS_SHOWN, aligned, amount, percent
from .shortfall import shortfall

VARIATIONS_SHOWN = 5


def rule_lines(rules: Rules, settings: Question) -> Iterator[str]:
    if not rules:
        yield _no_rules(rules, settings) if rules.complete else "No rule is listed."
    elif rules.target is None:
        shown = rules[: settings.top or ROWS_SHOWN]
        yield from aligned(
            ("count", "support", "confidence", "lift", "rule"), list(map(_row, shown))
        )
        yield from _more(len(rules) - len(shown))
    else:
        yield from _cause_lines(rules, settings)
    if note := shortfall(rules, settings):
        yield note


def _row(rule: Rule) -> tuple[str, ...]:
    text = f"{' + '.join(rule.antecedent)} => {rule.consequent[0]}"
    shares = percent(rule.support), percent(rule.confidence)
    return amount(rule.count), *shares, f"{rule.lift:,.2f}", text


def _cause_lines(rules: Rules, settings: Question) -> Iterator[str]:
    hits = type(rules.total)(rules.supports.consequent[0])
    target = printable(rules.target or "")
    yield f"{target} is in {amount(hits)} of {amount(rules.total)}: {percent(hits / rules.total)}"
    shown = rules[: settings.top or rules.leading + VARIATIONS_SHOWN]
    header = ("count", "of target", "confidence", "risk ratio", "p-value", "items")
    lines = list(aligned(header, list(map(_cause_row, shown))))
    if not rules.leading:
        lines.insert(0, "Nothing explains it beyond chance. The nearest:")
    elif len(shown) > rules.leading:
        lines.insert(rules.leading + 1, "Variations, and weaker rules:")
    yield from lines
    yield from _more(len(rules) - len(shown))


def _cause_row(rule: Rule) -> tuple[str, ...]:
    shares = percent(rule.support), percent(rule.confidence)
    p_value = f"{rule.p_value:.2g}" if rule.p_value >= 1e-99 else "<1e-99"
    text = " + ".join(rule.antecedent)
    return amount(rule.count), *shares, f"{rule.risk_ratio:,.1f}", p_value, text


def _more(rules: int) -> Iterator[str]:
    if rules:
        yield f"And {rules:,} more: give --top N, or --format csv for all."


def _no_rules(rules: Rules, settings: Question) -> str:
    default = 0 if rules.target else DEFAULT_CONFIDENCE
    confidence = default if settings.min_confidence is None else settings.min_confidence
    target = printable(rules.target or "")
    if target and not rules.names:
        return f"{target} is in too few transactions, or in none. Is it written as in the input?"
    return (
        f"No rule {f'for {target} ' if target else ''}reaches a support of "
        f"{rules.min_support * 100:.3g}%, a confidence of {confidence:g} and a lift of "
        f"{settings.min_lift:g}. Lower --min-support, --min-count, --min-confidence or --min-lift."
    )


class ChangeLog:
    """The last changes of a whole run: each is told once, so the last report would not do."""

    def __init__(self, settings: Question) -> None:
        self._rows: deque[tuple[str, ...]] = deque(maxlen=settings.top or ROWS_SHOWN)
        self._seen = 0

    def add(self, report: Report) -> None:
        for change, items, support, baseline in report.changes:
            text = ("" if report.group is None else f"{report.group}: ") + " + ".join(items)
            self._rows.append((str(report.end), change, percent(baseline), percent(support), text))
            self._seen += 1

    def lines(self) -> Iterator[str]:
        if not self._rows:
            yield "No change stands out from chance. None is looked for until the window is full."
            return
        yield from aligned(("at", "change", "from", "to", "items"), list(self._rows))
        if earlier := self._seen - len(self._rows):
            yield f"And {earlier:,} earlier: --format csv has all."
