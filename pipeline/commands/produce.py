"""`ebbmine produce`: a file's transactions to a topic."""

import asyncio
import logging
from collections.abc import Iterator
from itertools import chain, islice

from ...models.data.transactions import Transactions
from ...models.errors import SettingsError
from ..kafka.connection import silence_client_logs
from ..kafka.sender import open_sender
from ..reading.files import read_files
from ..settings import Settings
from ..views import views_of

log = logging.getLogger(__name__)


def main(files: list[str], settings: Settings) -> None:
    topic, *others = settings.source_topics
    if others:
        raise SettingsError("--topic: produce sends to one topic")
    silence_client_logs()
    views = views_of(settings)
    batches = read_files(files, views.reading, views.conditions)
    first = list(islice(batches, 1))  # A file that cannot be read must not create a topic.
    asyncio.run(_send(chain(first, batches), topic, settings))
    if views.reading.group_by:
        log.info("Give run --group-by too, or it mines all groups as one.")


async def _send(batches: Iterator[Transactions], topic: str, settings: Settings) -> None:
    async with open_sender(settings, topic) as sender:
        try:
            for transactions in batches:
                await sender.send(transactions)
        finally:
            log.info("Sent %s transactions to %s.", f"{sender.sent:,}", topic)
