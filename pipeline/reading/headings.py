"""Lines among the records that are probably none, and are refused: headings, sums and units."""

import math
import re
from itertools import pairwise

from ...models.errors import InputError
from .asides import FOOTER
from .cells import HEAD_CHARACTERS, SPACE, Row, filled_cells, head_rows
from .source import Block
from .values import NO_VALUE, as_number

_LONGEST_HEADING = 80
_DAY = r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?"
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)"
)
_HEADINGS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        r"(mon|tues|wednes|thurs|fri|satur|sun)day",
        rf"({_DAY} )?(\d\w* {_MONTH}|{_MONTH} \d)[\w ]*",  # Tue 2nd March
        rf"({_DAY} )?(\d{{4}}([-./]\d\d?){{2}}|(\d\d?[-./]){{2}}\d{{4}})",  # 2024-03-02, 2/3/2024
        r"(day|week|month|shift|batch) #?\d+|page \d+ of \d+",
        r".+:",  # North:
        r"\[.+\]",  # [North]
        r"[-=*_~]{2}.+[-=*_~]{2}|\*+",  # == North ==
        FOOTER.pattern,
    )
]
_OPENING = re.compile(r"sub-?totals?:?$|#+( |$)", re.IGNORECASE)  # Whatever cells follow.
_TOTAL = re.compile(r"(?:(.+?) )??(sub[- ]?)?totals?[-: ]*(?: (?:for )?(.+))?")  # North total
_AMOUNT = re.compile(r"(?!\d+([-./])\d\d?\1\d)[a-z]{0,3}\W*\d[\d\W]*(?:[a-z]{3})?")  # No date.
_UNIT = re.compile(r"\(.+\)|\[.+\]|int(eger)?|float|double|decimal|number|numeric", re.IGNORECASE)


def refuse_headings_among_baskets(rows: list[Row], separator: str) -> None:
    filled = [(line, filled_cells(cells)) for line, cells in rows]
    if separator == SPACE:  # A heading's words are then cells.
        filled = [(line, _as_heading(cells) or cells) for line, cells in filled]
    items = {cell for _, cells in filled if len(cells) > 1 for cell in cells}
    found = _opening(filled) or _heading(filled, items) or _name_above_runs(filled, items)
    _refuse(found, "a heading", "--no-header if every line is a basket")


def refuse_headings_among_rows(body: Block, separator: str) -> None:
    """`body` is under the header. A heading is in the first column."""
    rows = head_rows(body, separator)
    filled = [(line, filled_cells(cells)) for line, cells in rows if cells[0].strip()]
    firsts = {cells[0] for _, cells in filled if len(cells) > 1}
    found = _opening(filled) or _heading(filled, firsts) or _total(body, separator)
    _refuse(found, "a heading or a subtotal", "--header if it is a row")
    if _has_units([cells for _, cells in rows]):
        _refuse(rows[0], "a second header, such as units", "--header if it is a row")


def _opening(rows: list[Row]) -> Row | None:
    """A line that starts as a comment or a subtotal does, if few do and that is no known value."""
    later = {cell for _, cells in rows for cell in cells[1:]}
    found = [row for row in rows if _OPENING.match(row[1][0]) and row[1][0] not in later]
    return found[0] if found and 2 * len(found) <= len(rows) else None


def _heading(rows: list[Row], values: set[str]) -> Row | None:
    """A line in the form of a heading, where no value that stands among others has that form."""
    lone = [row for row in rows if len(row[1]) == 1]
    for form in _HEADINGS if values else ():
        found = next((row for row in lone if _fits(form, row[1][0])), None)
        if found and not any(_fits(form, value) for value in values):
            return found
    return None


def _total(body: Block, separator: str) -> Row | None:
    """A label and then amounts. A plain `Total` after other cells may be a product."""
    if "total" not in body.text[:HEAD_CHARACTERS].lower():
        return None
    above: set[tuple[int, str]] = set()
    for line, cells in head_rows(body, separator, lines=-1):
        folded = enumerate(cell.strip().lower() for cell in cells)
        filled = [(column, text) for column, text in folded if text not in NO_VALUE]
        for place, (column, text) in enumerate(filled[:-1]):
            label = _TOTAL.fullmatch(text) if "total" in text[:_LONGEST_HEADING] else None
            if label and all(_AMOUNT.fullmatch(amount) for _, amount in filled[place + 1 :]):
                name = label[1] or label[3]
                known = not name or name == "grand" or (column, name) in above
                if known and (label[2] or not place):
                    return line, cells
        above.update(filled)
    return None


def _as_heading(words: list[str]) -> list[str] | None:
    text = " ".join(words)
    return [text] if len(words) < 6 and any(_fits(form, text) for form in _HEADINGS) else None


def _name_above_runs(rows: list[Row], items: set[str]) -> Row | None:
    """Blank lines part runs of baskets, and every run starts with a lone, rare item, as few do."""
    gaps = [at for at, (above, row) in enumerate(pairwise(rows), 1) if row[0] > above[0] + 1]
    odd = {at for at, (_, cells) in enumerate(rows) if len(cells) == 1 and cells[0] not in items}
    named = odd >= {0, *gaps} and len(odd) <= 2 * len(gaps)
    return rows[gaps[0]] if gaps and items and named else None


def _has_units(rows: list[list[str]]) -> bool:
    """Whether the first row has words above numbers, and nothing that its columns have."""
    columns = [
        (top.strip(), {cell for cell in filled_cells(below) if cell.lower() not in NO_VALUE})
        for top, *below in zip(*rows, strict=False)
        if top.strip().lower() not in NO_VALUE
    ]
    if len(rows) < 4 or any(top in below or top[0].isdigit() for top, below in columns):
        return False
    units = [
        top
        for top, below in columns
        if below and not top[-1].isdigit() and all(map(math.isfinite, map(as_number, below)))
    ]
    # One such word beside other values is more likely an answer, such as `unknown`.
    return len(units) > 1 or any(len(columns) == 1 or _UNIT.fullmatch(top) for top in units)


def _fits(form: re.Pattern[str], cell: str) -> bool:
    return len(cell) <= _LONGEST_HEADING and bool(form.fullmatch(cell))


def _refuse(row: Row | None, what: str, flag: str) -> None:
    if row:
        text = " ".join(filled_cells(row[1]))[:60]
        raise InputError(
            f"line {row[0]} looks like {what}: {text!r}. Remove such lines, or give {flag}"
        )
