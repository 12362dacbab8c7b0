"""Transactions from a file, whatever its format."""

import shutil
import tempfile
from collections.abc import Iterator
from itertools import chain

from ...models.data.transactions import Transactions
from .asides import without_dividers
from .assembly import Assembly
from .basket_files import read_baskets
from .cells import stated_separator
from .drawn import is_drawn, with_tabs
from .json_files import is_json, read_json
from .records import Records
from .settings import ReadingSettings
from .source import Block, Source, in_blocks, open_source, read_text, with_blank_top
from .table_files import read_table

PARQUET_MAGIC = b"PAR1"
WORKBOOK_MAGICS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_files(files: list[str], settings: ReadingSettings) -> Iterator[Transactions]:
    """Read paths, or `-`, in batches of whole baskets. At the end, log what was set aside."""
    assembly = Assembly(settings)

    def rows() -> Iterator[Transactions]:
        for file in files:
            with open_source(file) as source:
                yield from assembly.rows(_records(source, settings), settings)

    yield from assembly.stream(rows())
    assembly.set_aside.log()


def _records(source: Source, settings: ReadingSettings) -> Iterator[Records]:
    magic = source.stream.peek(4)[:4]
    if magic == PARQUET_MAGIC:
        return _parquet(source, settings)
    if magic in WORKBOOK_MAGICS:
        from .workbooks import workbook_as_csv

        text = workbook_as_csv(source.stream.read(), settings.sheet)
        pieces = with_blank_top([text], settings.skip_lines)
        return _lines(pieces, ".csv", settings.model_copy(update={"separator": ","}))
    pieces = with_blank_top(read_text(source, settings.encoding), settings.skip_lines)
    first = next(pieces, "")
    if not settings.separator and is_json(first, source.suffix):
        return read_json(first, pieces, source.suffix, settings)
    return _lines(chain([first], pieces), source.suffix, settings)


def _parquet(source: Source, settings: ReadingSettings) -> Iterator[Records]:
    from .arrow import read_parquet

    if source.seekable:
        yield from read_parquet(source.stream, settings)
    else:  # Its index is at its end.
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(source.stream, copy)
            yield from read_parquet(copy, settings)


def _lines(pieces: Iterator[str], suffix: str, settings: ReadingSettings) -> Iterator[Records]:
    blocks: Iterator[Block] = (block for block in in_blocks(pieces) if not block.text.isspace())
    if (first := next(blocks, None)) is None:
        return iter(())
    stated, first = stated_separator(first)
    separator = settings.separator or stated
    if drawn := separator in (None, "|") and is_drawn(first):
        separator, first, blocks = "\t", with_tabs(first), map(with_tabs, blocks)
    elif settings.header is not False:
        blocks = without_dividers(chain([first], blocks), comments=not settings.names_fields)
        if (first := next(blocks, None)) is None:
            return iter(())
    settings = settings.model_copy(update={"separator": separator})
    if settings.names_fields:
        return read_table(first, blocks, settings)
    return read_baskets(first, blocks, suffix, settings, drawn)
