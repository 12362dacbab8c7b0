"""Reports as one Parquet file."""

from collections.abc import Collection, Iterable
from contextlib import ExitStack
from typing import Any, BinaryIO

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from ...models.question import Question
from ...models.tables import arrow_table
from .columns import Columns

ROWS_IN_A_GROUP = 2**17


def write_parquet(reports: Iterable[Columns], views: Collection[Question], out: BinaryIO) -> None:
    """Small reports share a row group."""
    types = _types(views)
    with ExitStack() as stack:
        writer, batches, rows = None, [], 0
        for report in reports:
            batches.append(_batch(report, types))
            writer = writer or stack.enter_context(ParquetWriter(out, batches[0].schema))
            if (rows := rows + len(batches[-1]) + 1) >= ROWS_IN_A_GROUP:
                writer.write_table(pa.Table.from_batches(batches))
                batches, rows = [], 0
        if writer and batches:
            writer.write_table(pa.Table.from_batches(batches))


def _types(views: Collection[Question]) -> dict[str, Any]:
    """The types that one report's values do not settle for all."""
    timed = any(each.needs_times for each in views)
    place = pa.string() if timed else pa.int64()
    count = pa.float64() if any(each.fades for each in views) else pa.int64()
    return {
        **dict.fromkeys(
            ("group", "item", "suggestion", "change", "measure", "incident"), pa.string()
        ),
        **dict.fromkeys(("start", "end", "since"), place),
        **dict.fromkeys(("total", "count"), count),
        **dict.fromkeys(("support", "baseline"), pa.float64()),
        "excess": pa.int64(),
    }


def _batch(report: Columns, types: dict[str, Any]) -> Any:
    varying = arrow_table(report.varying)
    arrays, rows = {name: varying[name].combine_chunks() for name in report.varying}, len(varying)
    arrays = {name: pa.repeat(value, rows) for name, value in report.shared.items()} | arrays
    return pa.record_batch(
        {name: each.cast(types.get(name, each.type)) for name, each in arrays.items()}
    )
