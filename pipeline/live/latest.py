"""The newest reports of each group, their trends, and the recent changes."""

import logging
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from ...models.question import MinerName
from ..writing.schema import AnyEvent, ChangeEvent, ItemsetEntry, ItemsetsEvent, RulesEvent

if TYPE_CHECKING:
    from asyncio import Task

    from ...models.rules.recommender import Recommender

log = logging.getLogger(__name__)

MOST_BYTES = 2**30
GROUP_BYTES, ITEMSET_BYTES, RULE_BYTES, TREND_BYTES, CHANGE_BYTES = 3000, 350, 700, 1200, 700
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
    recommender: "Task[Recommender | None] | None" = None
    """Built from these two when it is first asked for, and dropped with either."""
    _history: dict[tuple[str, ...], tuple[float, ...]] = field(default_factory=dict)

    @property
    def memory(self) -> int:
        itemsets = len(self.report.itemsets) if self.report else 0
        rules = len(self.rules.rules) if self.rules else 0
        return ITEMSET_BYTES * itemsets + RULE_BYTES * rules + TREND_BYTES * len(self._history)

    def show(self, event: ItemsetsEvent | RulesEvent) -> None:
        self.recommender = None
        if isinstance(event, RulesEvent):
            self.rules = event
            return
        self.report = event
        if event.final:
            leading = [*event.itemsets[:TREND_ITEMSETS], *combinations(event, TREND_ITEMSETS)]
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

    @property
    def memory(self) -> int:
        """Bytes, reckoned for itemsets of a few short names."""
        reports = sum(view.memory for view in self.miners.values())
        return GROUP_BYTES + reports + CHANGE_BYTES * len(self.changes)

    def show(self, event: AnyEvent) -> None:
        if isinstance(event, ChangeEvent):
            self.changes.appendleft(event)
        else:
            self.miners[event.miner].show(event)


class Latest:
    """Past `MOST_BYTES`, the groups that have been silent longest are forgotten."""

    def __init__(self) -> None:
        self.groups: OrderedDict[str | None, GroupView] = OrderedDict()
        self.first_group: str | None = None
        self.events = 0
        self._memory = 0
        self._has_forgotten = False

    def add(self, events: Iterable[AnyEvent]) -> None:
        for event in events:
            if group := self.groups.pop(event.group, None):
                self._memory -= group.memory
            group = self.groups[event.group] = group or GroupView()
            group.show(event)
            self._memory += group.memory
            self._make_room()
            if self.first_group not in self.groups:
                self.first_group = event.group
            self.events += 1

    def choose(self, group: str | None) -> str | None:
        """The group asked for, or the one to show when none is."""
        return group if group is not None or None in self.groups else self.first_group

    def view(self, group: str | None) -> GroupView:
        return self.groups.get(self.choose(group)) or GroupView()

    def _make_room(self) -> None:
        while self._memory > MOST_BYTES and len(self.groups) > 1:
            self._memory -= self.groups.popitem(last=False)[1].memory
            if not self._has_forgotten:
                log.warning(
                    "Not all groups' reports fit in memory. Give run --top to shorten them."
                )
                self._has_forgotten = True
