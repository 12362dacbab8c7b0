"""Which transactions of a period meet the target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Words
from ..causes.stretches import Stretches
from ..causes.subgroups import tidset_of
from ..causes.target import outcomes_of
from ..data.conditions import Condition
from ..data.rows import Rows, count_items, numbering
from ..itemsets.genetic import written_out
from ..question import Question
from ..store.panes import RECORDS, SubWindow
from ..store.samples import sample_of
from .lookback import rows_of


class Hits(NamedTuple):
    mask: Bools
    rows: Rows
    """Those that meet it, without the items of its own field."""
    tidset: Words
    """In whole lines, as a bitmap's slice has them."""
    own: Int32s
    """The ids of the items that spell the target."""

    @property
    def memory(self) -> int:
        arrays = self.mask, self.rows.items, self.rows.offsets, self.own
        return 800 + sum(each.nbytes for each in arrays)


def followed_target(settings: Question) -> Condition | None:
    return settings.target[0] if settings.target else None


def find_hits(panes: Sequence[SubWindow], names: Sequence[str], settings: Question) -> Hits:
    """A percentile is taken among these panes' own records."""
    records = written_out(sample_of(panes, settings.max_memory, RECORDS))
    # The target is put to the names that are held, which may be few of those known.
    counted = count_items(records, len(names))
    held = counted.counts.nonzero()[0]
    ids = counted.ids_of(held)
    records = counted.rows.renumbered(numbering(held, len(counted.counts)))
    stretches = Stretches.of([records], [names[each] for each in ids.tolist()])
    target = followed_target(settings)
    assert target is not None
    outcomes = outcomes_of(target, settings.per, stretches)

    rows = rows_of(panes, settings.max_memory).take(outcomes.hits.nonzero()[0])
    kept = ~np.isin(rows.items, own := ids[outcomes.own])
    rows = Rows(np.append(0, kept.cumsum())[rows.offsets], rows.items[kept])
    return Hits(outcomes.hits, rows, tidset_of(outcomes.hits), own)
