"""An index of panes that are stored by column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from ...gpu_kernels.arrays import Int32s, Int64s
from ..data.vocabulary import Vocabulary
from ..itemsets.batch import NO_ITEMS
from ..itemsets.out_of_core import mine_out_of_core
from ..itemsets.query import Listing, Query
from .columnar import ColumnRows, horizontal
from .index import Index
from .streamed import bytes_of

_JOINED = 2**20  # Bytes of rows that are sooner mined as rows.


@dataclass(eq=False)
class ColumnPane:
    rows: ColumnRows
    records: ColumnRows
    """With kept fields, and the marked rows of a baseline."""
    origins: Callable[[], Int64s]


class ColumnIndex(Index):
    """Itemsets and causes are counted from the columns. Any other analysis gets rows."""

    @classmethod
    def of(cls, panes: Sequence[ColumnPane], vocabulary: Vocabulary, budget: int) -> Self:
        total = sum(each.rows.total for each in panes)
        return cls(
            panes,
            lambda pane: horizontal(pane.rows),
            vocabulary,
            weight=total,
            observations=total,
            read_records=lambda pane: horizontal(pane.records),
            read_origins=lambda pane: pane.origins(),
            budget=budget,
            bytes=sum(bytes_of(each.records) for each in panes),
        )

    def frequent(self, query: Query, required: Int32s = NO_ITEMS, key: str = "itemsets") -> Listing:
        if len(required) or self.bytes <= _JOINED or not self.panes[0].rows.fields:
            return super().frequent(query, required, key)
        parts = [each.rows for each in self.panes]
        if not query.top_k:  # A short list takes less time than the sorting.
            parts = [each.clustered() for each in parts]
        return mine_out_of_core(lambda: parts, self.vocabulary.names, query, required, _JOINED)
