"""Text files with a basket on each line, SPMF's among them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ....models.data.names import normal_name
from ....models.data.ragged import offsets_of
from ....models.data.transactions import Transactions
from ....models.errors import InputError
from ..lists import encode_baskets
from ..records import Opened, Records, from_baskets
from ..settings import DEFAULT_ITEMS_FIELD, ReadingSettings
from .ambiguity import refuse_ambiguous
from .cells import SPACE, head_of, head_rows, last_line, read_rows
from .lines import Block
from .separators import basket_separator, separators_in

_SPMF_HEADER = re.compile(r"(?:\s*+[#%].*+)*+\s*+@(CONVERTED\w*+\s|ITEM=\d++=)")
_SPMF_NAME = re.compile(r"^@ITEM=(\d+)=(.*)", re.MULTILINE)
_SPMF_NOTE_OR_UTILITIES = re.compile(r"^[@#%].*|:.*", re.MULTILINE)


def read_baskets(
    first: Block, rest: Iterator[Block], suffix: str, settings: ReadingSettings
) -> Opened:
    settings.refuse(["skip_repeated_header"], "baskets")
    blocks: Iterator[Block] = chain([first], rest)
    if settings.separator in (None, SPACE) and _SPMF_HEADER.match(first.text):
        return Opened(_spmf(blocks, settings.skip_columns), settings, "SPMF's ")
    head = head_of(first)
    separator = settings.separator or basket_separator(head.text, suffix)
    rows = head_rows(head, separator)
    refuse_ambiguous(rows, separator, settings)
    if settings.header and rows:
        blocks = chain([first.below(last_line(rows[0]))], rest)
    if separator == SPACE and not settings.separator:
        blocks = map(_refuse_later_separator, blocks)
    batches = (_baskets(block, separator, settings.skip_columns) for block in blocks)
    records = (from_baskets(each, DEFAULT_ITEMS_FIELD).on_lines(at) for each, at in batches)
    return Opened(records, settings.but(separator=separator, header=bool(settings.header)))


def _spmf(blocks: Iterator[Block], skip: int | None) -> Iterator[Records]:
    names: dict[str, str] = {}
    for block in blocks:
        names |= {code: normal_name(name) for code, name in _SPMF_NAME.findall(block.text)}
        numbers = Block(_SPMF_NOTE_OR_UTILITIES.sub("", block.text), block.line)
        baskets, lines = _baskets(numbers, SPACE, skip)
        if "-2" in baskets.names:
            raise InputError("these are SPMF's sequences, not its transactions")
        baskets = replace(baskets, names=[names.get(code, code) for code in baskets.names])
        yield from_baskets(baskets, DEFAULT_ITEMS_FIELD).on_lines(lines)


def _refuse_later_separator(block: Block) -> Block:
    """The first lines may have been lone items, which show none. A slow pipe gives only two."""
    if marks := [mark for mark in separators_in(block.text) if mark != "\t"]:
        line = block.line + block.text.count("\n", 0, block.text.index(marks[0]))
        raise InputError(f"{marks[0]!r} first comes on line {line}, so give --separator")
    return block


def _baskets(block: Block, separator: str, skip: int | None) -> tuple[Transactions, Sequence[int]]:
    """A basket for each line that is not blank, and the numbers of these lines."""
    if block.large and separator.isascii() and not skip:
        from ..formats.scanning import scan_lines

        if scanned := scan_lines(block.data, separator):
            return _without_blank_lines(scanned, block.line)
    rows = {line: cells[skip:] for line, cells in read_rows(block, separator)}
    encode = encode_baskets if block.large else Transactions.from_baskets
    return encode(list(rows.values())), list(rows)


def _without_blank_lines(scanned: Transactions, first: int) -> tuple[Transactions, Sequence[int]]:
    offsets = scanned.offsets
    if "" in scanned.names:
        offsets = offsets_of(np.array(list(map(bool, scanned.names)))[scanned.items])[offsets]
    if len(kept := np.flatnonzero(np.diff(offsets))) == len(scanned):
        return scanned, range(first, first + len(scanned))
    return scanned.take(kept), (first + kept).tolist()
