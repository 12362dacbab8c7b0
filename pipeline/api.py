"""The miners for Python. Keyword arguments are the settings, under their usual names."""

import io
import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from threading import RLock
from typing import Any, BinaryIO, ClassVar, Self

import numpy as np

from ..gpu_kernels.arrays import Int64s
from ..models.data.origins import Origins
from ..models.data.rare import without_rare
from ..models.data.transactions import Transactions, item_text
from ..models.errors import InputError, SettingsError
from ..models.miner import Miner, SessionLimits, settled
from ..models.question import MinerName, Question
from ..models.report import Report
from ..models.snapshot import restore
from ..models.store.journal import Part
from . import saving
from .buffering import BasketBuffer
from .one_pass import one_pass, origins_for
from .reading.assembly import Assembly, Portion
from .reading.files.reader import read_files
from .reading.lists import BasketEncoder, EncodeBaskets, encode_baskets
from .reading.objects.reader import is_frame, read_object, with_groups, with_times
from .reading.records import Records
from .reading.settings import ReadingSettings
from .reading.sorting.order_lines import join_lines
from .settings import MiningSettings, as_written, check, with_field_names
from .unused import refuse_unused_keywords
from .views import Views, views_of

log = logging.getLogger(__name__)

_WINDOW_SETTINGS, _FADING_SETTINGS = ("window", "slide"), ("half_life", "decay", "every")
_MOST_NAMES, _BUDGET_PER_NAME = 2**16, 2**13  # That are remembered, in a fiftieth of max-memory.
_PLAIN = {str, int, float, bool, type(None)}


@dataclass
class _Positions:
    """Numbers the baskets or the records that Python gives, from 0 and from call to call."""

    given: int = 0
    reached: int = 0

    def __call__(self, places: Int64s) -> Int64s:
        self.reached = self.given + int(places.max(initial=-1)) + 1
        return self.given + places


class _StreamMiner:
    """Any thread may call any method, and they take turns."""

    _NAME: ClassVar[MinerName]

    def _start(
        self,
        settings: MiningSettings,
        views: Views[MiningSettings],
        parts: Mapping[str, Part] | None = None,
    ) -> None:
        self.settings, gap = settings, settings.session_gap
        self._reading = views.reading
        sessions = SessionLimits(gap, settings.max_basket) if gap else None
        questions = views.questions
        self._miner = restore(questions, sessions, parts) if parts else Miner(questions, sessions)
        names = min(settings.max_memory // _BUDGET_PER_NAME, _MOST_NAMES)
        # Conditions and baselines go through all of a batch's names.
        self._encode = BasketEncoder(0 if views.conditions or settings.against else names).encode
        self._snapshots = saving.WholeSnapshots()
        # Two locks, so that a report need not wait for a slow source of baskets.
        self._updating, self._mining = RLock(), RLock()
        # A stream's first records may lack a field that only its failures have.
        self._assembly = Assembly(views.reading, views.conditions, optional=settings.target)
        self._buffer = BasketBuffer(self._miner, views.reading, self._encode, self._assembly.hints)
        self._grouped = False
        self._positions = _Positions() if settings.examples else None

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
        with self._updating:
            with self._mining:
                if self._buffer.take(baskets, times, groups):
                    return []
                self._buffer.flush()
            transactions = read_data(
                baskets, times, self._reading, self._assembly, self._positions, self._encode
            )
            with self._mining:
                reports = self._feed(transactions, groups)
                self._buffer.expect_more_like(baskets, times, groups)
                return reports

    def report(self, group: object = None) -> Report:
        """The answer as of now, for the whole stream or for one group."""
        with self._mining:
            if group is None and self._grouped:
                raise SettingsError("the stream has groups, so name one: report(group)")
            self._buffer.flush()
            return self._miner.report(None if group is None else item_text(group))

    def finish(self) -> list[Report]:
        """The reports that the end of the input completes, as at the end of a file."""
        with self._updating, self._mining:
            self._buffer.flush()
            return settled(self._miner.finish())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings and the state to one file, which is replaced in one step."""
        saving.write_atomically(Path(path), self._write)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A miner that goes on exactly as the saved one would."""
        miner = cls.__new__(cls)
        with Path(path).open("rb") as file:
            miner._read(file, os.fspath(path))
        return miner

    @property
    def set_aside(self) -> int:
        """How many records were past a limit, or lacked a field that was needed."""
        with self._mining:
            read = sum(list(self._assembly.set_aside.counts.values()))  # An update may be reading.
            return read + self._miner.oversize + self._miner.too_early

    @property
    def too_late(self) -> int:
        """How many transactions came when every window that covers them had closed."""
        with self._mining:
            return self._miner.too_late

    def __getstate__(self) -> bytes:
        self._write(file := io.BytesIO())
        return file.getvalue()

    def __setstate__(self, data: bytes) -> None:
        self._read(io.BytesIO(data), "the state")

    def _write(self, file: BinaryIO) -> None:
        given = {
            name: as_written(vars(self.settings)[name]) for name in self.settings.model_fields_set
        }
        check(MiningSettings, given, {})  # A time zone without a name could not be loaded.
        with self._updating, self._mining:
            self._buffer.flush()
            parts, assembly = self._snapshots.take(self._miner), self._assembly
            counts, seen = dict(assembly.set_aside.counts), sorted(assembly.fields_seen)
            read = self._positions.given if self._positions else 0
            saved = saving.Saved(json.dumps(given), self._grouped, counts, seen, given=read)
            saving.write(file, saved, parts)

    def _read(self, file: BinaryIO, name: str) -> None:
        saved, parts = saving.read(file, name)
        settings = check(MiningSettings, json.loads(saved.settings), {})
        if settings.miner != self._NAME:
            raise InputError(f"{name} is of a {settings.miner.title()}Miner, so load it with that")
        self._start(settings, views_of(settings), parts)
        self._grouped = saved.grouped
        self._positions = self._positions and _Positions(saved.given)
        self._assembly.resume(saved.fields_seen, saved.set_aside)

    def _feed(self, transactions: Transactions, groups: Iterable[Any] | None) -> list[Report]:
        if groups is not None:
            transactions = with_groups(transactions, groups)
        if self.settings.group_by and transactions.groups is None and len(transactions):
            raise InputError("group_by names a field, which these baskets lack: give groups")
        if transactions.ids is not None and self._miner.sessions is None:
            transactions = join_lines(self._miner.selection(transactions))
        self._grouped |= transactions.groups is not None
        self._assembly.under_way |= len(transactions) > 0
        late_before, transactions = self.too_late, self._assembly.within_limits(transactions)
        if self._positions:
            self._positions.given = max(self._positions.given, self._positions.reached)
        try:
            return settled(self._miner.feed(transactions))
        finally:
            self._assembly.set_aside.log()
            if late := self.too_late - late_before:
                log.warning("%d transactions came too late for any window", late)


class WindowMiner(_StreamMiner):
    """The exact frequent itemsets of a sliding window. With no window, of all the stream so far.

    >>> miner = WindowMiner(window=4, slide=2, min_count=2)
    >>> reports = miner.update([["tea", "milk"], ["tea"], ["tea", "milk"], ["jam"]])
    >>> [(each.items, each.count) for each in reports[-1].itemsets]
    [(('tea',), 3), (('milk', 'tea'), 2)]
    """

    _NAME = "window"

    def __init__(self, **settings: Any) -> None:
        if settings.get("last") is not None:
            if settings.get("window") is not None:
                raise SettingsError("on a stream, last is the window: give one of window and last")
            settings["window"] = settings.pop("last")
        self._start(*_check(settings, "WindowMiner", _FADING_SETTINGS))


class FadingMiner(_StreamMiner):
    """The frequent itemsets of a stream whose past fades. Supports are within `report.error`.

    >>> miner = FadingMiner(half_life=1, min_support=0.5)
    >>> _ = miner.update([["tea"], ["tea"], ["jam"]])
    >>> [(each.items, round(each.support, 2)) for each in miner.report().itemsets]
    [(('jam',), 0.57)]
    """

    _NAME = "fading"

    def __init__(self, **settings: Any) -> None:
        checked, views = _check(settings, "FadingMiner", (*_WINDOW_SETTINGS, "last"))
        if not checked.fades:
            raise SettingsError("the fading miner needs half-life or decay")
        self._start(checked, views)


def mine(
    baskets: Iterable[Any] | Transactions | os.PathLike[str],
    times: Iterable[Any] | None = None,
    **settings: Any,
) -> Report:
    """One report for everything: whatever `WindowMiner.update` takes, or the `Path` of a file.

    >>> report = mine([["tea", "milk"], ["tea"], ["tea", "milk"]], min_count=2)
    >>> [(each.items, each.count) for each in report.itemsets]
    [(('tea',), 3), (('milk', 'tea'), 2)]
    """
    checked, views = _check(settings, "mine", (*_WINDOW_SETTINGS, *_FADING_SETTINGS, "group_by"))
    assembly, origins = Assembly(views.reading, views.conditions), None
    if isinstance(baskets, os.PathLike):
        if times is not None:
            raise SettingsError("a file has its times in a field: give time_field")
        origins = origins_for(views.questions)
        portions = read_files([os.fspath(baskets)], views.reading, views.conditions, origins)
    else:
        positions = _Positions() if checked.examples else None
        rows = replace(read_data(baskets, times, views.reading, assembly, positions), groups=None)
        portions = assembly.stream(iter([rows]))
        if not (views.conditions or checked.needs_times or checked.last):
            (whole,) = [each.baskets for each in portions] or [rows[:0]]
            assembly.set_aside.log()
            return _report_on_common(views.questions, whole, isinstance(baskets, Transactions))
    report = _report_on(views.questions, portions, origins)
    assembly.set_aside.log()
    return report


def _report_on(
    questions: Mapping[str, Question], portions: Iterable[Portion], origins: Origins | None = None
) -> Report:
    (report,) = settled(one_pass(questions, portions, origins))
    return report


def _report_on_common(questions: Mapping[str, Question], whole: Transactions, lent: bool) -> Report:
    """The rare items wait until a recommendation is asked for."""
    common = without_rare(whole, *questions.values())
    report = _report_on(questions, [Portion.of(common)])
    if common is whole:
        return report
    if lent:  # The caller may fill its arrays again.
        whole = replace(whole, offsets=whole.offsets.copy(), items=whole.items.copy())
    return replace(report, _with_rare=partial(_report_on, questions, [Portion.of(whole)]))


def _check(
    values: dict[str, Any], user: str, unfit: tuple[str, ...]
) -> tuple[MiningSettings, Views[MiningSettings]]:
    """Checking takes as long as mining a few baskets, so plain settings are remembered."""
    plain = _PLAIN.issuperset(map(type, values.values()))
    return (_checked if plain else _checked.__wrapped__)(user, unfit, **values)


@lru_cache(maxsize=16, typed=True)
def _checked(
    user: str, unfit: tuple[str, ...], /, **values: Any
) -> tuple[MiningSettings, Views[MiningSettings]]:
    values = with_field_names(values)
    for name in unfit:
        if values.get(name) is not None:
            fit = "FadingMiner" if name in _FADING_SETTINGS else "WindowMiner"
            raise SettingsError(f"{name} is not a setting of {user}: use {fit}")
    # True and 7.0 must name the same items here as in the data.
    for name in "target", "include":
        if (given := values.pop(name, None)) is not None:
            several = isinstance(given, list | tuple | set | frozenset)
            values[name] = list(map(item_text, given if several else [given]))
    settings = check(MiningSettings, values, {"from_": "from"})
    refuse_unused_keywords(settings)
    return settings, views_of(settings)


def read_data(
    data: Any,
    times: Iterable[Any] | None,
    settings: ReadingSettings,
    assembly: Assembly,
    positions: _Positions | None = None,
    encode: EncodeBaskets = encode_baskets,
) -> Transactions:
    """Everything is read before anything is mined."""
    found: Transactions | Iterator[Records]
    if is_frame(data):
        from .reading.objects.frames import read_frame

        found, settings = read_frame(data, settings)
    else:
        found = read_object(data, settings, encode)
    if isinstance(found, Transactions):
        assembly.fields.watch(rows := found)
        if positions and rows.origins is None:
            rows = replace(rows, origins=positions(np.arange(len(rows))))
    else:
        assembly.locate = positions
        batches = list(assembly.rows(found, settings)) or [Transactions.from_baskets([])]
        assembly.fields.finish()
        rows = batches[0] if len(batches) == 1 else Transactions.concatenate(batches)
    if times is not None:
        return with_times(rows, times, settings)
    if rows.times is None and len(rows):
        for name in filter(vars(settings).get, ("time_zone", "time_format", "sort")):
            raise InputError(f"{name} needs each transaction's time: give time_field, or times")
    return rows
