"""Text files with a basket on each line, SPMF's among them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from ...models.errors import InputError
from ...models.transactions import Transactions, offsets_of
from .advice import table_advice
from .cells import SPACE, head_rows, header_place, lines_with, read_rows
from .records import Records, from_baskets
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
    skip = int(bool(settings.header))
    for block in chain([first], rest):
        if spmf and any(mark in block.text for mark in "@#%"):
            names |= _SPMF_NAME.findall(block.text)
            block = Block(_SPMF_NOTE.sub("", block.text), block.line)
        baskets, lines = (block.large and _scan(block, separator)) or _split(block, separator)
        if names:
            baskets = replace(baskets, names=[names.get(name, name) for name in baskets.names])
        yield from_baskets(baskets[skip:], DEFAULT_ITEMS_FIELD).on_lines(lines[skip:])
        skip = 0


def _scan(block: Block, separator: str) -> tuple[Transactions, Sequence[int]] | None:
    from .scanning import scan_lines

    if (baskets := scan_lines(block.data, separator)) is None:
        return None
    offsets = baskets.offsets
    if "" in baskets.names:
        offsets = offsets_of(np.array(list(map(bool, baskets.names)))[baskets.items])[offsets]
    filled = np.flatnonzero(np.diff(offsets))
    if len(filled) == len(baskets):
        return baskets, range(block.line, block.line + len(baskets))
    return baskets.take(filled), (filled + block.line).tolist()


def _split(block: Block, separator: str) -> tuple[Transactions, Sequence[int]]:
    rows = dict(read_rows(block, separator))
    return Transactions.from_baskets(list(rows.values())), list(rows)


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
    numbers, repeats = any(map(_is_number, cells)), len(set(cells)) < len(cells)
    if (
        len(names) > 1
        and full >= 0.8 * len(body)
        and sum(map(_is_number, names)) * 2 < len(names)
        and (numbers or (separator != SPACE and (repeats or len(body) > 3)))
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
