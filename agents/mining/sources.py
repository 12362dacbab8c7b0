"""How far a miner has come in each source partition, in offsets and in event time."""

import numpy as np
from msgspec import Struct, field

from ...gpu_kernels.arrays import Bools, Int64s
from ...models.data.origins import Origins
from ...models.data.quantities import NEVER, NO_TIME
from ..batches import Batch, Extent, SourceTopic, check_layout
from ..exchange import Partition, check_offset, report_loss


class _Source(Struct, array_like=True):
    next_offset: int | None = None
    newest: int = NO_TIME
    excused_until: int = NO_TIME
    """While idle, the partition does not hold time back before this."""
    proposed: int = NO_TIME
    """What the next idle mark will excuse. Only a mark made after other partitions' rows were
    read shows that this one had none to match them."""

    @property
    def watermark(self) -> int:
        return max(self.newest, self.excused_until)


class _Topic(Struct, array_like=True):
    id: str
    partitions: list[_Source]

    def grow(self, count: int) -> None:
        self.partitions += [_Source() for _ in range(count - len(self.partitions))]


class Sources(Struct):
    """Drops the rows that ingest sent twice, and keeps the time of the slowest partition.

    All that it knows comes from the batches, so a replay gives the same rows at the same times.
    """

    layout: dict[str, str] | None = None
    topics: dict[str, _Topic] = {}
    stream_time: int = NO_TIME
    newest: int = NO_TIME
    last_heard: int = 0
    """Ingest's wall clock when it read the latest event."""
    read: list[str] = []
    """The topics that the pipeline reads now."""
    origins: Origins = field(default_factory=Origins)
    """Numbers the source partitions for examples."""

    def admit(self, batch: Batch, loss_accepted: bool) -> tuple[Batch, Int64s]:
        """The rows not seen before, and how far the stream's time has come with each."""
        if self.layout is None:
            self.layout = dict(batch.layout)
        check_layout(self.layout, batch.layout)
        for name, topic in batch.topics.items():
            self._meet(name, topic, loss_accepted)
        for extent in batch.extents:  # Ingest may get an added partition before it hears of it.
            self.topics[extent.topic].grow(extent.partition + 1)
        self.read = list(batch.topics)
        waited_for = [each for name in batch.topics for each in self.topics[name].partitions]

        fresh: Bools = np.ones(len(batch.rows), np.bool_)
        stream_times = np.empty(len(batch.rows), np.int64)
        for extent, span in batch.spans():
            source = self.topics[extent.topic].partitions[extent.partition]
            expected = extent.start if source.next_offset is None else source.next_offset
            if extent.start > expected:
                check_offset(extent.source, expected, extent.start, loss_accepted)
            fresh[span] = batch.offsets[span] >= expected - extent.start
            source.next_offset = max(expected, extent.end)

            others = min(
                (each.watermark for each in waited_for if each is not source), default=NEVER
            )
            own = np.maximum(np.minimum(batch.watermarks[span], batch.read_at), source.newest)
            stream_times[span] = np.maximum(np.minimum(own, others), self.stream_time)
            if extent.end > expected or (extent.end == expected and extent.idle):
                self._move(source, extent, batch.read_at)
            self.stream_time = max(self.stream_time, min(source.watermark, others))

        return batch.only(fresh), stream_times[fresh]

    @property
    def offsets_read(self) -> int:
        return sum(it.next_offset or 0 for each in self.topics.values() for it in each.partitions)

    def slowest(self) -> Partition:
        """The source partition that holds the stream's time back."""
        watermarks = {
            Partition(name, number): source.watermark
            for name in self.read or self.topics
            for number, source in enumerate(self.topics[name].partitions)
        }
        return min(watermarks, key=watermarks.__getitem__)

    def _meet(self, name: str, topic: SourceTopic, loss_accepted: bool) -> None:
        known = self.topics.get(name)
        if known and known.id != topic.id:
            what = f"Topic {name} was deleted and made again, and what was unread in it is lost"
            report_loss(what, loss_accepted)
        if not known or known.id != topic.id:
            known = self.topics[name] = _Topic(topic.id, [])
        known.grow(topic.partitions)

    def _move(self, source: _Source, extent: Extent, read_at: int) -> None:
        if (newest := min(extent.newest, read_at)) > source.newest:
            source.newest, self.newest, self.last_heard = newest, max(self.newest, newest), read_at
        if not extent.idle:
            source.excused_until = source.proposed = NO_TIME
        elif self.newest != NO_TIME:
            # Silence is added to event time, not taken from the wall, so old data replays intact.
            silence = max(0, read_at - self.last_heard)
            source.excused_until, source.proposed = source.proposed, self.newest + silence
