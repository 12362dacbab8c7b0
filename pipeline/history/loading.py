"""A temporary index, of only as much of the batches topic as one command needs."""

import asyncio
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor

from ...agents.batches import Batch
from ...models.data.quantities import NEVER, NO_TIME, iso_time, milliseconds
from ...models.question import Question
from ..settings import Settings
from ..views import Views
from .manifest import Manifest, TemporaryFiles
from .reader import History, earliest, refuse_expired
from .stored_batches import open_batches
from .stored_fields import views_over
from .writer import IndexWriter, reading_of, time_reached

log = logging.getLogger(__name__)


def load_history(settings: Settings) -> tuple[History, Views[Settings]]:
    """Also gives the questions, as they apply to its rows, and logs the stretch that they cover."""
    with ThreadPoolExecutor() as thread:  # A notebook's own thread has an event loop running.
        history, views = thread.submit(asyncio.run, _load(settings)).result()
    for covered in filter(None, {history.covers(each) for each in views.questions.values()}):
        rows, (start, end) = f"{history.manifest.rows:,}", map(iso_time, covered)
        log.info("read %s rows of history. The answer covers %s to %s", rows, start, end)
    return history, views


async def _load(settings: Settings) -> tuple[History, Views[Settings]]:
    async with open_batches(settings) as stored:
        newest, begins = await stored.newest(), NO_TIME
        views = views_over(reading_of(newest.layout), settings)
        questions = views.questions.values()
        start = min(_earliest(each, time_reached(newest)) for each in questions)
        if stored.has_lost_its_start:
            oldest = await stored.oldest()
            reached = max(map(time_reached, oldest))
            begins = max(it.read_at for it in oldest) if reached == NO_TIME else reached
            refuse_expired(start, begins)
        # Ingest reads an event at most `max-ahead` before its time, so older batches can be
        # skipped. Not so with sessions, which may be of any length.
        ahead, read = NEVER if views.reading.id_field else milliseconds(settings.max_ahead), None
        while (wanted := await stored.since(max(start - ahead, 0))) != read:
            manifest = Manifest("kafka", begins=begins)
            manifest.skipped_to = NEVER if wanted == stored.offsets else start
            history, read = await _indexed(stored.at(wanted), manifest), wanted
            if manifest.span:  # Only the rows tell for sure where `last` starts.
                start = min(start, *(earliest(it, history.bounds(it)[0]) for it in questions))
    return history, views


async def _indexed(batches: AsyncIterator[tuple[int, int, Batch]], manifest: Manifest) -> History:
    writer = IndexWriter(manifest, files := TemporaryFiles())
    async for partition, offset, batch in batches:
        writer.add_batch(partition, offset, batch)
    writer.flush()
    return History(manifest, files)


def _earliest(question: Question, watermark: int) -> int:
    last = question.last
    start = max(watermark - last.length, NO_TIME) if last and last.timed else question.bounds[0]
    return earliest(question, start)
