"""Signs that the settings do not fit the data. Each is pointed out once."""

import logging
import math
from collections import defaultdict

import numpy as np

from ...models.data.names import folded
from ...models.data.transactions import Transactions
from .kept import without_kept
from .settings import RecordSettings
from .values import as_number

log = logging.getLogger(__name__)

FEWEST_BASKETS = 5
MANY_NUMBERS = 50
ROWS_WATCHED = 20_000


class Hints:
    """Watches the start of a stream."""

    def __init__(self) -> None:
        self._rows = 0
        self._watching_size = True
        self._values: defaultdict[str, set[str]] = defaultdict(set)
        self._settled: set[str] = set()

    def watch(self, transactions: Transactions, settings: RecordSettings) -> None:
        if self._rows >= ROWS_WATCHED or not len(transactions.items):
            return
        self._rows += len(transactions)
        transactions = without_kept(transactions)
        if self._watching_size and not (settings.id_field or settings.item_fields):
            self._watch_size(transactions)
        # An explanation finds its own ranges, and says which fields it leaves out.
        asked = vars(settings), *vars(settings).get("view", {}).values()
        explains = any(each.get("target") or each.get("against") for each in asked)
        if settings.fields and not explains:
            self._settled.update(map(folded, settings.bins))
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
            if value and folded(field) not in self._settled:
                self._values[field].add(value)
        for field, values in list(self._values.items()):
            if len(values) < MANY_NUMBERS:
                continue
            self._settled.add(folded(field))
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
