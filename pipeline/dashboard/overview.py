"""All that the page shows of one group, cut down to a few kilobytes."""

from itertools import islice
from typing import Any

from msgspec.structs import asdict

from ..live.latest import GroupView, MinerView
from ..writing.schema import ItemsetEntry
from .graph import holds, strongest_pairs

ROWS = 40


def overview(group: GroupView, search: str) -> dict[str, Any]:
    search = search.strip().casefold()
    reports = [view.report for view in group.miners.values() if view.report]
    changes = (each for each in list(group.changes) if holds(each.items, search))
    return {
        "reports": {name: _envelope(view) for name, view in group.miners.items()},
        "itemsets": _side_by_side(group, search),
        "pairs": strongest_pairs(reports[0], search) if reports else [],
        "rules": {name: _rules(view, search) for name, view in group.miners.items()},
        "changes": list(islice(changes, ROWS)),
    }


def _envelope(view: MinerView) -> dict[str, Any] | None:
    """The report, with the number of its itemsets in their place."""
    return asdict(view.report) | {"itemsets": len(view.report.itemsets)} if view.report else None


def _rules(view: MinerView, search: str) -> dict[str, Any] | None:
    if not view.rules:
        return None
    # A target's other rules are variations of the leading ones, and only a search brings them up.
    rules = view.rules.rules[: view.rules.leading if view.rules.target and not search else None]
    found = (each for each in rules if holds(each.antecedent + each.consequent, search))
    return {"target": view.rules.target, "rules": list(islice(found, ROWS))}


def _side_by_side(group: GroupView, search: str) -> list[dict[str, Any]]:
    """The combinations that lead in either miner, each with what both miners say of it."""
    best: dict[tuple[str, ...], float] = {}
    for view in group.miners.values():
        found = (each for each in _listed(view) if len(each.items) > 1)
        for each in islice((each for each in found if holds(each.items, search)), ROWS):
            best[tuple(each.items)] = max(each.support, best.get(tuple(each.items), 0))
    leaders = sorted(best, key=lambda items: (-best[items], items))[:ROWS]
    rows: dict[tuple[str, ...], dict[str, Any]] = {items: {"items": items} for items in leaders}
    for name, view in group.miners.items():
        for each in _listed(view):
            if row := rows.get(tuple(each.items)):
                row[name] = {"support": each.support, "trend": view.trend(each)}
    return list(rows.values())


def _listed(view: MinerView) -> list[ItemsetEntry]:
    return view.report.itemsets if view.report else []
