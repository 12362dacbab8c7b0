"""`ebbmine dashboard`: a pipeline's output in a browser, with a JSON API."""

import asyncio
import logging

from ..dashboard.server import serve
from ..dashboard.suggestion_topics import SuggestionReader
from ..kafka.reader import open_consumer
from ..live.following import follow
from ..live.stopping import run_until_stopped
from ..settings import Settings

log = logging.getLogger(__name__)


def main(settings: Settings) -> None:
    run_until_stopped(_serve(settings))


async def _serve(settings: Settings) -> None:
    async with (
        follow(settings, settings.backlog) as follower,
        open_consumer(follower.reader.admin, settings) as consumer,
        serve(settings, follower.latest, follower.status) as url,
    ):
        suggestions = SuggestionReader(follower.reader, consumer, follower.latest.suggestions)
        await suggestions.find_partitions()
        print(url, flush=True)
        if not follower.reader.has_topics:
            log.warning("%s. Waiting for it.", follower.reader.no_topics)
        following = asyncio.create_task(suggestions.follow())
        try:
            while not following.done():
                await follower.poll()
            following.result()
        finally:
            following.cancel()
            await asyncio.wait([following])
