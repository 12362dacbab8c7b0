"""`ebbmine demo`: the whole product on a generated shop."""

import logging
import os
import sys
import time
import webbrowser
from contextlib import AsyncExitStack, ExitStack

from ...deploy.local_kafka import NoKafkaError, local_kafka
from ..dashboard.server import serve
from ..demo.display import DemoDisplay
from ..demo.engines import NAME, Engine, open_engine
from ..demo.shop import CHAPTERS, DAYS, orders
from ..live.following import Status
from ..live.screen import Screen, open_screen
from ..live.stopping import interrupt_on_termination, run_until_stopped
from ..settings import Settings

log = logging.getLogger(__name__)

STORY_SECONDS = 36


def main(settings: Settings) -> None:
    interrupt_on_termination()
    with ExitStack() as stack:
        broker = None
        if settings.engine != "none":
            log.info("Starting Apache Kafka")
            try:
                broker = stack.enter_context(local_kafka(settings.engine))
            except NoKafkaError as error:
                if settings.engine != "auto":
                    raise
                log.warning("%s\nSo the demo runs the same miners in one process.", error)
        run_until_stopped(_show(settings, broker))


async def _show(settings: Settings, broker: str | None) -> None:
    async with AsyncExitStack() as stack:
        engine = await stack.enter_async_context(open_engine(settings, broker))
        display = DemoDisplay(engine.description)
        if settings.dashboard:
            serving = serve(settings, display.latest, lambda: Status(NAME, story=display.story))
            url = await stack.enter_async_context(serving)
            log.info("The dashboard is at %s. Ctrl-C ends the demo.", url)
            display.description = f"{url}  {display.description}"
            if sys.stdout.isatty() and _has_desktop():
                webbrowser.open(url)
        with open_screen(display.draw, plain_seconds=0) as screen:
            await _tell_story(engine, display, screen, settings)


def _has_desktop() -> bool:
    """Without one, Python would open a text browser over the demo."""
    return sys.platform == "darwin" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())


async def _tell_story(
    engine: Engine, display: DemoDisplay, screen: Screen, settings: Settings
) -> None:
    """Each day waits for every view's report, so a slow machine shows the same story, slower."""
    seconds = STORY_SECONDS if settings.duration is None else settings.duration.total_seconds()
    endless = settings.dashboard and settings.duration is None
    screen.show(0)
    day_ends = 0.0
    for day in range(sys.maxsize if endless else DAYS):
        day_ends = max(day_ends + seconds / DAYS, time.monotonic())
        await engine.send(orders(day, settings.seed))
        while display.days_mined <= day or time.monotonic() < day_ends:
            display.add(await engine.poll())
            if screen.is_live:
                screen.show(display.latest.version)
        if day + 1 == DAYS or day - 2 in CHAPTERS:
            screen.show(display.latest.version)
