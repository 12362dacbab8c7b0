"""Text files with a basket on each line, SPMF's among them."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from ...models.data.transactions import Transactions, offsets_of
from ...models.errors import InputError
from .asides import FOOTER, without_footer
from .cells import HEAD_LINES, SPACE, Row, head_lines, head_rows, lines_with, read_rows
from .headers import labels_rows, refuse_header, refuse_ticks
from .headings import refuse_headings_among_baskets
from .labels import find_label, without_labels
from .printed_lists import list_rows, list_separator
from .records import Records, from_baskets
from .settings import DEFAULT_ITEMS_FIELD, ReadingSettings
from .source import Block
from .titles import likenesses, refuse_title

log = logging.getLogger(__name__)

LINES_SEARCHED = 1000
_SPMF_NOTE = re.compile(r"^[@#%].*", re.MULTILINE)
_SPMF_NAME = re.compile(r"^@ITEM=(\d+)=(.*)", re.MULTILINE)
_SPMF_UTILITIES = re.compile(r"([\d \t]+):[ \t]*-?[\d.]+[ \t]*:([-\d. \t]+)(?::[\d ]+)?")
_FROM_COLON = re.compile(r":.*")
_NUMBERS = re.compile(r"[\d \t\n]*")
_TOP_COMMENT = re.compile(r"\A\n*(?:#(?: .*)?\n)+")
_TOP = re.compile(r"\A\s*.*\n?")
_OTHER_FORMATS = {
    "an ARFF table: save it as CSV": re.compile(r"^@attribute\s", re.IGNORECASE | re.MULTILINE),
    "SPMF's sequences, not its transactions": re.compile(r" -1 -2\b"),
    "itemsets that SPMF has found, not transactions": re.compile(r" #(SUP|UTIL): ?\d"),
    "SPMF's transactions with times: cut each line at its |": re.compile(
        r"^(\d+ )+\d+ ?\|\d+$", re.MULTILINE
    ),
    "HTML or XML": re.compile(r"\A\s*<(\?xml|!doctype|html|table)\b", re.IGNORECASE),
    "records among other text: give a JSON value on each line, and nothing else": re.compile(
        r"""\{["'][^"'\n]+["']:"""
    ),
}


def read_baskets(
    first: Block, rest: Iterator[Block], suffix: str, settings: ReadingSettings, drawn: bool
) -> Iterator[Records]:
    head, guessing = first.text[: 2**14], settings.header is None
    for what, mark in _OTHER_FORMATS.items():
        if not settings.separator and settings.header is not False and mark.search(head):
            raise InputError(f"this looks like {what}. For baskets after all, give --no-header")
    if comment := _TOP_COMMENT.match(first.text):
        first = first.without_first(comment[0].count("\n"))
    verbatim = settings.separator and settings.header is False
    if settings.header is not False:
        rest = without_footer(chain([first], rest), FOOTER)
        first = next(rest)
    skip = int(bool(settings.header))
    body = first.without_first(_TOP.findall(first.text)[0].count("\n")) if skip else first
    if not (verbatim or drawn) and (label := find_label(body, guessing)):
        if guessing and not label.match(first.text.lstrip()):  # A table has better advice.
            _refuse_other_lines(first, settings.separator or _separator(first, suffix, True), drawn)
        first = body = without_labels(label, body)
        rest, skip = map(partial(without_labels, label), rest), 0
        guessing = False  # A line with a label is no title or header.
        log.info("each line starts with a label, number or bullet, which is skipped")
    if not verbatim and (separator := list_separator(body)):
        for block in chain([body], rest):
            baskets, lines = _encode(list_rows(block, settings.separator or separator))
            yield from_baskets(baskets, DEFAULT_ITEMS_FIELD).on_lines(lines)
        return

    # Only among numbers is a line that starts with # or @ sure not to be a basket of tags.
    bare = _SPMF_NOTE.sub("", first.text[: 2**20])
    if utilities := not verbatim and settings.separator in (None, SPACE) and _has_utilities(bare):
        log.info("these are SPMF's transactions with utilities, of which only the items are read")
    numbers = _NUMBERS.fullmatch(bare) and (bare.strip() or _SPMF_NAME.search(first.text))
    spmf = bool(utilities or numbers)
    separator = settings.separator or (SPACE if spmf else _separator(first, suffix, guessing))
    if guessing and not spmf:
        _refuse_other_lines(first, separator, drawn)
    rows = [cells for _, cells in head_rows(first, separator)]
    if settings.header is None and rows:
        refuse_ticks(rows)
    if not settings.separator and separator == SPACE and first.lines < HEAD_LINES:
        rest = map(_still_spaces, rest)

    names: dict[str, str] = {}
    labelled = bool(skip and rows and labels_rows(rows[0]))
    if labelled:
        log.info("the first column labels the baskets, and is skipped")
    if settings.header is not False and not settings.item_separator:
        _refuse_lone_cells([row[labelled:] for row in rows[skip:]])
    for block in chain([first], rest):
        if spmf and any(mark in block.text for mark in "@#%"):
            names |= _SPMF_NAME.findall(block.text)
            block = Block(_SPMF_NOTE.sub("", block.text), block.line)
        if utilities:
            block = Block(_FROM_COLON.sub("", block.text), block.line)
        scanned = block.large and not labelled and _scan(block, separator)
        baskets, lines = scanned or _encode(read_rows(block, separator), int(labelled))
        if names:
            baskets = replace(baskets, names=[names.get(name, name) for name in baskets.names])
        yield from_baskets(baskets[skip:], DEFAULT_ITEMS_FIELD).on_lines(lines[skip:])
        skip = 0


def _has_utilities(text: str) -> bool:
    """Whether lines are like `1 2:30:10 20`: the items, their total, and a utility for each."""
    lines = head_lines(text.lstrip())
    found = [each for each in map(_SPMF_UTILITIES.fullmatch, lines) if each]
    sizes = [len(each[1].split()) for each in found if len(each[1].split()) == len(each[2].split())]
    return len(sizes) > 0.8 * len(lines) and max(sizes) > 1  # 12:30:45 may be a time.


def _refuse_other_lines(first: Block, separator: str, drawn: bool) -> None:
    """Refuse a header, a title or a heading where a basket is expected."""
    if top := head_rows(first, separator, LINES_SEARCHED):
        rows = [cells for _, cells in top]
        alike = likenesses(rows)
        refuse_header(rows, alike, separator, drawn)
        refuse_title(top, alike, separator)
        refuse_headings_among_baskets(top, separator)


def _refuse_lone_cells(rows: list[list[str]]) -> None:
    """A spreadsheet with a basket in each cell of one column saves each line in quotes."""
    cells = [cell for row in rows for cell in row if cell.strip()]
    if len(cells) == len(rows) > 1 and (mark := re.search("[,;|]", "".join(cells))):
        raise InputError(
            f"every line is one cell, such as {max(cells, key=len)[:60]!r}. Give --item-separator "
            f"{mark[0]!r} if that is several items, or --no-header if it is one"
        )


def _still_spaces(block: Block) -> Block:
    """A slow pipe's first few lines may have had no reason to show their separator."""
    if marks := [mark for mark in ",;|" if mark in _SPMF_NOTE.sub("", block.text)]:
        raise InputError(
            f"{marks[0]!r} comes only after line {block.line - 1}, so it is not clear what parts "
            "the items. Give --separator"
        )
    return block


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


def _encode(rows: Iterable[Row], start: int = 0) -> tuple[Transactions, Sequence[int]]:
    baskets = {line: cells[start:] for line, cells in rows}
    return Transactions.from_baskets(list(baskets.values())), list(baskets)


def _separator(block: Block, suffix: str, may_have_title: bool) -> str:
    counts, lines = lines_with(block)
    usual = {".csv": ",", ".tsv": "\t"}.get(suffix, SPACE)
    best = max(counts, key=counts.__getitem__)
    if not counts[best]:
        return usual
    # Cells padded with tabs are still parted by the other mark.
    if best == "\t" and re.search(r"[,;]\t|\t[,;]", block.text[:1000]):
        best = max(";,", key=counts.__getitem__)
    has_rival = usual != SPACE or re.search(r"[^\s,;|] +[^\s,;|]", block.text[: 2**17])
    if best != usual and counts[best] * 5 < lines and has_rival:
        if may_have_title:
            top = head_rows(block, usual)
            refuse_title(top, likenesses([cells for _, cells in top]), usual)
        raise InputError(
            f"only {counts[best]:,} of the first {lines:,} lines have {best!r} in them, so it is "
            "not clear what parts the items. Give --separator"
        )
    return best
