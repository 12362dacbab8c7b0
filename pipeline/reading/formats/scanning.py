"""Plain baskets, encoded straight from their bytes with no Python object for each item.

These are fast paths. Each gives None for anything out of the ordinary, which is then left to the
general reader. Tokens are only delimited here: each distinct one is then decoded by a library.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from ....gpu_kernels.arrays import Bytes, Int64s
from ....gpu_kernels.jit import helper, kernel
from ....models.data.ragged import offsets_of
from ....models.data.transactions import Transactions, item_texts
from ..interning import Spans, distinct_tokens, room_for_spans
from ..records import LONGEST_ITEM
from ..settings import RecordSettings

QUOTE, BACKSLASH, COMMA, COLON, SPACE, MINUS, ZERO, NINE = b'"\\,: -09'
OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT = b"[]{}"
TAB, NEWLINE, RETURN = b"\t\n\r"


def scan_baskets(messages: Sequence[bytes], settings: RecordSettings) -> Transactions | None:
    """Read messages that hold an array of items and nothing else, if no more is asked of them."""
    field = settings.items_path or ""
    more = settings.item_fields or settings.item_separator or settings.key_fields
    if more or settings.keeps(field) or not field.isidentifier():
        return None
    return scan_json(messages, field, settings.bare_is_items)


def scan_json(messages: Sequence[bytes], field: str | None, bare: bool) -> Transactions | None:
    """Read messages that are all `{"field": ["a", 7]}`, or if `bare` is allowed, `["a", 7]`."""
    data, bounds = joined_messages(messages)
    key = np.frombuffer(msgspec.json.encode(field) if field else b"", np.uint8)
    offsets, spans = np.zeros_like(bounds), room_for_spans(len(data) // 2, data)
    if not _json_tokens(data, bounds, key, bare, offsets, spans):
        return None
    items, tokens = distinct_tokens(data, spans[: offsets[-1]], COMMA)
    try:
        values = msgspec.json.decode(b"[%b]" % tokens[:-1])
    except ValueError:
        return None
    names = item_texts(values)
    too_long = len(tokens) > LONGEST_ITEM and max(map(len, names)) > LONGEST_ITEM
    return None if too_long else Transactions(names, offsets, items)


def joined_messages(messages: Sequence[bytes]) -> tuple[Bytes, Int64s]:
    lengths = np.fromiter(map(len, messages), np.int64, len(messages))
    return np.frombuffer(b"".join(messages), np.uint8), offsets_of(lengths)


def scan_lines(text: bytes, separator: str) -> Transactions | None:
    """Read lines of cells with no quotes. A blank line gives a basket too."""
    if b'"' in text:
        return None
    data = np.frombuffer(text, np.uint8)
    offsets = np.zeros(np.count_nonzero(data == NEWLINE) + 1, np.int64)
    spans = room_for_spans(len(data) // 2 + 1, data)
    _line_tokens(data, ord(separator), offsets, spans)
    items, tokens = distinct_tokens(data, spans[: offsets[-1]], NEWLINE)
    names = tokens.decode().split("\n")[:-1]
    if separator == " " and names != tokens.decode().split():  # Unicode has other spaces.
        return None
    return Transactions(item_texts(names), offsets, items)


@kernel
def _line_tokens(data: Bytes, separator: int, offsets: Int64s, spans: Spans) -> None:
    """Delimit the cells that are not empty. A space as the separator stands for tabs too."""
    other = TAB if separator == SPACE else separator
    start = count = line = 0
    for at in range(len(data)):
        byte = data[at]
        if byte in (separator, other, NEWLINE):
            spans[count, 0], spans[count, 1] = start, at
            count += at > start
            start = at + 1
            line += byte == NEWLINE
            offsets[line + (byte != NEWLINE)] = count


@kernel
def _json_tokens(
    data: Bytes, bounds: Int64s, key: Bytes, bare: bool, offsets: Int64s, spans: Spans
) -> bool:
    """Delimit the items of each message `data[bounds[m]:bounds[m + 1]]`, never reading past it."""
    count = 0
    for message in range(len(bounds) - 1):
        end = bounds[message + 1]
        at = skip_space(data, bounds[message], end)
        wrapped = len(key) > 0 and peek(data, at, end) == OPEN_OBJECT
        if wrapped:
            at = skip_space(data, at + 1, end)
            for byte in key:
                if peek(data, at, end) != byte:
                    return False
                at += 1
            at = _expect(data, skip_space(data, at, end), end, COLON)
        elif not bare:
            return False
        at = _expect(data, at, end, OPEN_ARRAY)
        more = peek(data, at, end) != CLOSE_ARRAY
        while more:
            after = _token_end(data, at, end)
            if after == at:
                return False
            spans[count, 0], spans[count, 1] = at, after
            count += 1
            at = skip_space(data, after, end)
            more = peek(data, at, end) == COMMA
            if more:
                at = skip_space(data, at + 1, end)
        at = _expect(data, at, end, CLOSE_ARRAY)
        if (_expect(data, at, end, CLOSE_OBJECT) if wrapped else at) != end:
            return False
        offsets[message + 1] = count
    return True


@helper
def peek(data: Bytes, at: int, end: int) -> int:
    return int(data[np.uint64(at)]) if at < end else 0


@helper
def skip_space(data: Bytes, at: int, end: int) -> int:
    byte = peek(data, at, end)
    while byte <= SPACE and byte in (SPACE, NEWLINE, RETURN, TAB):
        at += 1
        byte = peek(data, at, end)
    return at


@helper
def _expect(data: Bytes, at: int, end: int, byte: int) -> int:
    """The place after `byte` and any space. If it is not there: past the end, where all fails."""
    return skip_space(data, at + 1, end) if peek(data, at, end) == byte else end + 1


@helper
def _token_end(data: Bytes, start: int, end: int) -> int:
    """The end of the string or whole number at `start`, or `start` if there is none."""
    if peek(data, start, end) == QUOTE:
        return string_end(data, start, end)
    at = start + (peek(data, start, end) == MINUS)
    while ZERO <= peek(data, at, end) <= NINE:
        at += 1
    return at


@helper
def string_end(data: Bytes, start: int, end: int) -> int:
    """The place after the closing quote, or `start` if there is none."""
    at = start + 1
    while at < end:
        byte = data[np.uint64(at)]
        if byte == QUOTE:
            return at + 1
        at += 2 if byte == BACKSLASH else 1
    return start
