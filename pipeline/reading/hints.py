"""Signs, at the start of a stream, that the settings do not fit the data."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from ...models.data.names import folded
from ...models.data.numbers import as_number
from ...models.data.transactions import Transactions, item_texts
from ...models.errors import InputError
from .advice import FEWEST_LINES
from .kept import without_kept
from .records import Records, is_within
from .settings import RecordSettings
from .times import refuse_doubtful
from .values import one_hot_items

log = logging.getLogger(__name__)

FEWEST_BASKETS = 5
MANY_NUMBERS = 50
ROWS_WATCHED = 20_000


def refuse_doubtful_start(records: Records, rows: Transactions, settings: RecordSettings) -> None:
    """Refuse a first batch with numbers that are likely to mean something else."""
    if settings.one_hot and not settings.fields and records.count >= FEWEST_LINES:
        for name, column in records.columns.items():
            is_item = not settings.is_key_field(name) and name not in settings.bins
            if is_item and _are_ids(column.values, records.count):
                raise InputError(
                    f"{name} has other numbers in most rows, as an id has. Give --id-field "
                    f"{name!r}, or list the items in --fields"
                )
    if rows.times is not None and settings.time_field and not settings.time_format:
        name = settings.time_field
        written = (it.values for path, it in records.columns.items() if is_within(path, name))
        refuse_doubtful(rows.times, chain.from_iterable(written))


def _are_ids(values: Sequence[Any], rows: int) -> bool:
    """A column's distinct values are many, and none is a zero, unless they all differ."""
    if 2 * len(values) <= rows:
        return False
    noes = one_hot_items(item_texts(values), "yes").count("")
    return noes <= (1 if len(values) == rows else 0)


class Hints:
    """Logs a warning for each sign, once."""

    def __init__(self) -> None:
        self._rows = 0
        self._watching_size = True
        self._values: defaultdict[str, set[str]] = defaultdict(set)
        self._decided: set[str] = set()

    def watch(self, transactions: Transactions, settings: RecordSettings) -> None:
        if self._rows >= ROWS_WATCHED or not len(transactions.items):
            return
        self._rows += len(transactions)
        transactions = without_kept(transactions)
        if self._watching_size and not (settings.id_field or settings.item_fields):
            self._watch_size(transactions)
        if settings.fields and not _seeks_causes(settings):
            self._decided.update(map(folded, settings.bins))
            self._watch_numbers(transactions)

    def _watch_size(self, transactions: Transactions) -> None:
        if np.diff(transactions.offsets).max() > 1:
            self._watching_size = False
        elif self._rows >= FEWEST_BASKETS:
            self._watching_size = False
            log.warning(
                "every basket has one item, so nothing can go together. If each record is a line "
                "of an order, --id-field is probably wanted. If %r is several items, "
                "give --item-separator",
                max(transactions.names, key=len)[:60],
            )

    def _watch_numbers(self, transactions: Transactions) -> None:
        for name in transactions.names:
            field, _, value = name.partition("=")
            if value and folded(field) not in self._decided:
                self._values[field].add(value)
        for field, values in list(self._values.items()):
            if len(values) < MANY_NUMBERS:
                continue
            self._decided.add(folded(field))
            numbers = list(map(as_number, self._values.pop(field)))
            if all(map(math.isfinite, numbers)):
                edges = dict.fromkeys(f"{edge:.2g}" for edge in np.quantile(numbers, [0.5, 0.9]))
                log.warning(
                    "%s has many different numbers, and each is an item of its own. "
                    "To mine ranges, give --bins %s=%s",
                    field,
                    field,
                    ",".join(f"{float(edge):.15g}" for edge in edges),
                )


def _seeks_causes(settings: RecordSettings) -> bool:
    """Whether these are also a question's settings, with root causes, which find their own bins."""
    asked = vars(settings), *vars(settings).get("view", {}).values()
    return any(each.get("target") or each.get("against") for each in asked)
