"""Finding the records in a JSON document, which may be larger than memory."""

import json
import logging
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ....models.data.names import folded
from ....models.errors import InputError
from ..advice import AmbiguousError, no_such_field
from ..formats.nested import explain_decoding
from ..records import is_within
from ..settings import EVERY_FIELD, ReadingSettings
from .lines import LARGE_BLOCK, LONGEST_RECORD

log = logging.getLogger(__name__)

Found = tuple[int, bytes]
"""The line on which a record starts, and its JSON."""

_ARRAY_OF_RECORDS = re.compile(r"\[\s*[\[{]")
_FIRST_KEY_HOLDS_RECORDS = re.compile(r'\{\s*"([^"\\]*)"\s*:\s*\[\s*[\[{]')
_NEXT_RECORD = re.compile(r',\s*(\[|\{\s*"[^"]*")')
_SPACE = re.compile(r"\s*")
_PYTHONS_CONSTANTS = {"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}
_decode_first = json.JSONDecoder(parse_constant=_PYTHONS_CONSTANTS.get).raw_decode
_split_array = msgspec.json.Decoder(list[msgspec.Raw]).decode


class _TooLongError(InputError):
    pass


class JsonDocument:
    """Holds only the text from the current record on, and reads more as it is needed."""

    def __init__(self, pieces: Iterator[str], settings: ReadingSettings) -> None:
        self._pieces, self._settings = pieces, settings
        self._text, self._at, self._line = "", 0, 1

    def records(self) -> Iterator[Found]:
        """The elements of an array, which may be inside an object, or values one after another."""
        self._peek()
        if path := self._settings.records_field:
            while self._peek():
                yield from self._inside(path)
        elif _ARRAY_OF_RECORDS.match(self._text, self._at):
            yield from self._elements()
            if self._peek():
                raise InputError(f"line {self._line}: there is more after the array's end")
        elif self._peek():
            yield from self._in_first_value()
            while self._peek():
                yield _found(*self._value())

    def _in_first_value(self) -> Iterator[Found]:
        """One that may only wrap the records is streamed through, if it is large."""
        wrapper = _FIRST_KEY_HOLDS_RECORDS.match(self._text, self._at)
        key = wrapper[1] if wrapper and not _holds_fields(wrapper[1], self._settings) else None
        try:
            line, value = self._value(LONGEST_RECORD if key is None else LARGE_BLOCK)
        except _TooLongError:
            if key is None:
                raise
            yield from self._inside(key, lone=True)
        else:
            records = [value] if self._peek() else _unwrap(value, self._settings)
            yield from (_found(line, each) for each in records)

    def _inside(self, path: str, lone: bool = False) -> Iterator[Found]:
        """The elements of the array at `path` in the next object, which may be its `lone` key."""
        keys = []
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
        if not any(is_within(path, key) for key in keys):
            raise no_such_field([path], keys)

    def _elements(self) -> Iterator[Found]:
        tried = ""
        for _ in self._members("[]"):
            run = []
            if self._text is not tried and (start := _NEXT_RECORD.match(self._text, self._at - 1)):
                tried, run = self._text, self._elements_before(self._text.rfind(start[0]))
            yield from run or [_found(*self._value())]

    def _elements_before(self, end: int) -> list[Found]:
        """Many elements in one call, or none if `end` turns out not to be between two of them."""
        array = f"[{self._text[self._at : end]}]".encode()
        try:
            elements = list(map(bytes, _split_array(array)))
        except (ValueError, RecursionError):
            return []
        found, line, start, after = [], self._line, 0, 1
        for element in elements:
            previous, start = start, array.index(element[0], after)
            line, after = line + array.count(b"\n", previous, start), start + len(element)
            found.append((line, element))
        self._move(max(end, self._at))
        return found

    def _members(self, brackets: str) -> Iterator[None]:
        """Stop at each member of an array or object, for the caller to read it."""
        self._expect(brackets[0])
        mark = self._expect(brackets[1]) if self._peek() == brackets[1] else ","
        while mark == ",":
            yield
            mark = self._expect(f",{brackets[1]}")

    def _value(self, longest: int = LONGEST_RECORD) -> tuple[int, Any]:
        """The next value, and the line on which it starts."""
        self._peek()
        while True:
            try:
                value, end = _decode_first(self._text, self._at)
            except json.JSONDecodeError as error:
                line = self._line + self._text.count("\n", self._at, error.pos)
                cut_off = error.pos > len(self._text) - 10 or "Unterminated" in error.msg
                if cut_off and self._read_to_its_end(longest):
                    continue
                reason = f"JSON is malformed: {error.msg}. If it is no JSON, give --separator"
                raise InputError(f"line {line}: {reason}") from None
            except (ValueError, RecursionError) as error:
                raise InputError(f"line {self._line}: {explain_decoding(error)}") from None
            may_go_on = type(value) not in (dict, list) and len(self._text) <= end + 2
            if not (may_go_on and self._read_more()):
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
        """Move to the next character that is not space, and give it, or nothing at the end."""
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


def _found(line: int, record: Any) -> Found:
    try:
        return line, msgspec.json.encode(record)
    except (ValueError, RecursionError) as error:  # Such as half of a surrogate pair.
        raise InputError(f"line {line}: {explain_decoding(error)}") from None


def _holds_fields(key: str, settings: ReadingSettings) -> bool:
    """Whether the settings name a field inside it, which makes it part of a record."""
    return any(folded(name).startswith(f"{folded(key)}.") for name in settings.fields_read)


def _unwrap(document: Any, settings: ReadingSettings) -> list[Any]:
    """The records of a document such as `{"orders": [...]}`, or else the document as one."""
    if type(document) is not dict or not document:
        return [document]
    # By default pandas' `to_json` writes each column as an object, keyed by the rows' numbers.
    columns = list(document.values())
    if all(type(each) is dict and each and each.keys() == columns[0].keys() for each in columns):
        rows = list(columns[0])
        if all(map(str.isdecimal, rows)):
            return [{name: column[row] for name, column in document.items()} for row in rows]
    for key, member in document.items():
        are_records = type(member) is list and member and set(map(type, member)) <= {list, dict}
        if are_records and not _holds_fields(key, settings):
            if len(document) == 1:
                return list(member)
            named = set(settings.fields_read) - {EVERY_FIELD}
            if not all(any(is_within(name, own) for own in document) for name in named):
                raise AmbiguousError("the object has several keys", {"records_field": key})
            log.warning("the file is one record. For those in %s, give --records-field", key)
    return [document]
