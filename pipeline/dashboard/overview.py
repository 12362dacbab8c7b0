"""The page's tables for one view and group, cut down to a few kilobytes."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import to_builtins

from ..live.latest import Answers
from ..writing.schema import CONTEXT, ItemsetEntry, ItemsetsEvent, RuleEntry, RulesEvent
from .filters import RowFilter
from .graph import edges_among, pairs_beyond_chance
from .supports import entries_for, implies_supports

ROWS = 40
VARIATIONS = 3
SIGNIFICANT = 0.05

Standing = Literal["cause", "variation", "chance"]


def overview(
    answers: Answers, beside: Answers, wanted: RowFilter, rows: int | None
) -> dict[str, Any]:
    if not (report := answers.report):
        return {}
    most, pairs = rows or ROWS, pairs_beyond_chance(report, wanted)
    changes = wanted.changes(answers)
    graph = {"edges": edges_among(pairs), "countable": implies_supports(report)}
    return {
        "itemsets": _side_by_side(answers, beside, wanted.combinations(report), most),
        "pairs": _table(pairs, most) | graph,
        "rules": [
            _causes(each, report, wanted, rows)
            if each.target
            else _table([rule for _, rule in wanted.rules(each)], most) | _about(each)
            for each in answers.rules
        ],
        "changes": _table(changes, most)
        | {"sought": answers.seeks_changes, "held": len(answers.changes)},
    }


def standing(event: RulesEvent, place: int) -> Standing:
    """Under which heading the page lists the target's rule at this place."""
    if place < event.leading:
        return "cause"
    return "variation" if event.rules[place].p_value < SIGNIFICANT else "chance"


def _table(rows: Sequence[object], most: int) -> dict[str, Any]:
    return {"rows": rows[:most], "count": len(rows)}


def _about(event: RulesEvent) -> dict[str, Any]:
    return {"target": event.target, "complete": event.complete}


def _causes(
    event: RulesEvent, report: ItemsetsEvent, wanted: RowFilter, rows: int | None
) -> dict[str, Any]:
    """Unless they are asked for, only a few of the rules that follow the leading ones."""
    found = [(standing(event, place), rule) for place, rule in wanted.rules(event)]
    found.sort(key=lambda each: each[0] == "chance")
    most = rows or (ROWS if wanted else event.leading + VARIATIONS)
    shown = [to_builtins(rule) | {"standing": kind} for kind, rule in found[:most]]
    table = {"rows": shown, "count": len(found), "leading": event.leading}
    context = {name: getattr(event, name) for name in CONTEXT} | {"sample": event.sample or None}
    return table | _about(event) | context | _frequency(event, report)


def _frequency(event: RulesEvent, report: ItemsetsEvent) -> dict[str, float | None]:
    """The target's own rate, and its number of transactions. Any of its rules tells them."""
    telling: RuleEntry | None = next((each for each in event.rules if each.count), None)
    if telling:
        return {"rate": telling.confidence / telling.lift, "hits": telling.count / telling.support}
    for entry in entries_for(report, [[event.target or ""]]).values():
        return {"rate": entry.support, "hits": entry.count}
    return {"rate": None, "hits": None}


def _side_by_side(
    answers: Answers, beside: Answers, found: list[ItemsetEntry], most: int
) -> dict[str, Any]:
    """The view's leading combinations, each with what the other view says of it."""
    leaders = found[:most]
    others = entries_for(beside.report, (each.items for each in leaders)) if beside.report else {}

    def measure(of: Answers, entry: ItemsetEntry | None) -> dict[str, Any] | None:
        return {"support": entry.support, "trend": of.trend(entry)} if entry else None

    rows = [
        {
            **to_builtins(each),
            "measures": [
                measure(answers, each),
                measure(beside, others.get(frozenset(each.items))),
            ],
        }
        for each in leaders
    ]
    return {"rows": rows, "count": len(found)}
