"""What a cell means, where a setting says that it is a number or a yes."""

import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from ...models.data.transactions import item_texts

NO_VALUE = frozenset({"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
YES = frozenset({"true", "1", "1.0", "yes", "y", "t", "x"})
NO = frozenset({"false", "0", "0.0", "no", "n", "f"}) | NO_VALUE
TICKS = frozenset({"0", "1", "true", "false"})

# A lone comma before exactly three digits could be either mark, so it matches neither.
_DECIMAL_COMMA = re.compile(r"[+-]?(\d+,(\d{1,2}|\d{4,})|0,\d+|\d{1,3}(\.\d{3})+,\d+)")
_GROUPING_COMMAS = re.compile(r"[+-]?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})")
_GROUPING_SPACE = re.compile(r"(?<=\d)\s(?=\d{3}\b)")
_IN_QUOTES = r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_ESCAPE = re.compile(r"""\\(['"\\])""")


def as_number(text: str) -> float:
    """NaN for what is not surely one number."""
    try:
        return float(text)
    except ValueError:
        if (closed_up := _GROUPING_SPACE.sub("", text)) != text:
            return as_number(closed_up)
        if _DECIMAL_COMMA.fullmatch(text):
            return float(text.replace(".", "").replace(",", "."))
        return float(text.replace(",", "")) if _GROUPING_COMMAS.fullmatch(text) else math.nan


def ticks(texts: Sequence[str], name: str) -> list[str | None]:
    """`name` for a yes, nothing for a no, and None for anything else."""
    by_word = dict.fromkeys(YES, name) | dict.fromkeys(NO, "")
    by_number: dict[float, str] = {1: name, 0: ""}
    return [by_word.get(text.lower(), by_number.get(as_number(text))) for text in texts]


def ranges(texts: Sequence[str], name: str, edges: Sequence[float]) -> list[str | None]:
    """The item of each number's range, which holds its lower edge; None for what is no number."""
    marks = item_texts(edges)
    labels = [f"<{marks[0]}", *map("..".join, pairwise(marks)), f"{marks[-1]}+"]
    items = [f"{name}={label}" for label in labels]
    return [
        ("" if text.lower() in NO_VALUE else None)
        if math.isnan(number := as_number(text))
        else items[bisect_right(edges, number)]
        for text in texts
    ]


def split_cell(cell: str, separator: str) -> list[str]:
    """Data frames and databases write a list into a cell with its brackets and quotes."""
    if cell[:1] + cell[-1:] not in ("[]", "{}"):
        return cell.split(separator)
    mark = re.escape(separator)
    found = re.findall(rf"\s*(?:{_IN_QUOTES}|((?:(?!{mark}).)+))(?:\s*{mark})?", cell[1:-1])
    return [bare or _ESCAPE.sub(r"\1", quoted[1:-1]) for quoted, bare in found]
