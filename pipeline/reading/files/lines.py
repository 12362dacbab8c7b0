"""Bytes as text, in blocks of whole lines."""

import codecs
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from ....models.errors import InputError

SMALLEST_BLOCK = 2**21
LARGE_BLOCK = 2**20
LONGEST_RECORD = 2**26
LINES_IN_A_CELL = 1000


@dataclass(frozen=True)
class Block:
    text: str
    """Whole lines, each of which ends in a newline."""
    line: int
    """The number of the first."""

    @cached_property
    def data(self) -> bytes:
        return self.text.encode()

    @cached_property
    def lines(self) -> int:
        return _count("\n", self.data)

    @property
    def large(self) -> bool:
        """Whether it pays to load a faster reader than Python."""
        return len(self.text) >= LARGE_BLOCK

    def below(self, line: int) -> "Block":
        """The lines after the one of this number."""
        skipped = max(line + 1 - self.line, 0)
        return Block(self.text.split("\n", skipped)[-1], self.line + skipped)


def read_text(chunks: Iterable[bytes], encoding: str, skip_lines: int) -> Iterator[str]:
    """Pieces of text, cut anywhere, in which each line ending is a newline.

    An empty piece says that a pipe has paused. A skipped line is left blank, so that the others
    keep their numbers.
    """
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    for chunk in chain(chunks, [None]):
        data = chunk or b""
        try:
            text = decoder.decode(data, final=chunk is None)
            if "\0" in text:
                raise UnicodeDecodeError(encoding, data, data.find(0), 0, "")
        except UnicodeError as error:
            line += data[: getattr(error, "start", 0)].count(b"\n")
            raise InputError(
                f"line {line} is not text in the encoding {encoding.removesuffix('-sig')}. Give "
                "--encoding, such as cp1252 or utf-16 for a file saved on Windows"
            ) from None
        # Joined files have a byte-order mark each.
        *skipped, kept = text.replace("\ufeff", "").split("\n", skip_lines)
        skip_lines -= len(skipped)
        if text or chunk == b"":
            yield "\n" * len(skipped) + ("" if skip_lines else kept)
        line += _count("\n", data)


def in_blocks(pieces: Iterable[str]) -> Iterator[Block]:
    """Large blocks, but at a pause whatever has come."""
    line, text = 1, ""
    for piece in pieces:
        if len(text) > LONGEST_RECORD:
            raise InputError(f"line {line} is longer than {LONGEST_RECORD:,} characters")
        text += piece
        if len(text) >= SMALLEST_BLOCK or not piece:
            block = _whole_records(Block(text[: text.rfind("\n") + 1], line))
            if block.text:
                yield block
            line, text = line + block.lines, text[len(block.text) :]
    if text:
        yield Block(text if text.endswith("\n") else f"{text}\n", line)


def _count(mark: str, data: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(mark)))


def _whole_records(block: Block) -> Block:
    """Up to the last line ending outside quotes. A quote that stays open long is an inch mark."""
    text, end, quotes = block.text, len(block.text), _count('"', block.data)
    for _ in range(LINES_IN_A_CELL if quotes % 2 else 0):
        start = text.rfind("\n", 0, end - 1) + 1
        quotes, end = quotes - text.count('"', start, end), start
        if quotes % 2 == 0:
            return Block(text[:end], block.line)
    return block
