"""Paths, folders and archives, opened as streams of plain bytes."""

import bz2
import gzip
import io
import lzma
import os
import re
import select
import shutil
import sys
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeVar

from ....models.errors import InputError

STDIN = "standard input"
CHUNK_SIZE = 2**22
SMALLEST_WITH_PROGRESS = 2**22
LONGEST_WAIT_SECONDS = 0.5
PARQUET_MAGIC, ZIP_MAGIC = b"PAR1", b"PK\x03\x04"
WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}
_READ_ERRORS = (
    OSError,
    EOFError,
    NotImplementedError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)

T = TypeVar("T")


class Source(NamedTuple):
    name: str
    suffix: str
    stream: io.BufferedReader
    chunks: Iterator[bytes]
    """The same bytes, for a reader that takes them all in turn. An empty chunk is a pause."""


def read_each(paths: Iterable[str], read: Callable[[Source], Iterator[T]]) -> Iterator[T]:
    """What `read` gives for each file in turn, also for those in folders and zip files."""
    for path in [file for each in paths for file in _files(each)]:
        name = STDIN if path == "-" else path
        with _named(name), ExitStack() as stack:
            raw = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            source = _open(name, _with_progress(raw, stack), stack)
            if (archive := _archive(source.stream)) is None:
                yield from read(source)
                continue
            for member in _data_files(n for n in archive.namelist() if not n.endswith("/")):
                with _named(member), ExitStack() as inner:
                    if archive.getinfo(member).flag_bits & 1:
                        raise InputError("it is encrypted")
                    yield from read(_open(member, inner.enter_context(archive.open(member)), inner))


def are_several(paths: Sequence[str]) -> bool:
    """Whether they may hold several files, none of which is a pipe that might never end."""
    places = [Path(each) for each in paths if each != "-"]
    if len(places) < len(paths) or not all(each.is_file() or each.is_dir() for each in places):
        return False
    return len(places) > 1 or any(each.is_dir() or zipfile.is_zipfile(each) for each in places)


def _archive(stream: io.BufferedReader) -> zipfile.ZipFile | None:
    """A zip file, unless it is a workbook."""
    if not stream.peek(4).startswith(ZIP_MAGIC):
        return None
    archive = zipfile.ZipFile(stream)
    stream.seek(0)
    return None if WORKBOOK_MEMBERS.intersection(archive.namelist()) else archive


def _files(path: str) -> list[str]:
    if path == "-" or not (folder := Path(path)).is_dir():
        return [path]
    with _named(path):
        inside = (str(each.relative_to(folder)) for each in folder.rglob("*") if each.is_file())
        return [str(folder / each) for each in _data_files(inside)]


def _data_files(names: Iterable[str]) -> list[str]:
    """With day9 before day10. As in Hadoop, a name that starts with _ or . holds no data."""
    data = [n for n in names if not any(part[0] in "._" for part in PurePath(n).parts)]
    if not data:
        raise InputError("there is no file in it")
    return sorted(data, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


@contextmanager
def _named(name: str) -> Iterator[None]:
    """Put the file's name before any error in reading it."""
    try:
        yield
    except (InputError, *_READ_ERRORS) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from None


def _zstd(raw: Any) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(raw, "zstd")


_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\(\xb5/\xfd": _zstd,
}


def _open(name: str, raw: Any, stack: ExitStack) -> Source:
    stream, inner_name = raw, PurePath(name.lower())
    for magic, decompress in _DECOMPRESSORS.items():
        if re.match(magic, raw.peek(10)):
            stream, inner_name = io.BufferedReader(decompress(raw)), PurePath(inner_name.stem)
            break
    chunks = iter(lambda: stream.read(CHUNK_SIZE), b"")
    if stream.peek(4)[:4] in (PARQUET_MAGIC, ZIP_MAGIC):  # Their indexes are at their ends.
        if stream is not raw or not raw.seekable():
            copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            stream = copy
    elif stream is not raw and raw.seekable():  # A thread must not be left waiting on a pipe.
        chunks = _one_ahead(chunks, stack.enter_context(ThreadPoolExecutor(1)))
    elif stream is raw and not raw.seekable() and sys.platform != "win32":
        chunks = _as_it_comes(raw)
    return Source(name, inner_name.suffix, stream, chunks)


def _one_ahead(chunks: Iterator[bytes], thread: Executor) -> Iterator[bytes]:
    """Decompress the next chunk while this one is parsed."""
    coming = thread.submit(next, chunks, b"")
    while chunk := coming.result():
        coming = thread.submit(next, chunks, b"")
        yield chunk


def _as_it_comes(pipe: io.BufferedReader) -> Iterator[bytes]:
    """Full chunks from a fast writer, and from a slow one what it has written so far."""
    chunk, deadline, started = bytearray(), 0.0, False
    while more := pipe.read1(CHUNK_SIZE - len(chunk)):
        deadline = deadline if chunk else time.monotonic() + LONGEST_WAIT_SECONDS
        chunk += more
        if len(chunk) == CHUNK_SIZE:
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


def _with_progress(raw: Any, stack: ExitStack) -> Any:
    watched = sys.stderr.isatty() and raw.seekable()
    if not watched or (size := os.fstat(raw.fileno()).st_size) < SMALLEST_WITH_PROGRESS:
        return raw
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    watcher: Any = stack.enter_context(bar).wrap_file(raw, size, description="Reading")
    return io.BufferedReader(watcher)
