"""Text files with columns: CSV, TSV and their kin."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from ....models.data.transactions import encode
from ....models.errors import InputError
from ..advice import AmbiguousError, listing, no_such_field, several_separators, table_readings
from ..records import Column, Opened, Records, is_wanted, is_within
from ..settings import DEFAULT_ITEMS_FIELD, EVERY_FIELD, ReadingSettings
from .cells import (
    SEPARATORS,
    SPACE,
    Row,
    column_numbers,
    filled,
    head_of,
    head_rows,
    header_place,
    last_line,
    other_punctuation,
    read_rows,
)
from .lines import Block

log = logging.getLogger(__name__)

HEAD_LINES = 200


def read_table(
    first: Block, rest: Iterator[Block], suffix: str, settings: ReadingSettings
) -> Opened:
    head = head_of(first, HEAD_LINES)
    marks = settings.separator or [*SEPARATORS, SPACE, *other_punctuation(head.text)]
    splits = {mark: rows for mark in marks if (rows := head_rows(head, mark))}
    if not splits:
        raise InputError(f"line {head.line}: a quote is not closed")
    named = set(settings.fields_read if settings.names_items else settings.key_fields)
    if (named := named - {EVERY_FIELD}) and settings.header is not False:
        separator, place = _holding(named, splits, suffix)
    else:
        separator = settings.separator or _most_even(splits, suffix)
        place = header_place([cells for _, cells in splits[separator]])
    rows = splits[separator]
    if settings.header is False:
        settings.refuse(["skip_repeated_header"], "a table without a header")
        header = column_numbers(cells for _, cells in rows)
    else:
        header, first = rows[place][1], first.below(last_line(rows[place]))
        if not settings.names_items and _missing({DEFAULT_ITEMS_FIELD}, header):
            readings = table_readings(header, [cells for _, cells in rows[place + 1 :]])
            raise AmbiguousError(f"the fields are {listing(header)}", *readings)
        if settings.header is None:
            _refuse_doubtful_header(rows, place, sure=bool(named))
    settings = settings.but(separator=separator)
    return Opened(_HeadedTable(header, settings).read(chain([first], rest)), settings)


def _holding(named: set[str], splits: dict[str, list[Row]], suffix: str) -> tuple[str, int]:
    """The separator under which a line holds the named fields, and the first such line."""
    found = []
    for mark, rows in splits.items():
        holding = [place for place, (_, cells) in enumerate(rows) if not _missing(named, cells)]
        # A title may be the name of a field too, but it is alone on its line.
        wide = [place for place in holding if filled(rows[place][1])[1:]]
        for place in (wide or holding)[:1]:
            line, cells = rows[place]
            misfits = sum(len(row) != len(cells) for _, row in rows[place:])
            found.append((mark == SPACE, not wide, line, -len(cells), misfits, mark, place))
    if found:
        return min(found)[-2:]
    likeliest = [row for _, row in splits[_most_even(splits, suffix, ties=True)]]
    header = likeliest[header_place(likeliest)]
    raise no_such_field(_missing(named, header), header)


def _missing(names: set[str], header: list[str]) -> set[str]:
    return {name for name in names if not any(is_within(cell, name) for cell in header)}


def _most_even(splits: dict[str, list[Row]], suffix: str, ties: bool = False) -> str:
    """The separator that gives the most rows the header's width, as a decimal comma does not."""
    even = {}
    for mark, rows in splits.items():
        cells = [row for _, row in rows]
        place = header_place(cells)
        count = sum(len(row) == len(cells[place]) for row in cells)
        whole = count == len(cells) and suffix not in (".csv", ".tsv")
        if len(cells[place]) > 1 and (
            whole if mark == SPACE else not place or 2 * count > len(rows)
        ):
            even[mark] = 0 if mark == SPACE else count / len(cells)
    best = [mark for mark in even if even[mark] == max(even.values())]
    if suffix == ".tsv" and ("\t" in even or not even):
        return "\t"
    if best[1:] and not ties:
        raise several_separators(best)
    return best[0] if best else "," if "," in splits else next(iter(splits))


def _refuse_doubtful_header(rows: list[Row], place: int, sure: bool) -> None:
    (line, header), *body = rows[place:]
    # Bars at the edges of a table, or a cross in its second line, show that it is drawn.
    drawn = body and (len(body[0][1]) != len(header) or not (header[0] or header[-1]))
    if drawn and re.fullmatch(r"[-+:| ]*---[-+:| ]*", "|".join(body[0][1])):
        raise InputError(
            f"line {body[0][0]} is a drawn rule. Save the table as CSV, or give --skip-lines "
            f"{body[0][0]} --no-header and number the columns, or --header if it is a row"
        )
    if sure or not body:
        return
    names = {at: name for at, name in enumerate(header) if name.strip()}
    others = [cells for _, cells in body if cells != header]
    again = sum(any(row[at : at + 1] == [name] for row in others) for at, name in names.items())
    # A header that leaves a column unnamed does not fill them all, and would pass for a title.
    upper = filled(rows[place - 1][1]) if place and rows[place - 1][0] == line - 1 else []
    if 2 * again > len(names) or (upper[1:] and (again or any(map(str.isdecimal, header)))):
        above = [{"fields": tuple(upper)}] * bool(upper)
        reason = f"line {line} looks like a row, not a header"
        raise AmbiguousError(reason, *above, {"header": False}, {"header": True})
    apart = body[1:] and body[0][0] > last_line(rows[place]) + 1
    if (apart and body[1][0] == body[0][0] + 1) or all(len(row) < len(header) for _, row in body):
        one_column = [{"separator": ","}] * all(len(row) == 1 for _, row in body)
        reason = f"line {line} may be a title"
        raise AmbiguousError(reason, {"skip_lines": line}, {"header": True}, *one_column)


class _HeadedTable:
    def __init__(self, header: list[str], settings: ReadingSettings) -> None:
        self._header, self._settings, self._separator = header, settings, settings.separator or ""
        self._places: dict[str, int] = {}
        for place, name in list(enumerate(map(str.strip, header)))[settings.skip_columns :]:
            if name and is_wanted(name, settings) and self._places.setdefault(name, place) != place:
                raise InputError(f"two columns are named {name!r}. For numbers, give --no-header")
        # What Arrow would misread: a blank row, the header again, or a quote after padding.
        mark = re.escape(self._separator)
        again = f'"?{mark}"?'.join(map(re.escape, header[:3]))
        self._irregular = re.compile(f'\n(?:[{mark} \t"]*\n|"?{again})'.encode())
        self._padded_quote = re.compile(f'"(?<= ")(?<![^{mark} \n] ")'.encode())
        self._short_rows = self._first_short = 0

    def read(self, blocks: Iterator[Block]) -> Iterator[Records]:
        large = False
        for block in blocks:
            large |= block.large and self._separator.isascii() and self._separator != SPACE
            yield (large and self._read_regular(block)) or self._read_any(block)
        if self._short_rows:
            message = "%d rows have fewer cells than the header (the first: line %d)"
            log.warning(message, self._short_rows, self._first_short)

    def _read_regular(self, block: Block) -> Records | None:
        """Read a block in which each line is a full row, or give None."""
        import pyarrow as pa
        from pyarrow import csv

        data, start = block.data, b"\n" + block.data[: block.data.find(b"\n") + 1]
        irregular = self._irregular.match(start) or self._irregular.search(data)
        if irregular or not self._places or self._padded_quote.search(data):
            return None
        names = list(map(str, range(len(self._header))))
        coded = dict.fromkeys(map(str, self._places.values()), pa.dictionary(pa.int32(), pa.utf8()))
        try:
            table = csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(delimiter=self._separator),
                csv.ConvertOptions(include_columns=[*coded], column_types=coded, check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != block.lines:
            return None
        arrays = [column.chunk(0) for column in table.columns]  # `to_numpy` would import pandas.
        found = [(each.dictionary.to_pylist(), np.from_dlpack(each.indices)) for each in arrays]
        return self._records(found, range(block.line, block.line + block.lines))

    def _read_any(self, block: Block) -> Records:
        header, settings, lines, rows = self._header, self._settings, [], []
        for line, cells in read_rows(block, self._separator, keep_empty=settings.one_hot):
            if cells == header and settings.skip_repeated_header:
                continue
            if cells == header and settings.header is None:
                raise InputError(
                    f"line {line} repeats the header. Give --skip-repeated-header if files were "
                    "joined, or --header if it is a row"
                )
            lines.append(line)
            rows.append(cells if len(cells) == len(header) else self._squared(cells, line))
        found = [encode(list(map(itemgetter(place), rows))) for place in self._places.values()]
        return self._records(found, lines)

    def _squared(self, cells: list[str], line: int) -> list[str]:
        if filled(cells[(width := len(self._header)) :]):
            raise InputError(
                f"line {line} has {len(cells)} cells, but the header has {width}. "
                f"A cell that holds {self._separator!r} must be in quotes"
            )
        if filled(self._header[len(cells) :]):
            self._short_rows, self._first_short = self._short_rows + 1, self._first_short or line
        return cells + [""] * (width - len(cells))

    def _records(self, coded: Sequence[tuple[list[str], Any]], lines: Sequence[int]) -> Records:
        rows = np.arange(len(lines))
        columns = {
            name: Column(*each, rows) for name, each in zip(self._places, coded, strict=True)
        }
        return Records(len(lines), columns, dict.fromkeys(self._header), True).on_lines(lines)
