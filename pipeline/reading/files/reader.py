"""Transactions from files, whatever their format."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, compress, filterfalse
from pathlib import Path

import numpy as np

from ....models.data.conditions import Condition
from ....models.data.origins import Origins
from ....models.data.transactions import Transactions
from ....models.errors import InputError, SettingsError
from ..advice import as_flags, several_separators, shown
from ..assembly import Assembly, Portion
from ..formats.telemetry import TELEMETRY_START
from ..kept import is_kept
from ..records import Opened
from ..settings import FILE_OPTIONS, NOT_FOR_COLUMNS, ReadingSettings
from .cells import SPACE
from .delimited import read_delimited
from .json_text import is_json, read_json
from .lines import read_text
from .source import PARQUET_MAGIC, STDIN, ZIP_MAGIC, Source, are_several, read_each

log = logging.getLogger(__name__)

WORKBOOK_MAGICS = (ZIP_MAGIC, b"\xd0\xcf\x11\xe0")
MOST_ITEMS_COUNTED = 250_000
_FIELD_OPTIONS = ("id_field", "items_field", "item_separator", "fields", "one_hot", "time_field")


def read_files(
    paths: Sequence[str],
    settings: ReadingSettings,
    conditions: Iterable[Condition] = (),
    origins: Origins | None = None,
) -> Iterator[Portion]:
    """Read files, folders or `-` as one stream of whole baskets. At the end, log what was read."""
    if settings.time_format and not settings.time_field:
        raise SettingsError("--time-format needs --time-field")
    if settings.sort and not may_have_times(paths, settings):
        raise SettingsError("--sort needs --time-field")
    assembly, summary = Assembly(settings, conditions), _Summary()
    separators: dict[str, str] = {}

    def rows(source: Source) -> Iterator[Transactions]:
        opened = _open(source, settings)
        if own := opened.settings.separator:
            # One of several files that has only lone items would be split at their spaces.
            usual = separators.setdefault(source.suffix, own)
            if own != usual and SPACE in (own, usual):
                raise several_separators([usual, own])
        assembly.set_aside.file = "" if source.name in (*paths[:1], STDIN) else f"{source.name}, "
        if origins:
            alone = len(paths) == 1 and source.name in (*paths, STDIN)
            assembly.locate = partial(origins.of, name="" if alone else source.name)
        summary.add_file(opened)
        return assembly.rows(opened.records, settings.but(separator=own))

    try:
        yield from map(summary.count, assembly.stream(read_each(paths, rows), are_several(paths)))
    except KeyboardInterrupt:  # A pipe may have no other end.
        if summary.transactions:
            summary.log()
        raise
    summary.log()
    assembly.set_aside.log()


def may_have_times(paths: Sequence[str], settings: ReadingSettings) -> bool:
    """Telemetry has times without `time-field`. A pipe may hold any, until it is read."""
    if settings.time_field or not settings.names_items:
        return bool(settings.time_field)
    if paths[0] == "-" or Path(paths[0]).is_fifo():
        return True
    with suppress(InputError):
        heads = read_each(paths[:1], lambda source: iter([source.stream.peek(100)]))
        return bool(TELEMETRY_START.match(next(heads)))
    return False


def _open(source: Source, settings: ReadingSettings) -> Opened:
    magic = source.stream.peek(4)[:4]
    if magic == PARQUET_MAGIC:
        from ..formats.arrow import read_parquet

        settings.refuse(NOT_FOR_COLUMNS, "Parquet")
        return Opened(read_parquet(source.stream, settings), settings, "Parquet ")
    if magic in WORKBOOK_MAGICS:
        from .workbooks import workbook_as_csv

        settings.refuse(["encoding", "separator", "records_field"], "a workbook")
        data = workbook_as_csv(source.stream.read(), settings.sheet, settings.decimal_mark)
        pieces = read_text([data], "utf-8", settings.skip_lines)
        return Opened(read_delimited(pieces, ".csv", settings.but(separator=",")).records, settings)
    pieces = read_text(source.chunks, settings.encoding, settings.skip_lines)
    first = next(pieces, "")
    if not settings.separator and is_json(first, source.suffix):
        settings.refuse(FILE_OPTIONS - {"encoding", "skip_lines", "records_field"}, "JSON")
        return Opened(read_json(first, pieces, source.suffix, settings), settings, "JSON ")
    if first:
        settings.refuse(["sheet", "records_field"], "delimited text")
    return read_delimited(chain([first], pieces), source.suffix, settings)


class _Summary:
    """What was read, in one line, so that a misreading shows at a glance."""

    def __init__(self) -> None:
        self._files = self.transactions = 0
        self._items, self._first = {""}, ""
        self._readings: dict[str, None] = {}

    def add_file(self, opened: Opened) -> None:
        settings = opened.settings
        given = settings.changed([*sorted(FILE_OPTIONS), *_FIELD_OPTIONS, "group_by"])
        self._readings[f"{opened.kind}{settings.shape} ({as_flags(given) or 'no flags'})"] = None
        self._files += 1

    def count(self, portion: Portion) -> Portion:
        batch = portion.baskets
        if len(batch) and not self.transactions:
            first = map(batch.names.__getitem__, batch[:1].items)
            self._first = f"; the first is {shown(filterfalse(is_kept, first))}"
        self.transactions += len(batch)
        if len(self._items) <= MOST_ITEMS_COUNTED:
            used = np.zeros(len(batch.names), np.bool_)
            used[batch.items] = True
            self._items.update(filterfalse(is_kept, compress(batch.names, used.tolist())))
        return portion

    def log(self) -> None:
        items = f"{'at least ' * (len(self._items) > MOST_ITEMS_COUNTED)}{len(self._items) - 1:,}"
        files = f" from {self._files:,} files" * (self._files > 1)
        readings = " and ".join(list(self._readings)[:3])
        message = "read %s transactions with %s items%s as %s%s"
        log.info(message, f"{self.transactions:,}", items, files, readings, self._first)
