"""Tells a title above baskets from a first basket of rare items."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import chain, pairwise

from ...models.errors import InputError
from .cells import SPACE, Row, filled_cells
from .settings import folded

_LONGEST_TITLE = 8
_LETTER = re.compile(r"[^\W\d_]")
_DIGITS = re.compile(r"\d+")
_TITLE_WORD = re.compile(
    r"\b(baskets|transactions?|receipts|purchases|orders|sales|report|export(ed)?|generated"
    r"|data(set)?|(19|20)\d\d)\b|:( |$)",
    re.IGNORECASE,
)


def likenesses(rows: list[list[str]]) -> list[list[str]]:
    """Cells without their case and numbers: p17 may never come again, but others like it do."""
    alike = {cell: _DIGITS.sub("0", folded(cell)) for cell in set(chain.from_iterable(rows))}
    return [list(map(alike.__getitem__, row)) for row in rows]


def strangers(alike: list[list[str]], share: float = 1) -> list[bool]:
    """For each row, whether this share of its cells are like none in any other row."""
    kinds = [set(row) - {""} for row in alike]
    once = {kind for kind, count in Counter(chain.from_iterable(kinds)).items() if count == 1}
    return [len(row & once) >= share * len(row) for row in kinds]


def refuse_title(rows: list[Row], alike: list[list[str]], separator: str) -> None:
    if size := _title_size(rows, alike, separator):
        line, cells = rows[size - 1]
        text = separator.join(filter(str.strip, cells)).strip()[:60]
        plain = [cell for cell in cells if cell.strip() and not _TITLE_WORD.search(cell)]
        if size == 1 and separator != SPACE and separator in text and plain:
            raise InputError(
                f"line {line} shares no item with the others: {text!r}. Give --no-header if it is "
                f"a basket, or --skip-lines {line} if it is a title"
            )
        raise InputError(
            f"line {line} looks like a title above the baskets: {text!r}. Give --skip-lines {line} "
            "to start below it, or --no-header if every line is a basket"
        )


def _title_size(rows: list[Row], alike: list[list[str]], separator: str) -> int:
    """A title has nothing in common with the baskets, and some other sign sets it apart too."""
    cells = [row for _, row in rows]
    texts = [" ".join(row).strip() for row in cells]
    worded = [place for place, text in enumerate(texts) if _LETTER.search(text)]
    if worded and len(worded) == worded[-1] + 1 <= min(_LONGEST_TITLE, len(rows) // 2):
        return len(worded)  # Words above numbers.

    strange = strangers(alike, 0.6 if separator == SPACE else 1)
    run = [*strange, False].index(False)
    for size in range(min(run, _LONGEST_TITLE, len(rows) - 2), 0, -1):
        if separator != SPACE and len(filled_cells(cells[size - 1])) > 3:
            continue
        title, below = texts[size - 1], set(filter(str.strip, chain(*cells[size:])))
        gaps = [b - a > 1 for (a, _), (b, _) in pairwise(rows[size - 1 : size + 10])]
        if (
            (gaps[0] and not any(gaps[1:]))
            or _stands_out(title, below, _TITLE_WORD.search)
            or (len(rows) - size > 4 and _stands_out(title, below, _is_capitalised))
        ):
            return size
    alone = run <= _LONGEST_TITLE and len(rows) >= max(100, 500 * sum(strange[run:]))
    return run if alone else 0


def _stands_out(title: str, items: set[str], has_mark: Callable[[str], object]) -> bool:
    return bool(has_mark(title)) and 20 * sum(map(bool, map(has_mark, items))) < len(items)


def _is_capitalised(text: str) -> bool:
    return text.lstrip()[:2].istitle()
