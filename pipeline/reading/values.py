"""What a cell means, where a setting says that it is a number, a yes or no, or a list."""

import codecs
import math
import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import msgspec

from ...models.data.numbers import as_number
from ...models.data.transactions import Transactions, item_texts

NO_VALUE = frozenset({"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
YES = frozenset({"true", "1", "yes", "y", "t", "x"})
NO = frozenset({"false", "0", "no", "n", "f"}) | NO_VALUE
BOOLEANS = frozenset({"0", "1", "true", "false"})

_ELEMENT = re.compile(r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)"|(-?\d[\d.]*+)|None|null|nan""")
_LIST = re.compile(rf"[\[{{]\s*+(?:(?:{_ELEMENT.pattern})[,\s]*+)*+[\]}}]")
_ESCAPE = re.compile(r"""\\(['"\\nrt]|x[0-9a-f]{2}|u(?!d[89a-f])[0-9a-f]{4})""")


def one_hot_items(texts: Sequence[str], name: str) -> list[str | None]:
    """`name` for a yes or a quantity, nothing for a no or a zero, and None for anything else."""
    by_word = dict.fromkeys(YES, name) | dict.fromkeys(NO, "")
    return [
        by_word.get(text.lower(), name * (number > 0) if number >= 0 else None)
        for text, number in zip(texts, map(as_number, texts), strict=True)
    ]


def binned_items(texts: Sequence[str], name: str, edges: Sequence[float]) -> list[str | None]:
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


def split_cells(cells: Sequence[str], separator: str) -> Transactions:
    """A basket for each cell. One may hold a list or a set, as Python or JSON writes it."""
    return Transactions.from_baskets(
        _elements(cell) if _LIST.fullmatch(cell) else cell.split(separator) for cell in cells
    )


def _elements(written: str) -> list[Any]:
    """Of a list as JSON, Python or numpy writes it. Python itself would join numpy's texts."""
    if "\\" in written:
        with suppress(ValueError):
            return list(msgspec.json.decode(written))
    texts = map("".join, _ELEMENT.findall(written))
    return [_ESCAPE.sub(lambda it: codecs.decode(it[0], "unicode_escape"), each) for each in texts]
