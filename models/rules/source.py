"""One group's share of the work on rules: what has to be done while its rows are at hand."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...gpu_kernels.arrays import Bools
from ..causes.search import find_causes
from ..causes.target import TargetRows
from ..data.rows import Rows, join_rows
from ..data.vocabulary import Vocabulary
from ..index.tracker import Tracker
from ..itemsets.batch import mine_batch
from ..itemsets.query import UNLIMITED, Listing, Query
from ..settings import Kind, MiningSettings
from .evidence import Evidence, WholeList

_LONGEST_ALL = 2**16  # A longer list of all itemsets is slower to read than the closed to find.


class Sample(NamedTuple):
    """The transactions behind a report."""

    pieces: Sequence[Any]
    read: Callable[[Any], Rows]
    """Must keep no miner alive."""
    query: Query
    observations: float
    """How many transactions of equal weight would tell as much."""
    tracked: Hashable | None = None
    """Set if the next sample will have most of these pieces. It changes whenever `read` does."""


class RuleSource:
    """Its trackers are only a cache."""

    __slots__ = ("_closed", "_settings", "_target", "_tracked", "_vocabulary")

    def __init__(self, settings: MiningSettings, vocabulary: Vocabulary) -> None:
        self._settings = settings
        self._vocabulary = vocabulary
        self._tracked: Hashable | None = None
        self._closed: Tracker[Any] | None = None
        self._target: TargetRows | None = None

    @property
    def memory(self) -> int:
        return sum(each.memory for each in (self._closed, self._target) if each)

    def drop_cache(self) -> None:
        self._closed = self._target = None

    def mark_used(self, used: Bools) -> None:
        for each in self._closed, self._target:
            if each:
                each.mark_used(used)

    def evidence(self, sample: Sample, listed: WholeList) -> Evidence:
        """`listed` is the report's own list, which serves if nothing was left out of it."""
        settings, vocabulary, causes = self._settings, self._vocabulary, None
        if sample.tracked != self._tracked:
            self.drop_cache()
            self._tracked = sample.tracked
        if settings.target:
            rows = self._target or TargetRows(settings.target, sample.read, vocabulary)
            self._target = None if sample.tracked is None else rows
            rows.set_window(sample.pieces)
            scale = sample.observations / (listed.itemsets.total or 1)
            causes = find_causes(rows, settings, sample.query.unit, scale)

        whole: WholeList | Callable[[], WholeList]
        if is_whole(settings) and (settings.kind != "all" or len(listed.itemsets) < _LONGEST_ALL):
            whole = listed
        elif settings.rules and not settings.target and sample.tracked is not None:
            self._closed = self._closed or Tracker(sample.read, vocabulary)
            self._closed.set_window(sample.pieces)
            listing = self._closed.search(_whole_query(sample.query))
            whole = _whole_list(listing, settings, sample.query, listed.itemsets.total)
        else:
            whole = partial(_search, sample, vocabulary.names, settings, listed.itemsets.total)
        return Evidence(settings, whole, sample.observations, causes)


def is_whole(settings: MiningSettings) -> bool:
    """Whether a report's list gives the count of every frequent itemset up to `max-size`."""
    filtered = settings.top or settings.include or (settings.min_size or 1) > 1
    if filtered or settings.search == "genetic":
        return False
    return settings.kind == "all" or (settings.kind == "closed" and not settings.max_size)


def _whole_query(query: Query) -> Query:
    """The short closed itemsets leave out the short itemsets whose closure is long."""
    kind: Kind = "closed" if query.max_size == UNLIMITED else "all"
    return query._replace(kind=kind, min_size=1, top=None)


def _search(
    sample: Sample, names: list[str], settings: MiningSettings, total: int | float
) -> WholeList:
    rows = join_rows(list(map(sample.read, sample.pieces)))
    listing = mine_batch(rows, names, _whole_query(sample.query))
    return _whole_list(listing, settings, sample.query, total)


def _whole_list(
    listing: Listing, settings: MiningSettings, query: Query, total: int | float
) -> WholeList:
    raised_to = listing.threshold / (query.unit or 1) if listing.threshold > query.threshold else 0
    itemsets = listing.itemsets(total)
    return WholeList(itemsets, settings.share_in_force(total, raised_to), not raised_to)
