"""The analysis that lists an index's frequent itemsets."""

import math
from typing import NamedTuple

import numpy as np

from ...gpu_kernels.arrays import Int32s
from ..index.index import Index
from ..question import Question
from .batch import NO_ITEMS
from .genetic import SubWindowSearches
from .listing import Itemsets
from .query import Listing, Query
from .verification import verify

_ROUNDING = 1 - 1e-10  # So that a density exactly on the threshold is not lost to rounding.


class FrequentItemsets(NamedTuple):
    itemsets: Itemsets
    min_support: float
    """The threshold in force, as a share of the total."""
    complete: bool


def find_itemsets(index: Index, settings: Question) -> FrequentItemsets:
    query, required = query_of(index, settings), required_of(index, settings)
    if settings.search == "exact" or index.unit:
        return listed(index.frequent(query, required), query, index, settings)
    found = index.cached("genetic", SubWindowSearches, always=True).of_all(index, settings)
    listing = verify(found, index.tracker("verification"), index.vocabulary, required, query)
    return listed(listing, query, index, settings)._replace(complete=False)


def query_of(index: Index, settings: Question) -> Query:
    query = Query.of(settings, index.weight, index.kept, index.unit)
    if index.unit is None:
        return query
    threshold = math.ceil(min(query.threshold, 2 * index.weight) * _ROUNDING)
    return query._replace(threshold=max(threshold, 1))


def listed(listing: Listing, query: Query, index: Index, settings: Question) -> FrequentItemsets:
    total, raised = index.total, listing.threshold > query.threshold
    if index.unit:
        listing = listing._replace(counts=np.minimum(listing.counts, total))
    raised_to = listing.threshold / (index.unit or 1) if raised else None
    min_support = settings.share_in_force(total, raised_to)
    return FrequentItemsets(listing.itemsets(total), min_support, not raised)


def required_of(index: Index, settings: Question) -> Int32s:
    return index.vocabulary.learn(sorted(set(settings.include))) if settings.include else NO_ITEMS
