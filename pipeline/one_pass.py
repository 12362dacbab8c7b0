"""Every view's reports from one pass over an input that ends: for `ebbmine mine` and `mine()`."""

import logging
from collections.abc import Iterable, Iterator, Mapping

from ..models.data.origins import Origins
from ..models.miner import Miner, sharing_views
from ..models.question import ENDLESS, Question
from ..models.report import Report
from .reading.assembly import Portion
from .stretches import TailMiner, WholeInputMiner

log = logging.getLogger(__name__)


def one_pass(
    questions: Mapping[str, Question], portions: Iterable[Portion], origins: Origins | None = None
) -> Iterator[Report]:
    """`origins` names the sources of the rows, for their examples."""
    reports = _reports(questions, portions)
    return (each.read_from(origins) for each in reports) if origins else reports


def origins_for(questions: Mapping[str, Question]) -> Origins | None:
    """Rows carry their origins only if some view asks for examples."""
    return Origins() if any(each.examples for each in questions.values()) else None


def _reports(questions: Mapping[str, Question], portions: Iterable[Portion]) -> Iterator[Report]:
    miners = list(map(_miner_of, sharing_views(questions)))
    for portion in portions:
        for miner in miners:
            if isinstance(miner, TailMiner):
                miner.follow(portion.baskets)
            yield from miner.feed(portion.baskets_for(miner.selection))
    for miner in miners:
        yield from miner.finish()
    if too_early := max(miner.too_early for miner in miners):
        log.warning("%s set aside: far ahead of all other events", f"{too_early:,}")
    if too_late := max(miner.too_late for miner in miners):
        log.warning(
            "%s transactions came too late for any window, and are not counted. "
            "Give --sort to put the file in time order first",
            f"{too_late:,}",
        )


def _miner_of(views: Mapping[str, Question]) -> Miner | TailMiner:
    if (first := next(iter(views.values()))).last:
        return TailMiner(views)
    return WholeInputMiner(views) if first.step is ENDLESS else Miner(views)
