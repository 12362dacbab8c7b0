"""JSON records read by their shapes, with no Python object for each record.

A shape is a record's text with a blank for each value. A stream has few shapes, so the general
reader takes each of them once, with numbered blanks, and says which blanks make which field.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....gpu_kernels.arrays import Bytes, Int32s, Int64s
from ....gpu_kernels.jit import helper, kernel
from ....models.data.ragged import offsets_of
from ....models.data.transactions import encode
from ..interning import Spans, distinct_tokens, room_for_spans
from ..records import Column, Records
from ..settings import RecordSettings
from .debezium import may_be_envelope
from .nested import decode_json, from_objects
from .scanning import (
    COLON,
    COMMA,
    NEWLINE,
    QUOTE,
    SPACE,
    joined_messages,
    peek,
    skip_space,
    string_end,
)

BLANK = 0
_NULL, _STARTS_NULL = -1, ord("n")
_PUNCTUATION = np.isin(np.arange(256), list(b"{}[]:,"))


class _Split(NamedTuple):
    """Each record's shape is a span of `text`. Its values are those from its place in `firsts`."""

    text: Bytes
    shapes: Spans
    values: Spans
    firsts: Int64s


class _Blanks(NamedTuple):
    """Shape `s` has the blanks `numbers[offsets[s]:offsets[s + 1]]` in a field."""

    offsets: Int64s
    numbers: Int32s


def read_by_shape(messages: Sequence[bytes], settings: RecordSettings) -> Records | None:
    """What `from_payloads` gives, or None if shapes do not repeat or any record is unusual."""
    data, bounds = joined_messages(messages)
    shapes, values = room_for_spans(len(messages), data), room_for_spans(len(data), data)
    split = _Split(np.empty_like(data), shapes, values, np.zeros_like(bounds))
    if not (len(messages) and _split(data, bounds, split)):
        return None
    size = shapes[-1, 1]
    shape_of, distinct = distinct_tokens(split.text[:size], shapes, NEWLINE)
    if 2 * len(distinct) > size:
        return None
    tokens, texts = distinct_tokens(data, values[: split.firsts[-1]], COMMA)
    try:
        samples = [decode_json(_numbered(shape)) for shape in distinct.splitlines()]
        decoded = [*decode_json(b"[%b]" % texts[:-1]), None]
    except (ValueError, RecursionError):
        return None
    model = from_objects(samples, settings)
    if model.faults or model.operations or model.origins is not None:
        return None
    if any(map(may_be_envelope, samples)):  # Their `op` says how to read the other values.
        return None

    records = Records(len(messages), fields=model.fields)
    records.with_arrays = [np.flatnonzero(np.isin(shape_of, each)) for each in model.with_arrays]
    places = np.full(len(decoded), -1, np.int32)
    for path, column in model.columns.items():
        blanks = _blanks_of(column, len(samples))
        used, codes, rows = _fill(blanks, shape_of, split.firsts, tokens, places)
        own = [*map(decoded.__getitem__, used.tolist())]
        if settings.is_key_field(path) and (rows[1:] == rows[:-1]).any():  # [7, 7.0] is one value.
            own, merged = encode(own)
            codes = merged[codes]
        records.columns[path] = Column(own, codes, rows)
    return records


def _numbered(shape: bytes) -> bytes:
    template = shape.replace(b"%", b"%%").replace(bytes([BLANK]), b"%d ")
    return template % tuple(range(shape.count(BLANK)))


def _blanks_of(column: Column, shapes: int) -> _Blanks:
    numbers = np.array([_NULL if each is None else each for each in column.values], np.int32)
    by_shape = column.codes[np.argsort(column.rows, kind="stable")]
    return _Blanks(offsets_of(np.bincount(column.rows, minlength=shapes)), numbers[by_shape])


@kernel
def _split(data: Bytes, bounds: Int64s, split: _Split) -> bool:
    """Only delimit. Whether shapes and values are valid is for the decoder to say."""
    text, shapes, values, firsts = split
    size = count = 0
    for message in range(len(bounds) - 1):
        end, shapes[message, 0] = bounds[message + 1], size
        at = skip_space(data, bounds[message], end)
        if at == end:
            return False
        while at < end:
            byte, after = peek(data, at, end), at + 1
            if _PUNCTUATION[byte]:
                text[np.uint64(size)] = byte
                size, at = size + 1, skip_space(data, after, end)
                continue
            after = string_end(data, at, end) if byte == QUOTE else _word_end(data, at, end)
            if after == at:
                return False
            following = skip_space(data, after, end)
            if byte == _STARTS_NULL or peek(data, following, end) == COLON:
                least = SPACE
                for step in range(after - at):
                    byte = data[np.uint64(at + step)]
                    text[np.uint64(size + step)], least = byte, min(least, byte)
                if least < SPACE:  # It would pass for a blank, or for the end of a shape.
                    return False
                size += after - at
            else:
                text[np.uint64(size)], values[count, 0], values[count, 1] = BLANK, at, after
                size, count = size + 1, count + 1
            at = following
        shapes[message, 1], firsts[message + 1] = size, count
    return True


@helper
def _word_end(data: Bytes, at: int, end: int) -> int:
    while peek(data, at, end) > QUOTE and not _PUNCTUATION[peek(data, at, end)]:
        at += 1
    return at


@kernel
def _fill(
    blanks: _Blanks, shape_of: Int32s, firsts: Int64s, tokens: Int32s, places: Int32s
) -> tuple[Int32s, Int32s, Int64s]:
    """A field's distinct tokens, and a code and a row for each of its values.

    `places` has -1 for each token and for null, which is last, both before and after.
    """
    offsets, numbers = blanks
    size = 0
    for shape in shape_of:
        size += offsets[shape + 1] - offsets[shape]
    used, codes, rows = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.int64)
    at = count = 0
    for row, shape in enumerate(shape_of):
        for each in range(offsets[shape], offsets[shape + 1]):
            number = numbers[each]
            token = len(places) - 1 if number == _NULL else tokens[firsts[row] + number]
            if places[token] < 0:
                places[token], used[count] = count, token
                count += 1
            codes[at], rows[at] = places[token], row
            at += 1
    for each in range(count):
        places[used[each]] = -1
    return used[:count], codes, rows
