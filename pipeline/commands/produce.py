"""`ebbmine produce`: a file's transactions to a topic."""

import asyncio
import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from ...models.data.selection import Selection
from ...models.data.transactions import DELETED, NO_KEY, Transactions
from ...models.errors import SettingsError
from ..kafka.connection import silence_client_logs
from ..kafka.sender import open_sender
from ..reading.files import read_files
from ..settings import Settings
from ..views import Views, views_of

log = logging.getLogger(__name__)


def main(files: list[str], settings: Settings) -> None:
    topic, *others = settings.source_topics
    if others:
        raise SettingsError("--topic: produce sends to one topic")
    silence_client_logs()
    views = views_of(settings)
    batches = _chosen(files, views)
    first = list(islice(batches, 1))  # A file that cannot be read must not create a topic.
    asyncio.run(_send(chain(first, batches), topic, settings))
    if views.reading.group_by:
        log.info("Give run --group-by too, or it mines all groups as one.")
    if settings.weight_field:
        log.info("Give run --weight-field too, or it counts each record once.")


def _chosen(files: list[str], views: Views[Settings]) -> Iterator[Transactions]:
    """Once order lines are baskets no pipeline can part them, so shared conditions apply here."""
    first, *others = (each.where for each in views.questions.values())
    selection = Selection([each for each in first if all(each in own for own in others)], None)
    for portion in read_files(files, views.reading, views.conditions):
        baskets, chosen = selection.choose(portion.baskets_for(selection))
        if chosen is None:
            yield baskets
        elif baskets.keys is None or baskets.versions is None:
            yield baskets.take(np.flatnonzero(chosen))
        else:  # A new version that is not chosen takes the old one away.
            baskets = replace(baskets, versions=np.where(chosen, baskets.versions, DELETED))
            yield baskets.take(np.flatnonzero(chosen | (baskets.keys != NO_KEY)))


async def _send(batches: Iterator[Transactions], topic: str, settings: Settings) -> None:
    async with open_sender(settings, topic) as sender:
        try:
            for transactions in batches:
                await sender.send(transactions)
        finally:
            log.info("Sent %s transactions to %s.", f"{sender.sent:,}", topic)
