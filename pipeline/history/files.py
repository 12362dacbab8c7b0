"""A file in place of a pipeline: its rows go into an index as they are read."""

from collections import deque
from collections.abc import Iterator, Sequence

from ..reading.assembly import Portion
from ..reading.files.reader import read_files
from ..reading.settings import RecordSettings
from ..settings import Settings, as_written
from ..views import Views
from .manifest import Manifest
from .reader import History
from .writer import IndexWriter


def indexing(
    paths: Sequence[str], views: Views[Settings], writer: IndexWriter
) -> Iterator[Portion]:
    reading, origins = views.reading, writer.manifest.origins
    given = reading.changed(RecordSettings.model_fields.keys() & reading.model_fields_set)
    writer.manifest.reading = {name: as_written(value) for name, value in given.items()}
    for portion in read_files(paths, reading, views.conditions, origins):
        writer.add(portion.baskets if portion.lines is None else portion.lines, reading.keep_field)
        yield portion
    writer.flush()


def history_of_files(paths: Sequence[str], views: Views[Settings]) -> History:
    """In memory."""
    files: dict[str, bytes] = {}
    writer = IndexWriter(Manifest("file"), files)
    deque(indexing(paths, views, writer), maxlen=0)
    return History(writer.manifest, files)
