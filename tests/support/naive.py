"""Slow and obviously right answers, for every fast path to be tested against."""

from collections import defaultdict
from fractions import Fraction
from itertools import count
from math import ceil


def holders_of_frequent(baskets, frequent):
    """Each itemset whose rows pass `frequent`, with those rows. Itemsets are sorted tuples."""
    rows_with = defaultdict(set)
    for row, basket in enumerate(baskets):
        for item in basket:
            rows_with[str(item)].add(row)
    found = {}

    def grow(itemset, extensions):
        extensions = [(item, rows) for item, rows in extensions if rows and frequent(rows)]
        for place, (item, rows) in enumerate(extensions):
            found[*itemset, item] = rows
            grow((*itemset, item), [(x, rows & others) for x, others in extensions[place + 1 :]])

    grow((), sorted(rows_with.items()))
    return found


def of_kind(holders, kind):
    """The closed, the maximal or all of some frequent itemsets."""
    covered = set()
    for itemset, rows in holders.items():
        for place in range(len(itemset)):
            subset = itemset[:place] + itemset[place + 1 :]
            if kind == "maximal" or (kind == "closed" and holders.get(subset) == rows):
                covered.add(subset)
    return {itemset: rows for itemset, rows in holders.items() if itemset not in covered}


def itemsets(baskets, min_count, kind="closed"):
    """(items, count) pairs in a report's order."""
    holders = of_kind(holders_of_frequent(baskets, lambda rows: len(rows) >= min_count), kind)
    counted = [(itemset, len(rows)) for itemset, rows in holders.items()]
    return sorted(counted, key=lambda pair: (-pair[1], pair[0]))


def filtered(
    rows,
    least,
    kind,
    *,
    budget=10**6,
    most_items=10**7,
    max_size=99,
    min_size=1,
    include=(),
    top=None,
):
    """The list and the threshold, by trying every threshold from the lowest."""

    def listed(least, kind):
        found = itemsets(rows, least, kind)
        return [pair for pair in found if len(pair[0]) <= max_size and set(include) <= set(pair[0])]

    def fits(least):
        found = listed(least, "all" if kind == "all" else "closed")
        cost = sum(ceil(len(name) / 16) for pair in found for name in pair[0])
        return len(found) <= budget and cost <= most_items

    raised = next(filter(fits, count(least)))
    found = [pair for pair in listed(raised, kind) if len(pair[0]) >= min_size][:top]
    return found, least if len(found) == top and kind != "maximal" else raised


def min_count(min_support, total):
    return max(ceil(Fraction(str(min_support)) * total), 1)


def supports(baskets, weights, min_support, kind="all"):
    """The weighted support of each itemset that reaches `min_support`."""
    total = sum(weights)

    def support(rows):
        return sum(weights[row] for row in rows) / total

    holders = holders_of_frequent(baskets, lambda rows: support(rows) >= min_support)
    return {itemset: support(rows) for itemset, rows in of_kind(holders, kind).items()}


def time_windows(times, window, slide):
    """(start, end, rows) of each window that a group with these event times is told of.

    No event is late, and time goes on for ever. A run of empty windows is told of once.
    """
    ends = sorted(
        {
            (time // slide + ahead) * slide
            for time in times
            for ahead in range(1, window // slide + 2)
        }
    )
    by_slide = defaultdict(list)
    for row, time in enumerate(times):
        by_slide[time // slide * slide].append(row)
    for end in ends:
        rows = [row for start in range(end - window, end, slide) for row in by_slide[start]]
        yield end - window, end, rows


def pairs(report):
    """A report's itemsets, to compare with `itemsets`."""
    return [(each.items, each.count) for each in report.itemsets]
