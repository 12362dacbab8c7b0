"""The answer for a basket: from the view's topic of suggestions, or else from its latest report."""

import asyncio
from functools import cache
from typing import TYPE_CHECKING

from ..live.latest import Answers
from ..live.suggestions import ViewLists
from ..writing.schema import ItemsetsEvent, RulesEvent, SuggestionEntry
from .parameters import missing

if TYPE_CHECKING:
    from ..writing.answers import Recommender


async def recommender_for(answers: Answers, lists: ViewLists | None) -> "Recommender":
    """`answers` must have a report. Requests that come during a build wait for that build."""
    report = answers.report
    assert report
    made = await asyncio.to_thread(_compiled)
    if lists:
        if not lists.is_read:
            raise missing("no suggestions yet: their topic is empty, or still being read")
        own = lists.of(report.group)
        return made(own.list_of, own.counts, report.total)
    if not answers.recommender:
        building = asyncio.to_thread(_build, report, next(iter(answers.rules), None))
        answers.recommender = asyncio.create_task(building)
    if not (recommender := await asyncio.shield(answers.recommender)):
        raise missing("this list lacks counts that are needed: run the pipeline with --recommend")
    return recommender


@cache
def _compiled() -> "type[Recommender]":
    """Loads numba, which the page does without, and compiles outside the event loop."""
    from ..writing.answers import Recommender

    Recommender(lambda _: [SuggestionEntry("b", 1, 1)], {"a": 1}, 1).recommend(["a"])
    return Recommender


def _build(report: ItemsetsEvent, rules: RulesEvent | None) -> "Recommender | None":
    from ..writing.answers import recommender_of

    return recommender_of(report, rules)
