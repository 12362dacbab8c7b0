"""The JSON API. It only reads."""

import asyncio
import secrets
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import msgspec
from aiohttp import web

from ...models.data.names import normal_name
from ..live.latest import GroupView, Latest, MinerView
from ..writing.json_text import json_bytes
from ..writing.schema import ItemsetsEvent
from .overview import overview
from .recommenders import recommender_for

DEFAULT_RECOMMENDATIONS = 5


class Status(NamedTuple):
    name: str
    connected: bool
    has_topics: bool


class Api:
    def __init__(self, latest: Latest, status: Callable[[], Status]) -> None:
        self._latest, self._status = latest, status
        self._life = secrets.token_hex(4)  # Event counts start again when the dashboard does.

    def routes(self) -> list[web.RouteDef]:
        answers = (self.status, self.itemsets, self.rules, self.changes, self.recommend, self.page)
        return [web.get(f"/api/{answer.__name__}", answer) for answer in answers]

    async def status(self, request: web.Request) -> web.Response:
        return _json(self._summary())

    async def itemsets(self, request: web.Request) -> web.Response:
        report = self._report(request)
        return _json(msgspec.structs.replace(report, itemsets=report.itemsets[: _count(request)]))

    async def rules(self, request: web.Request) -> web.Response:
        event = next((view.rules for view in self._miners(request) if view.rules), None)
        if not event:
            raise _refusal(web.HTTPNotFound, "no rules yet: does the pipeline run with --rules?")
        return _json(msgspec.structs.replace(event, rules=event.rules[: _count(request)]))

    async def changes(self, request: web.Request) -> web.Response:
        return _json({"changes": list(islice(self._group(request).changes, _count(request)))})

    async def recommend(self, request: web.Request) -> web.Response:
        basket, count = request.query.getall("item", []), _count(request)
        report = self._report(request)
        if not (recommender := await recommender_for(self._group(request).miners[report.miner])):
            reason = "this list leaves out counts that are needed: run the pipeline with --rules"
            raise _refusal(web.HTTPNotFound, reason)
        found = recommender.recommend(basket, count or DEFAULT_RECOMMENDATIONS)
        entries = [{"item": item, "rule": rule._asdict()} for item, rule in found]
        return _json({"id": report.id, "recommendations": entries})

    async def page(self, request: web.Request) -> web.Response:
        """What the page shows. It asks every second, so it is told when nothing is new."""
        status = self._status()
        version = f"{self._life}-{self._latest.events}-{status.connected}-{status.has_topics}"
        if request.query.get("version") == version:
            return web.Response(status=204)
        group = self._latest.choose(_group_name(request))
        summary = self._summary() | {"version": version, "group": group}
        search = request.query.get("search", "")
        return _json(summary | await asyncio.to_thread(overview, self._latest.view(group), search))

    def _summary(self) -> dict[str, object]:
        groups = sorted(name for name in self._latest.groups if name is not None)
        return self._status()._asdict() | {"groups": groups}

    def _group(self, request: web.Request) -> GroupView:
        """Never another group's answer in place of the one that was meant."""
        name, groups = _group_name(request), self._latest.groups
        if name is None and None not in groups and len(groups) > 1:
            raise _refusal(web.HTTPBadRequest, "group is needed: /api/status lists the groups")
        if name is not None and name not in groups:
            raise _refusal(web.HTTPNotFound, "no report of that group yet")
        return self._latest.view(name)

    def _miners(self, request: web.Request) -> list[MinerView]:
        """The one asked for, or else both, the window miner first."""
        asked, miners = request.query.get("miner"), self._group(request).miners
        if asked not in (None, *miners):
            raise _refusal(web.HTTPBadRequest, "miner must be window or fading")
        return [view for name, view in miners.items() if asked in (None, name)]

    def _report(self, request: web.Request) -> ItemsetsEvent:
        for view in self._miners(request):
            if view.report:
                return view.report
        raise _refusal(web.HTTPNotFound, "no report yet")


def _group_name(request: web.Request) -> str | None:
    name = request.query.get("group")
    return name and normal_name(name)


def _count(request: web.Request) -> int | None:
    text = request.query.get("n")
    if text is not None and not (text.isdecimal() and len(text) < 10 and int(text)):
        raise _refusal(web.HTTPBadRequest, "n must be a whole number from 1 to 999999999")
    return None if text is None else int(text)


def _json(value: object) -> web.Response:
    return web.Response(body=json_bytes(value), content_type="application/json")


def _refusal(kind: type[web.HTTPClientError], reason: str) -> web.HTTPClientError:
    body = json_bytes({"error": reason}).decode()
    return kind(text=body, content_type="application/json")
