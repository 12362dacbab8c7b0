"""Text files with a header: CSV, TSV and their kin."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter

import numpy as np

from ...models.data.transactions import encode
from ...models.errors import InputError
from .advice import no_such_field, table_advice
from .asides import TABLE_FOOTER, without_footer
from .cells import (
    SEPARATORS,
    SPACE,
    Row,
    filled_cells,
    head_rows,
    header_place,
    lines_with,
    read_rows,
)
from .headings import refuse_headings_among_rows
from .records import Column, Records, is_wanted, is_within
from .settings import DEFAULT_ITEMS_FIELD, EVERY_FIELD, ReadingSettings, folded
from .source import Block

log = logging.getLogger(__name__)


def read_table(first: Block, rest: Iterator[Block], settings: ReadingSettings) -> Iterator[Records]:
    if settings.header is False:
        separator, header = _numbered_columns(first, settings)
        body = first
    else:
        separator, rows, place = _find_header(first, settings)
        line, header = rows[place]
        if settings.header is None and EVERY_FIELD in settings.item_fields:
            _refuse_names_as_title(rows[: place + 1])
            _refuse_values_as_names(rows[place:])
        if place:
            log.info("the header is on line %d, and what is above it is skipped", line)
        body = first.without_first(line - first.line + 1 + "".join(header).count("\n"))
    table = _Table(header, separator, settings)
    rest = without_footer(chain([body], rest), TABLE_FOOTER)
    body = next(rest)
    if settings.header is None:
        refuse_headings_among_rows(body, separator)
    for block in chain([body], rest):
        large = first.large or block.large
        yield (large and table.read_regular(block)) or table.read_any(block)
    if short := table.short_lines:
        log.warning("%d rows have fewer cells than the header (the first: line %d)", *short)


def _numbered_columns(block: Block, settings: ReadingSettings) -> tuple[str, list[str]]:
    counts, _ = lines_with(block)
    # Of marks that every line has, a comma is the likeliest to be a decimal one.
    likeliest = max(SEPARATORS, key=counts.__getitem__)
    separator = settings.separator or (likeliest if counts[likeliest] else SPACE)
    width = max((len(cells) for _, cells in head_rows(block, separator)), default=0)
    return separator, [str(number) for number in range(1, width + 1)]


def _refuse_names_as_title(rows: list[Row]) -> None:
    """A header that leaves some columns unnamed is narrower than its rows, as a title is."""
    *above, (line, header) = rows
    named = len(filled_cells(above[-1][1])) if above else 0
    if named > 1 and 2 * named >= len(header) and above[-1][0] == line - 1:
        raise InputError(
            f"line {line - 1} has fewer cells than line {line}, so either could be the header. "
            "List the columns in --fields, or give --header if it is the later one"
        )


def _refuse_values_as_names(rows: list[Row]) -> None:
    (line, header), *others = rows
    body = [cells for _, cells in others if not _same_names(cells, header)]
    names = {place: name for place, name in enumerate(header) if name.strip()}
    again = sum(any(row[at : at + 1] == [name] for row in body) for at, name in names.items())
    if 2 * again > len(names):
        raise InputError(
            f"line {line} looks like a row, not a header. Give --no-header to name the columns "
            "1, 2, 3 and so on, or --header if it is one"
        )


def _find_header(block: Block, settings: ReadingSettings) -> tuple[str, list[Row], int]:
    """The separator, the first rows, and which of them is the header."""
    counts, _ = lines_with(block)
    likely = sorted(SEPARATORS, key=lambda mark: (-counts[mark], mark == "\t"))
    separators = [settings.separator] if settings.separator else [*likely, SPACE]
    named = set(settings.fields_read if settings.names_items else settings.key_fields)
    named.discard(EVERY_FIELD)
    if not (named or settings.separator):
        separators = sorted(filter(counts.get, likely), key=lambda mark: -_evenness(block, mark))
        spaced = not separators and _evenness(block, SPACE) == len(head_rows(block, SPACE))
        separators.append(SPACE if spaced else ",")

    refusal = None
    for separator in separators:
        if not (rows := head_rows(block, separator)):
            continue
        cells = [row for _, row in rows]
        guess = header_place(cells)
        for place in (guess, *range(len(rows))):
            if not _missing(named, cells[place]):
                header = cells[place]
                if not settings.names_items and _missing({DEFAULT_ITEMS_FIELD}, header):
                    raise InputError(table_advice(header, cells[place + 1 :]))
                return separator, rows, place
        refusal = refusal or no_such_field(_missing(named, cells[guess]), cells[guess])
    raise refusal or InputError("line 1: a quote is not closed")


def _evenness(block: Block, separator: str) -> int:
    """How many rows are as wide as the header. A decimal comma is in every row but that one."""
    rows = [cells for _, cells in head_rows(block, separator)]
    width = len(rows[header_place(rows)]) if rows else 0
    return sum(len(row) == width for row in rows) if width > 1 else 0


def _missing(names: set[str], header: list[str]) -> set[str]:
    return {name for name in names if not any(is_within(cell, name) for cell in header)}


class _Table:
    def __init__(self, header: list[str], separator: str, settings: ReadingSettings) -> None:
        self._header, self._separator = header, separator
        self._header_may_repeat = settings.header is not False
        self._places: dict[str, int] = {}
        for place, name in enumerate(map(str.strip, header)):
            if name and is_wanted(name, settings) and self._places.setdefault(name, place) != place:
                raise InputError(
                    f"the header has two columns named {name!r}. If it is no header, "
                    "give --no-header"
                )
        # What Arrow would misread: a blank row, the header again, or a quote after padding.
        mark = re.escape(separator)
        again = f'"?{mark}"?'.join(map(re.escape, header[:3]))
        self._irregular = re.compile(f'\n(?:[{mark} \t"]*\n|"?{again})'.encode())
        self._padded_quote = re.compile(f'"(?<= ")(?<![^{mark} \n] ")'.encode())
        self.short_lines: tuple[int, int] | None = None

    def read_regular(self, block: Block) -> Records | None:
        """Read a block in which each line is a full row, or give None."""
        from .arrow_csv import read_csv

        data, start = block.data, b"\n" + block.data[: block.data.find(b"\n") + 1]
        irregular = self._irregular.match(start) or self._irregular.search(data)
        if irregular or self._separator == SPACE or self._padded_quote.search(data):
            return None
        found = read_csv(data, self._separator, len(self._header), list(self._places.values()))
        if not found or len(found[0].rows) != block.lines:
            return None
        return self._records(found, range(block.line, block.line + block.lines))

    def read_any(self, block: Block) -> Records:
        width, header = len(self._header), self._header
        lines, rows = [], []
        for line, cells in read_rows(block, self._separator):
            if self._header_may_repeat and cells[-1] == header[-1] and _same_names(cells, header):
                continue
            if len(cells) != width:
                self._square(cells, line)
            lines.append(line)
            rows.append(cells)
        numbers = np.arange(len(rows))
        columns = [
            Column(*encode(list(map(itemgetter(place), rows))), numbers)
            for place in self._places.values()
        ]
        return self._records(columns, lines)

    def _square(self, cells: list[str], line: int) -> None:
        width = len(self._header)
        if any(map(str.strip, islice(cells, width, None))):
            raise InputError(
                f"line {line} has {len(cells)} cells, but the header has {width}. "
                f"A cell that holds {self._separator!r} must be in quotes"
            )
        if any(map(str.strip, self._header[len(cells) :])):
            count, first = self.short_lines or (0, line)
            self.short_lines = count + 1, first
        cells += [""] * (width - len(cells))

    def _records(self, columns: list[Column], lines: Sequence[int]) -> Records:
        named = dict(zip(self._places, columns, strict=True))
        return Records(len(lines), named, dict.fromkeys(self._header), tabular=True).on_lines(lines)


def _same_names(cells: list[str], header: list[str]) -> bool:
    return list(map(folded, cells)) == list(map(folded, header))
