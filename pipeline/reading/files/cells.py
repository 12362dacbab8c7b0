"""Lines of text, split into cells."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from ....models.errors import InputError
from .lines import Block

SEPARATORS = "\t;,|"
SPACE = " "
HEAD_LINES = 1000
HEAD_CHARACTERS = 2**20
_QUOTED = re.compile(r'(?:^|(?<=[\t;,| ]))"[^"]*(?:""[^"]*)*"', re.MULTILINE)
_TAB_BETWEEN_CELLS = re.compile(r"[^\s;,|] *\t[\t ]*+[^\s;,|]")

Row = tuple[int, list[str]]


def read_rows(block: Block, separator: str, keep_empty: bool = False) -> Iterator[Row]:
    """Each row's line and cells. `keep_empty` keeps a line that has nothing but separators."""
    lines = block.text.split("\n")
    if '"' in block.text:  # The empty line at the end shows a quote that the last leaves open.
        rows = _quoted_rows([f"{line}\n" for line in lines], separator, block.line)
    else:
        split_at = None if separator == SPACE else separator
        rows = enumerate((line.split(split_at) for line in lines), block.line)
    return (row for row in rows if any(map(str.strip, row[1])) or (keep_empty and row[1][1:]))


def head_of(block: Block, lines: int = HEAD_LINES) -> Block:
    """The lines that a file is judged from."""
    text = block.text.lstrip("\n")
    head = text[:HEAD_CHARACTERS].split("\n", lines)[:-1] or text.split("\n", 1)[:1]
    return Block("\n".join([*head, ""]), block.line + len(block.text) - len(text))


def head_rows(head: Block, separator: str) -> list[Row]:
    """The rows, as far as this separator makes sense of them."""
    rows: list[Row] = []
    with suppress(InputError):
        rows += read_rows(head, separator)
    return rows


def separators_in(text: str) -> list[str]:
    """Those outside quotes. A quoted cell ends at a separator, and a tab may be only padding."""
    if '"' in text and any(mark in text for mark in SEPARATORS):
        text = _QUOTED.sub("\0", text)
    marks = [mark for mark in SEPARATORS if mark in text]
    if marks[1:] and marks[0] == "\t" and not _TAB_BETWEEN_CELLS.search(text):
        del marks[0]
    return [mark for mark in marks if f"\0{mark}" in text or f"{mark}\0" in text] or marks


def other_punctuation(text: str) -> list[str]:
    """The marks beyond ASCII that may be a separator, as the commas of other scripts are."""
    return sorted(m for m in set(text) if not m.isascii() and unicodedata.category(m) == "Po")


def last_line(row: Row) -> int:
    return row[0] + "".join(row[1]).count("\n")


def column_numbers(rows: Iterable[list[str]]) -> list[str]:
    """What the columns are called where there is no header."""
    return [str(number + 1) for number in range(max(map(len, rows)))]


def filled(cells: Iterable[str]) -> list[str]:
    """Those that are not empty, without their padding."""
    return list(filter(None, map(str.strip, cells)))


def header_place(rows: Sequence[list[str]]) -> int:
    """The first row that fills every column, bar an unnamed index. A column has two cells."""
    width = sorted(map(len, rows))[-2:][0]
    places = [{place for place, cell in enumerate(row[:width]) if cell.strip()} for row in rows]
    columns = sorted(set(chain.from_iterable(places)))
    needed = set(columns[1:] or columns)
    return next((place for place, each in enumerate(places) if each >= needed), 0)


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
