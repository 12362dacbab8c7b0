"""Lines among the records that are none: dividers, comments, headings, units and totals.

What can be nothing else is skipped. What might be a record after all is refused.
"""

import logging
import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from ...models.errors import InputError
from .cells import QUOTED, SEPARATORS, SPACE, Row
from .source import Block
from .values import NO_VALUE, as_number

log = logging.getLogger(__name__)

TOTAL_ROW = re.compile(r'^[\t;,| "]*(grand )?totals?:?[ "]*([\t;,|]|$)', re.I | re.M)
# Among baskets, `Total` alone may be a product.
FOOTER = re.compile(
    r"^ *((grand )?totals?[\t;,|: ]+[\d,.]+( [a-z]+s)?|end of (report|file|data|list|export)"
    r"|\(?[\d,.]+ (rows?|records|baskets|transactions|orders)( selected| affected)?\)?)"
    r"[\t;,|. ]*$",
    re.I | re.M,
)
_MAY_BE_DIVIDER = re.compile(r"\n {0,3}(?:[-=*_~] ?[-=*_~]|```|#+ )")
_DIVIDER = re.compile(
    rf"({QUOTED.pattern})|^ {{0,3}}(?:(?:[-=*_~] ?){{3}}[-=*_~+\t;,| ]*|```\w*"
    r"|#+ (?!\d)[^\t;,|\n]*[\t;,| ]*)$",
    re.MULTILINE,
)
_DAY = r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_HEADINGS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(mon|tues|wednes|thurs|fri|satur|sun)day|({_DAY} )?(\d+\w* {_MONTH}|{_MONTH} \d)[\w ]*",
        rf"({_DAY} )?(\d{{4}}([-./]\d\d?){{2}}|(\d\d?[-./]){{2}}\d{{4}}|(\d\d?/){{2}}\d\d)",
        r"(day|week|month|shift|batch) #?\d+|page \d+ of \d+",
        r".+:",
        r"\[.+\]",
        r"[-=*_~]{2}.+[-=*_~]{2}",
    )
]
_OPENINGS = re.compile(r"sub-?totals?:?$|#+( |$)", re.IGNORECASE)  # Whatever cells follow.


def without_dividers(blocks: Iterable[Block]) -> Iterator[Block]:
    """Rules, code fences and comments become blank lines, unless they are inside a cell."""
    told = False
    for block in blocks:
        if _MAY_BE_DIVIDER.match(f"\n{block.text[:80]}") or _MAY_BE_DIVIDER.search(block.text):
            text = _DIVIDER.sub(r"\1", block.text)
            if text != block.text and not told:
                log.info("dividers and comments are skipped")
                told = True
            block = Block(text, block.line)
        yield block


def without_total(blocks: Iterable[Block], form: re.Pattern[str]) -> Iterator[Block]:
    """The last line may sum up the others. Only such a line waits for the next block."""
    total = None
    for block in blocks:
        if total:
            yield total
        above, _, last = block.text.rstrip(f"\n{SEPARATORS} ").rpartition("\n")
        if above and form.match(last) and not form.search(above[-(2**16) :]):
            total = block.without_first(above.count("\n") + 1)
            yield Block(f"{above}\n", block.line)
        else:
            total = None
            yield block
    if total:
        log.info("line %d is a total, and is skipped", total.line)


def refuse_headings_among_baskets(rows: list[Row], separator: str) -> None:
    filled = [(line, _filled(cells)) for line, cells in rows]
    if separator == SPACE:  # A heading's words are then cells.
        filled = [(line, _as_heading(cells) or cells) for line, cells in filled]
    items = {cell for _, cells in filled if len(cells) > 1 for cell in cells}
    found = _heading(filled, items) or _paragraph_heading(filled, items)
    _refuse(found, "a heading", "--no-header if every line is a basket")


def refuse_headings_among_rows(rows: list[Row]) -> None:
    """`rows` are those under the header."""
    filled = [(line, _filled(cells)) for line, cells in rows]
    sparse = [cells for _, cells in rows if len(_filled(cells)) == 1]
    places = {place for cells in sparse for place, cell in enumerate(cells) if cell.strip()}
    fuller = [cells for _, cells in rows if len(_filled(cells)) > 1]
    values = {cells[place].strip() for cells in fuller for place in places if place < len(cells)}
    _refuse(_heading(filled, values), "a heading or a subtotal", "--header if it is a row")
    if _has_units(rows):
        _refuse(filled[0], "a second header, such as units", "--header if it is a row")


def _heading(rows: list[Row], values: set[str]) -> Row | None:
    """A line in the form of a heading, where no value that stands among others has that form."""
    openers = [row for row in rows if _OPENINGS.match(row[1][0])]
    if openers and 2 * len(openers) <= len(rows):
        return openers[0]
    lone = [row for row in rows if len(row[1]) == 1]
    for form in _HEADINGS if values else ():
        found = next((row for row in lone if form.fullmatch(row[1][0])), None)
        if found and not any(map(form.fullmatch, values)):
            return found
    return None


def _as_heading(words: list[str]) -> list[str] | None:
    text = " ".join(words)
    return [text] if len(words) < 6 and any(form.fullmatch(text) for form in _HEADINGS) else None


def _paragraph_heading(rows: list[Row], items: set[str]) -> Row | None:
    """Blank lines part runs of baskets, and each run starts with a line that is no known item."""
    starts = [at for at, (above, row) in enumerate(pairwise(rows), 1) if row[0] > above[0] + 1]
    long = all(end - start > 2 for start, end in pairwise([*starts, len(rows)][:3]))
    named = all(len(rows[at][1]) == 1 and rows[at][1][0] not in items for at in starts)
    return rows[starts[0]] if starts and items and long and named else None


def _has_units(rows: list[Row]) -> bool:
    """Whether the first row has words above numbers, and nothing that its columns have."""
    if len(rows) < 4:
        return False
    columns = [
        (top.strip(), {cell for cell in map(str.strip, below) if cell.lower() not in NO_VALUE})
        for top, *below in zip(*[cells for _, cells in rows], strict=False)
        if top.strip().lower() not in NO_VALUE
    ]
    if any(top in below or math.isfinite(as_number(top)) for top, below in columns):
        return False
    return any(
        below and not top[-1].isdigit() and all(map(math.isfinite, map(as_number, below)))
        for top, below in columns
    )


def _filled(cells: Iterable[str]) -> list[str]:
    return list(filter(None, map(str.strip, cells)))


def _refuse(row: Row | None, what: str, flag: str) -> None:
    if row:
        raise InputError(
            f"line {row[0]} looks like {what}: {' '.join(row[1])[:60]!r}. Remove such lines, "
            f"or give {flag}"
        )
