"""Each source partition's watermark: the event time that its recent events agree on."""

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ...models.data.quantities import NEVER, NO_TIME
from ...models.windows.clock import QUORUM, RECENT, EventClock
from ..exchange import Partition

LIVE = 60_000
"""Milliseconds. Events that are read later than this after their time are a replay."""


class Watermarks:
    def __init__(self, grace: int) -> None:
        self.replaying = False
        self._grace = grace
        self._clocks: dict[Partition, EventClock] = {}
        self._last: dict[Partition, int] = {}

    def follow(self, source: Partition, times: Int64s, keys: Int64s | None, read_at: int) -> Int64s:
        """The watermark at each event. No event is later than its reading, whatever it says."""
        clock = self._clocks.setdefault(source, EventClock(self._grace))
        times, ceiling = np.minimum(times, read_at), NEVER
        if clock.events < QUORUM and len(times) >= RECENT:
            ceiling = clock.ceiling_for(times, keys)
        elif clock.events < QUORUM:  # A partition's first events are measured against the others'.
            settled = (each.reach for each in self._clocks.values() if each.events >= QUORUM)
            ceiling = max(settled, default=NEVER)
        self._last[source] = int(times[-1])
        before, watermarks = clock.now, clock.follow(times, keys, ceiling)
        if before < clock.now >= max(each.now for each in self._clocks.values()):
            self.replaying = clock.now < read_at - LIVE
        return watermarks

    def now(self, source: Partition) -> int:
        return self._clocks[source].now if source in self._clocks else NO_TIME

    def when_idle(self, source: Partition) -> int:
        """The last few events before a silence need no more than each other to be believed."""
        clock = self._clocks.get(source)
        own = clock.final_time() if clock and clock.events >= QUORUM else self.now(source)
        # Nor is an event alone if the last of every other partition is as late.
        return max(own, min(self._last.values())) if clock and len(self._last) > 1 else own

    def ahead(self, source: Partition, times: Int64s) -> int:
        """How many of these events must wait for the partition's time."""
        return int(np.count_nonzero(times > self._clocks[source].reach))
