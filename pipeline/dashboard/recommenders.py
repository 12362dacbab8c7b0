"""A recommender for each latest report, built when it is first asked for."""

import asyncio
from collections import OrderedDict
from typing import TYPE_CHECKING, NamedTuple

from ..writing.schema import ItemsetsEvent, RulesEvent

if TYPE_CHECKING:
    from ...models.rules.recommender import Recommender

MOST_KEPT = 256


class _Built(NamedTuple):
    report: ItemsetsEvent
    rules: RulesEvent | None
    recommender: "asyncio.Task[Recommender | None]"


class Recommenders:
    def __init__(self) -> None:
        self._built: OrderedDict[tuple[str, str | None], _Built] = OrderedDict()

    async def of(self, report: ItemsetsEvent, rules: RulesEvent | None) -> "Recommender | None":
        """Requests that come while one is being built wait for that one."""
        key = (report.miner, report.group)
        built = self._built.pop(key, None)
        if not built or built.report is not report or built.rules is not rules:
            building = asyncio.create_task(asyncio.to_thread(_build, report, rules))
            built = _Built(report, rules, building)
        self._built[key] = built
        if len(self._built) > MOST_KEPT:
            self._built.popitem(last=False)
        return await asyncio.shield(built.recommender)


def _build(report: ItemsetsEvent, rules: RulesEvent | None) -> "Recommender | None":
    from ..writing.answers import recommender_of  # It loads numba, which the page does without.

    recommender = recommender_of(report, rules)
    if recommender:
        recommender.recommend([])  # Any compiling is done here, and not in the event loop.
    return recommender
