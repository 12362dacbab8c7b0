"""Text files with a basket on each line, SPMF's among them."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from ...models.errors import InputError
from .advice import table_advice
from .cells import SPACE, head_rows, header_place, lines_with, read_rows
from .records import Records, from_objects
from .settings import DEFAULT_ITEMS_FIELD, ReadingSettings, folded
from .source import Block
from .values import as_number

ROWS_SEARCHED = 2000
_SPMF_NOTE = re.compile(r"^[@#%].*", re.MULTILINE)
_SPMF_NAME = re.compile(r"^@ITEM=(\d+)=(.*)", re.MULTILINE)
_NUMBERS = re.compile(r"[\d \t\n]*")
_COMMENT = re.compile(r"\A(?:#(?: .*)?\n)+")
_COLUMN_TITLE = re.compile(r"(item|product|basket|article|unnamed:)(s|\(s\))?[ _]?\d*")


def read_baskets(
    first: Block, rest: Iterator[Block], suffix: str, settings: ReadingSettings
) -> Iterator[Records]:
    # Only among numbers is a line that starts with # or @ sure not to be a basket of tags.
    bare = _SPMF_NOTE.sub("", first.text[: 2**20])
    spmf = bool(_NUMBERS.fullmatch(bare) and (bare.strip() or _SPMF_NAME.search(first.text)))
    if spmf:
        separator = settings.separator or SPACE
    else:
        if comment := _COMMENT.match(first.text):
            first = first.without_first(comment[0].count("\n"))
        separator = settings.separator or _separator(first, suffix)
        if settings.header is None:
            _refuse_table(first, separator)

    names: dict[str, str] = {}
    header = int(bool(settings.header))
    for block in chain([first], rest):
        if spmf and any(mark in block.text for mark in "@#%"):
            names |= _SPMF_NAME.findall(block.text)
            block = Block(_SPMF_NOTE.sub("", block.text), block.line)
        rows = list(islice(read_rows(block, separator), header, None))
        header = 0
        records = from_objects([cells for _, cells in rows], settings).on_lines(
            [n for n, _ in rows]
        )
        if names and rows:
            column = records.columns[DEFAULT_ITEMS_FIELD]
            named = column._replace(values=[names.get(value, value) for value in column.values])
            records = replace(records, columns={DEFAULT_ITEMS_FIELD: named})
        yield records


def _separator(block: Block, suffix: str) -> str:
    counts, lines = lines_with(block)
    usual = {".csv": ",", ".tsv": "\t"}.get(suffix, SPACE)
    best = max(counts, key=counts.__getitem__)
    if not counts[best]:
        return usual
    # Cells padded with tabs are still parted by the other mark.
    if best == "\t" and re.search(r"[,;]\t|\t[,;]", block.text[:1000]):
        best = max(";,", key=counts.__getitem__)
    if best != usual and counts[best] * 5 < lines:
        raise InputError(
            f"only {counts[best]:,} of the first {lines:,} lines have {best!r} in them, so it is "
            "not clear what parts the items. Give --separator"
        )
    return best


def _refuse_table(block: Block, separator: str) -> None:
    """A header's names never come again, and the rows under it are as wide as it is."""
    rows = [cells for _, cells in head_rows(block, separator)]
    if not rows:
        return
    names = [folded(cell) for cell in rows[0] if cell.strip()]
    if all(map(_COLUMN_TITLE.fullmatch, names)) and _never_again(names, block, separator):
        raise InputError(
            "the first line looks like a header over baskets. Give --header to skip it, or "
            "--no-header if it is a basket"
        )
    place = header_place(rows)
    header, body = rows[place], rows[place + 1 :]
    names = [folded(cell) for cell in header if cell.strip()]
    full = sum(len(row) == len(header) for row in body)
    cells = [cell for row in body for cell in row if cell.strip()]
    if (
        len(names) > 1
        and full >= 0.8 * len(body)
        and sum(map(_is_number, names)) * 2 < len(names)
        and (len(set(cells)) < len(cells) or any(map(_is_number, cells)) or len(body) > 3)
        and _never_again(names, block, separator)
    ):
        raise InputError(f"{table_advice(header, body)}    baskets after all: --no-header")


def _never_again(names: list[str], block: Block, separator: str) -> bool:
    """Whether most of the names are only in the header, which joined files repeat now and then."""
    rows = [tuple(cells) for _, cells in islice(read_rows(block, separator), ROWS_SEARCHED)]
    texts = {cell: folded(cell) for cell in set(chain.from_iterable(rows))}
    others = [row for row in rows if [texts[cell] for cell in row if texts[cell]] != names]
    repeats = len(rows) - len(others) - 1
    again = set(names) & {texts[cell] for cell in chain.from_iterable(others)}
    return len(others) > 20 * repeats and len(again) * 4 < len(names)


def _is_number(cell: str) -> bool:
    return math.isfinite(as_number(cell))
