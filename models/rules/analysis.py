"""The analysis that gives the itemsets from which an index's rules follow."""

from ..index.index import Index
from ..itemsets.analysis import FrequentItemsets, listed, query_of
from ..itemsets.query import UNLIMITED
from ..question import Kind, Question

LONGEST_ALL = 2**16  # A longer list of all itemsets is slower to read than the closed to find.


def is_whole(settings: Question) -> bool:
    """Whether a report's list gives the count of every frequent itemset up to `max-size`."""
    filtered = settings.top or settings.include or (settings.min_size or 1) > 1
    if filtered or settings.value_field or settings.search == "genetic":
        return False
    return settings.kind == "all" or (settings.kind == "closed" and not settings.max_size)


def find_whole_list(index: Index, settings: Question) -> FrequentItemsets:
    """The short closed itemsets would leave out the short itemsets whose closure is long."""
    query = query_of(index, settings)
    kind: Kind = "closed" if query.max_size == UNLIMITED else "all"
    query = query._replace(kind=kind, min_size=1, top=None)
    return listed(index.frequent(query, key="rules"), query, index, settings)
