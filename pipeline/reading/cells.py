"""Lines of text, split into cells."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from ...models.errors import InputError
from .source import Block

SEPARATORS = "\t;,|"
SPACE = " "
HEAD_LINES = 200
HEAD_CHARACTERS = 2**20
_QUOTED = re.compile(r'(?:^|(?<=[\t;,| ]))"[^"]*(?:""[^"]*)*"', re.MULTILINE)

Row = tuple[int, list[str]]


def read_rows(block: Block, separator: str) -> Iterator[Row]:
    """The number of its line, and the cells, of each row that is not blank."""
    lines = block.text.split("\n")[:-1]
    if '"' in block.text:
        rows = _quoted_rows([f"{line}\n" for line in lines], separator, block.line)
    else:
        split_at = None if separator == SPACE else separator
        rows = enumerate((line.split(split_at) for line in lines), block.line)
    return (row for row in rows if any(map(str.strip, row[1])))


def head_rows(block: Block, separator: str, lines: int = HEAD_LINES) -> list[Row]:
    """The first rows, as far as this separator makes sense of them."""
    head = block.text[:HEAD_CHARACTERS].split("\n", lines)[:-1] or block.text.split("\n", 1)[:1]
    rows: list[Row] = []
    with suppress(InputError):
        rows += read_rows(Block("\n".join([*head, ""]), block.line), separator)
    return rows


def head_lines(text: str, lines: int = HEAD_LINES) -> list[str]:
    """Of so many whole lines, or with -1 of all, those that are not blank."""
    return list(filter(str.strip, text.split("\n", lines)[:-1]))


def filled_cells(cells: Iterable[str]) -> list[str]:
    """Those that are not empty, without their padding."""
    return list(filter(None, map(str.strip, cells)))


def header_place(rows: Sequence[list[str]]) -> int:
    """Which row is the header: the first that spans the table, as a title does not."""
    filled = [[place for place, cell in enumerate(row) if cell.strip()] for row in rows]
    left = min(places[0] for places in filled)
    right = sorted(places[-1] for places in filled)[len(rows) * 9 // 10]
    spanning = (
        place
        for place, places in enumerate(filled)
        if places[-1] >= right and 2 * len(places) > right - left + 1
    )
    return next(spanning, 0)


def lines_with(block: Block) -> tuple[dict[str, int], int]:
    """How many of the first lines have each separator outside quotes, and how many there are."""
    lines = [line for line in _QUOTED.sub("_", block.text[: 2**17]).split("\n") if line.strip()]
    return {mark: sum(mark in line for line in lines) for mark in SEPARATORS}, len(lines)


def stated_separator(block: Block) -> tuple[str | None, Block]:
    """Spreadsheets know a first line such as `sep=;`."""
    stated = re.match(r'"?sep=(.)"?\n', block.text)
    return (stated[1], block.without_first(1)) if stated else (None, block)


def _quoted_rows(lines: list[str], separator: str, first_line: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            # Padding after a quote is harmless, but a stray quote must not swallow lines.
            if reader.line_num > start + 1:
                record = lines[start : reader.line_num]
                next(csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
            yield first_line + start, cells
            start = reader.line_num
    except csv.Error:
        raise InputError(f"line {first_line + start}: a quote is not closed") from None
