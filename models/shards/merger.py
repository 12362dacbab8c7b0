"""A view's reports from its shards' partial results, chosen and numbered as one miner would."""

from collections.abc import Sequence

from msgspec import Struct

from ..data.quantities import NO_TIME, iso_time
from ..question import Question
from ..report import Report
from ..windows.slides import slides_of
from .index import merged_index
from .partial import Partial
from .question import FAINT


class MergeProgress(Struct, array_like=True):
    """Of a group's last final report."""

    seq: int = 0
    end: int = NO_TIME
    newest: int = NO_TIME
    total: float = 0


class Merger:
    """It takes a group's partials from all shards that have any, slide after slide.

    Its reports have no changes and no causes, which the first shard gives.
    """

    def __init__(
        self, view: str, settings: Question, progress: dict[str | None, MergeProgress]
    ) -> None:
        self._view, self._progress = view, progress
        general = settings.rules and not settings.target
        self._settings = settings.model_copy(update={"target": (), "rules": general})
        self._slides = slides_of(settings.step, settings.time_zone)

    def final(self, group: str | None, partials: Sequence[Partial]) -> Report | None:
        last, total = self._progress.get(group, MergeProgress()), sum(it.total for it in partials)
        report, small = None, last.total < self._settings.least_reported(group)
        still = self._settings.fades or 0 < total == last.total
        if not (small and still) or any(each.fresh for each in partials):
            report = self._report(group, partials, last.seq + 1, final=True)
            newest = max(last.newest, *(each.newest for each in partials))
            self._progress[group] = MergeProgress(report.seq, partials[0].end, newest, total)
        if group is not None and all(each.total < FAINT for each in partials):
            self._progress.pop(group, None)
        return report

    def provisional(self, group: str | None, partials: Sequence[Partial]) -> Report | None:
        """A shard that has only rows which are ahead of the stream's time shows a later slide."""
        if not self._settings.fades:
            end = min(each.end for each in partials)
            partials = [each for each in partials if each.end == end]
        if not any(each.fresh for each in partials):
            return None
        last, slides = self._progress.get(group, MergeProgress()), self._slides
        ahead = 1
        if last.total >= self._settings.least_reported(group):
            ahead = max(slides.of(partials[0].end - 1) - slides.of(last.end - 1), 1)
        return self._report(group, partials, last.seq + ahead, final=False)

    def _report(
        self, group: str | None, partials: Sequence[Partial], seq: int, final: bool
    ) -> Report:
        settings, index = self._settings, merged_index(partials, self._settings)
        before = self._progress.get(group, MergeProgress()).newest
        newest = max(before, *(each.newest for each in partials))
        strayed = sum(each.error * each.total for each in partials)
        return Report(
            view=self._view,
            miner=settings.miner,
            group=group,
            seq=seq,
            time=None if newest == NO_TIME else iso_time(newest),
            final=final,
            start=partials[0].start,
            end=iso_time(max(each.end for each in partials)),
            position=sum(each.position for each in partials),
            total=index.total,
            error=min(strayed / index.total, 1.0) if strayed else 0.0,
            changes=(),
            settings=settings,
            _sampled=any(each.sampled for each in partials),
            _index=index,
        )
