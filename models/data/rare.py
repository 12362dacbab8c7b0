"""Leaving out rare items before their names are learnt, where all the input is at hand."""

from dataclasses import replace

from ..question import Question
from .rows import Rows, item_counts, numbering
from .transactions import Transactions
from .vocabulary import NAME_IN_ITEMS


def without_rare(whole: Transactions, settings: Question) -> Transactions:
    """Transactions that give the same report, if they are one window."""
    names, rows = whole.names, Rows(whole.offsets, whole.items)
    # A target has a threshold of its own, and a name with two codes has the count of both.
    if (
        settings.target
        or whole.weights is not None
        or whole.keys is not None
        or settings.recommend
        or settings.value_field
        or NAME_IN_ITEMS * len(names) < len(rows.items)
        or len({*names}) < len(names)
    ):
        return whole
    kept = (item_counts(rows, len(names)) >= settings.threshold(rows.size)).nonzero()[0]
    offsets, items, _ = rows.renumbered(numbering(kept, len(names)))
    return replace(
        whole, names=[names[code] for code in kept.tolist()], offsets=offsets, items=items
    )
