"""A row group as a pane of the miners' index. Its fields stay columns."""

from collections.abc import Sequence

import numpy as np

from ...gpu_kernels.arrays import Bools
from ...models.data.baselines import ALSO_BASELINE, ONLY_BASELINE
from ...models.data.conditions import KEPT
from ...models.data.marks import mined_part
from ...models.data.rows import DROPPED
from ...models.data.vocabulary import Vocabulary
from ...models.index.column_index import ColumnPane
from ...models.index.columnar import ColumnRows, FieldColumn
from .row_groups import RowGroup


def column_rows(group: RowGroup, chosen: Bools, vocabulary: Vocabulary) -> ColumnRows:
    """The vocabulary learns only the names that the chosen rows have."""
    at, fields = None if chosen.all() else np.flatnonzero(chosen), []
    for column in group.fields.values():
        codes, names = column.codes.read(), column.names()
        ids = np.full(len(names), DROPPED, np.int32)
        if at is None:
            field = FieldColumn(codes, ids, column.counts.read().astype(np.int64))
        else:
            field = FieldColumn.of(codes.take(at), ids)
        used = np.flatnonzero(field.counts)
        ids[used] = vocabulary.learn([names[code] for code in used.tolist()])
        fields += [field] * bool((ids != DROPPED).any())
    others = vocabulary.encode(group.other_items(at)) if group.others.codes.size else None
    weights = group.column("weights")
    size = group.size if at is None else len(at)
    return ColumnRows(size, fields, others, None if weights is None else weights[chosen])


def pane_of(
    group: RowGroup, present: Bools, baseline: Bools | None, vocabulary: Vocabulary
) -> ColumnPane:
    """As in a miner's pane, the rows of a baseline are marked, and only the records have them."""
    chosen = present if baseline is None else present | baseline
    rows = records = column_rows(group, chosen, vocabulary)
    if vocabulary.has_kept:
        rows = _without_kept(rows, vocabulary.names)
    if baseline is not None and baseline.any():
        own, marks = present[chosen], baseline[chosen]
        ids = np.append(np.int32(DROPPED), vocabulary.learn([ALSO_BASELINE, ONLY_BASELINE]))
        column = FieldColumn.of(marks.astype(np.uint8) + ~own, ids)
        records = records._replace(fields=[*records.fields, column])
        rows = rows if own.all() else rows.take(np.flatnonzero(own))
    return ColumnPane(rows, records, lambda: group.numbers["origins"].read()[chosen])


def _without_kept(rows: ColumnRows, names: Sequence[str]) -> ColumnRows:
    fields = [each for each in rows.fields if not names[each.ids.max()].startswith(KEPT)]
    return rows._replace(fields=fields, others=rows.others and mined_part(rows.others, names))
