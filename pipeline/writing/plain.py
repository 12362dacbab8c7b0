"""Numbers and columns as plain text."""

from collections.abc import Iterator, Sequence

from ...models.data.origins import examples_text
from ..terminal import printable

ROWS_SHOWN = 20


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Numbers to the right, then one column of text that is never cut or wrapped."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for *numbers, text in (header, *rows):
        yield "  ".join([*map(str.rjust, numbers, widths), printable(text)])


def percent(share: float) -> str:
    return f"{share:.2%}" if share >= 0.001 else f"{share * 100:.2g}%"


def value_cells(row: object) -> tuple[str, ...]:
    """A cell for an itemset's or a rule's value, if it has one."""
    value = getattr(row, "value", None)
    return () if value is None else (f"{value:,.2f}",)


def with_examples(text: str, row: object) -> str:
    """The text, and then where the examples of its itemset or rule are, if it has any."""
    examples = getattr(row, "examples", None)
    return f"{text}  ({examples_text(examples)})" if examples else text


def amount(count: float) -> str:
    return f"{count:,}" if isinstance(count, int) else f"{count:,.1f}"


def more_rows(count: int) -> Iterator[str]:
    """The line that ends a table from which so many rows were left out, if any were."""
    if count:
        yield f"And {count:,} more: give --top N, or --format csv for all."
