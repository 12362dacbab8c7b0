"""Spilling: values that wait on disk, in files with no name.

The system removes such a file when it is closed, so none outlives its process, however that ends.
Values are read and not mapped, since mapped pages would count as the process's memory.
"""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from ..errors import DiskFullError
from .codec import decoder_of, encode_with_arrays

Value = TypeVar("Value")

_LEAST_FILE, _FILES = 2**22, 16  # So files are few, and about a sixteenth of their room is waste.
_LEAST_BUNDLE, _MOST_BUNDLE = 2**20, 2**25


class _File:
    def __init__(self) -> None:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  # It ends with its last value.
        weakref.finalize(self, file.close)
        self.descriptor, self.size, self.writer = file.fileno(), 0, os.getpid()

    def append(self, data: bytes) -> int:
        """Gives where the data starts. After a failure, nothing has changed."""
        start, done = self.size, 0
        while done < len(data):
            done += os.pwrite(self.descriptor, memoryview(data)[done:], start + done)
        self.size += done
        return start


class Spilled(Generic[Value]):
    """A value on disk. Any thread may load it."""

    __slots__ = ("_file", "_kind", "_length", "_start")

    def __init__(self, value: Value, file: _File) -> None:
        data = encode_with_arrays(value)
        self._file = file
        self._kind: Any = type(value)
        self._start, self._length = file.append(data), len(data)

    def load(self) -> Value:
        data = os.pread(self._file.descriptor, self._length, self._start)
        value: Value = decoder_of(self._kind).decode(data)
        return value


class Disk:
    """Appends to files in the temporary folder. Values should go in about the order that they came.

    >>> Disk().put("tea").load()
    'tea'
    """

    def __init__(self) -> None:
        self._files: weakref.WeakSet[_File] = weakref.WeakSet()
        self._newest: _File | None = None

    @property
    def size(self) -> int:
        """The bytes that it takes."""
        return sum(each.size for each in self._files)

    def put(self, value: Value) -> Spilled[Value]:
        try:
            return Spilled(value, self._file())
        except OSError as error:
            raise DiskFullError(
                f"cannot write to {tempfile.tempdir or 'a temporary folder'}, where all that is "
                f"past max-memory is kept: {error.strerror}. Nothing is lost. Free some space "
                "there, raise max-memory, or choose another folder: with --state-dir for run, "
                "and else with TMPDIR."
            ) from None

    def _file(self) -> _File:
        file = self._newest
        ours = file and file.writer == os.getpid()  # A fork would write over its parent's values.
        if not (file and ours and (file.size < _LEAST_FILE or _FILES * file.size < self.size)):
            file = self._newest = _File()
            self._files.add(file)
        return file


def bundle_bytes(budget: int) -> int:
    """How much of what is too large for the budget is worked on at a time."""
    return min(max(budget // 32, _LEAST_BUNDLE), _MOST_BUNDLE)


def bundles(
    values: Iterable[Value], size_of: Callable[[Value], int], most: float
) -> Iterator[list[Value]]:
    """Consecutive values of at most that size in all. A larger one is alone.

    >>> list(bundles([1, 2, 5, 3], int, 3))
    [[1, 2], [5], [3]]
    """
    bundle: list[Value] = []
    size = 0
    for value in values:
        if (size := size + (own := size_of(value))) > most and bundle:
            yield bundle
            bundle, size = [], own
        bundle.append(value)
    if bundle:
        yield bundle
