"""A recommender for each latest report, built when it is first asked for."""

import asyncio
from typing import TYPE_CHECKING

from ..live.latest import Answers
from ..writing.schema import ItemsetsEvent, RulesEvent

if TYPE_CHECKING:
    from ...models.rules.recommender import Recommender


async def recommender_for(answers: Answers) -> "Recommender | None":
    """There is a report. Requests that come while one is being built wait for that one."""
    assert answers.report
    if not answers.recommender:
        building = asyncio.to_thread(_build, answers.report, next(iter(answers.rules), None))
        answers.recommender = asyncio.create_task(building)
    return await asyncio.shield(answers.recommender)


def _build(report: ItemsetsEvent, rules: RulesEvent | None) -> "Recommender | None":
    from ..writing.answers import recommender_of  # It loads numba, which the page does without.

    recommender = recommender_of(report, rules)
    if recommender:
        recommender.recommend([])  # Any compiling is done here, and not in the event loop.
    return recommender
