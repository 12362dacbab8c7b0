"""`ebbmine dashboard`: a pipeline, or a file, in a browser, with a JSON API."""

import asyncio
import logging
from pathlib import Path

from ..dashboard.history import HistoryApi
from ..dashboard.indexing import indexing_files, indexing_topic
from ..dashboard.server import serve
from ..dashboard.suggestion_topics import SuggestionReader
from ..kafka.reader import open_consumer
from ..live.following import Status, follow
from ..live.latest import Latest
from ..live.stopping import interrupt_on_termination, run_until_stopped
from ..settings import Settings

log = logging.getLogger(__name__)


def main(files: list[str], settings: Settings) -> None:
    history = HistoryApi(settings)
    if history.is_closed:
        log.info("Beyond loopback, questions about the past need a token: set EBBMINE_TOKEN")
    if not files:
        run_until_stopped(_serve_pipeline(settings, history))
        return
    from .mine import views_of_files  # It loads numba, which a pipeline's page does without.

    interrupt_on_termination()
    views = views_of_files(files, settings)
    with indexing_files(files, views, history) as latest:
        status = Status(", ".join(Path(each).name for each in files))
        run_until_stopped(_serve_files(settings, latest, status, history))


async def _serve_files(
    settings: Settings, latest: Latest, status: Status, history: HistoryApi
) -> None:
    async with serve(settings, latest, lambda: status, history) as url:
        print(url, flush=True)
        await asyncio.Future()


async def _serve_pipeline(settings: Settings, history: HistoryApi) -> None:
    async with (
        follow(settings, settings.backlog) as follower,
        open_consumer(follower.reader.admin, settings) as consumer,
        indexing_topic(settings, follower.reader.admin, history) as indexing,
        serve(settings, follower.latest, follower.status, history) as url,
    ):
        follower.tasks += indexing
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
