"""Showing when stream time stands still, and which source partition holds it."""

import logging
from collections.abc import Sequence

from ...models.data.quantities import NO_TIME, iso_time
from .. import metrics
from ..exchange import Partition
from .state import PlacedMiner

log = logging.getLogger(__name__)

STALL = 30_000
"""Milliseconds. No partition that is merely quiet holds time for so long, by default."""
LOG_EVERY = 60_000


class StallWatch:
    """Times are the wall clock's. Nothing here changes a report."""

    def __init__(self, batches: Partition) -> None:
        self._partition = batches.partition
        self._time, self._since, self._next_log = NO_TIME, NO_TIME, 0
        self._holder: Partition | None = None

    def watch(self, miners: Sequence[PlacedMiner], now: int) -> None:
        sources = next((each.sources for each in miners if each.miner.timed), None)
        if sources is None or sources.newest == NO_TIME:
            return
        if sources.stream_time > self._time or self._since == NO_TIME:
            self._time, self._since = sources.stream_time, now
        if self._time != NO_TIME:
            metrics.STREAM_TIME.labels(self._partition).set(self._time / 1000)
        still, holder = max(now - self._since, 0), sources.slowest()
        if self._holder not in (None, holder):
            metrics.TIME_STALLED.remove(self._partition, *self._holder or ())
        metrics.TIME_STALLED.labels(self._partition, *holder).set(still / 1000)
        self._holder = holder
        if still >= STALL and now >= self._next_log:
            self._next_log = now + LOG_EVERY
            log.warning(
                "Stream time has stood still for %d s, at %s, so no slide closes. It waits for %s, "
                "which has a backlog or an open transaction, or which no ingest is reading",
                *(
                    still // 1000,
                    "its start" if self._time == NO_TIME else iso_time(self._time),
                    holder,
                ),
            )
