"""A target's explanations, for a person to read."""

import logging
from collections.abc import Iterable, Iterator, Sequence

from ...models.data.conditions import parse_condition
from ...models.report import Report
from ...models.rules.listing import Context, Rule, Rules
from ..terminal import printable
from .plain import aligned, amount, percent, with_examples

log = logging.getLogger(__name__)


def context_lines(rules: Rules, context: Context) -> Iterator[str]:
    cutoff = "" if context.cutoff is None else f" (the percentile is {context.cutoff:,})"
    line = f"{printable(rules.target or '')}{cutoff} is in {_share(context.hits, rules.total)}"
    if context.baseline_total == 0:
        line += ". The baseline is empty, so nothing can be told to be new"
    elif context.baseline_hits is not None and context.baseline_total:
        line += f", against {_share(context.baseline_hits, context.baseline_total)}"
    yield line
    if context.left_out:
        yield _left_out(context)
    if context.restating:
        items = [item for rule in rules[: rules.leading] for item in rule.antecedent]
        leads = any(parse_condition(item).field in context.restating for item in items)
        doubt = "Is the only cause, or" if leads else "Only"
        yield f"{doubt} restates the target: {_listed(context.restating)}"
    if context.chronic:
        yield f"Chronic, as in the baseline: {_listed(map(' + '.join, context.chronic))}"


def cause_lines(shown: Sequence[Rule], leading: int, compared: bool) -> list[str]:
    header = "count", "of target", "confidence", *["baseline"] * compared, "risk ratio", "p-value"
    lines = list(aligned((*header, "items"), [_row(rule, compared) for rule in shown]))
    if not leading:
        lines.insert(0, f"Nothing {'new ' * compared}explains it beyond chance. The nearest:")
    elif len(shown) > leading:
        lines.insert(leading + 1, "Variations, and weaker rules:")
    return lines


def noting_left_out(reports: Iterable[Report]) -> Iterator[Report]:
    """Log once which fields were left out, for the formats that have no room to say so."""
    told = False
    for report in reports:
        context = report.rules().context if report.settings.target and not told else None
        if context and context.left_out:
            log.warning("%s", _left_out(context))
            told = True
        yield report


def _row(rule: Rule, compared: bool) -> tuple[str, ...]:
    baseline = ["new" if rule.baseline is None else percent(rule.baseline)] * compared
    shares = percent(rule.support), percent(rule.confidence), *baseline
    p_value = f"{rule.p_value:.2g}" if rule.p_value >= 1e-99 else "<1e-99"
    text = with_examples(" + ".join(rule.antecedent), rule)
    return amount(rule.count), *shares, f"{rule.risk_ratio:,.1f}", p_value, text


def _share(hits: float, total: float) -> str:
    return f"{amount(hits)} of {amount(total)}" + (f": {percent(hits / total)}" if total else "")


def _left_out(context: Context) -> str:
    return f"Left out, as ids or times: {_listed(context.left_out)}"


def _listed(names: Iterable[str]) -> str:
    return printable(", ".join(names))
