"""The signs that a file of baskets may have a title, a header or ids, or may be a table.

All are signs of structure in the first lines. None is a word, so they hold in any language.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise

from ....models.data.names import normal_names
from ..advice import FEWEST_LINES, AmbiguousError, Reading, columns_share_values, table_readings
from ..settings import ReadingSettings
from ..values import BOOLEANS
from .cells import SPACE, Row, column_numbers, filled, header_place
from .separators import separators_in

Rows = list[list[str]]


def refuse_ambiguous(head: list[Row], separator: str, settings: ReadingSettings) -> None:
    """Raise `AmbiguousError` at the first sign that the settings have not already explained."""
    rows = [normal_names(cells)[settings.skip_columns :] or [""] for _, cells in head]
    body = rows[1:] if settings.header else rows
    if settings.header is False or not body or (separator == SPACE and _all_rise(rows)):
        return
    as_is: Reading = {"skip_columns": 0} if settings.header else {"header": False}
    long = len(rows) >= FEWEST_LINES
    if long and not settings.header and (count := _unlike_top_rows(rows, separator)):
        readings = _readings_of_top(rows, count, last_line=head[count - 1][0])
        raise AmbiguousError(f"line {head[0][0]} is unlike the rest", *readings, as_is)
    if settings.skip_columns is None:
        unnamed_index = settings.header and not rows[0][0] and all(row[0] for row in body)
        if unnamed_index or (long and _first_column_is_unlike(body)):
            readings = _readings_of_first_column(rows, separator, settings.header)
            raise AmbiguousError("the first column is unlike the rest", *readings, as_is)
        if _one_width(body) and ((long and _are_columns(body)) or _are_booleans(body[1:])):
            readings = _readings_as_table(rows, settings.header)
            raise AmbiguousError("the rows have one width, as in a table", *readings, as_is)
    lone_cells = len(body) > 1 and all(len(filled(row)) <= 1 for row in body)
    marks = separators_in("\n".join(chain.from_iterable(body))) if lone_cells else []
    if marks and not (settings.separator or settings.item_separator):
        split = {"item_separator": marks[0]}
        raise AmbiguousError("every line is one cell", split, {"separator": separator})


def _unlike_top_rows(rows: Rows, separator: str) -> int:
    """How many rows at the top have cells that no other row has, where that is unusual."""
    numbered = len(rows[0]) > 1 and rows[0] == list(map(str, range(len(rows[0]))))
    indexed = not rows[0][0] and all(rows[0][1:]) and all(row[0] for row in rows[1:])
    if (numbered or indexed) and _one_width(rows, full=0):  # As a data frame writes its header.
        return 1
    baskets = [set(row) - {""} for row in rows]
    once = {cell for cell, count in Counter(chain.from_iterable(baskets)).items() if count == 1}
    unique, *others = [len(basket & once) / (len(basket) or 1) for basket in baskets]
    as_unique = sum(share >= unique for share in others) / len(others)
    own = set(map(_pattern, baskets[0]))
    usual = set(map(_pattern, set().union(*baskets[1:])))
    if unique == 1 and as_unique >= 0.5:  # Where most rows are new, only a pattern sets one apart.
        return int(len(usual) == 1 and usual != own)
    # Several rare codes among codes are neither a title nor, short of the full width, a header.
    if own == usual and all(own) and any(others) and 1 < len(baskets[0]) < max(map(len, baskets)):
        return 0
    # Only a title that is split into its words, or a header of numbers, may share an item.
    may_share = separator == SPACE or any(map(str.isdecimal, baskets[0] - once))
    if unique == 1 or (may_share and unique > 0.5 and as_unique < 0.1):
        return 1 + next(place for place, share in enumerate(others) if share < 1)
    return 0


def _first_column_is_unlike(rows: Rows) -> bool:
    """It is sorted, has a pattern, length or values of its own, or lacks the others' repeats."""
    firsts = Counter(row[0] for row in rows if row and row[0])
    others = Counter(filter(None, chain.from_iterable(row[1:] for row in rows)))
    if len(firsts) < 2 or 2 * sum(any(row[1:]) for row in rows) < len(rows):
        return False
    if _in_order([row[0] for row in rows]) and (len(firsts) == len(rows) or not _all_rise(rows)):
        return True
    mostly_distinct = 2 * len(firsts) > len(rows)
    expected_pairs = _equal_pairs(others) * (len(rows) / others.total()) ** 2
    if mostly_distinct and expected_pairs > 5 + 10 * _equal_pairs(firsts):
        return True
    if firsts.keys() & others.keys():
        return False
    if set(map(_pattern, firsts)).isdisjoint(map(_pattern, others)):
        return True
    if mostly_distinct:
        longer = min(map(len, firsts)) > max(map(len, others))
        return longer or 2 * len(others) <= others.total()
    # Sorted baskets of a few items keep to their columns, and may well hold the first alone.
    several = len(firsts) > 2 or all(any(row[1:]) for row in rows)
    varied = 2 * len(set(map(tuple, rows))) > FEWEST_LINES  # A few lines repeated show nothing.
    rest = [row[1:] for row in rows]
    return several and varied and (len(others) > len(rows) or not _columns_share_nothing(rest))


def _readings_of_top(rows: Rows, count: int, last_line: int) -> list[Reading]:
    """The first `count` rows as a title, or as the header of baskets or of a table."""
    title: list[Reading] = [{"skip_lines": last_line}]
    padded = _one_width(rows, full=0)
    header: list[Reading] = [{"header": True}] if padded or len(filled(rows[0])) > 1 else []
    tables = _readings_as_table(rows, header=True) if _one_width(rows[count:]) else []
    if not (tables and padded and all(rows[0][1:])):  # A title is not as wide as the rows.
        return [*tables, *title, *header]
    patterns = list(map(_pattern, rows[0]))
    if any(list(map(_pattern, row)) == patterns for row in rows[1:]):  # Perhaps only a rare row.
        headless = _readings_as_table(rows, header=False)
        tables = [*headless, *tables] if any(patterns) else [*tables, *headless]
    return [*tables, *header]


def _readings_of_first_column(rows: Rows, separator: str, header: bool | None) -> list[Reading]:
    """As an id, as a label such as `T1:` before the first item, or as a table's column."""
    body = rows[1:] if header else rows
    labels: list[Reading] = [
        {"header": False, "separator": mark, "items_field": "2", "item_separator": separator}
        for mark in re.findall(r'[^\w\s"]', body[0][0])
        if all(mark in row[0] and "".join(row).count(mark) == 1 for row in body)
    ][-1:]
    skip: Reading = {"skip_columns": 1}
    readings = [*labels, skip] if SPACE in body[0][0] else [skip, *labels]
    tables = _readings_as_table(rows, header) if _one_width(body) else []
    if len({row[0] for row in body}) < len(body):  # Where ids repeat, order lines are likelier.
        return [*tables, *readings]
    return [readings[0], *tables, *readings[1:]]


def _readings_as_table(rows: Rows, header: bool | None) -> list[Reading]:
    """If that is not known, a table may have a header when no later row repeats any of it."""
    place, readings = header_place(rows), []
    repeated = set(rows[place]).intersection(chain(*rows[place + 1 :])) - {""}
    if header or (header is None and not repeated):
        readings = table_readings(rows[place], rows[place + 1 :])
    if not header:
        numbered = table_readings(column_numbers(rows), rows)
        readings += [{"header": False} | each for each in numbered]
    return readings


def _all_rise(rows: Rows) -> bool:
    """Whether each row is whole numbers in rising order, as in the FIMI data sets."""
    cells = "".join(chain.from_iterable(rows))
    return cells.isdecimal() and all(
        (len(low), low) < (len(high), high) for row in rows for low, high in pairwise(filled(row))
    )


def _pattern(cell: str) -> str:
    """A code without its numbers, as `T17` is `T0`. Any cell with no number gives nothing."""
    pattern, numbers = re.subn(r"\d+", "0", cell)
    return pattern if numbers else ""


def _in_order(column: Sequence[str]) -> bool:
    """Whole numbers that only rise, or only fall, down the lines."""
    ids = [(len(cell), cell) for cell in column if cell.isdecimal()]
    return len(ids) == len(column) and len(set(ids)) > 2 and sorted(ids) in (ids, ids[::-1])


def _equal_pairs(counts: Counter[str]) -> int:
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


def _are_booleans(rows: Rows) -> bool:
    """As baskets, rows of only 0 and 1 would be all alike."""
    cells = set(map(str.lower, chain.from_iterable(rows)))
    return bool(rows) and len(rows[0]) > 2 and cells <= BOOLEANS
