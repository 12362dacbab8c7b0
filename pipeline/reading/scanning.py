"""Plain baskets, encoded straight from their bytes with no Python object for each item.

These are fast paths. Each gives None for anything out of the ordinary, and the general reader
then has the last word. Tokens are only delimited here: each distinct one is then decoded properly.
"""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from ...gpu_kernels.arrays import Bytes, Int64s
from ...gpu_kernels.jit import helper, kernel
from ...models.data.transactions import Transactions, item_texts, offsets_of
from .extraction import LONGEST_ITEM
from .interning import NO_MARK, Spans, distinct_tokens, room_for_spans

QUOTE, BACKSLASH, COMMA, COLON, SPACE, MINUS, ZERO, NINE = b'"\\,: -09'
OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT = b"[]{}"
TAB, NEWLINE, RETURN = b"\t\n\r"
FAILED = -1
FEWEST_SCANNED = 500
# msgspec writes these as text, and not as `item_text` does: a decimal, a duration, a time in UTC.
_pack = msgspec.msgpack.Encoder(decimal_format="number").encode
_DURATION_OR_TIME = re.compile(rb"P(?:\d+D|T[\d.]+S)"), re.compile(rb"Z(?<=[:.\d]\d\dZ)")


def scan_json(messages: Sequence[bytes], field: str | None, bare: bool) -> Transactions | None:
    """Read messages that are all `{"field": ["a", 7]}`, or if `bare` is allowed, `["a", 7]`."""
    data = np.frombuffer(b"".join(messages), np.uint8)
    bounds = offsets_of(np.fromiter(map(len, messages), np.int64, len(messages)))
    key = np.frombuffer(msgspec.json.encode(field) if field else b"", np.uint8)
    offsets, spans = np.zeros_like(bounds), room_for_spans(len(data) // 2, data)
    if not _json_tokens(data, bounds, key, bare, offsets, spans):
        return None
    items, tokens, _ = distinct_tokens(data, spans[: offsets[-1]], COMMA)
    try:
        values = msgspec.json.decode(b"[%b]" % tokens[:-1])
    except ValueError:
        return None
    names = item_texts(values)
    too_long = len(tokens) > LONGEST_ITEM and max(map(len, names)) > LONGEST_ITEM
    return None if too_long else Transactions(names, offsets, items)


def scan_lines(text: bytes, separator: str) -> Transactions | None:
    """Read lines of cells with no quotes. A blank line gives a basket too."""
    if b'"' in text:
        return None
    data = np.frombuffer(text, np.uint8)
    offsets = np.zeros(np.count_nonzero(data == NEWLINE) + 1, np.int64)
    spans = room_for_spans(len(data) // 2 + 1, data)
    _line_tokens(data, ord(separator), offsets, spans)
    items, tokens, _ = distinct_tokens(data, spans[: offsets[-1]], NEWLINE)
    names = tokens.decode().split("\n")[:-1]
    if separator == " " and names != tokens.decode().split():  # Unicode has other spaces.
        return None
    return Transactions(item_texts(names), offsets, items)


def encode_baskets(baskets: Sequence[Any]) -> Transactions:
    """The same as `Transactions.from_baskets`, and for many baskets three times as fast."""
    scanned = _scan_baskets(baskets) if len(baskets) >= FEWEST_SCANNED else None
    return Transactions.from_baskets(baskets) if scanned is None else scanned


def _scan_baskets(baskets: Sequence[Any]) -> Transactions | None:
    """msgspec packs text and whole numbers far faster than a dictionary can look them up."""
    try:
        data = np.frombuffer(_pack(baskets), np.uint8)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    offsets = np.zeros(len(baskets) + 1, np.int64)
    spans = room_for_spans(len(data), data)
    if not _msgpack_tokens(data, offsets, spans):
        return None
    items, tokens, count = distinct_tokens(data, spans[: offsets[-1]], NO_MARK)
    if any(form.search(tokens) for form in _DURATION_OR_TIME):
        return None
    values = msgspec.msgpack.decode(b"\xdd%b%b" % (count.to_bytes(4), tokens))
    return Transactions(item_texts(values), offsets, items)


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
        at = _skip_space(data, bounds[message], end)
        wrapped = len(key) > 0 and _peek(data, at, end) == OPEN_OBJECT
        if wrapped:
            at = _skip_space(data, at + 1, end)
            for byte in key:
                if _peek(data, at, end) != byte:
                    return False
                at += 1
            at = _expect(data, _skip_space(data, at, end), end, COLON)
        elif not bare:
            return False
        at = _expect(data, at, end, OPEN_ARRAY)
        more = _peek(data, at, end) != CLOSE_ARRAY
        while more:
            after = _token_end(data, at, end)
            if after == at:
                return False
            spans[count, 0], spans[count, 1] = at, after
            count += 1
            at = _skip_space(data, after, end)
            more = _peek(data, at, end) == COMMA
            if more:
                at = _skip_space(data, at + 1, end)
        at = _expect(data, at, end, CLOSE_ARRAY)
        if (_expect(data, at, end, CLOSE_OBJECT) if wrapped else at) != end:
            return False
        offsets[message + 1] = count
    return True


@helper
def _peek(data: Bytes, at: int, end: int) -> int:
    return int(data[np.uint64(at)]) if at < end else 0


@helper
def _skip_space(data: Bytes, at: int, end: int) -> int:
    byte = _peek(data, at, end)
    while byte <= SPACE and byte in (SPACE, NEWLINE, RETURN, TAB):
        at += 1
        byte = _peek(data, at, end)
    return at


@helper
def _expect(data: Bytes, at: int, end: int, byte: int) -> int:
    """The place after `byte` and any space. If it is not there: past the end, where all fails."""
    return _skip_space(data, at + 1, end) if _peek(data, at, end) == byte else end + 1


@helper
def _token_end(data: Bytes, start: int, end: int) -> int:
    """The end of the string or whole number at `start`, or `start` if there is none."""
    if _peek(data, start, end) == QUOTE:
        at = start + 1
        while at < end:
            byte = data[np.uint64(at)]
            if byte == QUOTE:
                return at + 1
            at += 2 if byte == BACKSLASH else 1
        return start
    at = start + (_peek(data, start, end) == MINUS)
    while ZERO <= _peek(data, at, end) <= NINE:
        at += 1
    return at


@kernel
def _msgpack_tokens(data: Bytes, offsets: Int64s, spans: Spans) -> bool:
    """Delimit the items in a sound MessagePack array of arrays."""
    at, count = _array(data, 0)[0], 0
    for basket in range(len(offsets) - 1):
        at, length = _array(data, at)
        if length == FAILED:
            return False
        for _ in range(length):
            tag = int(data[at])
            if 0xA0 <= tag <= 0xBF:  # Short text.
                size = 1 + (tag & 0x1F)
            elif tag < 0x80 or tag >= 0xE0 or tag == 0xC0:  # A small number, or nil.
                size = 1
            elif 0xCC <= tag <= 0xD3:  # A number of 1, 2, 4 or 8 bytes.
                size = 1 + (1 << (tag & 3))
            elif tag == 0xD9 or tag == 0xDA:  # Text with a length of 1 or 2 bytes.
                size = tag - 0xD7 + _big_endian(data, at + 1, tag - 0xD8)
            else:
                return False
            spans[count, 0], spans[count, 1] = at, at + size
            at, count = at + size, count + 1
        offsets[basket + 1] = count
    return True


@helper
def _array(data: Bytes, at: int) -> tuple[int, int]:
    """Where the array at `at` has its first element, and its length."""
    tag = int(data[at])
    if tag == 0xDC or tag == 0xDD:
        width = 2 * (tag - 0xDB)
        return at + 1 + width, _big_endian(data, at + 1, width)
    return at + 1, tag & 0xF if tag & 0xF0 == 0x90 else FAILED


@helper
def _big_endian(data: Bytes, start: int, width: int) -> int:
    number = 0
    for at in range(start, start + width):
        number = number << 8 | int(data[at])
    return number
