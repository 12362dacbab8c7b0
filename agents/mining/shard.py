"""What the miner of one shard sends: partial results, and how far it has come."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...models.data.quantities import NO_TIME
from ...models.report import Report
from ...models.shards.partial import end_of, partial_of
from ...models.shards.question import ShardQuestion
from ..exchange import Message, Partition
from ..formats import encode_stored
from ..partials import ChunkRecord, Round, ShardMark, chunk_records
from .state import PlacedMiner, ViewPlan


class ShardPlan(NamedTuple):
    shards: int
    weighted: bool
    partials: Partition
    room: int
    """The largest size of a message there."""
    encode_sample: Callable[[Report], list[Message]]
    """The events that the first shard gives alone: causes and changes."""


class ShardWriter:
    """Nothing here is in a checkpoint, since a mark that is repeated does no harm."""

    def __init__(self, plan: ShardPlan, shard: int) -> None:
        self._plan, self._shard = plan, shard
        self._previewed: dict[PlacedMiner, Round] = {}
        self._marked: dict[str, ShardMark] = {}

    def views(self, whole: ViewPlan) -> ViewPlan:
        own = self._shard, self._plan.shards, self._plan.weighted
        questions = {view: ShardQuestion.of(each, *own) for view, each in whole.questions.items()}
        return whole._replace(questions=questions)

    def messages(self, report: Report, placed: PlacedMiner) -> list[Message]:
        scheduler = placed.miner.scheduler
        if report.final:
            round_, panes = Round(end := end_of(report)), report._index.panes
            fresh = bool(panes) and panes[-1].slide == scheduler.slides.of(end - 1)
        else:
            window = next(each for each in scheduler.windows if each.view == report.view)
            progress = window.progress.get(report.group)
            covered = progress.covered if progress else 0
            round_, fresh = _round_of(placed), report.position > covered
        partial, room = partial_of(report, fresh), self._plan.room
        records = chunk_records(partial, report.view, round_, self._shard, report.group, room)
        messages = list(map(self._message, records))
        if self._shard == 0 and (fresh or report.final):
            messages += self._plan.encode_sample(report)
        return messages

    def unreported(self, placed: PlacedMiner) -> tuple[int, int]:
        """As `Scheduler.coverage`, but of all shards, as the source offsets tell."""
        return placed.sources.offsets_read - self._previewed.get(placed, Round(0, 0)).read, 0

    def provisional(self, placed: PlacedMiner) -> Iterator[Report]:
        """Of every group, since other shards may have new transactions in any."""
        scheduler = placed.miner.scheduler
        for series in list(scheduler.gather()):
            for window in scheduler.windows:
                now = scheduler.counters.stream_time
                yield from window.preview(series, now, scheduler.first_open)
        self._previewed[placed] = _round_of(placed)

    def marks(self, miners: Sequence[PlacedMiner]) -> list[Message]:
        """Those that are new. All that `messages` gave must have been delivered."""
        marks = []
        for placed in miners:
            first_open, slides = placed.miner.scheduler.first_open, placed.miner.scheduler.slides
            closed = NO_TIME if first_open == NO_TIME else max(slides.start(first_open), NO_TIME)
            previewed = self._previewed.get(placed, Round(NO_TIME))
            marks += [
                ShardMark(view, self._shard, closed, previewed) for view in placed.miner.views
            ]
        marks = [each for each in marks if each != self._marked.get(each.view)]
        self._marked |= {each.view: each for each in marks}
        return list(map(self._message, marks))

    def _message(self, record: ChunkRecord | ShardMark) -> Message:
        topic, partition = self._plan.partials
        return Message(topic, encode_stored(record), None, partition)


def _round_of(placed: PlacedMiner) -> Round:
    scheduler = placed.miner.scheduler
    end = scheduler.slides.start(scheduler.slides.of(scheduler.counters.stream_time) + 1)
    return Round(end, placed.sources.offsets_read)
