"""JSON Lines, and JSON documents that hold an array of records."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from ...models.errors import InputError
from .records import (
    Records,
    decode_json,
    explain_decoding,
    from_baskets,
    from_objects,
    from_payloads,
)
from .settings import RecordSettings
from .source import LONGEST_LINE, Block, in_blocks

LINES_SUFFIXES = (".jsonl", ".ndjson")
RECORDS_IN_A_BATCH = 50_000
_START = re.compile(r'\s*(\{\s*["}]|\[\s*([]["{]|(-?[\d.eE+-]+|null|true|false)\s*[],]))')
_ARRAY_OF_RECORDS = re.compile(r"\s*\[\s*[\[{]")
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def is_json(text: str, suffix: str) -> bool:
    return suffix in (".json", *LINES_SUFFIXES) or bool(_START.match(text))


def read_json(
    first: str, rest: Iterator[str], suffix: str, settings: RecordSettings
) -> Iterator[Records]:
    pieces = chain([first], rest)
    if _has_a_record_a_line(first, suffix):
        for block in in_blocks(pieces):
            yield (block.large and _scan(block, settings)) or _read_lines(block, settings)
    elif suffix != ".json" or "".join(first[:100].split()) != "[]":
        values = _Document(pieces).records(in_array=bool(_ARRAY_OF_RECORDS.match(first)))
        while batch := list(islice(values, RECORDS_IN_A_BATCH)):
            records = from_objects([value for _, value in batch], settings)
            yield records.on_lines([line for line, _ in batch])


def _scan(block: Block, settings: RecordSettings) -> Records | None:
    from .short_cut import ShortCut

    short_cut, lines = ShortCut(settings), block.data.split(b"\n")[:-1]
    baskets = short_cut.baskets(lines)
    records = (
        from_baskets(baskets, settings.fields_read[0]) if baskets else short_cut.records(lines)
    )
    return records and records.on_lines(range(block.line, block.line + len(lines)))


def _read_lines(block: Block, settings: RecordSettings) -> Records:
    numbered = enumerate(block.text.split("\n"), block.line)
    lines = {number: line for number, line in numbered if line and not line.isspace()}
    return from_payloads(lines.values(), settings).on_lines(list(lines))


def _has_a_record_a_line(text: str, suffix: str) -> bool:
    line, _, more = text.lstrip().partition("\n")
    try:
        decode_json(line)
    except (ValueError, RecursionError):
        return False
    return suffix in LINES_SUFFIXES or bool(more.strip())


class _Document:
    """Walks through JSON that may be larger than memory, one record at a time."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text, self._at, self._line = "", 0, 1
        self._decode = json.JSONDecoder().raw_decode

    def records(self, in_array: bool) -> Iterator[tuple[int, Any]]:
        """Each record with its line: the elements of an array, or values one after another."""
        if in_array:
            self._expect("[")
            yield self._value()
            while self._expect(",]") == ",":
                yield self._value()
            if self._peek():
                raise InputError(f"line {self._line}: there is more after the array's end")
        elif self._peek():
            line, first = self._value()
            yield from ((line, each) for each in ([first] if self._peek() else _unwrap(first)))
            while self._peek():
                yield self._value()

    def _value(self) -> tuple[int, Any]:
        self._peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
                if _SURROGATE.search(self._text, self._at, end):
                    decode_json(self._text[self._at : end])  # Only this refuses half a pair.
                break
            except json.JSONDecodeError as error:
                line = self._line + self._text.count("\n", self._at, error.pos)
                if len(self._text) - self._at > 8 * LONGEST_LINE or not self._read_more():
                    raise InputError(f"line {line}: JSON is malformed: {error.msg}") from None
            except (ValueError, RecursionError) as error:
                raise InputError(f"line {self._line}: {explain_decoding(error)}") from None
        line = self._line
        self._move(end)
        return line, value

    def _expect(self, marks: str) -> str:
        mark = self._peek()
        if not mark or mark not in marks:
            raise InputError(f"line {self._line}: JSON is malformed: expected {' or '.join(marks)}")
        self._at += 1
        return mark

    def _peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._move(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """Double what is held, so that a large value is not parsed again for every piece."""
        pieces = [self._text[self._at :]]
        for piece in self._pieces:
            pieces.append(piece)
            if sum(map(len, pieces)) > 2 * len(pieces[0]):
                break
        self._text, self._at = "".join(pieces), 0
        return len(pieces) > 1


def _unwrap(document: Any) -> list[Any]:
    """The records of a document such as `{"orders": [...]}`, which is not itself one."""
    members = list(document.values()) if isinstance(document, dict) else []
    # By default pandas' `to_json` writes each column as an object, keyed by the rows' numbers.
    rows = members[0].keys() if members and type(members[0]) is dict else ()
    alike = all(type(each) is dict and each.keys() == rows for each in members)
    if rows and alike and all(map(str.isdecimal, rows)):
        return [{name: column[row] for name, column in document.items()} for row in rows]
    arrays = [each for each in members if isinstance(each, list)]
    if len(arrays) == 1 and arrays[0] and set(map(type, arrays[0])) <= {list, dict}:
        return arrays[0]
    return [document]
