"""What an analysis sees of a stream: some panes, and the means to count itemsets in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, cast

from ...gpu_kernels.arrays import Int32s, Int64s
from ..data.amounts import Lines
from ..data.rows import Rows, join_rows
from ..data.vocabulary import Vocabulary
from ..itemsets.batch import NO_ITEMS, mine_batch
from ..itemsets.out_of_core import mine_out_of_core
from ..itemsets.query import Listing, Query
from ..question import DEFAULT_MEMORY
from ..store.spill import bundle_bytes
from .caches import Cache, Cached
from .device import Device
from .tracker import Tracker, rows_with

CachedT = TypeVar("CachedT", bound=Cached)

_CPU = Device("cpu")
_JOINED_SHARE = 0.25  # Of the budget: the most rows that an analysis may copy into one array.
_PROJECTED_SHARE = 1 / 16  # The most for batch mining, whose projections take seven times as much.
_SLOWER_PROJECTED = 2**27  # Bytes past which passes are faster, whatever the budget.


@dataclass(slots=True)
class Index:
    """Its answers depend on the panes alone. The cache and the device only make them faster."""

    panes: Sequence[Any]
    read: Callable[[Any], Rows]
    """Gives a pane's rows. It must keep no miner alive."""
    names: Vocabulary | list[str]
    """The miner's vocabulary, or once that has moved on, its names by id."""
    weight: int
    """Of all the rows."""
    observations: float
    """How many transactions of equal weight would tell as much."""
    unit: float | None = None
    """The weight of one transaction, where counts are given as densities."""
    incremental: bool = False
    """Whether the next index will have most of these panes, so that counts are worth keeping."""
    device: Device = _CPU
    cache: Cache = field(default_factory=dict)
    kept: int = 0
    """Bytes of the miner's other caches."""
    read_records: Callable[[Any], Rows] | None = None
    """As `read`, but with kept fields and the marked rows of a baseline."""
    earlier: Sequence[Any] = ()
    """The panes of a baseline that is the stretch just before."""
    read_lines: Callable[[Any], Lines | None] = lambda pane: None
    """Gives a pane's amounts, times the weights of their rows."""
    read_origins: Callable[[Any], Int64s] | None = None
    """Gives where a pane's records were read."""
    budget: int = DEFAULT_MEMORY
    """`max-memory`."""
    bytes: int = 0
    """What all the rows would take in memory, if they may be on disk."""

    @property
    def large(self) -> bool:
        """Whether the rows are too many for the budget to have them all read at once."""
        return self.bytes > _JOINED_SHARE * self.budget

    @property
    def room(self) -> int:
        """How many bytes of rows to read at a time."""
        return bundle_bytes(self.budget)

    @property
    def vocabulary(self) -> Vocabulary:
        if isinstance(names := self.names, list):
            vocabulary = Vocabulary()
            vocabulary.restore({each: name for each, name in enumerate(names) if name})
            self.names = vocabulary  # Only now, since another thread may be reading the report.
        assert isinstance(self.names, Vocabulary)
        return self.names

    @property
    def total(self) -> int | float:
        """The number of transactions, or their density."""
        return self.weight if self.unit is None else self.weight / self.unit

    @property
    def _in_passes(self) -> bool:
        return self.bytes > min(_PROJECTED_SHARE * self.budget, _SLOWER_PROJECTED)

    def frequent(self, query: Query, required: Int32s = NO_ITEMS, key: str = "itemsets") -> Listing:
        """The frequent itemsets that hold the required ids. Each kind of query has its key."""
        if self.incremental:
            return self.tracker(key, required).search(query)
        names = self.names if isinstance(self.names, list) else self.names.names
        if self._in_passes:
            read = partial(map, partial(rows_with, required, self.read), self.panes)
            return mine_out_of_core(read, names, query, required, self.room)
        rows = join_rows(list(map(self.read, self.panes)))
        rows = rows.holding_all(required) if len(required) else rows
        return mine_batch(rows, names, query, required)

    def tracker(self, key: str, required: Int32s = NO_ITEMS) -> Tracker[Any]:
        """Counts any itemsets, among the rows that hold the required ids."""
        tracker = self.cached(
            key, lambda: Tracker(self.read, self.vocabulary, self.device.columns, required)
        )
        tracker.set_window(self.panes, self.room, self._in_passes)
        return tracker

    def cached(self, key: str, make: Callable[[], CachedT], always: bool = False) -> CachedT:
        """What was kept under this key for an earlier index, or else a new one."""
        if not (self.incremental or always):
            return make()
        if key not in self.cache:
            self.cache[key] = make()
        return cast(CachedT, self.cache[key])

    def detach(self) -> None:
        """Share nothing that changes with the miner, which is about to move on."""
        self.names, self.device = self.vocabulary.names, _CPU
        self.cache, self.incremental = {}, False
