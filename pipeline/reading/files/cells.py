"""Lines of text, split into cells."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec, module_from_spec
from itertools import chain
from types import ModuleType

from ....models.errors import InputError
from .lines import LONGEST_RECORD, Block

SPACE = " "
HEAD_LINES = 1000
HEAD_CHARACTERS = 2**20

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""


def _own_csv() -> ModuleType:
    """A copy of the parser's module, since its limit on a cell's length is the whole program's."""
    spec = find_spec("_csv")
    assert spec
    assert spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(LONGEST_RECORD)
    return module


_csv = _own_csv()


def read_rows(block: Block, separator: str, keep_empty: bool = False) -> Iterator[Row]:
    """Blank lines are skipped, and without `keep_empty` so are those of only separators."""
    lines = block.text.split("\n")
    if '"' in block.text:  # The empty line at the end shows a quote that the last leaves open.
        rows = _quoted_rows([f"{line}\n" for line in lines], separator, block.line)
    else:
        split_at = None if separator == SPACE else separator
        rows = enumerate((line.split(split_at) for line in lines), block.line)
    return (row for row in rows if any(map(str.strip, row[1])) or (keep_empty and row[1][1:]))


def head_of(block: Block, lines: int = HEAD_LINES) -> Block:
    """The first lines, from which a file's layout is judged."""
    text = block.text.lstrip("\n")
    head = text[:HEAD_CHARACTERS].split("\n", lines)[:-1] or text.split("\n", 1)[:1]
    return Block("\n".join([*head, ""]), block.line + len(block.text) - len(text))


def head_rows(head: Block, separator: str) -> list[Row]:
    """The rows under this separator, up to the first quote that it leaves open."""
    rows: list[Row] = []
    with suppress(InputError):
        rows += read_rows(head, separator)
    return rows


def last_line(row: Row) -> int:
    return row[0] + "".join(row[1]).count("\n")


def column_numbers(rows: Iterable[list[str]]) -> list[str]:
    """What the columns are called where there is no header."""
    return [str(number + 1) for number in range(max(map(len, rows)))]


def filled(cells: Iterable[str]) -> list[str]:
    """Those that are not empty, without their padding."""
    return list(filter(None, map(str.strip, cells)))


def header_place(rows: Sequence[list[str]]) -> int:
    """The first row that fills every column but an unnamed index. One long row adds no column."""
    width = sorted(map(len, rows))[-2:][0]
    places = [{place for place, cell in enumerate(row[:width]) if cell.strip()} for row in rows]
    columns = sorted(set(chain.from_iterable(places)))
    needed = set(columns[1:] or columns)
    return next((place for place, each in enumerate(places) if each >= needed), 0)


def _quoted_rows(lines: list[str], separator: str, first_line: int) -> Iterator[Row]:
    reader = _csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            # Padding after a quote is harmless, but a stray quote must not swallow lines.
            if reader.line_num > start + 1:
                record = lines[start : reader.line_num]
                next(_csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
            yield first_line + start, cells
            start = reader.line_num
    except _csv.Error:
        raise InputError(f"line {first_line + start}: a quote is not closed") from None
