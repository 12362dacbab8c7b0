"""Which rows of a table the user wants to see."""

from collections.abc import Collection, Iterable
from typing import Any

from msgspec import to_builtins

from ...models.data.names import normal_name
from ..live.latest import Answers
from ..writing.schema import ItemsetEntry, ItemsetsEvent, RuleEntry, RulesEvent


class RowFilter:
    """A row holds each of `items` and none of `without`, and has each word somewhere, in any case.

    >>> rows = [["whole milk", "bread"], ["milk", "tea"], ["whole milk", "tea"]]
    >>> list(map(RowFilter("MILK whole", without=["tea"]).passes, rows))
    [True, False, False]
    """

    def __init__(self, search: str, items: Iterable[str] = (), without: Iterable[str] = ()) -> None:
        self._words = set(normal_name(search).casefold().split())
        self._items, self._without = frozenset(items), frozenset(without)

    def __bool__(self) -> bool:
        return bool(self._words or self._items or self._without)

    def has_wanted(self, items: Collection[str]) -> bool:
        """True of every superset of a row that passes."""
        if self._items and not self._items.issubset(items):
            return False
        if not self._words:
            return True
        text = " ".join(items).casefold()
        return all(word in text for word in self._words)

    def passes(self, items: Collection[str]) -> bool:
        return self._without.isdisjoint(items) and self.has_wanted(items)

    def combinations(self, report: ItemsetsEvent) -> list[ItemsetEntry]:
        found = [each for each in report.itemsets if len(each.items) > 1]
        return [each for each in found if self.passes(each.items)] if self else found

    def rules(self, event: RulesEvent) -> list[tuple[int, RuleEntry]]:
        """The rules that pass, each with its place in the event."""
        placed = enumerate(event.rules)
        return [(n, rule) for n, rule in placed if self.passes(rule.antecedent + rule.consequent)]

    def changes(self, answers: Answers) -> list[dict[str, Any]]:
        """The changes that pass, each with the `outcome` of its incident."""
        return [
            to_builtins(each) | {"outcome": answers.outcome(each)}
            for _, each in answers.changes
            if self.passes(each.items + each.where)
        ]
