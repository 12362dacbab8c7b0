"""`ebbmine demo`: the whole product on a generated shop."""

import logging
import os
import sys
import time
import webbrowser
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack

from ...deploy.local_kafka import NoKafkaError, local_kafka
from ...models.data.transactions import Transactions
from ..dashboard.history import HistoryApi
from ..dashboard.server import serve
from ..demo.display import DemoDisplay
from ..demo.engines import NAME, Engine, open_engine
from ..demo.history import indexing_orders
from ..demo.shop import CHAPTERS, DAY, DAYS, OPENING, orders
from ..live.following import Status
from ..live.screen import Screen, open_screen
from ..live.stopping import interrupt_on_termination, run_until_stopped
from ..settings import Settings

log = logging.getLogger(__name__)

STORY_SECONDS = 36
LATER_DAY_SECONDS = 30  # After the story, the timeline holds still enough to be explored.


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
        index = None
        if settings.dashboard:
            history = HistoryApi(settings)
            index = stack.enter_context(indexing_orders(history))
            serving = serve(
                settings,
                display.latest,
                lambda: Status(NAME, story=display.story, prompts=display.prompts),
                history,
            )
            url = await stack.enter_async_context(serving)
            log.info("The dashboard is at %s. Ctrl-C ends the demo.", url)
            display.description = f"{url}  {display.description}"
            if sys.stdout.isatty() and _has_desktop():
                webbrowser.open(url)
        with open_screen(display.draw, plain_seconds=0) as screen:
            async for day_orders in _tell_story(engine, display, screen, settings):
                await engine.send(day_orders)
                if index:
                    index(day_orders)


def _has_desktop() -> bool:
    """Without one, Python would open a text browser over the demo."""
    return sys.platform == "darwin" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())


async def _tell_story(
    engine: Engine, display: DemoDisplay, screen: Screen, settings: Settings
) -> AsyncIterator[Transactions]:
    """Gives each day's orders when they are due.

    A day waits for every view's report, so a slow machine shows the same story, slower.
    """
    seconds = STORY_SECONDS if settings.duration is None else settings.duration.total_seconds()
    endless = settings.dashboard and settings.duration is None
    screen.show(0)
    day_ends = 0.0
    yield orders(0, settings.seed)
    for day in range(sys.maxsize if endless else DAYS):
        pace = seconds / DAYS if day <= DAYS else LATER_DAY_SECONDS
        # The next day's orders close this one. They must not be of the future.
        until_past = (OPENING + (day + 3) * DAY) / 1000 - time.time()
        day_ends = max(day_ends + pace, time.monotonic() + max(until_past, 0))
        yield orders(day + 1, settings.seed)
        while display.days_mined <= day or time.monotonic() < day_ends:
            display.add(await engine.poll())
            if screen.is_live:
                screen.show(display.latest.version)
        if day + 1 == DAYS or day - 2 in CHAPTERS:
            screen.show(display.latest.version)
