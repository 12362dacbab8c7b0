"""`ebbmine dashboard`: a pipeline's output in a browser, with a JSON API."""

import logging

from ..dashboard.api import Status
from ..dashboard.server import serve
from ..kafka.reader import open_reader
from ..live.latest import Latest
from ..live.stopping import run_until_stopped
from ..settings import Settings

log = logging.getLogger(__name__)


def main(settings: Settings) -> None:
    run_until_stopped(_serve(settings))


async def _serve(settings: Settings) -> None:
    latest = Latest()
    async with open_reader(settings, settings.backlog) as reader:

        def status() -> Status:
            return Status(settings.name, reader.connected, reader.has_topics)

        async with serve(settings, latest, status) as url:
            print(url, flush=True)
            if not reader.has_topics:
                log.warning("%s. Waiting for it.", reader.no_topics)
            while True:
                latest.add(await reader.poll())
