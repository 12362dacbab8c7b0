"""What to tell someone whose table came without settings that fit it."""

import re
import shlex
from collections.abc import Iterable, Sequence

from ...models.errors import InputError
from .values import NO, YES

FIELDS_LISTED = 40
_ID = re.compile(
    "invoice|order|transaction|basket|receipt|session|ticket|bill|cart|member|customer|^t?id$", re.I
)
_ITEM = re.compile(r"item|product|description|article|sku|page", re.I)
_KEY = re.compile(r"(id|code|no|number|price|count|quantity)$", re.I)


def listing(fields: Iterable[str]) -> str:
    names = [name.strip()[:60] for name in fields if name.strip()]
    more = f" and {len(names) - FIELDS_LISTED:,} more" if len(names) > FIELDS_LISTED else ""
    return ", ".join(names[:FIELDS_LISTED]) + more or "none"


def no_such_field(missing: Iterable[str], fields: Iterable[str]) -> InputError:
    names = " or ".join(map(repr, sorted(missing)))
    return InputError(f"no record has a field {names}. The fields are: {listing(fields)}")


def table_advice(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """What a table looks like, and the flags that read it so."""
    columns = {
        name.strip(): [
            row[place].strip().lower() for row in rows if place < len(row) and row != header
        ]
        for place, name in enumerate(header)
        if name.strip()
    }
    ticked = [name for name, cells in columns.items() if set(cells) <= YES | NO]
    others = [name for name in columns if name not in ticked]
    repeating = [name for name, cells in columns.items() if len(set(cells)) < len(cells)]
    # People would rather read a product's name than its number.
    item = min(filter(_ITEM.search, columns), key=lambda n: bool(_KEY.search(n)), default=None)
    order = next(
        (n for n in repeating if _ID.search(n) and n != item and "date" not in n.lower()), None
    )
    if len(ticked) > 1 and len(others) <= 1:
        flags = "".join(f" --id-field {shlex.quote(name)}" for name in others)
        guess = f"a one-hot table, so give --one-hot{flags}"
    elif item and order:
        flags = f"--id-field {shlex.quote(order)} --items-field {shlex.quote(item)}"
        guess = f"order lines, so give {flags}"
    elif item and any("," in cell for cell in columns[item]):
        guess = (
            f"a basket in each row, so give --items-field {shlex.quote(item)} --item-separator ,"
        )
    else:
        guess = "a table of attributes, so give --fields '*'"
    return (
        f"with the fields {listing(header)}, this looks like {guess}\n"
        "  attributes: --fields A,B    order lines: --id-field A --items-field B    "
        "true or false: --one-hot"
    )
