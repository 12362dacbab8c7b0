"""Iterative deepening on the threshold, for a search whose list is far past the budget.

A depth-first search fills the budget with rare itemsets, drops them, and fills it again. One that
starts just below where the budget cuts gives the same list, and wastes little. So a search that
takes long is given up for others from above. That decides how long it takes, and never the result.
"""

import math
from collections.abc import Callable

from .collector import Collector, OutOfStepsError
from .item_order import ItemOrder
from .query import Listing, Query

_FIRST_STEPS, _PROBE_STEPS = 2**29, 2**26


def collect(
    search: Callable[[Collector], None], query: Query, item_order: ItemOrder, highest: int
) -> Listing:
    """List what the search adds to a collector. No count is above `highest`."""
    least, finest = query.threshold, max(math.ceil(query.unit or 1), highest >> 12)
    too_high, too_slow = highest + 1, least  # The nearest thresholds that have been tried.
    guess, steps, spent = least, _FIRST_STEPS, 0
    while True:
        collector = Collector(query._replace(threshold=guess), item_order)
        stride = too_high - guess
        collector.most_steps = steps if stride > finest else math.inf
        try:
            search(collector)
        except OutOfStepsError:
            too_slow, stride = guess, stride // 2
        else:
            if listing := answer_from(collector.listing(), guess, query):
                return listing
            stride *= 2 if collector.steps <= 2 * spent else 1
            too_high, spent = guess, collector.steps
            if too_high > too_slow:
                stride = min(stride, (too_high - too_slow) // 2)
        guess, steps = max(too_high - max(stride, 1), least), max(8 * spent, _PROBE_STEPS)


def answer_from(listing: Listing, guess: int, query: Query) -> Listing | None:
    """The query's answer, if a search from the threshold `guess` has ended above that."""
    if 0 < query.top_k == len(listing.counts):
        return listing._replace(threshold=query.threshold)
    return listing if listing.threshold > guess or guess == query.threshold else None
