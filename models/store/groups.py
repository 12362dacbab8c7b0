"""All the groups of one miner, and the names that they share."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s
from ...gpu_kernels.jit import kernel
from ..data.quantities import NO_TIME
from ..report import Report
from ..windows.stream import Context, Stream
from .intake import Intake
from .panes import Arrivals

AnyStream = Stream[Any, Any]


class Groups:
    """A stream for each group that has state, made when its first rows leave the intake."""

    def __init__(self, context: Context, make: Callable[[Context, str | None], AnyStream]) -> None:
        self.context = context
        self.streams: dict[str | None, AnyStream] = {}
        self.intake = Intake({})
        self.first_open = NO_TIME
        """On a time clock, the first slide that has not closed."""
        self.make = make
        self._names_kept = 0

    def stream(self, group: str | None) -> AnyStream:
        if group not in self.streams:
            self.streams[group] = self.make(self.context, group)
        return self.streams[group]

    def add(self, arrivals: Arrivals, numbers: Int32s, start: int, end: int) -> None:
        if start == end:
            return
        if self.intake.groups[numbers[start]] is None:  # Then the whole batch has no groups.
            self.stream(None).receive(arrivals.between(start, end))
        else:
            self.intake.add(arrivals, numbers, start, end)

    def gather(self) -> Iterable[AnyStream]:
        """Hand every waiting row to its stream, and give the streams."""
        for number in self.intake.waiting_groups().values():
            self._draw(number)
        return self.streams.values()

    def seal(self) -> None:
        for stream in self.gather():
            stream.seal(self.first_open)

    def close_full(self, number: int) -> Report:
        """On a count clock: report the slide that the group with this number has just filled."""
        stream = self._draw(number)
        stream.seal(self.first_open)
        return self._mine(
            stream, stream.close, stream.progress.position // self.context.step.length - 1
        )

    def close_before(self, end: int) -> list[Report]:
        """On a time clock: report the open slides before this one, passing over the empty."""
        if end <= self.first_open:
            return []
        self.seal()
        reports = []
        streams = sorted(self.streams.values(), key=lambda stream: stream.group or "")
        while self.first_open < end:
            due = [stream.due_from(self.first_open) for stream in streams]
            slide = min((each for each in due if each is not None), default=end)
            if slide < end:
                for stream, each in zip(streams, due, strict=True):
                    if each == slide:
                        self._start_again_if_empty(stream, slide)
                        reports.append(self._mine(stream, stream.close, slide))
            self.first_open = min(slide + 1, end)
        for stream in streams:
            if self._start_again_if_empty(stream, end) and not stream.pieces:
                del self.streams[stream.group]
        return reports

    def preview(self, group: str | None, stream_time: int) -> Report:
        self.gather()
        stream = self.streams.get(group) or self.make(self.context, group)
        return self._mine(stream, stream.preview, stream_time, self.first_open)

    def tidy(self) -> None:
        """Forget the names of items and groups that have gone, once enough new ones have come.

        Ids and group numbers change meaning, so no batch may be under way.
        """
        if len(self.context.vocabulary) > 1.5 * self._names_kept + 4096:
            used = self.used_ids()
            for stream in self.streams.values():
                stream.mark_cached(used)
            self.context.vocabulary.keep_only(used)
            self._names_kept = len(self.context.vocabulary)
        if len(self.intake.groups) > 2 * (len(self.streams) + self.intake.waiting) + 1024:
            self.renumber()

    def renumber(self) -> None:
        self.intake = Intake({stream.group: stream.progress.position for stream in self.gather()})

    def used_ids(self) -> Bools:
        required = self.context.required
        used = np.zeros(self.context.vocabulary.universe, np.bool_)
        used[required] = True
        for stream in self.gather():
            for block in stream.blocks():
                _mark(block.ids, used)
        return used

    def _mine(self, stream: AnyStream, report: Callable[..., Report], *arguments: int) -> Report:
        """Groups share one allowance for their caches, which `hold_budget` reckons anew."""
        if stream.group is None and len(self.streams) < 2:
            self.context.kept = 0
            return report(*arguments)
        self.context.kept -= stream.cache_memory
        made = report(*arguments)
        self.context.kept += stream.cache_memory
        return made

    def _draw(self, number: int) -> AnyStream:
        stream = self.stream(self.intake.groups[number])
        if arrivals := self.intake.draw(number):
            stream.receive(arrivals)
        return stream

    def _start_again_if_empty(self, stream: AnyStream, slide: int) -> bool:
        """Whether or not its later rows have come yet, an emptied group numbers reports anew."""
        if stream.group is None or not stream.has_emptied(slide):
            return False
        stream.start_again()
        stream.progress.seq, stream.progress.newest = 0, NO_TIME
        return True


@kernel
def _mark(ids: Int32s, used: Bools) -> None:
    for each in ids:
        used[np.uint32(each)] = True
