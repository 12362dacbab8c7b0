"""A report of this process's own miner, as a reader of the output topics would have got it."""

import time

import msgspec

from ...models.report import Report
from ..kafka.reader import Published
from ..writing.events import encode_events
from ..writing.headers import query_of
from ..writing.schema import AnyEvent

_decode = msgspec.json.Decoder(AnyEvent).decode


def as_published(report: Report) -> list[Published]:
    view = report.settings
    about = time.time(), view.gives_changes, query_of(view)
    return [Published(_decode(each.payload), *about) for each in encode_events(report, view)]
