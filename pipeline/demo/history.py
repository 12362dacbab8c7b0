"""The demo's orders as a history, which its dashboard can be asked about."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...models.data.transactions import Transactions
from ..dashboard.history import HistoryApi
from ..history.manifest import Folder, Manifest, SavedIndex
from ..history.writer import IndexWriter
from .engines import TOPIC


@contextmanager
def indexing_orders(history: HistoryApi) -> Iterator[Callable[[Transactions], None]]:
    """Gives the function that adds some. It takes them as they are sent, so it needs no Kafka."""
    with TemporaryDirectory(prefix="ebbmine-demo-") as name:
        manifest, folder = Manifest("kafka", {"time_field": "time"}), Folder(Path(name))
        writer = IndexWriter(manifest, folder)

        def add(orders: Transactions) -> None:
            offsets = manifest.rows + np.arange(len(orders))
            writer.add(replace(orders, origins=manifest.origins.of(offsets, TOPIC, 0)), ())
            writer.flush()
            folder.save(manifest)
            history.publish(SavedIndex(folder, manifest))

        yield add
