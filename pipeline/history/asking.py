"""The questions of `mine`, put to a history.

A plain question about one stretch is counted from the columns, if those fit in `max-memory`. For
any other, rows are put together and fed to a miner. The report is the same either way.
"""

from collections.abc import Iterator, Sequence

from ...gpu_kernels.arrays import Bools
from ...models.causes.differences import find_differences
from ...models.data.conditions import Condition
from ...models.data.quantities import NO_TIME, iso_time
from ...models.data.selection import Selection, meeting
from ...models.data.transactions import Transactions
from ...models.data.vocabulary import Vocabulary
from ...models.index.column_index import ColumnIndex
from ...models.index.device import Device
from ...models.miner import over_its_stretch
from ...models.question import ENDLESS
from ...models.report import Report
from ..one_pass import one_pass
from ..reading.assembly import Choosing, Portion
from ..settings import Settings
from ..stretches import between
from ..views import Views
from .panes import pane_of
from .parts import Part
from .reader import History, check_budget

_BYTES_AN_ITEM, _BYTES_A_ROW = 2, 8
_COLUMNS_SHARE = 0.9  # Of the budget. Names need the rest.


def reports_on(history: History, views: Views[Settings]) -> Iterator[Report]:
    (view, question), *others = views.questions.items()
    origins = history.manifest.origins
    if not others and _is_plain(question, views.reading):
        parts = history.baskets(views)
        size = sum(_BYTES_AN_ITEM * it.zone.items + _BYTES_A_ROW * it.zone.rows for it in parts)
        if size <= _COLUMNS_SHARE * question.max_memory:
            stretch = between(*history.bounds(question)) if question.last else {}
            return iter([_report_on(parts, view, question.but(**stretch), size).read_from(origins)])
    portions = history.portions(views)
    if holding := question.holding:
        portions = (_only_holding(holding, each) for each in portions)
    return one_pass(views.questions, portions, origins)


def _only_holding(holding: Sequence[Condition], portion: Portion) -> Portion:
    """Keeps or drops each basket whole, while `where` chooses among its order lines."""

    def baskets_for(selection: Choosing) -> Transactions:
        baskets = portion.baskets_for(selection)
        for each in holding:
            baskets = baskets.take(meeting(each, baskets).nonzero()[0])
        return baskets

    return Portion(portion.baskets, baskets_for)


def _is_plain(question: Settings, reading: Settings) -> bool:
    one_stretch = question.step is ENDLESS and (not question.last or question.last.timed)
    by_rows = question.group_by or reading.id_field or question.value_field
    return one_stretch and not by_rows and question.search == "exact"


def _report_on(parts: Sequence[Part], view: str, question: Settings, size: int) -> Report:
    """`size` is what the parts take in memory, without their names."""
    vocabulary, panes, newest = Vocabulary(question.exclude, question.kept_items), [], NO_TIME
    for part in parts:
        check_budget(size + vocabulary.memory, question)
        present, baseline = _sides(part, question)
        if (chosen := present if baseline is None else present | baseline).any():
            group = part.group.keeping(question.kept_items)
            panes.append(pane_of(group, present, baseline, vocabulary))
            newest = max(newest, part.newest(chosen))
    if not panes:
        return next(one_pass({view: question}, []))
    index = ColumnIndex.of(panes, vocabulary, question.max_memory)
    index.device, position = Device(question.device), sum(each.records.total for each in panes)
    report = Report(
        view=view,
        miner=question.miner,
        group=None,
        seq=1,
        time=None if newest == NO_TIME else iso_time(newest),
        final=True,
        start=0,
        end=position,
        position=position,
        total=index.total,
        error=0.0,
        changes=find_differences(index, question) if question.gives_differences else (),
        settings=question,
        _sampled=False,
        _index=index,
    )
    return over_its_stretch(report)


def _sides(part: Part, question: Settings) -> tuple[Bools, Bools | None]:
    """Which rows are the question's own, and which its baseline's."""
    group, chosen = part.group, part.chosen & part.group.meeting(question.holding)
    if (weights := group.column("weights")) is not None:
        chosen = chosen & (weights != 0)
    within, met = chosen & part.within(*question.bounds), group.meeting(question.where)
    if isinstance(question.against, Condition):
        selection = Selection(question.where, None, question.against)
        return within & met, within & group.meeting(selection.baseline)
    if bounds := question.baseline_bounds:
        return within & met, chosen & met & part.within(*bounds)
    return within & met, None
