"""`ebbmine dashboard`: a pipeline's output in a browser, with a JSON API."""

import logging

from ..dashboard.server import serve
from ..live.following import follow
from ..live.stopping import run_until_stopped
from ..settings import Settings

log = logging.getLogger(__name__)


def main(settings: Settings) -> None:
    run_until_stopped(_serve(settings))


async def _serve(settings: Settings) -> None:
    async with (
        follow(settings, settings.backlog) as follower,
        serve(settings, follower.latest, follower.status) as url,
    ):
        print(url, flush=True)
        if not follower.reader.has_topics:
            log.warning("%s. Waiting for it.", follower.reader.no_topics)
        while True:
            await follower.poll()
