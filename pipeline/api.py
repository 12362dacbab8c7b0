"""The miners for Python. Keyword arguments are the settings, under their usual names."""

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..models.data.rare import without_rare
from ..models.data.transactions import Transactions, item_text
from ..models.errors import InputError, SettingsError
from ..models.miner import Miner, SessionLimits, settled
from ..models.question import MinerName
from ..models.report import Report
from .reading.assembly import Assembly, join_lines
from .reading.files import read_files
from .reading.objects import is_frame, read_object, with_groups, with_times
from .reading.records import Records
from .reading.settings import ReadingSettings
from .settings import MiningSettings, check, field_name
from .views import views_of

log = logging.getLogger(__name__)

_WINDOW_SETTINGS, _FADING_SETTINGS = ("window", "slide"), ("half_life", "decay", "every")


class _StreamMiner:
    def __init__(self, name: MinerName, settings: MiningSettings) -> None:
        self.settings, gap = settings, settings.session_gap
        if name == "fading" and not settings.fades:
            raise SettingsError("the fading miner needs half-life or decay")
        views = views_of(settings)
        self._reading = views.reading
        self._miner = Miner(
            views.questions, SessionLimits(gap, settings.max_basket) if gap else None
        )
        self._assembly = Assembly(views.reading, views.conditions)
        self._grouped = False

    def update(
        self,
        baskets: Iterable[Any] | Transactions,
        times: Iterable[Any] | None = None,
        groups: Iterable[Any] | None = None,
    ) -> list[Report]:
        """Take baskets, and give the reports that they complete. Bad input changes nothing.

        `baskets` may also be records, a data frame, a sparse matrix or `Transactions`. `times` and
        `groups` have a value for each basket. A `MemoryBudgetError` has the `reports` so far, the
        number of baskets `taken`, and the `rest` of them.
        """
        transactions = _read(baskets, self._reading, self._assembly)
        if times is not None:
            transactions = with_times(transactions, times, self.settings.time_format)
        if groups is not None:
            transactions = with_groups(transactions, groups)
        if self.settings.group_by and transactions.groups is None and len(transactions):
            raise InputError("group_by names a field, which these baskets lack: give groups")
        if transactions.ids is not None and self._miner.sessions is None:
            transactions = join_lines(self._miner.selection(transactions))
        self._grouped |= transactions.groups is not None
        late_before = self.too_late
        try:
            return settled(self._miner.feed(self._assembly.within_limits(transactions)))
        finally:
            self._assembly.set_aside.log()
            if late := self.too_late - late_before:
                log.warning("%d transactions came too late for any window", late)

    def report(self, group: object = None) -> Report:
        """The answer as of now, for the whole stream or for one group."""
        if group is None and self._grouped:
            raise SettingsError("the stream has groups, so name one: report(group)")
        return self._miner.report(None if group is None else item_text(group))

    @property
    def set_aside(self) -> int:
        """How many records were past a limit, or lacked a field that was needed."""
        return (
            self._assembly.set_aside.counts.total() + self._miner.oversize + self._miner.too_early
        )

    @property
    def too_late(self) -> int:
        """How many transactions came when every window that covers them had closed."""
        return self._miner.too_late


class WindowMiner(_StreamMiner):
    """The exact frequent itemsets of a sliding window. With no window, of all the stream so far.

    >>> miner = WindowMiner(window=4, slide=2, min_count=2)
    >>> reports = miner.update([["tea", "milk"], ["tea"], ["tea", "milk"], ["jam"]])
    >>> [(each.items, each.count) for each in reports[-1].itemsets]
    [(('tea',), 3), (('milk', 'tea'), 2)]
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__("window", _check(settings, "WindowMiner", _FADING_SETTINGS))


class FadingMiner(_StreamMiner):
    """The frequent itemsets of a stream whose past fades. Supports are within `report.error`.

    >>> miner = FadingMiner(half_life=1, min_support=0.5)
    >>> _ = miner.update([["tea"], ["tea"], ["jam"]])
    >>> [(each.items, round(each.support, 2)) for each in miner.report().itemsets]
    [(('jam',), 0.57)]
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__("fading", _check(settings, "FadingMiner", _WINDOW_SETTINGS))


def mine(baskets: Iterable[Any] | Transactions | os.PathLike[str], **settings: Any) -> Report:
    """One report for everything: whatever `WindowMiner.update` takes, or the `Path` of a file.

    >>> report = mine([["tea", "milk"], ["tea"], ["tea", "milk"]], min_count=2)
    >>> [(each.items, each.count) for each in report.itemsets]
    [(('tea',), 3), (('milk', 'tea'), 2)]
    """
    checked = _check(settings, "mine", (*_WINDOW_SETTINGS, *_FADING_SETTINGS, "group_by"))
    views = views_of(checked)
    miner, assembly = Miner(views.questions), Assembly(views.reading, views.conditions)
    if isinstance(baskets, os.PathLike):
        batches = read_files([os.fspath(baskets)], views.reading, views.conditions)
    else:
        parts = list(assembly.stream(iter([_read(baskets, views.reading, assembly)])))
        batches = iter(
            [without_rare(parts[0], checked)] if len(parts) == 1 and not views.conditions else parts
        )
    for batch in batches:
        settled(miner.feed(batch if batch.groups is None else replace(batch, groups=None)))
    assembly.set_aside.log()
    return miner.report()


def _check(values: dict[str, Any], user: str, unfit: Iterable[str]) -> MiningSettings:
    for name in unfit:
        if values.get(name) is not None:
            fit = "FadingMiner" if name in _FADING_SETTINGS else "WindowMiner"
            raise SettingsError(f"{name} is not a setting of {user}: use {fit}")
    # True and 7.0 must name the same items here as in the data.
    if values.get("target") is not None:
        values["target"] = item_text(values["target"])
    if isinstance(values.get("include"), list | tuple | set | frozenset):
        values["include"] = list(map(item_text, values["include"]))
    elif values.get("include") is not None:
        values["include"] = [item_text(values["include"])]
    if values.get("slide") is not None and values.get("window") is None:
        raise SettingsError("slide needs a window")
    return check(MiningSettings, {field_name(key): each for key, each in values.items()}, {})


def _read(data: Any, settings: ReadingSettings, assembly: Assembly) -> Transactions:
    """Everything is read before anything is mined."""
    found: Transactions | Iterator[Records]
    if is_frame(data):
        from .reading.frames import read_frame

        found, settings = read_frame(data, settings)
    else:
        found = read_object(data, settings)
    if isinstance(found, Transactions):
        assembly.fields.watch(found)
        return found
    batches = list(assembly.rows(found, settings))
    assembly.fields.finish()
    if len(batches) == 1:
        return batches[0]
    return Transactions.concatenate(batches) if batches else Transactions.from_baskets([])
