"""JIT warm-up: made-up work that takes a role through every kernel that its settings can reach.

A kernel is compiled at its first call, which in a live stream would hold reports up for seconds.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ...agents.exchange import Partition
from ...agents.ingest.watermarks import Watermarks
from ...gpu_kernels.arrays import Floats
from ...models.data.conditions import Condition
from ...models.data.quantities import Span
from ...models.data.ragged import offsets_of
from ...models.data.transactions import Transactions
from ...models.data.vocabulary import Vocabulary
from ...models.itemsets.query import UNLIMITED
from ...models.miner import Miner
from ...models.rules.significance import log_fisher
from ...models.shards.dealing import deal
from ...models.shards.merger import Merger
from ...models.shards.partial import Partial, Scope
from ..reading.formats.scanning import scan_json
from ..reading.formats.shapes import read_by_shape
from ..reading.lists import FEWEST_COMPILED, encode_baskets
from ..reading.settings import RecordSettings
from ..settings import Settings
from ..views import views_of
from ..writing.events import encode_events

_SLIDE = 1500  # Rows: enough for a genetic search, and three slides are worth tracking.
_WIDE = 17_000  # Rows: so many are counted by another kernel.
_LONG = 2**16  # Rows: in two slides of so many, the counts of causes are kept.
_CROWD = 8192  # A population that is bred on all cores.
_DENSE = np.linspace(0.5, 0.02, 24)  # The share of the rows that hold each item.
_COMMON = np.full(6, 0.9)  # These are searched by FP-growth.
_SPARSE = np.append(np.full(200, 0.025), 0)  # Here pairs are counted row by row.
_RARE = np.full(300, 0.03)  # These are searched in projections.
_NONE = slice(0)


class _Workload(NamedTuple):
    settings: Settings
    batches: list[Transactions]


def warm_up(settings: Settings, workloads: int | None = None) -> None:
    """The first workload has all that the reports on a few messages need."""
    if settings.role == "ingest":
        _ingest(settings)
    for view, question in views_of(settings, live=True).questions.items():
        if settings.role in ("merge", question.miner):
            for workload in islice(_workloads(question), workloads):
                (_merge if settings.role == "merge" else _mine)(view, *workload)
            if question.changes and workloads is None:  # Few changes are tested for where they are.
                log_fisher(one := np.ones(1), one, one, 2)


def _ingest(settings: Settings) -> None:
    scan_json([b'["a", "b"]'], None, bare=True)
    read_by_shape([b'{"a": "b"}'] * 4, RecordSettings(fields=("a",)))
    watermarks, source, times = Watermarks(0), Partition("", 0), np.zeros(1, np.int64)
    watermarks.ahead(source, watermarks.follow(source, times, None, 0))
    encode_baskets([["a", "b"]] * FEWEST_COMPILED)
    if settings.shards > 1:
        deal(Transactions.from_baskets([["a"]]), times, settings.shards)


def _mine(view: str, settings: Settings, batches: list[Transactions]) -> None:
    miner = Miner({view: settings})
    for batch in batches:
        for report in chain(miner.feed(batch), miner.provisional()):
            encode_events(report, settings)
            if settings.recommend:
                report.recommend([])


def _merge(view: str, settings: Settings, batches: list[Transactions]) -> None:
    """Shards send rows or lists, and each has kernels of its own."""
    rows = (vocabulary := Vocabulary()).encode(batches[-1])
    for scope in (None, Scope(1, UNLIMITED, ())):
        result = Partial(
            start=None,
            end=0,
            newest=0,
            position=0,
            fresh=True,
            total=rows.size,
            observations=rows.size,
            error=0.0,
            sampled=False,
            unit=1.0 if settings.fades else None,
            names=vocabulary.names,
            rows=rows,
            scope=scope,
        )
        report = Merger(view, settings, {}).final(None, [result])
        assert report
        encode_events(report, report.settings)


def _workloads(settings: Settings) -> Iterator[_Workload]:
    rows = partial(_rows, settings, np.random.default_rng(0))
    few = rows(_DENSE, 50, slice(1, 6))
    repeating = replace(few, offsets=2 * few.offsets, items=few.items.repeat(2))
    yield _Workload(_scaled(settings, _SLIDE, min_count=5), [repeating, few])
    habit = [_NONE] * 4 + [slice(12, 17)] * 2 + [_NONE] * 3
    drift = [rows(_DENSE, _SLIDE, together) for together in habit]
    yield _Workload(_scaled(settings, _SLIDE), drift)
    newcomer = [rows(_SPARSE, 6 * _SLIDE), rows(_SPARSE, 400, slice(-1, None))]
    yield _Workload(_scaled(settings, 2 * _SLIDE, min_count=30), newcomer)
    yield _Workload(_scaled(settings, _SLIDE, min_count=5), [rows(_COMMON, 50)])
    yield _Workload(_scaled(settings, _SLIDE, min_count=2), [rows(_RARE, 300)])
    yield _Workload(_scaled(settings, _WIDE), [rows(_DENSE, _WIDE)])
    if settings.target:
        yield _Workload(_scaled(settings, _LONG), [_numbered(rows(_DENSE[:12], 2 * _LONG + 50))])
    if settings.role == "window" and (settings.search == "genetic" or settings.population):
        crowded = _scaled(settings, _SLIDE, population=_CROWD, generations=8, min_count=5)
        yield _Workload(crowded, drift[:3])


def _rows(
    settings: Settings,
    random: np.random.Generator,
    shares: Floats,
    size: int,
    together: slice = _NONE,
) -> Transactions:
    """Independent items, but for some that come together in a fifth of the rows."""
    held = random.random((size, len(shares))) < shares
    held[:, together] = random.random((size, 1)) < 0.2
    names = ["~", *map("~{}".format, range(1, len(shares))), *settings.include]
    held = np.pad(held, ((0, 0), (0, len(settings.include))), constant_values=True)
    rows = Transactions(names, offsets_of(held.sum(axis=1)), held.nonzero()[1].astype(np.int32))
    if settings.group_by:
        return replace(rows, groups=np.zeros(size, np.int32), group_names=["group"])
    return rows


def _numbered(rows: Transactions) -> Transactions:
    """With a field that has enough numbers to be searched for ranges."""
    names = [*rows.names, *map("~n={}".format, range(20))]
    field = len(rows.names) + np.arange(len(rows), dtype=np.int32) % 20
    items = np.insert(rows.items, rows.offsets[1:], field)
    return replace(rows, names=names, offsets=rows.offsets + np.arange(len(rows) + 1), items=items)


def _scaled(settings: Settings, slide: int, **changes: object) -> Settings:
    """The user's jobs and filters, with clocks and limits that suit the made-up rows."""
    step, window = Span(slide, timed=False), Span(3 * slide, timed=False)
    clocks: dict[str, object] = {"window": window, "slide": step}
    if settings.fades:
        clocks = {"half_life": step, "every": step, "decay": None}
    clocks |= {"where": (), "from_": None, "to": None, "per": None}
    clocks |= {"target": (Condition("~"),) * bool(settings.target)}
    clocks |= {"against": None if settings.against is None else step}
    limits = {"min_support": None, "min_count": slide // 10, "max_itemsets": 10_000}
    effort = {"population": None, "generations": None, "max_memory": 2**30, "exclude": ()}
    return settings.model_copy(update=clocks | limits | effort | changes)
