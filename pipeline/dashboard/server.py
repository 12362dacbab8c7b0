"""Serves the page and the API."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from ipaddress import ip_address
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ...models.errors import EbbmineError
from ..live.following import Status
from ..live.latest import Latest
from .api import Api
from .history import HistoryApi
from .settings import ServingSettings

DEFAULT_PORT = 8080
LONGEST_ADDRESS = 2**21  # As in browsers. An item of any length may be in it.
STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@asynccontextmanager
async def serve(
    settings: ServingSettings,
    latest: Latest,
    status: Callable[[], Status],
    history: HistoryApi | None = None,
) -> AsyncIterator[str]:
    """Give the page's URL, and serve it until the block ends."""
    app = web.Application(middlewares=[_only_by_name(settings.host, *settings.server_name)])
    app.add_routes(Api(latest, status, history).routes())
    for file in STATIC.iterdir():
        app.router.add_get("/" if file.suffix == ".html" else f"/{file.name}", _sending(file))
    app.cleanup_ctx.extend([history.working] if history else [])
    app.on_response_prepare.append(_add_headers)
    runner = web.AppRunner(
        app,
        access_log=None,
        shutdown_timeout=1,
        max_line_size=LONGEST_ADDRESS,
        handler_cancellation=True,
    )
    await runner.setup()
    try:
        port = DEFAULT_PORT if settings.port is None else settings.port
        try:
            await web.TCPSite(runner, settings.host, port).start()
        except OSError as error:
            reason = error.strerror or error
            raise EbbmineError(f"Cannot listen on --host and --port: {reason}") from None
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        yield f"http://{host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def _sending(file: Path) -> Handler:
    async def send(request: web.Request) -> web.StreamResponse:
        return web.FileResponse(file)

    return send


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _only_by_name(*names: str) -> Middleware:
    """Any website could otherwise point its own name at our address, and read the reports.

    That holds whatever we listen on: a container listens everywhere, and is published on loopback.
    """
    known = {"localhost", *map(str.lower, names)}

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        name = request.host if request.host.endswith("]") else request.host.rsplit(":", 1)[0]
        if name.lower() not in known and not _is_address(name.strip("[]")):
            raise web.HTTPForbidden(text="To answer to this name, dashboard needs --server-name.")
        return await handler(request)

    return check


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True
