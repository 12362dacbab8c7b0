"""The limits on a transaction, and the count of those that are set aside."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from ...gpu_kernels.arrays import Int64s
from ...models.data.quantities import milliseconds
from ...models.data.transactions import Transactions
from .kept import without_kept
from .settings import RecordSettings

log = logging.getLogger(__name__)

TOO_LARGE = "more items than max-basket"
TOO_FAR_AHEAD = "further in the future than max-ahead"


def too_large(transactions: Transactions, settings: RecordSettings) -> dict[int, str]:
    limit = settings.max_basket
    if len(transactions.items) <= limit:
        return {}
    long = (transactions.offsets[1:] - transactions.offsets[:-1] > limit).nonzero()[0].tolist()
    mined = without_kept(transactions) if long else transactions
    return {row: TOO_LARGE for row in long if len(mined.basket(row)) > limit}


def too_far_ahead(
    transactions: Transactions, settings: RecordSettings, now_ms: int
) -> dict[int, str]:
    if transactions.times is None:
        return {}
    ahead = transactions.times > now_ms + milliseconds(settings.max_ahead)
    return dict.fromkeys(np.flatnonzero(ahead).tolist(), TOO_FAR_AHEAD)


def with_weights(transactions: Transactions, settings: RecordSettings) -> Transactions:
    """With `weight-field` every row has a weight, 1 if it came with none. Without it none has."""
    if bool(settings.weight_field) == (transactions.weights is not None):
        return transactions
    ones = np.ones(len(transactions), np.int64)
    return replace(transactions, weights=ones if settings.weight_field else None)


def rows_kept(count: int, dropped: Mapping[int, str]) -> Int64s:
    return np.delete(np.arange(count), list(dropped))


class SetAside:
    """Counts what is left out of a file or a Python miner, by reason."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.file = ""
        """What goes before a line's number, to say which file it is in."""
        self._first: dict[str, str] = {}
        self._logged: Counter[str] = Counter()

    def drop(
        self,
        transactions: Transactions,
        reasons: Mapping[int, str],
        place: Callable[[int], str] | None = None,
    ) -> Transactions:
        """The transactions without the rows that have a reason. `place` says where a row was."""
        if not reasons:
            return transactions
        for row, reason in sorted(reasons.items()):
            if place and reason not in self._first:
                self._first[reason] = f" (the first: {self.file}{place(row)})"
        self.counts.update(reasons.values())
        return transactions.take(rows_kept(len(transactions), reasons))

    def resume(self, counts: Mapping[str, int]) -> None:
        self.counts, self._logged = Counter(counts), Counter(counts)

    def log(self) -> None:
        """Say what has been set aside since the last time."""
        if self.counts and self.counts != self._logged:
            for reason, count in (self.counts - self._logged).items():
                log.warning("%s set aside: %s%s", f"{count:,}", reason, self._first.pop(reason, ""))
            self._logged = self.counts.copy()
