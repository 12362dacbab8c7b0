"""Serves the page and the API."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from ipaddress import ip_address
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from ...models.errors import EbbmineError
from ..live.latest import Latest
from .api import Api, Status
from .settings import ServingSettings

DEFAULT_PORT = 8080
STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@asynccontextmanager
async def serve(
    settings: ServingSettings, latest: Latest, status: Callable[[], Status]
) -> AsyncIterator[str]:
    """Give the page's URL, and serve it until the block ends."""
    app = web.Application(middlewares=[_only_by_local_name] if _is_local(settings.host) else [])
    app.add_routes(Api(latest, status).routes())
    for file in STATIC.iterdir():
        app.router.add_get("/" if file.suffix == ".html" else f"/{file.name}", _sending(file))
    app.on_response_prepare.append(_add_headers)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        port = DEFAULT_PORT if settings.port is None else settings.port
        try:
            await web.TCPSite(runner, settings.host, port).start()
        except OSError as error:
            reason = error.strerror or error
            raise EbbmineError(f"Cannot listen on --host and --port: {reason}") from None
        yield str(URL.build(scheme="http", host=settings.host, port=runner.addresses[0][1]))
    finally:
        await runner.cleanup()


def _sending(file: Path) -> Handler:
    async def send(request: web.Request) -> web.StreamResponse:
        return web.FileResponse(file)

    return send


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


@web.middleware
async def _only_by_local_name(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any website could otherwise point its own name at loopback, and read the reports."""
    name = request.host if request.host.endswith("]") else request.host.rsplit(":", 1)[0]
    if not _is_local(name.strip("[]")):
        raise web.HTTPForbidden(text="This dashboard answers to localhost only. See --host.")
    return await handler(request)


def _is_local(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
