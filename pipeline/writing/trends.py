"""A trend's buckets, in each of the formats."""

from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np

from ..history.trends import Bucket
from ..settings import Settings
from .columns import Columns
from .json_text import json_lines
from .outputs import write_csv
from .plain import aligned, amount, percent

BAR = 30


def write_trend(buckets: Sequence[Bucket], settings: Settings, out: BinaryIO) -> None:
    columns = dict(zip(Bucket._fields, map(np.array, zip(*buckets, strict=True)), strict=True))
    match settings.format:
        case "table":
            out.write("".join(f"{line.rstrip()}\n" for line in _lines(buckets, settings)).encode())
        case "jsonl":
            out.write(json_lines([each._asdict() for each in buckets]))
        case "csv":
            write_csv([Columns({}, columns)], out)
        case "parquet":
            import pyarrow.parquet

            pyarrow.parquet.write_table(pyarrow.table(columns), out)


def _lines(buckets: Sequence[Bucket], settings: Settings) -> Iterator[str]:
    """The bars are of the last column."""
    header, heights = ["start", "total"], [float(each.total) for each in buckets]
    rows = [[str(each.start), amount(each.total)] for each in buckets]
    for name, whole, share in ("count", "total", "support"), ("target", "count", "rate"):
        if settings.target if name == "target" else settings.item:
            header += name, share
            pairs = [(getattr(each, name), getattr(each, whole)) for each in buckets]
            heights = [part / (of or 1) for part, of in pairs]
            for row, (part, of) in zip(rows, pairs, strict=True):
                row += amount(part), percent(part / of) if of else ""
    bars = ("█" * round(BAR * each / (max(heights) or 1)) for each in heights)
    return aligned([*header, ""], [[*row, bar] for row, bar in zip(rows, bars, strict=True)])
