"""Baskets in brackets, such as `['tea', 'jam']` or `{tea,jam}`, as programs print them."""

import re
from collections.abc import Iterator

from .cells import SPACE, Row, head_lines, lines_with
from .source import Block
from .values import split_cell

_LIST = re.compile(r"\s*(\[[^][]*\]|\{[^{}]*\}|\([^()]*\)|<[^<>]*>)[,;.]?\s*")


def list_separator(first: Block) -> str | None:
    """What parts the items, if each of the first lines is in brackets."""
    lines = head_lines(first.text[: 2**14], -1)
    if not lines or not all(map(_LIST.fullmatch, lines)):
        return None
    counts, _ = lines_with(Block("\n".join(_LIST.sub(r"\1", line) for line in lines), 1))
    return next(filter(counts.get, ",;|\t"), SPACE)


def list_rows(block: Block, separator: str) -> Iterator[Row]:
    for number, line in enumerate(map(str.strip, block.text.split("\n")), block.line):
        if line:
            found = _LIST.fullmatch(line)
            yield number, split_cell(f"[{found[1][1:-1]}]" if found else line, separator)
