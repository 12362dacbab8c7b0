"""Saying why a list is not complete."""

from ...models.question import Question
from ...models.report import Report
from ...models.rules.listing import Rules
from .plain import percent


def shortfall(listed: Report | Rules, settings: Question) -> str | None:
    """A sentence or two, or None if nothing is missing."""
    if listed.complete:
        return None
    what = "Rules" if isinstance(listed, Rules) else "Itemsets"
    in_force = f"The threshold in force is {percent(listed.min_support)}."
    raised = listed.min_support > settings.share_in_force(listed.total)
    if listed.min_support == 1 and settings.search == "exact":
        raised = True  # Perhaps past the total, which a share cannot show.
    if not raised:
        return f"{what} may be missing. {in_force}"
    advice = "Give --max-size, or raise --max-itemsets."
    return f"{what} are missing: the budget cut the list. {in_force} {advice}"
