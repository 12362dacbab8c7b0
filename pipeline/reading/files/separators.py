"""Finding the separator of delimited text from its first lines. A tie is refused."""

import re
import unicodedata

from ....models.errors import InputError
from ..advice import AmbiguousError, no_such_field, several_separators
from ..records import is_within
from .cells import SPACE, Row, filled, head_rows, header_place
from .lines import Block

SEPARATORS = "\t;,|"
_QUOTED = re.compile(r'(?:^|(?<=[\t;,| ]))"[^"]*(?:""[^"]*)*"', re.MULTILINE)
_TAB_BETWEEN_CELLS = re.compile(r"[^\s;,|] *\t[\t ]*+[^\s;,|]")
_WHOLE_NUMBERS = re.compile(r"[\d \t\n]*")
_UTILITIES = re.compile(r"(?:[\d ]+:[-\d. ]+:[-\d.: ]+\n+)+")  # SPMF's `1 2:30:10 20`.

Splits = dict[str, list[Row]]
"""A table's first rows under each separator that it may have."""


def separators_in(text: str) -> list[str]:
    """Those outside quotes. A quoted cell ends at a separator, and a tab may be only padding."""
    if '"' in text and any(mark in text for mark in SEPARATORS):
        text = _QUOTED.sub("\0", text)
    marks = [mark for mark in SEPARATORS if mark in text]
    if len(marks) > 1 and marks[0] == "\t" and not _TAB_BETWEEN_CELLS.search(text):
        del marks[0]
    return [mark for mark in marks if f"\0{mark}" in text or f"{mark}\0" in text] or marks


def basket_separator(text: str, suffix: str) -> str:
    """The one separator that these lines of baskets may have."""
    marks, spaced = separators_in(text), re.search(r"\S +\S", text)
    if spaced and _WHOLE_NUMBERS.fullmatch(text) and not (marks and suffix == ".tsv"):
        return SPACE
    if suffix == ".tsv":
        return "\t"
    if spaced and _UTILITIES.fullmatch(text):
        items = {"header": False, "separator": ":", "items_field": "1", "item_separator": SPACE}
        raise AmbiguousError("':' and ' ' may each be the separator", items, {"separator": SPACE})
    if not marks and (others := _frequent(_other_punctuation(text), text)):
        marks = [*others, SPACE if spaced and suffix != ".csv" else ","]
    elif suffix == ".csv" and "," not in marks and not _frequent(marks, text):
        marks = [",", *(marks or ([SPACE] if spaced else []))]  # Its name says commas.
    if len(marks) > 1:
        raise several_separators(marks)
    return marks[0] if marks else SPACE


def splits_of(head: Block, given: str | None) -> Splits:
    marks = [given] if given else [*SEPARATORS, SPACE, *_other_punctuation(head.text)]
    if splits := {mark: rows for mark in marks if (rows := head_rows(head, mark))}:
        return splits
    raise InputError(f"line {head.line}: a quote is not closed")


def header_holding(fields: set[str], splits: Splits, suffix: str) -> tuple[str, int]:
    """The separator under which a row holds these fields, and the place of the first such row."""
    found = []
    for mark, rows in splits.items():
        holding = (at for at, (_, cells) in enumerate(rows) if not missing_from(cells, fields))
        if (first := next(holding, None)) is None:
            continue
        # A title may be the name of a field too, but it is alone on its line.
        wide = next((at for at in (first, *holding) if len(filled(rows[at][1])) > 1), None)
        line, cells = rows[place := first if wide is None else wide]
        uneven = sum(len(row) != len(cells) for _, row in rows[place:])
        found.append(((mark == SPACE, wide is None, line, -len(cells), uneven), mark, place))
    if found:
        return min(found)[1:]
    likeliest = [cells for _, cells in splits[_most_even(splits, suffix)[0]]]
    header = likeliest[header_place(likeliest)]
    raise no_such_field(missing_from(header, fields), header)


def missing_from(header: list[str], fields: set[str]) -> set[str]:
    return {name for name in fields if not any(is_within(cell, name) for cell in header)}


def table_separator(splits: Splits, suffix: str) -> str:
    """For a table whose header cannot be found by the name of a field."""
    best = _most_even(splits, suffix)
    if suffix != ".tsv" and "," not in best and _may_be_one_column(splits, best):
        best.append(",")
    if len(best) > 1:
        raise several_separators(best)
    return best[0]


def _most_even(splits: Splits, suffix: str) -> list[str]:
    """Those that give the most rows the header's width, as a decimal comma does not."""
    shares: dict[str, float] = {}
    for mark, rows in splits.items():
        cells = [row for _, row in rows]
        width = len(cells[place := header_place(cells)])
        share = sum(len(row) == width for row in cells) / len(cells)
        if width > 1 and mark != SPACE and (place == 0 or share > 0.5):
            shares[mark] = share
        elif width > 1 and mark == SPACE and share == 1 and suffix not in (".csv", ".tsv"):
            shares[mark] = 0  # Any other separator beats it.
    if suffix == ".tsv" and "\t" in splits and ("\t" in shares or not shares):
        return ["\t"]
    best = [mark for mark, share in shares.items() if share == max(shares.values())]
    return best or ["," if "," in splits else next(iter(splits))]


def _may_be_one_column(splits: Splits, marks: list[str]) -> bool:
    """As CSV each row is one cell, and half of those below the first lack one of these marks."""
    return (
        "," in splits
        and all(len(cells) == 1 for _, cells in splits[","])
        and any(
            2 * sum(len(cells) == 1 for _, cells in body) >= len(body) > 0
            for body in (splits[mark][1:] for mark in marks)
        )
    )


def _frequent(marks: list[str], text: str) -> list[str]:
    """Those that a fifth of the lines have."""
    lines = filled(text.split("\n"))
    return [mark for mark in marks if 5 * sum(mark in line for line in lines) >= len(lines)]


def _other_punctuation(text: str) -> list[str]:
    """The marks beyond ASCII that may be a separator, as the commas of other scripts are."""
    return sorted(m for m in set(text) if not m.isascii() and unicodedata.category(m) == "Po")
