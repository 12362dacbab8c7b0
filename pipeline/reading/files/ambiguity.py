"""The signs of structure that a file of baskets may be something else."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise

from ....models.data.names import normal_names
from ..advice import (
    FEWEST_LINES,
    AmbiguousError,
    Reading,
    columns_share_values,
    several_separators,
    table_readings,
)
from ..settings import ReadingSettings
from ..values import TICKS
from .cells import (
    SPACE,
    Row,
    column_numbers,
    filled,
    header_place,
    other_punctuation,
    separators_in,
)

_WHOLE_NUMBERS = re.compile(r"[\d \t\n]*")
_UTILITIES = re.compile(r"(?:[\d ]+:[-\d. ]+:[-\d.: ]+\n+)+")  # SPMF's `1 2:30:10 20`.

Rows = list[list[str]]


def basket_separator(text: str, suffix: str) -> str:
    """The one separator that these lines may have."""
    marks, spaced = separators_in(text), re.search(r"\S +\S", text)
    if spaced and _WHOLE_NUMBERS.fullmatch(text) and not (marks and suffix == ".tsv"):
        return SPACE
    if suffix == ".tsv":
        return "\t"
    if spaced and _UTILITIES.fullmatch(text):
        items = {"header": False, "separator": ":", "items_field": "1", "item_separator": SPACE}
        raise AmbiguousError("':' and ' ' may each be the separator", items, {"separator": SPACE})
    if not marks and (others := _frequent(other_punctuation(text), text)):
        marks = [*others, SPACE if spaced and suffix != ".csv" else ","]
    elif suffix == ".csv" and "," not in marks and not _frequent(marks, text):
        marks = [",", *(marks or [SPACE] * bool(spaced))]  # Its name says commas.
    if len(marks) > 1:
        raise several_separators(marks)
    return marks[0] if marks else SPACE


def _frequent(marks: list[str], text: str) -> list[str]:
    lines = filled(text.split("\n"))
    return [mark for mark in marks if 5 * sum(mark in line for line in lines) >= len(lines)]


def refuse_ambiguous(head: list[Row], separator: str, settings: ReadingSettings) -> None:
    """`--no-header` says that every line is a basket, and `--skip-columns` where it starts."""
    rows = [normal_names(cells)[settings.skip_columns :] or [""] for _, cells in head]
    body = rows[bool(settings.header) :]
    if settings.header is False or not body or (separator == SPACE and _all_rise(rows)):
        return
    as_is: Reading = {"skip_columns": 0} if settings.header else {"header": False}
    long = len(rows) >= FEWEST_LINES
    if long and not settings.header and (title := _unlike_lines(rows)):
        skips: list[Reading] = [{"skip_lines": head[title - 1][0]}]
        skips += [{"header": True}] * (len(filled(rows[0])) > 1 or _one_width(rows, 0))
        tables = _tables(rows, True) if _one_width(rows[title:]) else []
        if tables and _one_width(rows, 0) and all(rows[0][1:]):  # As wide as the rows: no title.
            del skips[0]
            forms = list(map(_form, rows[0]))
            if forms in (list(map(_form, row)) for row in rows[1:]):  # Perhaps only a rare row.
                at = 0 if any(forms) else len(tables)
                tables[at:at] = _tables(rows, False)
        raise AmbiguousError(f"line {head[0][0]} is unlike the rest", *tables, *skips, as_is)
    if settings.skip_columns is None:
        unnamed_index = settings.header and not rows[0][0] and all(row[0] for row in body)
        if unnamed_index or (long and _first_column_is_unlike(body)):
            readings = _labels(body, separator)
            readings.insert(SPACE in body[0][0], {"skip_columns": 1})
            if _one_width(body):  # Where ids repeat, order lines are the likelier.
                at = len({row[0] for row in body}) == len(body)
                readings[at:at] = _tables(rows, settings.header)
            raise AmbiguousError("the first column is unlike the rest", *readings, as_is)
        if _one_width(body) and ((long and _are_columns(body)) or _are_ticks(body[1:])):
            tables = _tables(rows, settings.header)
            raise AmbiguousError("the rows have one width, as in a table", *tables, as_is)
    lone = len(body) > 1 and all(len(filled(row)) <= 1 for row in body)
    marks = separators_in("\n".join(chain.from_iterable(body))) if lone else []
    if marks and not (settings.separator or settings.item_separator):
        split = {"item_separator": marks[0]}
        raise AmbiguousError("every line is one cell", split, {"separator": separator})


def _all_rise(rows: Rows) -> bool:
    cells = "".join(chain.from_iterable(rows))
    return cells.isdecimal() and all(
        (len(low), low) < (len(high), high) for row in rows for low, high in pairwise(filled(row))
    )


def _form(cell: str) -> str:
    """A code without its numbers, as `T17` is `T0`. All words have one form."""
    form, numbers = re.subn(r"\d+", "0", cell)
    return form if numbers else ""


def _unlike_lines(rows: Rows) -> int:
    """How many lines at the top have cells that no other line has, where that is unusual."""
    numbered = rows[0][1:] and rows[0] == list(map(str, range(len(rows[0]))))
    indexed = not rows[0][0] and all(rows[0][1:]) and all(row[0] for row in rows[1:])
    if (numbered or indexed) and _one_width(rows, 0):  # As a data frame writes its header.
        return 1
    baskets = [set(row) - {""} for row in rows]
    once = {cell for cell, count in Counter(chain.from_iterable(baskets)).items() if count == 1}
    first, *rest = [len(basket & once) / (len(basket) or 1) for basket in baskets]
    alike = sum(share >= first for share in rest) / len(rest)
    own, forms = set(map(_form, baskets[0])), set(map(_form, set().union(*baskets[1:])))
    if first == 1 and alike >= 0.5:  # Where every line is new, only its form can set one apart.
        return int(len(forms) == 1 and forms != own)
    # Several rare codes among codes are neither a title nor, short of the full width, a header.
    if own == forms and all(own) and any(rest) and 1 < len(baskets[0]) < max(map(len, baskets)):
        return 0
    if first == 1 or (first > 0.5 and alike < 0.1):
        return 1 + next(place for place, share in enumerate(rest) if share < 1)
    return 0


def _first_column_is_unlike(rows: Rows) -> bool:
    """It is sorted, has a form, length or values of its own, or lacks the others' repeats."""
    firsts = Counter(row[0] for row in rows if row and row[0])
    others = Counter(filter(None, chain.from_iterable(row[1:] for row in rows)))
    if len(firsts) < 2 or 2 * sum(any(row[1:]) for row in rows) < len(rows):
        return False
    many = 2 * len(firsts) > len(rows)
    if _in_order([row[0] for row in rows]) and (len(firsts) == len(rows) or not _all_rise(rows)):
        return True
    expected = _pairs(others) * (len(rows) / others.total()) ** 2
    if many and expected > 5 + 10 * _pairs(firsts):
        return True
    if firsts.keys() & others.keys():
        return False
    if not set(map(_form, firsts)) & set(map(_form, others)):
        return True
    if many:
        longer = min(map(len, firsts)) > max(map(len, others))
        return longer or 2 * len(others) <= others.total()
    # Sorted baskets of a few items keep to their columns, and may well hold the first alone.
    several = len(firsts) > 2 or all(any(row[1:]) for row in rows)
    varied = 2 * len(set(map(tuple, rows))) > FEWEST_LINES  # A few lines repeated show nothing.
    rest = [row[1:] for row in rows]
    return several and varied and (len(others) > len(rows) or not _columns_share_nothing(rest))


def _in_order(column: Sequence[str]) -> bool:
    """Whole numbers that only rise, or only fall, down the lines."""
    ids = [(len(cell), cell) for cell in column if cell.isdecimal()]
    return len(ids) == len(column) and len(set(ids)) > 2 and sorted(ids) in (ids, ids[::-1])


def _pairs(counts: Counter[str]) -> int:
    """How many pairs of cells are equal."""
    return sum(count * (count - 1) // 2 for count in counts.values())


def _one_width(rows: Rows, full: float = 0.5) -> bool:
    """More than the share `full` of the rows must reach the last column, or it is only padding."""
    ends = [max((at for at, cell in enumerate(row) if cell), default=0) for row in rows]
    last = max(ends)
    return len(set(map(len, rows))) == 1 and last > 0 and ends.count(last) > full * len(rows)


def _are_columns(rows: Rows) -> bool:
    return _columns_share_nothing(rows) or any(map(_in_order, zip(*rows, strict=True)))


def _columns_share_nothing(rows: Rows) -> bool:
    return not columns_share_values(rows) and rows.count(rows[0]) < len(rows)


def _are_ticks(rows: Rows) -> bool:
    """Baskets of only 0 and 1 would be all alike."""
    cells = set(map(str.lower, chain.from_iterable(rows)))
    return bool(rows) and len(rows[0]) > 2 and cells <= TICKS


def _tables(rows: Rows, header: bool | None) -> list[Reading]:
    """The readings as a table. One whose first row shares nothing may have a header."""
    place, readings = header_place(rows), []
    shared = set(rows[place]).intersection(chain(*rows[place + 1 :])) - {""}
    if header or (header is None and not shared):
        readings = table_readings(rows[place], rows[place + 1 :])
    if not header:
        numbered = table_readings(column_numbers(rows), rows)
        readings += [{"header": False} | each for each in numbered]
    return readings


def _labels(rows: Rows, separator: str) -> list[Reading]:
    """A mark that each line has once, in its first cell, may end a label: `T1: tea, jam`."""
    return [
        {"header": False, "separator": mark, "items_field": "2", "item_separator": separator}
        for mark in re.findall(r'[^\w\s"]', rows[0][0])[::-1]
        if all(mark in row[0] and "".join(row).count(mark) == 1 for row in rows)
    ][:1]
