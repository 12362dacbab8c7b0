"""Tells a file of baskets from one that starts with a header, which must never be mined."""

import math
import re
from collections import Counter
from itertools import chain

from ...models.errors import InputError
from .advice import table_advice
from .cells import SPACE, header_place
from .settings import folded
from .titles import strangers
from .values import NO, TICKS, YES, as_number

_ITEM_TITLE = re.compile(r"(item|product|basket|article|col|column)(s|\(s\))?[ _]?\d*|v\d+")
_LABEL_TITLE = re.compile(
    r"|unnamed: 0|item\(s\)|t?id|(transaction|order|invoice|receipt|customer)s?[ _]?(id|no)?"
)
_FIELD_NAME = re.compile(
    r"(.*[ _])?(id|name|type|kind|class|category|status|date|time)|(order|invoice|transaction"
    r"|session|customer|user|item|product)s?(id|no|name)?|sku|page|event|action|os|browser|device"
    r"|city|country|region|colou?r|size|label|tag|key|value|source|target|from|to"
)

Rows = list[list[str]]


def labels_rows(header: list[str]) -> bool:
    """Whether the first column holds each basket's number or size, rather than an item."""
    return len(header) > 1 and bool(_LABEL_TITLE.fullmatch(folded(header[0])))


def refuse_header(rows: Rows, alike: Rows, separator: str, ruled: bool) -> None:
    """`alike` has the rows' likenesses. `ruled` says that a rule is drawn under the first."""
    names = [folded(cell) for cell in rows[0] if cell.strip()]
    titled = all(_ITEM_TITLE.fullmatch(name) or _LABEL_TITLE.fullmatch(name) for name in names)
    titled = titled and _never_again(alike[0], _body(alike))
    over_items = titled and all(map(_ITEM_TITLE.fullmatch, names[len(names) > 2 :]))
    if not (over_items := over_items or _numbers_columns(names, rows[1:])):
        place = 0 if titled or ruled else header_place(rows)
        if ruled or _is_table(rows[place:], alike[place:], separator, titled):
            advice = table_advice(rows[place], rows[place + 1 :])
            if not (ruled or titled or place) and separator != SPACE and _may_be_baskets(alike):
                raise InputError(
                    "the first line shares no item with the others. Give --no-header if it is a "
                    f"basket. If it is a header, then {advice}"
                )
            raise InputError(f"{advice}    baskets after all: --no-header")
    if over_items or titled:
        raise InputError(
            "the first line looks like a header over baskets. Give --header to skip it, or "
            "--no-header if it is a basket"
        )


def refuse_ticks(rows: Rows) -> None:
    """A one-hot table with no names, or with numbers for names."""
    cells = set(map(folded, set(chain.from_iterable(rows[1:]))))
    if len(set(map(len, rows))) == 1 and len(rows[0]) > 2 and cells and cells <= TICKS:
        raise InputError(
            "this looks like a one-hot table, so give --one-hot, and --no-header if its columns "
            "have no names. For baskets after all, give --no-header alone"
        )


def _numbers_columns(names: list[str], body: Rows) -> bool:
    """pandas writes 0,1,2 over columns that have no names."""
    counting = len(names) > 1 and names == list(map(str, range(len(names))))
    return counting and not _are_mostly_numbers([c for row in body for c in row[1:] if c.strip()])


def _is_table(rows: Rows, alike: Rows, separator: str, titled: bool) -> bool:
    """The rows under a header are as wide as it is, and its names are unlike their values."""
    header, body = alike[0], _body(alike)
    names = [cell for cell in rows[0] if cell.strip()]
    full = [row for row in body if len(row) == len(header)]
    if len(names) < 2 or len(full) < max(0.8 * len(body), 1) or _are_mostly_numbers(names):
        return False
    everywhere = Counter(chain.from_iterable(body))
    columns = [each for each in zip(header, *full, strict=True) if each[0]]
    headed = sum(_heads(name, values, everywhere) for name, *values in columns)
    if 2 * headed >= len(names) or any(_heads_codes(name, values) for name, *values in columns):
        return True
    if not _never_again(header, body):
        return False
    cells = [cell for row in rows[1:] for cell in row if cell.strip()]
    if titled or any(math.isfinite(as_number(cell)) for cell in set(cells)):
        return True
    # Baskets look like this too if they are short, and the first has only rare items.
    if _are_padded_baskets(full):
        return False
    repeats, odd_rows = len(set(cells)) < len(cells), sum(strangers(alike[1:]))
    apart = sum(len(set(values) - {""}) for _, *values in columns) == len(everywhere.keys() - {""})
    if separator != SPACE:
        return (repeats or len(body) > 3) and (apart or not odd_rows)
    varied = len(body) > 2 and any(row != rows[1] for row in rows[2:])
    return varied and repeats and (odd_rows * 10 < len(body) or (apart and len(names) > 2))


def _may_be_baskets(alike: Rows) -> bool:
    """Items wander between columns, as a table's words seldom do, and no name is a field's."""
    places = {(cell, place) for row in alike[1:] for place, cell in enumerate(row) if cell}
    words = [cell for cell, _ in places]
    plain = not any("0" in word or word in YES | NO for word in words)
    return plain and len(set(words)) < len(words) and not any(map(_FIELD_NAME.fullmatch, alike[0]))


def _heads(name: str, values: list[str], everywhere: Counter[str]) -> bool:
    """Whether this is surely the name of its column, whatever the other columns' names are."""
    counts = Counter(filter(None, values))
    if name in everywhere or not counts:
        return False
    own = all(everywhere[value] == count for value, count in counts.items())
    lone = sum(count == 1 for count in counts.values())
    settled = own and len(counts) > 1 and 10 * max(lone, 1) <= counts.total()
    return settled or bool(_FIELD_NAME.fullmatch(name))


def _heads_codes(name: str, values: list[str]) -> bool:
    """A word above nothing but numbers, or codes of one form such as A17."""
    return len(values) > 2 and len(set(values)) == 1 and "0" in values[0] and "0" not in name


def _are_padded_baskets(rows: Rows) -> bool:
    """A spreadsheet fills short baskets up with empty cells. A table has its gaps anywhere."""
    sizes = [sum(map(bool, row)) for row in rows]
    return len(set(sizes)) > 2 and all(
        all(row[:size]) for row, size in zip(rows, sizes, strict=True)
    )


def _body(rows: Rows) -> Rows:
    """The rows under the first. Joined files repeat a header now and then, but never often."""
    names = list(filter(None, rows[0]))
    body = [row for row in rows if list(filter(None, row)) != names]
    return body if len(body) > 20 * (len(rows) - len(body) - 1) else rows[1:]


def _never_again(header: list[str], body: Rows) -> bool:
    """Whether most of the names are only in the header."""
    names = list(filter(None, header))
    return bool(body) and len(set(names).intersection(chain(*body))) * 4 < len(names)


def _are_mostly_numbers(cells: list[str]) -> bool:
    return 2 * sum(math.isfinite(as_number(cell)) for cell in cells) >= len(cells)
