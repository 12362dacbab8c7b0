"""What a shard tells the merge of one group's window: its frequent itemsets, or else its rows.

A shard is a random sample of the window. So an itemset that is frequent in the whole has nearly
its share of the threshold in every shard, and a list down to a few standard deviations below that
share holds it. That is the lowered threshold of Toivonen's Sampling, with every row in one sample.
"""

import math
from collections.abc import Sequence
from datetime import datetime

import numpy as np
from msgspec import Struct

from ...gpu_kernels.arrays import Bools, Int64s
from ..data.quantities import NO_TIME
from ..data.rows import Rows, item_counts, join_rows, numbering
from ..index.index import Index
from ..itemsets.analysis import query_of, required_of
from ..itemsets.batch import NO_ITEMS
from ..itemsets.list_budget import ListBudget
from ..itemsets.query import UNLIMITED, Query
from ..report import Report
from .question import ShardQuestion

DEVIATIONS = 5
FEW_ROWS = 2**13
"""Up to so many, it is quicker to send the rows than to list their itemsets."""
MOST_ITEMS = 2**22
"""In the rows that a shard sends."""
_SKEW = 4  # Rows. The normal distribution has too thin a tail where few rows lack an itemset.
_LONGER, _SPARE = 4, 10_000  # A shard's list against the merged one's budget.


class Scope(Struct, array_like=True):
    """A list gives the count of any itemset within these limits that reaches its threshold."""

    threshold: int
    max_size: int
    required: Sequence[str]


class Partial(Struct, array_like=True):
    """Times are in milliseconds since the Unix epoch."""

    start: str | None
    end: int
    newest: int
    position: int
    fresh: bool
    """Whether it has transactions that no earlier final report has covered."""
    total: int | float
    observations: float
    error: float
    sampled: bool
    unit: float | None
    """The weight of one transaction, if the total is a density."""
    names: list[str]
    rows: Rows
    """Transactions. With a scope they are itemsets, by falling count, weighted by their counts."""
    scope: Scope | None


class _Heaviest:
    """The largest weight in each pane, so that a slide reads only those that enter."""

    memory = 0

    def __init__(self) -> None:
        self._by_pane: dict[object, int] = {}

    def mark_used(self, used: Bools) -> None:
        """It has no ids."""

    def among(self, index: Index) -> int:
        known, read = self._by_pane, index.read
        self._by_pane = {
            it: known.get(it) or int(weights_of(read(it)).max(initial=1)) for it in index.panes
        }
        return max(self._by_pane.values(), default=1)


def weights_of(rows: Rows) -> Int64s:
    return np.ones(rows.size, np.int64) if rows.weights is None else rows.weights


def partial_of(report: Report, fresh: bool) -> Partial:
    """Of a shard's report on a time clock, before its miner moves on."""
    index, settings = report._index, report.settings
    assert isinstance(settings, ShardQuestion)
    names, rows, scope = _summary(index, settings)
    used = np.flatnonzero(item_counts(rows, len(names)))
    return Partial(
        None if report.start is None else str(report.start),
        end_of(report),
        settings.epoch_ms(datetime.fromisoformat(report.time)) if report.time else NO_TIME,
        report.position,
        fresh,
        report.total,
        index.observations,
        report.error,
        report._sampled,
        index.unit,
        list(map(names.__getitem__, used.tolist())),
        rows.renumbered(numbering(used, len(names))),
        scope,
    )


def end_of(report: Report) -> int:
    return report.settings.epoch_ms(datetime.fromisoformat(str(report.end)))


def _summary(index: Index, settings: ShardQuestion) -> tuple[Sequence[str], Rows, Scope | None]:
    """Rows serve where the list would be far longer than the whole's, or passes its budget."""
    names, few = index.vocabulary.names, index.observations <= FEW_ROWS
    if few and (rows := _rows(index)) is not None:
        return names, rows, None
    share, lowered = _thresholds(index, settings)
    if 2 * lowered < share and (rows := _rows(index)) is not None:
        return names, rows, None
    query = _query(index, settings)._replace(threshold=math.ceil(max(lowered, share / 4, 1)))
    required = () if settings.whole.rules else settings.include
    listing = index.frequent(query, required_of(index, settings) if required else NO_ITEMS, "shard")
    if listing.threshold > query.threshold and (rows := _rows(index)) is not None:
        return names, rows, None
    rows = listing.itemsets(index.weight).rows()._replace(weights=listing.counts.astype(np.int64))
    return listing.names, rows, Scope(listing.threshold, query.max_size, required)


def _rows(index: Index) -> Rows | None:
    parts, items = [], 0
    for pane in index.panes:
        parts.append(index.read(pane))
        if (items := items + len(parts[-1].items) + parts[-1].size) > MOST_ITEMS:
            return None
    return join_rows(parts)


def _query(index: Index, settings: ShardQuestion) -> Query:
    """Closed itemsets give every count. Where size is limited, one item more tells the kind."""
    query, budget = query_of(index, settings), ListBudget.at_most(settings)
    budget = budget._replace(entries=_LONGER * settings.max_itemsets + _SPARE)
    query = query._replace(budget=budget, min_size=1, top=None, unit=None)
    if query.max_size == UNLIMITED:
        return query._replace(kind="closed")
    return query._replace(kind="all", max_size=query.max_size + (settings.kind != "all"))


def _thresholds(index: Index, settings: ShardQuestion) -> tuple[float, float]:
    """The shard's share of the threshold, and the least that a frequent itemset has in it."""
    whole, weight, unit = settings.whole, max(index.weight, 1), index.unit or 1
    heaviest = weight / max(index.observations, 1)
    if settings.weighted:
        heaviest = max(heaviest, index.cached("heaviest", _Heaviest).among(index))

    def lowered(count: float, support: float) -> float:
        variance = max(count * heaviest * (1 - support), 0)
        return count - DEVIATIONS * math.sqrt(variance) - _SKEW * heaviest

    by_share = float(whole.least_share) * weight
    by_count = min(whole.least_count * unit / settings.shards, 2 * weight)
    pairs = [(by_share, lowered(by_share, by_share / weight)), (by_count, lowered(by_count, 0))]
    if (query := query_of(index, settings)).top_k and not whole.rules:
        top = index.frequent(query._replace(unit=None), required_of(index, settings)).counts
        if len(top) == query.top_k:  # The last of the shard's own may be above the whole's.
            last = lowered(float(top[-1]), top[-1] / weight)
            pairs.append((last, lowered(last, last / weight)))
    shares, lows = zip(*pairs, strict=True)
    return max(shares), max(lows)
