"""Delimited text. A file that can be read in several ways is refused, with each of them."""

import re
from collections.abc import Iterator
from itertools import chain

from ....models.errors import InputError
from ..advice import AmbiguousError, Reading, as_flags, shown
from ..extraction import extract
from ..records import Opened
from ..settings import ReadingSettings
from ..sorting.order_lines import join_lines
from .baskets import read_baskets
from .cells import head_of
from .lines import Block, in_blocks
from .tables import read_table

_FILLED = re.compile(r'[^\s,;|"]')
_STATED_SEPARATOR = re.compile(r'"?sep=([^"\n])"?\n')  # Excel's own first line, as `sep=;`.


def read_delimited(pieces: Iterator[str], suffix: str, settings: ReadingSettings) -> Opened:
    blocks = in_blocks(pieces)
    if (first := next((block for block in blocks if _FILLED.search(block.text)), None)) is None:
        return Opened(iter(()), settings)
    if stated := _STATED_SEPARATOR.match(first.text):
        rest = (block.text for block in chain([first.below(1)], blocks))
        settings = settings.but(separator=settings.separator or stated[1])
        return read_delimited(chain(["\n"], rest), suffix, settings)
    try:
        return _open(first, blocks, suffix, settings)
    except AmbiguousError as error:
        if not (offers := _offers_after(first, suffix, settings, {}, error)):
            raise
        lines = "".join(f"\n  {offer}" for offer in dict.fromkeys(offers))
        raise InputError(f"{error.reason}, so say how to read it:{lines}") from None


def _open(first: Block, rest: Iterator[Block], suffix: str, settings: ReadingSettings) -> Opened:
    return (read_table if settings.names_fields else read_baskets)(first, rest, suffix, settings)


def _offers_after(
    block: Block, suffix: str, given: ReadingSettings, so_far: Reading, error: AmbiguousError
) -> list[str]:
    """The offers for each reading of an error that came in spite of the flags `so_far`."""
    readings = [so_far | each for each in error.readings if not each.keys() <= so_far.keys()]
    if so_far.get("header"):  # The tables that have a header are offered without that flag.
        readings = [
            each for each in readings if not each.keys() & {"fields", "one_hot", "id_field"}
        ]
    return [offer for each in readings for offer in _offers(block, suffix, given, each)]


def _offers(block: Block, suffix: str, given: ReadingSettings, reading: Reading) -> list[str]:
    """A reading's flags and first basket, in words: none if it fails, several if a doubt stays."""
    settings = given.but(**reading)
    head = head_of(block.below(settings.skip_lines))
    try:
        if not _FILLED.search(head.text):
            return []
        records = next(_open(head, iter(()), suffix, settings).records)
    except AmbiguousError as error:
        return _offers_after(block, suffix, given, reading, error)
    except InputError:
        return []
    rows, _ = extract(records, settings.but(keep_field=()))
    if records.faults or not len(rows):
        return []
    first = (join_lines(rows) if settings.id_field else rows)[:1]
    items = shown(first.names[code] for code in first.items.tolist())
    return [f"for {settings.shape} that start with {items}, give {as_flags(reading)}"]
