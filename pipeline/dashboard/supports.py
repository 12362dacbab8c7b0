"""The supports that a report implies, beside those that it lists."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from msgspec import UNSET

from ..writing.schema import ItemsetEntry, ItemsetsEvent


def has_values(report: ItemsetsEvent) -> bool:
    return any(each.value is not UNSET for each in report.itemsets[:1])


def by_falling_count(report: ItemsetsEvent) -> list[ItemsetEntry]:
    """Only a list with values can be in another order."""
    listed = report.itemsets
    return sorted(listed, key=lambda each: -each.count) if has_values(report) else listed


def implies_supports(report: ItemsetsEvent) -> bool:
    """Whether an itemset that is not listed has the support of its commonest listed superset.

    That is so of a closed list, also one cut at a count or at a largest size. A filter that leaves
    two single items in is neither `--min-size` nor `--include`, which would break it. A list with
    values may have been cut by them.
    """
    if report.kind == "maximal" or not report.is_gapless:
        return False
    singles = islice((each for each in report.itemsets if len(each.items) == 1), 2)
    return not report.filtered or (len([*singles]) == 2 and not has_values(report))


def entries_for(
    report: ItemsetsEvent, wanted: Iterable[Iterable[str]]
) -> dict[frozenset[str], ItemsetEntry]:
    """For each wanted itemset whose support the report tells, the entry that has that support."""
    pending = set(map(frozenset, wanted))
    by_item: defaultdict[str, set[frozenset[str]]] = defaultdict(set)
    for items in pending:
        by_item[min(items)].add(items)
    found: dict[frozenset[str], ItemsetEntry] = {}
    by_superset = implies_supports(report)
    for entry in by_falling_count(report):
        if len(found) == len(pending):
            break
        for item in by_item.keys() & entry.items:
            for items in [each for each in by_item[item] if each.issubset(entry.items)]:
                if by_superset or len(items) == len(entry.items):
                    found[items] = entry
                    by_item[item].remove(items)
    return found
