"""JSON Lines, and JSON documents that hold an array of records."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import Any

import msgspec

from ....models.data.names import folded
from ....models.errors import InputError
from ..advice import AmbiguousError, no_such_field
from ..formats.nested import decode_json, explain_decoding, from_objects, from_payloads
from ..records import Records, from_baskets, is_within
from ..settings import EVERY_FIELD, ReadingSettings
from .lines import LARGE_BLOCK, LONGEST_RECORD, Block, in_blocks

log = logging.getLogger(__name__)

LINES_SUFFIXES = (".jsonl", ".ndjson")
RECORDS_IN_A_BATCH = 50_000
_START = re.compile(r'\s*(\{\s*["}]|\[\s*([]["{]|(-?[\d.eE+-]+|null|true|false)\s*[],]))')
_ARRAY_OF_RECORDS = re.compile(r"\s*\[\s*[\[{]")
_WRAPPER = re.compile(r'\{\s*"([^"\\]*)"\s*:\s*\[\s*[\[{]')
_NEXT_RECORD = re.compile(r',\s*(\[|\{\s*"[^"]*")')
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def is_json(text: str, suffix: str) -> bool:
    return suffix in (".json", *LINES_SUFFIXES) or bool(_START.match(text))


def read_json(
    first: str, rest: Iterator[str], suffix: str, settings: ReadingSettings
) -> Iterator[Records]:
    pieces = chain([first], rest)
    if not settings.records_field and _has_a_record_a_line(first, suffix):
        for block in in_blocks(pieces):
            yield (block.large and _scan(block, settings)) or _read_lines(block, settings)
    elif suffix != ".json" or "".join(first[:100].split()) != "[]":
        values = _Document(pieces, settings).records()
        while batch := list(islice(values, RECORDS_IN_A_BATCH)):
            records = from_objects([value for _, value in batch], settings)
            yield records.on_lines([line for line, _ in batch])


def _scan(block: Block, settings: ReadingSettings) -> Records | None:
    from ..formats.scanning import scan_baskets
    from ..formats.shapes import read_by_shape

    lines = block.data.split(b"\n")[:-1]
    baskets = scan_baskets(lines, settings)
    records = (
        from_baskets(baskets, settings.fields_read[0])
        if baskets
        else read_by_shape(lines, settings)
    )
    return records and records.on_lines(range(block.line, block.line + len(lines)))


def _read_lines(block: Block, settings: ReadingSettings) -> Records:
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


class _TooLongError(InputError):
    pass


class _Document:
    """Walks through JSON that may be larger than memory, one record at a time."""

    def __init__(self, pieces: Iterator[str], settings: ReadingSettings) -> None:
        self._pieces, self._settings = pieces, settings
        self._text, self._at, self._line = "", 0, 1
        self._decode = json.JSONDecoder().raw_decode

    def records(self) -> Iterator[tuple[int, Any]]:
        """Each record with its line: the elements of an array, or values one after another."""
        self._peek()
        if path := self._settings.records_field:
            while self._peek():
                yield from self._inside(path)
        elif _ARRAY_OF_RECORDS.match(self._text, self._at):
            yield from (self._value() for _ in self._members("[]"))
            if self._peek():
                raise InputError(f"line {self._line}: there is more after the array's end")
        elif self._peek():
            wrapper = _WRAPPER.match(self._text, self._at)
            key = wrapper[1] if wrapper and not _is_named(wrapper[1], self._settings) else None
            try:
                line, first = self._value(LONGEST_RECORD if key is None else LARGE_BLOCK)
            except _TooLongError:
                if key is None:
                    raise
                yield from self._inside(key, lone=True)
            else:
                found = [first] if self._peek() else _unwrap(first, self._settings)
                yield from ((line, each) for each in found)
            while self._peek():
                yield self._value()

    def _inside(self, path: str, lone: bool = False) -> Iterator[tuple[int, Any]]:
        """The elements of the array at `path` in the object that comes next."""
        keys, found = [], False
        for _ in self._members("{}"):
            keys.append(key := str(self._value()[1]))
            self._expect(":")
            if folded(key) == folded(path):
                yield from self._elements()
            elif is_within(path, key):
                yield from self._inside(path[len(key) + 1 :])
            elif lone:
                raise AmbiguousError(f"the object also has {key!r}", {"records_field": path})
            else:
                self._value()
            found |= is_within(path, key)
        if not found:
            raise no_such_field([path], keys)

    def _elements(self) -> Iterator[tuple[int, Any]]:
        """An array's elements, on its first line. All that are held are decoded in one call."""
        line, tried = self._line, ""
        for _ in self._members("[]"):
            text, at, run = self._text, self._at, []
            if text is not tried and (start := _NEXT_RECORD.match(text, at - 1)):
                tried, end = text, max(text.rfind(start[0]), at)
                with suppress(ValueError, RecursionError):  # It was no boundary of records.
                    run = decode_json(f"[{text[at:end]}]")
                    self._move(end)
            yield from zip(repeat(line), run or [self._value()[1]])

    def _members(self, brackets: str) -> Iterator[None]:
        """Stop at each member of an array or object, for the caller to read it."""
        self._expect(brackets[0])
        mark = self._expect(brackets[1]) if self._peek() == brackets[1] else ","
        while mark == ",":
            yield
            mark = self._expect(f",{brackets[1]}")

    def _value(self, longest: int = LONGEST_RECORD) -> tuple[int, Any]:
        self._peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
                if _SURROGATE.search(self._text, self._at, end):
                    decode_json(self._text[self._at : end])  # Only this refuses half a pair.
                # A number may go on in the next piece.
                if (
                    type(value) in (dict, list)
                    or len(self._text) > end + 2
                    or not self._read_more()
                ):
                    break
            except json.JSONDecodeError as error:
                line = self._line + self._text.count("\n", self._at, error.pos)
                cut_off = error.pos > len(self._text) - 10 or "Unterminated" in error.msg
                if not (cut_off and self._read_to_its_end(longest)):
                    reason = f"JSON is malformed: {error.msg}. If it is no JSON, give --separator"
                    raise InputError(f"line {line}: {reason}") from None
            except (ValueError, RecursionError) as error:
                raise InputError(f"line {self._line}: {explain_decoding(error)}") from None
        line = self._line
        self._move(end)
        return line, value

    def _read_to_its_end(self, longest: int) -> bool:
        """msgspec finds whether a value is whole without building it, so a refusal is cheap."""
        while len(self._text) - self._at < longest:
            if not self._read_more(longest):
                return False
            try:
                msgspec.json.decode(self._text, type=msgspec.Raw)
            except (ValueError, RecursionError) as error:
                if "truncated" in str(error):
                    continue
            return True
        raise _TooLongError(
            f"line {self._line}: a record may have at most {longest:,} characters. "
            "If this value holds the records, give --records-field"
        )

    def _expect(self, marks: str) -> str:
        mark = self._peek()
        if not mark or mark not in marks:
            fault = "--records-field finds no array" if marks in "[{" else "JSON is malformed"
            raise InputError(f"line {self._line}: {fault}: expected {' or '.join(marks)}")
        self._at += 1
        return mark

    def _peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        if (mark := self._text[self._at : self._at + 1]) > " ":
            return mark
        while True:
            space = _SPACE.match(self._text, self._at)
            self._move(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self, enough: int = LONGEST_RECORD) -> bool:
        """Double what is held, so that a large value is not parsed again for every piece."""
        pieces = [self._text[self._at :]]
        for piece in self._pieces:
            pieces.append(piece)
            if sum(map(len, pieces)) > min(2 * len(pieces[0]), enough):
                break
        if len(pieces) > 1:
            self._text, self._at = "".join(pieces), 0
        return len(pieces) > 1


def _is_named(key: str, settings: ReadingSettings) -> bool:
    return any(folded(name).startswith(f"{folded(key)}.") for name in settings.fields_read)


def _unwrap(document: Any, settings: ReadingSettings) -> list[Any]:
    """The records of a document such as `{"orders": [...]}`, which is not itself one."""
    members = list(document.values()) if isinstance(document, dict) else []
    # By default pandas' `to_json` writes each column as an object, keyed by the rows' numbers.
    rows = members[0].keys() if members and type(members[0]) is dict else ()
    alike = all(type(each) is dict and each.keys() == rows for each in members)
    if rows and alike and all(map(str.isdecimal, rows)):
        return [{name: column[row] for name, column in document.items()} for row in rows]
    for key, member in document.items() if members else ():
        arrays = type(member) is list and member and set(map(type, member)) <= {list, dict}
        if arrays and not _is_named(key, settings):
            if len(members) == 1:
                return list(member)
            named = set(settings.fields_read) - {EVERY_FIELD}
            if not all(any(is_within(name, own) for own in document) for name in named):
                raise AmbiguousError("the object has several keys", {"records_field": key})
            log.warning("the file is one record. For those in %s, give --records-field", key)
    return [document]
