"""The one port that a worker may listen on: Prometheus metrics, liveness and readiness."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ...models.errors import SettingsError

log = logging.getLogger(__name__)


@asynccontextmanager
async def serve_probes(
    host: str, port: int, why_not_ready: Callable[[], str | None]
) -> AsyncIterator[None]:
    """They run on the worker's own event loop, so an answer shows that it turns."""

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def live(_: web.Request) -> web.Response:
        return web.Response(text="live\n")

    async def ready(_: web.Request) -> web.Response:
        if reason := why_not_ready():
            return web.Response(status=503, text=f"{reason}\n")
        return web.Response(text="ready\n")

    app = web.Application()
    app.add_routes([web.get("/metrics", metrics), web.get("/live", live), web.get("/ready", ready)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise SettingsError(
                f"--metrics-port: cannot listen on {host}:{port}: {error}"
            ) from None
        log.info("Metrics and probes are on %s, port %d", host, port)
        yield
    finally:
        await runner.cleanup()
