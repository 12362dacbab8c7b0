"""`ebbmine produce`: a file's transactions to a topic."""

import asyncio
import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from ...models.data.names import folded
from ...models.data.order_lines import with_line_ends
from ...models.data.selection import Selection
from ...models.data.transactions import DELETED, NO_KEY, Transactions
from ...models.errors import SettingsError
from ..kafka.connection import silence_client_logs
from ..kafka.sender import open_sender
from ..reading.files.reader import read_files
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
    """The conditions that all views share apply here. For the others, baskets show their lines."""
    first, *others = (each.where for each in views.questions.values())
    selection = Selection([each for each in first if all(each in own for own in others)], None)
    own = {folded(each.field) for each in chain(first, *others) if each.field}
    reading = views.reading.but(keep_field=tuple(sorted({*views.reading.keep_field, *own})))

    def marked(lines: Transactions) -> Transactions:
        lines = selection(lines)  # A session is a set of items, in which no line can be told.
        return with_line_ends(lines) if reading.keep_field and not reading.session_gap else lines

    for portion in read_files(files, reading, views.conditions):
        baskets = portion.baskets_for(marked)
        baskets, chosen = (baskets, None) if reading.id_field else selection.choose(baskets)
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
