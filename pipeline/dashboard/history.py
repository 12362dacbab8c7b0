"""The routes that answer from history: any question, trends and examples."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from ipaddress import ip_address
from typing import Any

from aiohttp import web

from ...models.data.quantities import NEVER, iso_time
from ..flags import FLAGS
from ..history.manifest import Manifest, SavedIndex
from ..history.pool import Inquiry, InquiryKind, WorkerPool
from ..settings import Settings, dashed, field_name
from .parameters import count_of, no_parameter, refusal, wrong

DEFAULT_EXAMPLES, MOST_EXAMPLES = 10, 1000
_LOOK_SECONDS = 0.5
_OF_THE_SERVER = {"max_memory", "device", "max_ahead"}
_RECORDS = "from_", "to", "last", "time_zone", "session_gap", "where", "holding", "item"
_PARAMETERS: dict[InquiryKind, Collection[str]] = {
    "ask": [
        it for it in FLAGS["ask"]["mining"] + FLAGS["ask"]["records"] if it not in _OF_THE_SERVER
    ],
    "trend": (*_RECORDS, "target", "per", "buckets", "bucket"),
    "suggestions": (*_RECORDS, "exclude", "limit"),
    "examples": (*_RECORDS, "limit"),
}


class HistoryApi:
    """Until an index is published to it, there is no history."""

    def __init__(self, settings: Settings) -> None:
        self._token, self._exposed = settings.token, not _is_loopback(settings.host)
        self._defaults: dict[str, Any] = {"max_memory": int(settings.max_memory), "device": "cpu"}
        self._defaults |= {"time_zone": str(settings.time_zone)} if settings.time_zone else {}
        self._workers = WorkerPool(settings.ask_timeout.total_seconds())
        self._index: SavedIndex | None = None
        self.is_outdated: Callable[[Manifest], Awaitable[bool]] | None = None
        """Asked before each question, so that none is answered from the rows of before a reset."""
        self.status: dict[str, Any] | None = None

    @property
    def is_closed(self) -> bool:
        """Rows are more private than reports, so beyond loopback nobody may ask without a token."""
        return self._exposed and not self._token

    def publish(self, index: SavedIndex | None) -> None:
        self._index = index
        token = {"needs_token": bool(self._token)}
        self.status = _status_of(index.manifest) | token if index and not self.is_closed else None

    async def working(self, _: web.Application) -> AsyncIterator[None]:
        """For aiohttp's `cleanup_ctx`: the workers last as long as the server."""
        preparing = asyncio.create_task(self._prepare())
        yield
        preparing.cancel()
        await self._workers.close()

    def routes(self) -> list[web.RouteDef]:
        return [web.get(f"/api/{{kind:{'|'.join(_PARAMETERS)}}}", self._answer)]

    async def _answer(self, request: web.Request) -> web.Response:
        kind = next(each for each in _PARAMETERS if each == request.match_info["kind"])
        return await self.inquire(kind, request)

    async def inquire(
        self, kind: InquiryKind, request: web.Request, but: Collection[str] = ()
    ) -> web.Response:
        """`but` names the parameters that are no part of the question."""
        self._check_token(request)
        values = _values_of(request, _PARAMETERS["ask" if kind == "answer" else kind], but)
        values.pop("limit", None)
        limit = count_of(request, "limit", MOST_EXAMPLES) or DEFAULT_EXAMPLES
        index = self._index
        if not index or (self.is_outdated and await self.is_outdated(index.manifest)):
            reason = "it is not indexed yet, or this account may not read the batches topic"
            raise refusal(web.HTTPConflict, f"There is no history: {reason}")
        inquiry = Inquiry(kind, str(index.folder.path), values, self._defaults, limit)
        status, body = await self._workers.ask(inquiry)
        return web.Response(status=status, body=body, content_type="application/json")

    async def _prepare(self) -> None:
        """Start a worker early, so that the first question need not wait for its imports."""
        while not self.status:  # Which another thread sets.
            await asyncio.sleep(_LOOK_SECONDS)
        await self._workers.provide(1)

    def _check_token(self, request: web.Request) -> None:
        if self.is_closed:
            reason = "Beyond loopback, questions need a token. Give dashboard EBBMINE_TOKEN"
            raise refusal(web.HTTPForbidden, reason)
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer"
            and secrets.compare_digest(*map(_bytes, (given, self._token.get_secret_value())))
        ):
            error = refusal(web.HTTPUnauthorized, "Send the token as Authorization: Bearer TOKEN")
            error.headers["WWW-Authenticate"] = "Bearer"
            raise error


def _values_of(
    request: web.Request, known: Collection[str], but: Collection[str]
) -> dict[str, Any]:
    """A parameter is a setting by its flag's name, or by its name in Python."""
    values: dict[str, Any] = {}
    for key, text in (each for each in request.query.items() if each[0] not in but):
        if (name := field_name(key)) not in known:
            raise no_parameter(request, key, map(dashed, known))
        default = Settings.model_fields[name].default if name in Settings.model_fields else None
        if not text and default is not False:
            raise wrong(f"{key} needs a value")
        if type(default) is tuple:
            values.setdefault(name, []).append(text)
        elif name in values:
            raise wrong(f"{key} takes one value")
        else:
            values[name] = text or True
    return values


def _status_of(manifest: Manifest) -> dict[str, Any]:
    span, groups = manifest.span, manifest.row_groups
    start, end = map(iso_time, span) if span else (0, manifest.rows) if groups else (None, None)
    return {
        "start": start,
        "end": end,
        "rows": manifest.rows,
        "indexing": manifest.reached != NEVER,
        "fields": manifest.askable,
        "group_by": manifest.grouped_by or None,
        "source": manifest.source,
    }


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
