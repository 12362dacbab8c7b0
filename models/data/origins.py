"""Where a transaction was read: a line of a file, or a message of a topic."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from ...gpu_kernels.arrays import Int64s

NO_ORIGIN = -1
_POSITION_BITS = 44

Example = int | dict[str, Any]
"""A position in Python's own data, or the members that name a line or a message."""


class Origins(Struct):
    """An origin is a source's number and a position in it. Python's own data is no source."""

    sources: list[tuple[str, int | None]] = []
    """A topic and a partition, or a file. One that was given by itself has no name."""

    def of(self, positions: Int64s, name: str, partition: int | None = None) -> Int64s:
        if (name, partition) not in self.sources:
            self.sources.append((name, partition))
        return positions + (self.sources.index((name, partition)) << _POSITION_BITS)

    def example(self, origin: int) -> Example:
        if not self.sources:
            return origin
        number, position = divmod(origin, 1 << _POSITION_BITS)
        name, partition = self.sources[number]
        if partition is not None:
            return {"topic": name, "partition": partition, "offset": position}
        return {"file": name, "line": position} if name else {"line": position}


def examples_text(examples: Iterable[Example]) -> str:
    """For a person to read.

    >>> examples_text([7, {"line": 3}, {"topic": "orders", "partition": 0, "offset": 12}])
    '7, line 3, orders/0@12'
    """
    return ", ".join(map(_text, examples))


def _text(example: Example) -> str:
    if isinstance(example, int):
        return str(example)
    form = "{topic}/{partition}@{offset}" if "topic" in example else "line {line}"
    return ("{file}:{line}" if "file" in example else form).format(**example)
