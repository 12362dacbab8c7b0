"""Where the dashboard's history comes from: the batches topic, or a file."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from aiokafka.admin import AIOKafkaAdminClient

from ..history.following import BatchFollower
from ..history.manifest import Folder, Manifest, SavedIndex
from ..history.writer import IndexWriter
from ..live.latest import Latest
from ..settings import Settings
from ..views import Views
from .history import HistoryApi


@asynccontextmanager
async def indexing_topic(
    settings: Settings, admin: AIOKafkaAdminClient, history: HistoryApi
) -> AsyncIterator[list[asyncio.Task[None]]]:
    """Index the batches topic during the block. Gives the task, so that its failure is seen."""
    wanted = settings.history_size and not history.is_closed
    follower = BatchFollower(settings, history.publish)
    history.is_outdated = partial(follower.is_outdated, admin)
    tasks = [asyncio.create_task(follower.follow(admin))] if wanted else []
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
            await asyncio.wait([task])


@contextmanager
def indexing_files(
    paths: Sequence[str], views: Views[Settings], history: HistoryApi
) -> Iterator[Latest]:
    """Gives the reports of `mine`. The index is made in the same pass, and lasts for the block."""
    from ..compiling import announce_compiling
    from ..history.files import indexing
    from ..live.in_process import as_published
    from ..one_pass import one_pass
    from ..reading.files.reader import read_files

    announce_compiling()
    latest, settings = Latest(), views.reading
    latest.note_views(views.questions)
    if settings.state_dir:
        settings.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="ebbmine-history-", dir=settings.state_dir) as name:
        writer = IndexWriter(Manifest("file"), folder := Folder(Path(name)))
        portions = read_files(paths, settings, views.conditions, origins := writer.manifest.origins)
        for report in one_pass(views.questions, indexing(portions, settings, writer), origins):
            latest.add(as_published(report))
        folder.save(writer.manifest)
        history.publish(SavedIndex(folder, writer.manifest))
        yield latest
