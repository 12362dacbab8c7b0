"""Tells a file of baskets from one that starts with a header, which must never be mined."""

import math
import re
from itertools import chain, islice

from ...models.errors import InputError
from .advice import table_advice
from .cells import SPACE, head_rows, header_place, read_rows
from .settings import folded
from .source import Block
from .values import TICKS, as_number

ROWS_SEARCHED = 2000
_ITEM_TITLE = re.compile(r"(item|product|basket|article|col|column)(s|\(s\))?[ _]?\d*|v\d+")
_LABEL_TITLE = re.compile(
    r"|unnamed: 0|item\(s\)|t?id|(transaction|order|invoice|receipt|customer)s?[ _]?(id|no)?"
)


def labels_rows(header: list[str]) -> bool:
    """Whether the first column holds each basket's number or size, rather than an item."""
    return len(header) > 1 and bool(_LABEL_TITLE.fullmatch(folded(header[0])))


def refuse_header(block: Block, separator: str) -> None:
    rows = [cells for _, cells in head_rows(block, separator)]
    if not rows:
        return
    names = [folded(cell) for cell in rows[0] if cell.strip()]
    titled = all(_ITEM_TITLE.fullmatch(name) or _LABEL_TITLE.fullmatch(name) for name in names)
    titled = titled and _never_again(names, block, separator)
    if not (over_items := titled and all(map(_ITEM_TITLE.fullmatch, names))):
        over_items = _numbers_columns(names, rows[1:])
    if not over_items:
        _refuse_table(rows, block, separator, titled)
    if over_items or titled:
        raise InputError(
            "the first line looks like a header over baskets. Give --header to skip it, or "
            "--no-header if it is a basket"
        )
    refuse_ticks(rows)


def refuse_ticks(rows: list[list[str]]) -> None:
    """A one-hot table with no names, or with numbers for names."""
    cells = {folded(cell) for row in rows[1:] for cell in row}
    if len(set(map(len, rows))) == 1 and len(rows[0]) > 2 and cells and cells <= TICKS:
        raise InputError(
            "this looks like a one-hot table, so give --one-hot, and --no-header if its columns "
            "have no names. For baskets after all, give --no-header alone"
        )


def _numbers_columns(names: list[str], body: list[list[str]]) -> bool:
    """pandas writes 0,1,2 over columns that have no names."""
    cells = [cell for row in body for cell in row[1:] if cell.strip()]
    counting = len(names) > 1 and names == list(map(str, range(len(names))))
    return counting and sum(map(_is_number, cells)) * 2 < len(cells)


def _refuse_table(rows: list[list[str]], block: Block, separator: str, titled: bool) -> None:
    """A header's names never come again, and the rows under it are as wide as it is."""
    place = 0 if titled else header_place(rows)
    header, body = rows[place], rows[place + 1 :]
    names = [folded(cell) for cell in header if cell.strip()]
    full = sum(len(row) == len(header) for row in body)
    cells = [cell for row in body for cell in row if cell.strip()]
    numbers, repeats = any(map(_is_number, cells)), len(set(cells)) < len(cells)
    over_baskets = titled and len(names) > 2 and all(map(_ITEM_TITLE.fullmatch, names[1:]))
    if (
        len(names) > 1
        and not over_baskets
        and full >= 0.8 * len(body)
        and sum(map(_is_number, names)) * 2 < len(names)
        and (titled or numbers or (separator != SPACE and (repeats or len(body) > 3)))
        and _never_again(names, block, separator)
    ):
        raise InputError(f"{table_advice(header, body)}    baskets after all: --no-header")


def _never_again(names: list[str], block: Block, separator: str) -> bool:
    """Whether most of the names are only in the header, which joined files repeat now and then."""
    rows = [tuple(cells) for _, cells in islice(read_rows(block, separator), ROWS_SEARCHED)]
    names = list(map(_pattern, names))
    texts = {cell: _pattern(cell) for cell in set(chain.from_iterable(rows))}
    others = [row for row in rows if [texts[cell] for cell in row if texts[cell]] != names]
    repeats = len(rows) - len(others) - 1
    again = set(names) & {texts[cell] for cell in chain.from_iterable(others)}
    return len(others) > 20 * repeats and len(again) * 4 < len(names)


def _pattern(cell: str) -> str:
    """Among many products, p17 may well never come again, but others like it do."""
    return re.sub(r"\d+", "0", folded(cell))


def _is_number(cell: str) -> bool:
    return math.isfinite(as_number(cell))
