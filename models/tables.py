"""A list's columns as an Arrow table, a polars frame, or HTML for a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from html import escape
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from .data.origins import examples_text

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

ROWS_IN_HTML = 20

ByName = Mapping[str, Any]
"""Arrays of numbers or of names, and lists that have each row's item names."""


class Tabular(ABC):
    """A list that gives its `columns` as a data frame too."""

    __slots__ = ()

    @abstractmethod
    def columns(self) -> dict[str, Any]: ...

    def to_pandas(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.columns())

    def to_arrow(self) -> "pyarrow.Table":
        return arrow_table(self.columns())

    def to_polars(self) -> "polars.DataFrame":
        return polars_frame(self.columns())


def arrow_table(columns: ByName) -> "pyarrow.Table":
    import pyarrow

    text, number = pyarrow.string(), pyarrow.int64()
    place = {"file": text, "line": number, "topic": text, "partition": number, "offset": number}

    def type_of(name: str, values: Any) -> Any:
        if name != "examples":
            return pyarrow.list_(text) if isinstance(values, list) else None
        positions = isinstance(next(chain.from_iterable(values), None), int)
        return pyarrow.list_(number if positions else pyarrow.struct(place))

    return pyarrow.table(
        {name: pyarrow.array(it, type_of(name, it)) for name, it in columns.items()}
    )


def polars_frame(columns: ByName) -> "polars.DataFrame":
    import polars

    return polars.DataFrame(arrow_table(columns))


def html_table(caption: str, head: ByName, rows: int, complete: bool) -> str:
    """`head` has the first of so many rows. The classes keep MathJax off a `$` in an item."""
    lines = ["".join(f"<th>{escape(name)}</th>" for name in head)]
    for row in zip(*head.values(), strict=True):
        lines.append("".join(f"<td>{escape(_cell(value))}</td>" for value in row))
    notes = [caption, *[f"The first {ROWS_IN_HTML} are shown"] * (rows > ROWS_IN_HTML)]
    notes += ["Some may be missing"] * (not complete)
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<caption>{escape('. '.join(notes))}</caption>"
        f"{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"
    )


def _cell(value: Any) -> str:
    if value is np.ma.masked:
        return ""
    if isinstance(value, list):
        return " + ".join(value) if all(type(it) is str for it in value) else examples_text(value)
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1000 else f"{value:,.0f}"
