"""A report as rows, for CSV and Parquet."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...models.report import Report
from ...models.settings import MiningSettings


class Columns(NamedTuple):
    shared: dict[str, Any]
    """What is the same in every row of a report."""
    varying: dict[str, Any]
    """Arrays of numbers, and lists that have each row's item names."""


def columns_of(report: Report, settings: MiningSettings) -> Columns:
    shared = {
        "miner": report.miner,
        "group": report.group,
        "seq": report.seq,
        "final": report.final,
        "start": report.start,
        "end": report.end,
        "total": report.total,
        "complete": report.complete,
        "error": report.error,
    }
    itemsets = report.itemsets
    names = list(map(itemsets.names.__getitem__, itemsets.items.tolist()))
    varying = {
        "items": [names[start:end] for start, end in pairwise(itemsets.offsets.tolist())],
        "size": np.diff(itemsets.offsets),
        "count": itemsets.counts,
        "support": itemsets.supports,
    }
    return Columns(shared, varying)
