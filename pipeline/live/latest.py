"""The newest reports of each group, their trends, and the recent changes."""

from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from ...models.report import MinerName
from ..writing.schema import AnyEvent, ChangeEvent, ItemsetEntry, ItemsetsEvent, RulesEvent

MOST_GROUPS = 20_000
KEPT_CHANGES = 200
TREND_ITEMSETS = 200
TREND_REPORTS = 30


def combinations(report: ItemsetsEvent, most: int) -> list[ItemsetEntry]:
    """The leading itemsets of two or more items."""
    return list(islice((each for each in report.itemsets if len(each.items) > 1), most))


@dataclass
class MinerView:
    """What one miner last said about one group."""

    report: ItemsetsEvent | None = None
    rules: RulesEvent | None = None
    _history: dict[tuple[str, ...], tuple[float, ...]] = field(default_factory=dict)

    def show(self, report: ItemsetsEvent) -> None:
        self.report = report
        if report.final:
            leading = [*report.itemsets[:TREND_ITEMSETS], *combinations(report, TREND_ITEMSETS)]
            self._history = {tuple(each.items): self._continued(each) for each in leading}

    def trend(self, itemset: ItemsetEntry) -> tuple[float, ...]:
        """The supports of one of the report's itemsets, since it came among the leaders."""
        if self.report and self.report.final:
            return self._history.get(tuple(itemset.items), (itemset.support,))
        return self._continued(itemset)

    def _continued(self, itemset: ItemsetEntry) -> tuple[float, ...]:
        return (*self._history.get(tuple(itemset.items), ()), itemset.support)[-TREND_REPORTS:]


@dataclass
class GroupView:
    miners: dict[MinerName, MinerView] = field(
        default_factory=lambda: {"window": MinerView(), "fading": MinerView()}
    )
    changes: deque[ChangeEvent] = field(default_factory=lambda: deque(maxlen=KEPT_CHANGES))
    """Newest first."""


class Latest:
    """Past `MOST_GROUPS`, the group that has been silent longest is forgotten."""

    def __init__(self) -> None:
        self.groups: OrderedDict[str | None, GroupView] = OrderedDict()
        self.first_group: str | None = None
        self.events = 0

    def add(self, events: Iterable[AnyEvent]) -> None:
        for event in events:
            group = self._group(event.group)
            match event:
                case ItemsetsEvent():
                    group.miners[event.miner].show(event)
                case RulesEvent():
                    group.miners[event.miner].rules = event
                case ChangeEvent():
                    group.changes.appendleft(event)
            self.events += 1

    def choose(self, group: str | None) -> str | None:
        """The group asked for, or the one to show when none is."""
        return group if group is not None or None in self.groups else self.first_group

    def view(self, group: str | None) -> GroupView:
        return self.groups.get(self.choose(group)) or GroupView()

    def _group(self, name: str | None) -> GroupView:
        if name not in self.groups:
            self.groups[name] = GroupView()
        self.groups.move_to_end(name)
        if len(self.groups) > MOST_GROUPS:
            self.groups.popitem(last=False)
        if self.first_group not in self.groups:
            self.first_group = name
        return self.groups[name]
