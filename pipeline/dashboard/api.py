"""The JSON API. It only reads."""

import asyncio
import secrets
import time
from collections.abc import Callable
from copy import copy
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec.structs import replace

from ..live.following import Status
from ..live.latest import Answers, Latest, newest_changes
from ..writing.json_text import recommendation_json
from ..writing.schema import ItemsetsEvent, RulesEvent
from .answers import answer
from .cards import cards, default_view, view_beside
from .history import HistoryApi
from .incidents import incidents
from .overview import overview
from .parameters import (
    FILTER,
    answers_meant,
    answers_of_group,
    check_parameters,
    count_of,
    filter_of,
    group_of,
    json_response,
    missing,
    views_meant,
    wrong,
)
from .recommenders import recommender_for
from .sheets import csv_response, sheet, table_of

DEFAULT_RECOMMENDATIONS = 5
WHICH = ("view", "miner", "group", "n")


class Api:
    def __init__(
        self, latest: Latest, status: Callable[[], Status], history: HistoryApi | None
    ) -> None:
        self._latest, self._status, self._history = latest, status, history
        self._life = secrets.token_hex(4)  # Versions start again when the dashboard does.

    def routes(self) -> list[web.RouteDef]:
        routes = [
            _route(self.status),
            _route(self.itemsets, *WHICH),
            _route(self.rules, *WHICH, "target"),
            _route(self.changes, *WHICH),
            _route(self.recommend, *WHICH, "item"),
            _route(self.page, "view", "group", "n", *FILTER, "version"),
            _route(self.csv, "view", "group", "target", *FILTER, "table"),
        ]
        if history := self._history:
            routes += [*history.routes(), web.get("/api/answer", partial(answer, history))]
        return routes

    async def status(self, request: web.Request) -> web.Response:
        status, views = self._status()._asdict(), self._latest.views
        del status["story"], status["prompts"]
        status["history"] = self._history and self._history.status
        return json_response(status | {"views": views, "groups": self._group_names(*views)})

    async def itemsets(self, request: web.Request) -> web.Response:
        _, report = self._reported(request)
        return json_response(replace(report, itemsets=report.itemsets[: count_of(request)]))

    async def rules(self, request: web.Request) -> web.Response:
        event = self._rules(request)
        return json_response(replace(event, rules=event.rules[: count_of(request)]))

    async def changes(self, request: web.Request) -> web.Response:
        answers = answers_of_group(request, self._latest, views_meant(request, self._latest))
        return json_response({"changes": newest_changes(answers)[: count_of(request)]})

    async def recommend(self, request: web.Request) -> web.Response:
        basket, count = request.query.getall("item", []), count_of(request)
        answers, report = self._reported(request)
        recommender = await recommender_for(answers, self._latest.suggestions.get(report.view))
        found = recommender.recommend(basket, count or DEFAULT_RECOMMENDATIONS)
        entries = list(map(recommendation_json, found))
        return json_response({"id": report.id, "recommendations": entries})

    async def page(self, request: web.Request) -> web.Response:
        """What the page shows. It asks every second, so it is told when nothing is new."""
        latest, status = self._latest, self._status()
        history = self._history and self._history.status
        version = f"{self._life}-{latest.version}-{hash((status, str(history)))}"
        if request.query.get("version") == version:
            return web.Response(status=204)
        view = request.query.get("view") or default_view(latest)
        group = group_of(request) or latest.default_group(view)
        beside = view_beside(latest, view, group)
        frame = {
            "version": version,
            "now": time.time(),
            "history": history,
            "view": view,
            "beside": beside,
            "group": group,
            "groups": self._group_names(view),
            "cards": cards(latest, group),
        }
        answers, other = (copy(latest.answers(each, group)) for each in (view, beside))
        frame["question"] = answers.query
        frame["incidents"] = incidents(other if latest.miner_of(view) == "fading" else answers)
        tables = asyncio.to_thread(overview, answers, other, filter_of(request), count_of(request))
        return json_response(status._asdict() | frame | await tables)

    async def csv(self, request: web.Request) -> web.Response:
        """One of the page's tables, with every row that passes its filter."""
        table, answers = table_of(request), copy(self._reported(request)[0])
        if table == "rules":
            answers.rules = (self._rules(request),)
        elif "target" in request.query:
            raise wrong("target applies only to the rules")
        return csv_response(await asyncio.to_thread(sheet, table, answers, filter_of(request)))

    def _group_names(self, *views: str) -> list[str]:
        groups = set().union(*map(self._latest.groups, views))
        return sorted(name for name in groups if name is not None)

    def _reported(self, request: web.Request) -> tuple[Answers, ItemsetsEvent]:
        for answers in answers_meant(request, self._latest):
            if answers.report:
                return answers, answers.report
        raise missing("no report yet")

    def _rules(self, request: web.Request) -> RulesEvent:
        events = [event for each in answers_meant(request, self._latest) for event in each.rules]
        if not events:
            raise missing("no rules yet: does the pipeline run with --rules?")
        for event in events:
            if request.query.get("target") in (None, event.target):
                return event
        targets = ", ".join(each.target for each in events if each.target)
        raise missing(f"no rules of that target. The targets: {targets or 'none'}")


def _route(handler: Handler, *parameters: str) -> web.RouteDef:
    async def checked(request: web.Request) -> web.StreamResponse:
        check_parameters(request, parameters)
        return await handler(request)

    return web.get(f"/api/{handler.__name__}", checked)
