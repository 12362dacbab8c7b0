"""A file, or Python's own data, in place of a pipeline: its rows are indexed as they are read."""

from collections import deque
from collections.abc import Iterable, Iterator

from ..reading.assembly import Portion
from ..reading.settings import RecordSettings
from ..settings import Settings, as_written
from .manifest import Manifest, TemporaryFiles
from .reader import History
from .writer import IndexWriter


def indexing(
    portions: Iterable[Portion], reading: Settings, writer: IndexWriter
) -> Iterator[Portion]:
    """Passes the portions on, and adds each to the index."""
    given = reading.changed(RecordSettings.model_fields.keys() & reading.model_fields_set)
    writer.manifest.reading = {name: as_written(value) for name, value in given.items()}
    for portion in portions:
        writer.add(portion.baskets if portion.lines is None else portion.lines, reading.keep_field)
        yield portion
    writer.flush()


def history_of(portions: Iterable[Portion], reading: Settings) -> History:
    writer = IndexWriter(Manifest("file"), files := TemporaryFiles())
    deque(indexing(portions, reading, writer), maxlen=0)
    return History(writer.manifest, files)
