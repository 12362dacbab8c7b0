"""Text files with columns: CSV, TSV and their kin."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from ....gpu_kernels.arrays import Int32s
from ....models.data.transactions import encode
from ....models.errors import InputError
from ..advice import AmbiguousError, Reading, listing, table_readings
from ..records import Column, Opened, Records, is_wanted
from ..settings import DEFAULT_ITEMS_FIELD, EVERY_FIELD, ReadingSettings
from .cells import SPACE, Row, column_numbers, filled, head_of, header_place, last_line, read_rows
from .lines import Block
from .separators import header_holding, missing_from, splits_of, table_separator

log = logging.getLogger(__name__)

_HEAD_LINES = 200
_DRAWN_RULE = re.compile(r"[-+:| ]*---[-+:| ]*")

_Coded = tuple[list[str], Int32s]
"""A column's distinct values, and each row's place among them."""


def read_table(
    first: Block, rest: Iterator[Block], suffix: str, settings: ReadingSettings
) -> Opened:
    splits = splits_of(head_of(first, _HEAD_LINES), settings.separator)
    named = set(settings.fields_read if settings.names_items else settings.key_fields)
    named -= {EVERY_FIELD}
    if named and settings.header is not False:
        separator, place = header_holding(named, splits, suffix)
    else:
        separator = settings.separator or table_separator(splits, suffix)
        place = header_place([cells for _, cells in splits[separator]])
    rows = splits[separator]
    if settings.header is False:
        settings.refuse(["skip_repeated_header"], "a table without a header")
        header = column_numbers(cells for _, cells in rows)
    else:
        header, first = rows[place][1], first.below(last_line(rows[place]))
        if not settings.names_items and missing_from(header, {DEFAULT_ITEMS_FIELD}):
            readings = table_readings(header, [cells for _, cells in rows[place + 1 :]])
            raise AmbiguousError(f"the fields are {listing(header)}", *readings)
        if settings.header is None and len(rows) > place + 1:
            _refuse_drawn_rule(header, rows[place + 1])
            if not named:
                _refuse_doubtful_header(rows, place)
    settings = settings.but(separator=separator)
    return Opened(_TableReader(header, settings).read(chain([first], rest)), settings)


def _refuse_drawn_rule(header: list[str], below: Row) -> None:
    """Bars at the edges of a table, or a cross in its second line, show that it is drawn."""
    line, cells = below
    drawn = len(cells) != len(header) or not (header[0] or header[-1])
    if drawn and _DRAWN_RULE.fullmatch("|".join(cells)):
        raise InputError(
            f"line {line} is a drawn rule. Save the table as CSV, or give --skip-lines "
            f"{line} --no-header and number the columns, or --header if it is a row"
        )


def _refuse_doubtful_header(rows: list[Row], place: int) -> None:
    """A header that was found only by filling every column may be a row, or a title."""
    (line, header), *body = rows[place:]
    names = {at: name for at, name in enumerate(header) if name.strip()}
    others = [cells for _, cells in body if cells != header]
    repeated = sum(any(row[at : at + 1] == [name] for row in others) for at, name in names.items())
    # The real header may be just above, and have passed for a title by leaving a column unnamed.
    above = filled(rows[place - 1][1]) if place and rows[place - 1][0] == line - 1 else []
    like_a_row = repeated or any(map(str.isdecimal, header))
    if 2 * repeated > len(names) or (len(above) > 1 and like_a_row):
        readings: list[Reading] = [{"fields": tuple(above)}] if above else []
        reason = f"line {line} looks like a row, not a header"
        raise AmbiguousError(reason, *readings, {"header": False}, {"header": True})
    gap_below = body[0][0] > last_line(rows[place]) + 1
    stands_apart = gap_below and len(body) > 1 and body[1][0] == body[0][0] + 1
    if stands_apart or all(len(row) < len(header) for _, row in body):
        raise AmbiguousError(f"line {line} may be a title", {"skip_lines": line}, {"header": True})


class _TableReader:
    """Reads the rows below a header: large blocks with Arrow if it can, and any with Python."""

    def __init__(self, header: list[str], settings: ReadingSettings) -> None:
        self._header, self._settings, self._separator = header, settings, settings.separator or ""
        self._places: dict[str, int] = {}
        """Of the wanted columns, by their names."""
        for place, name in list(enumerate(map(str.strip, header)))[settings.skip_columns :]:
            if name and is_wanted(name, settings) and self._places.setdefault(name, place) != place:
                raise InputError(f"two columns are named {name!r}. For numbers, give --no-header")
        mark = re.escape(self._separator)
        start_of_header = f'"?{mark}"?'.join(map(re.escape, header[:3]))
        self._blank_or_header = re.compile(f'\n(?:[{mark} \t"]*\n|"?{start_of_header})'.encode())
        self._quote_after_padding = re.compile(f'"(?<= ")(?<![^{mark} \n] ")'.encode())
        self._short_rows = self._first_short = 0

    def read(self, blocks: Iterator[Block]) -> Iterator[Records]:
        suits_arrow = self._places and self._separator.isascii() and self._separator != SPACE
        large = False
        for block in blocks:
            large |= block.large
            records = self._read_with_arrow(block) if large and suits_arrow else None
            yield records or self._read_with_python(block)
        if self._short_rows:
            message = "%d rows have fewer cells than the header (the first: line %d)"
            log.warning(message, self._short_rows, self._first_short)

    def _read_with_arrow(self, block: Block) -> Records | None:
        """None unless each line is a full row that Python would read alike."""
        import pyarrow as pa
        from pyarrow import csv

        if self._quote_after_padding.search(data := block.data):
            return None
        names = list(map(str, range(len(self._header))))
        types = dict.fromkeys(map(str, self._places.values()), pa.dictionary(pa.int32(), pa.utf8()))
        try:
            table = csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(delimiter=self._separator),
                csv.ConvertOptions(include_columns=[*types], column_types=types, check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != block.lines:
            return None
        arrays = [column.chunk(0) for column in table.columns]  # `to_numpy` would import pandas.
        coded: list[Any] = [
            (each.dictionary.to_pylist(), np.from_dlpack(each.indices)) for each in arrays
        ]
        if self._has_blank_or_header(data, [values for values, _ in coded]):
            return None
        return self._records(coded, range(block.line, block.line + block.lines))

    def _has_blank_or_header(self, data: bytes, columns: list[list[str]]) -> bool:
        """Either row leaves its value in every column, so the text is seldom searched."""
        names = (self._header[place] for place in self._places.values())
        suspect = all(
            name in values or not all(map(str.strip, values))
            for name, values in zip(names, columns, strict=True)
        )
        return suspect and bool(self._blank_or_header.search(b"\n" + data))

    def _read_with_python(self, block: Block) -> Records:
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
            rows.append(cells if len(cells) == len(header) else self._padded(cells, line))
        coded = [encode(list(map(itemgetter(place), rows))) for place in self._places.values()]
        return self._records(coded, lines)

    def _padded(self, cells: list[str], line: int) -> list[str]:
        if filled(cells[(width := len(self._header)) :]):
            raise InputError(
                f"line {line} has {len(cells)} cells, but the header has {width}. "
                f"A cell that holds {self._separator!r} must be in quotes"
            )
        if filled(self._header[len(cells) :]):
            self._short_rows, self._first_short = self._short_rows + 1, self._first_short or line
        return cells + [""] * (width - len(cells))

    def _records(self, coded: Sequence[_Coded], lines: Sequence[int]) -> Records:
        rows = np.arange(len(lines))
        columns = dict(zip(self._places, (Column(*each, rows) for each in coded), strict=True))
        records = Records(len(lines), columns, dict.fromkeys(self._header), tabular=True)
        return records.on_lines(lines)
