"""JSON files: a record on each line, or a document that holds the records."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, compress, islice

from ..formats.nested import decode_json, from_payloads
from ..records import Records, from_baskets
from ..settings import ReadingSettings
from .json_document import JsonDocument
from .lines import Block, in_blocks

LINES_SUFFIXES = (".jsonl", ".ndjson")
RECORDS_IN_A_BATCH = 50_000
_START = re.compile(r'\s*(\{\s*["}]|\[\s*([]["{]|(-?[\d.eE+-]+|null|true|false)\s*[],]))')
_EMPTY_ARRAY = re.compile(r"\s*\[\s*\]\s*")


def is_json(text: str, suffix: str) -> bool:
    return suffix in (".json", *LINES_SUFFIXES) or bool(_START.match(text))


def read_json(
    first: str, rest: Iterator[str], suffix: str, settings: ReadingSettings
) -> Iterator[Records]:
    """`first` and `rest` are the file's text, in pieces."""
    pieces = chain([first], rest)
    if not settings.records_field and _has_a_record_a_line(first, suffix):
        for block in in_blocks(pieces):
            payloads = block.data.split(b"\n")[:-1]
            lines: Sequence[int] = range(block.line, block.line + len(payloads))
            if not all(filled := list(map(bytes.strip, payloads))):
                payloads, lines = list(compress(payloads, filled)), list(compress(lines, filled))
            yield _records(payloads, settings, block.large).on_lines(lines)
    elif not (suffix == ".json" and _EMPTY_ARRAY.fullmatch(first)):
        found, large = JsonDocument(pieces, settings).records(), Block(first, 1).large
        while batch := list(islice(found, RECORDS_IN_A_BATCH)):
            records = _records([payload for _, payload in batch], settings, large)
            yield records.on_lines([line for line, _ in batch])


def _has_a_record_a_line(text: str, suffix: str) -> bool:
    line, _, more = text.lstrip().partition("\n")
    if suffix not in LINES_SUFFIXES and not more.strip():
        return False
    try:
        decode_json(line)
    except (ValueError, RecursionError):
        return False
    return True


def _records(payloads: list[bytes], settings: ReadingSettings, large: bool) -> Records:
    if large:
        from ..formats.scanning import scan_baskets
        from ..formats.shapes import read_by_shape

        if baskets := scan_baskets(payloads, settings):
            return from_baskets(baskets, settings.fields_read[0])
        if records := read_by_shape(payloads, settings):
            return records
    return from_payloads(payloads, settings)
