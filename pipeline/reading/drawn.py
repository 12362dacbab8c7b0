"""Tables that are drawn with bars and dashes, as in Markdown and by database shells."""

import re

from ...models.errors import InputError
from .source import Block

_RULE = r"(?=.*(?:--|==|:-|\|-\|))[-=+|: \t]+"
_HEADER = re.compile(rf"^(?!{_RULE}$)[^|\n]*\|.*\n(?=.*[|+]){_RULE}$", re.MULTILINE)
_LATER_HEADER = re.compile(rf"(?<=\n)[ \t]*\n{_HEADER.pattern}", re.MULTILINE)
_NO_ROW = re.compile(rf"^(?:{_RULE}|[^|\n]+)$", re.MULTILINE)
_BAR = re.compile(r"(?<!\\)\|")
START = 2**14


def is_drawn(first: Block) -> bool:
    """Whether the first row with bars has a rule under it, and is not inside a quoted cell."""
    if not (header := _HEADER.search(first.text, 0, START)):
        return False
    above = _NO_ROW.sub("", first.text[: header.start()])
    return "|" not in above and first.text.count('"', 0, header.end()) % 2 == 0


def with_tabs(block: Block) -> Block:
    """The rows parted by tabs. The rules and the prose around the table become blank lines."""
    for later in _LATER_HEADER.finditer(block.text):
        if block.text.find("|", 0, later.start()) >= 0:
            line = block.line + block.text.count("\n", 0, later.end()) - 1
            raise InputError(f"line {line} starts a second table: give each a file of its own")
    text = _BAR.sub("\t", _NO_ROW.sub("", block.text).replace("\t", " "))
    return Block(text.replace("\\|", "|"), block.line)
