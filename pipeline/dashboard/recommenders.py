"""A recommender for each latest report, built when it is first asked for."""

import asyncio
from typing import TYPE_CHECKING

from ..live.latest import MinerView
from ..writing.schema import ItemsetsEvent, RulesEvent

if TYPE_CHECKING:
    from ...models.rules.recommender import Recommender


async def recommender_for(view: MinerView) -> "Recommender | None":
    """The view has a report. Requests that come while one is being built wait for that one."""
    assert view.report
    if not view.recommender:
        view.recommender = asyncio.create_task(asyncio.to_thread(_build, view.report, view.rules))
    return await asyncio.shield(view.recommender)


def _build(report: ItemsetsEvent, rules: RulesEvent | None) -> "Recommender | None":
    from ..writing.answers import recommender_of  # It loads numba, which the page does without.

    recommender = recommender_of(report, rules)
    if recommender:
        recommender.recommend([])  # Any compiling is done here, and not in the event loop.
    return recommender
