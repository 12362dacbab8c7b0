"""Text files with a basket on each line, SPMF's among them."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ...models.errors import InputError
from ...models.transactions import Transactions, offsets_of
from .cells import HEAD_LINES, SPACE, head_rows, lines_with, read_rows
from .headers import labels_rows, refuse_header, refuse_ticks
from .records import Records, from_baskets
from .settings import DEFAULT_ITEMS_FIELD, ReadingSettings
from .source import Block
from .values import split_cell

log = logging.getLogger(__name__)

_SPMF_NOTE = re.compile(r"^[@#%].*", re.MULTILINE)
_SPMF_NAME = re.compile(r"^@ITEM=(\d+)=(.*)", re.MULTILINE)
_NUMBERS = re.compile(r"[\d \t\n]*")
_COMMENT = re.compile(r"\A(?:#(?: .*)?\n)+")
_PRINTED_LISTS = re.compile(r"(?:\s*(?:\[[^][\n]*\]|\{[^{}\n]*\}) *\n)+\s*")
_OTHER_FORMATS = {
    "an ARFF table: save it as CSV": re.compile(r"^@attribute\s", re.IGNORECASE | re.MULTILINE),
    "SPMF's sequences, not its transactions": re.compile(r" -1 -2 *$", re.MULTILINE),
    "HTML or XML": re.compile(r"\A\s*<(\?xml|!doctype|html|table)\b", re.IGNORECASE),
    "records among other text: give a JSON value on each line, and nothing else": re.compile(
        r"""\{["'][^"'\n]+["']:"""
    ),
}


def read_baskets(
    first: Block, rest: Iterator[Block], suffix: str, settings: ReadingSettings
) -> Iterator[Records]:
    head = first.text[: 2**20]
    for what, mark in _OTHER_FORMATS.items():
        if not settings.separator and mark.search(head, 0, 2**14):
            raise InputError(f"this looks like {what}")
    if not settings.separator and _PRINTED_LISTS.fullmatch(head[: head.rfind("\n", 0, 2**14) + 1]):
        yield from map(_printed_lists, chain([first], rest))
        return

    # Only among numbers is a line that starts with # or @ sure not to be a basket of tags.
    bare = _SPMF_NOTE.sub("", head)
    spmf = bool(_NUMBERS.fullmatch(bare) and (bare.strip() or _SPMF_NAME.search(first.text)))
    if not spmf and (comment := _COMMENT.match(first.text)):
        first = first.without_first(comment[0].count("\n"))
    separator = settings.separator or (SPACE if spmf else _separator(first, suffix))
    rows = [cells for _, cells in head_rows(first, separator)]
    if settings.header is None and spmf:
        refuse_ticks(rows)
    elif settings.header is None:
        refuse_header(first, separator)
    if not settings.separator and separator == SPACE and first.lines < HEAD_LINES:
        rest = map(_still_spaces, rest)

    names: dict[str, str] = {}
    skip = int(bool(settings.header))
    labelled = bool(skip and rows and labels_rows(rows[0]))
    if labelled:
        log.info("the first column labels the baskets, and is skipped")
    for block in chain([first], rest):
        if spmf and any(mark in block.text for mark in "@#%"):
            names |= _SPMF_NAME.findall(block.text)
            block = Block(_SPMF_NOTE.sub("", block.text), block.line)
        scanned = block.large and not labelled and _scan(block, separator)
        baskets, lines = scanned or _split(block, separator, int(labelled))
        if names:
            baskets = replace(baskets, names=[names.get(name, name) for name in baskets.names])
        yield from_baskets(baskets[skip:], DEFAULT_ITEMS_FIELD).on_lines(lines[skip:])
        skip = 0


def _printed_lists(block: Block) -> Records:
    """Lines such as `['tea', 'jam']` or `{tea,jam}`, which Python and R print."""
    lines = enumerate(map(str.strip, block.text.split("\n")), block.line)
    rows = {number: split_cell(line, ",") for number, line in lines if line}
    baskets = Transactions.from_baskets(list(rows.values()))
    return from_baskets(baskets, DEFAULT_ITEMS_FIELD).on_lines(list(rows))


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


def _split(block: Block, separator: str, start: int) -> tuple[Transactions, Sequence[int]]:
    rows = {line: cells[start:] for line, cells in read_rows(block, separator)}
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
    has_rival = usual != SPACE or re.search(r"[^\s,;|] +[^\s,;|]", block.text[: 2**17])
    if best != usual and counts[best] * 5 < lines and has_rival:
        raise InputError(
            f"only {counts[best]:,} of the first {lines:,} lines have {best!r} in them, so it is "
            "not clear what parts the items. Give --separator"
        )
    return best
