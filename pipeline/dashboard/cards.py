"""The views as the page offers them, and which to show when none is asked for."""

from typing import Any

from msgspec.structs import asdict

from ..live.latest import Answers, Latest


def default_view(latest: Latest) -> str:
    """The first that explains a target, or else the first that has reported."""
    firsts = {view: latest.answers(view, latest.default_group(view)) for view in latest.views}
    return min(firsts, key=lambda v: (not _targets(firsts[v]), not firsts[v].report), default="")


def view_beside(latest: Latest, view: str, group: str | None) -> str:
    """A window is compared with a fading view of the same group, and the other way round."""
    reports = (latest.answers(other, group).report for other in latest.views)
    return next((each.view for each in reports if each and each.miner != latest.miner_of(view)), "")


def cards(latest: Latest, group: str | None) -> list[dict[str, Any]]:
    found = []
    for view in latest.views:
        groups = len(latest.groups(view)) if latest.is_grouped(view) else 0
        answers = latest.answers(view, group if groups else None)
        found.append(card(view, latest.miner_of(view), answers) | {"groups": groups})
    return found


def card(view: str, miner: str | None, answers: Answers) -> dict[str, Any]:
    """A card's `report` has the number of its itemsets, in place of their list."""
    report = answers.report
    return {
        "view": view,
        "miner": miner,
        "targets": _targets(answers),
        "sent": answers.sent,
        "report": report and asdict(report) | {"itemsets": len(report.itemsets)},
    }


def _targets(answers: Answers) -> list[str]:
    return [each.target for each in answers.rules if each.target]
