"""An index of a driver's batches, and questions to it as the dashboard's worker answers them."""

import json
import random

from ebbmine.agents.batches import decode_batch
from ebbmine.pipeline.history.answering import answer
from ebbmine.pipeline.history.manifest import Manifest
from ebbmine.pipeline.history.pool import Inquiry
from ebbmine.pipeline.history.reader import History
from ebbmine.pipeline.history.writer import IndexWriter
from ebbmine.pipeline.settings import field_name
from ebbmine.pipeline.writing.json_text import json_bytes


def ingest_with_repeats(driver, messages, step):
    """Ingest starts again from the beginning each time, and so sends most rows several times."""
    for start in range(0, len(messages), step):
        driver.send(messages[start : start + step], good=False)
        driver.committed.clear()
        driver.run([driver.start("ingest")])
    return driver.read(driver.topics.batches)


def index_of(records, seed=0):
    rng, files = random.Random(seed), {}
    writer = IndexWriter(Manifest("kafka"), files, most_items=rng.choice([300, 2000]))
    for record in records:
        writer.add_batch(record.partition, record.offset, decode_batch(record.value))
        if rng.random() < 0.5:
            writer.flush()
    writer.flush()
    return History(writer.manifest, files)


def inquire(history, kind="ask", limit=0, /, **values):
    values = {field_name(name): value for name, value in values.items()}
    return json.loads(json_bytes(answer(Inquiry(kind, "", values, {}, limit), history)))


def as_flags(values):
    several = {name: it if type(it) is list else [it] for name, it in values.items()}
    return [
        f"--{name.strip('_').replace('_', '-')}" + ("" if each is True else f"={each}")
        for name, given in several.items()
        for each in given
    ]
