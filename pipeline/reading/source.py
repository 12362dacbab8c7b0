"""A file or standard input, as bytes and as blocks of whole lines."""

import codecs
import gzip
import io
import os
import select
import sys
import time
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from ...models.errors import InputError

BLOCK_SIZE = 2**22
LARGE_BLOCK = 2**20
LONGEST_LINE = 2**26
LINES_IN_A_CELL = 1000
SMALLEST_WITH_PROGRESS = 2**22
GZIP_MAGIC = b"\x1f\x8b"
PATIENCE_SECONDS = 0.5


class Source(NamedTuple):
    stream: io.BufferedReader
    chunks: Iterator[bytes]
    """The same bytes, for a reader that takes them all in turn. An empty chunk is a pause."""
    seekable: bool
    suffix: str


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

    def without_first(self, lines: int) -> "Block":
        return Block(self.text.split("\n", lines)[-1], self.line + lines)


@contextmanager
def open_source(file: str) -> Iterator[Source]:
    """Any failure to read, and any InputError raised meanwhile, is given the file's name."""
    try:
        with ExitStack() as stack:
            if file == "-":
                raw = cast(io.BufferedReader, sys.stdin.buffer)
            else:
                raw = stack.enter_context(Path(file).open("rb"))
            stream = raw = _with_progress(raw, stack)
            if raw.peek(2).startswith(GZIP_MAGIC):
                stream = io.BufferedReader(gzip.GzipFile(fileobj=raw))
            suffix = Path(file.lower().removesuffix(".gz")).suffix
            chunks = iter(lambda: stream.read(BLOCK_SIZE), b"")
            if stream is not raw and raw.seekable():  # A thread must not be left waiting on a pipe.
                chunks = _one_ahead(chunks, stack.enter_context(ThreadPoolExecutor(1)))
            elif stream is raw and not raw.seekable() and sys.platform != "win32":
                chunks = _as_it_comes(raw)
            yield Source(stream, chunks, stream is raw and raw.seekable(), suffix)
    except (InputError, OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{'standard input' if file == '-' else file}: {reason}") from None


def read_text(source: Source, encoding: str) -> Iterator[str]:
    """Pieces of text, cut anywhere, in which each line ending is a newline. A pause is empty."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    line = 1
    for chunk in chain(source.chunks, [None]):
        data = chunk or b""
        try:
            text = decoder.decode(data, final=chunk is None)
        except UnicodeError as error:
            line += data[: getattr(error, "start", 0)].count(b"\n")
            raise _not_text(line, encoding) from None
        if "\0" in text:
            raise _not_text(line + text.count("\n", 0, text.index("\0")), encoding)
        if text or chunk == b"":
            yield text.replace("\ufeff", "")  # Joined files have a byte-order mark each.
        line += _count("\n", data)


def with_blank_top(pieces: Iterable[str], lines: int) -> Iterator[str]:
    """Empty the first lines, so that the others keep their numbers."""
    for piece in pieces:
        *skipped, kept = piece.split("\n", lines)
        lines -= len(skipped)
        yield "\n" * len(skipped) + ("" if lines else kept)


def in_blocks(pieces: Iterable[str]) -> Iterator[Block]:
    line, text = 1, ""
    for piece in pieces:
        if len(text) > LONGEST_LINE:
            raise InputError(f"line {line} is longer than {LONGEST_LINE:,} characters")
        text += piece
        if len(text) >= BLOCK_SIZE // 2 or not piece:
            block = _whole_records(Block(text[: text.rfind("\n") + 1], line))
            if block.text:
                yield block
            line, text = line + block.lines, text[len(block.text) :]
    if text:
        yield Block(text if text.endswith("\n") else f"{text}\n", line)


def _one_ahead(chunks: Iterator[bytes], thread: Executor) -> Iterator[bytes]:
    """Decompress the next chunk while this one is parsed."""
    coming = thread.submit(next, chunks, b"")
    while chunk := coming.result():
        coming = thread.submit(next, chunks, b"")
        yield chunk


def _as_it_comes(pipe: io.BufferedReader) -> Iterator[bytes]:
    """Full chunks from a fast writer, and from a slow one what it has written so far."""
    chunk, deadline, started = bytearray(), 0.0, False
    while more := pipe.read1(BLOCK_SIZE - len(chunk)):
        deadline = deadline if chunk else time.monotonic() + PATIENCE_SECONDS
        chunk += more
        if len(chunk) == BLOCK_SIZE:
            yield bytes(chunk)
        elif select.select([pipe], [], [], max(deadline - time.monotonic(), 0))[0]:
            continue
        elif started or chunk.lstrip().count(b"\n") > 1:  # One line does not show the format.
            yield from (bytes(chunk), b"")
        else:
            continue
        chunk, started = bytearray(), True
    if chunk:
        yield bytes(chunk)


def _count(mark: str, data: bytes) -> int:
    """Several times as fast as `count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(mark)))


def _whole_records(block: Block) -> Block:
    """Up to the last line ending that is not inside quotes. An inch mark opens none for long."""
    text, end, quotes = block.text, len(block.text), _count('"', block.data)
    for _ in range(LINES_IN_A_CELL if quotes % 2 else 0):
        start = text.rfind("\n", 0, end - 1) + 1
        quotes, end = quotes - text.count('"', start, end), start
        if quotes % 2 == 0:
            return Block(text[:end], block.line)
    return block


def _not_text(line: int, encoding: str) -> InputError:
    return InputError(
        f"line {line} is not text in the encoding {encoding.removesuffix('-sig')}. Give "
        "--encoding, such as cp1252 or utf-16 for a file saved on Windows"
    )


def _with_progress(raw: io.BufferedReader, stack: ExitStack) -> io.BufferedReader:
    watched = sys.stderr.isatty() and raw.seekable()
    if not watched or (size := os.fstat(raw.fileno()).st_size) < SMALLEST_WITH_PROGRESS:
        return raw
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    watcher = stack.enter_context(bar).wrap_file(raw, size, description="Reading")
    return io.BufferedReader(cast(io.RawIOBase, watcher))
