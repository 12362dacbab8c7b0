"""What a request asks for, checked, and the refusal if it cannot be answered."""

from collections.abc import Collection, Iterable

from aiohttp import web

from ...models.data.names import normal_name
from ..kafka.topics import MINERS
from ..live.latest import Answers, Latest
from ..writing.json_text import json_bytes
from .filters import RowFilter

FILTER = ("search", "item", "without")
REPEATABLE = ("item", "without")


def check_parameters(request: web.Request, known: Collection[str]) -> None:
    for name in request.query:
        if name not in known:
            raise no_parameter(request, name, known)
        if name not in REPEATABLE and len(request.query.getall(name)) > 1:
            raise wrong(f"{name} takes one value")


def no_parameter(request: web.Request, name: str, known: Iterable[str]) -> web.HTTPClientError:
    return wrong(f"{request.path} has no parameter {name}. It takes {', '.join(known) or 'none'}")


def count_of(request: web.Request, name: str = "n", most: int = 999_999_999) -> int | None:
    text = request.query.get(name)
    if text is not None and not (text.isdecimal() and len(text) < 10 and 0 < int(text) <= most):
        raise wrong(f"{name} must be a whole number from 1 to {most}")
    return None if text is None else int(text)


def group_of(request: web.Request) -> str | None:
    name = request.query.get("group")
    return name and normal_name(name)


def filter_of(request: web.Request) -> RowFilter:
    query = request.query
    return RowFilter(query.get("search", ""), query.getall("item", []), query.getall("without", []))


def views_meant(request: web.Request, latest: Latest) -> list[str]:
    """The views that fit the parameters `view` and `miner`."""
    view, miner = request.query.get("view"), request.query.get("miner")
    if miner not in (None, *MINERS):
        raise wrong("miner must be window or fading")
    if view is not None and view not in latest.views:
        raise missing(f"no such view yet. The views: {', '.join(latest.views) or 'none'}")
    if view and miner and latest.miner_of(view) not in (None, miner):
        raise wrong(f"view {view} is not of the {miner} miner")
    return [view] if view else [v for v in latest.views if miner in (None, latest.miner_of(v))]


def answers_meant(request: web.Request, latest: Latest) -> list[Answers]:
    """One view's, or else those of `window` and then `fading`, which need not be named."""
    views = views_meant(request, latest)
    unnamed: list[str] = [view for view in views if view in MINERS]
    if len(views) > 1 and not unnamed:
        raise wrong(f"view is needed: {', '.join(views)}")
    return answers_of_group(request, latest, unnamed or views)


def answers_of_group(request: web.Request, latest: Latest, views: list[str]) -> list[Answers]:
    """The group may be left out only if there is just one, so none passes for another."""
    name, groups = group_of(request), set().union(*map(latest.groups, views))
    if name is None and None not in groups:
        if len(groups) > 1:
            raise wrong("group is needed: /api/status lists the groups")
        name = next(iter(groups), None)
    elif name not in groups:
        raise missing("no report of that group yet")
    return [latest.answers(view, name) for view in views]


def json_response(value: object) -> web.Response:
    return web.Response(body=json_bytes(value), content_type="application/json")


def wrong(reason: str) -> web.HTTPClientError:
    return refusal(web.HTTPBadRequest, reason)


def missing(reason: str) -> web.HTTPClientError:
    return refusal(web.HTTPNotFound, reason)


def refusal(kind: type[web.HTTPClientError], reason: str) -> web.HTTPClientError:
    body = json_bytes({"error": reason}).decode()
    return kind(text=body, content_type="application/json")
