"""Each view's newest answers for each group, their trends, and the recent changes."""

import logging
import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

from ..kafka.reader import Published
from ..kafka.topics import MINERS
from ..writing.schema import ChangeEvent, EndedEvent, ItemsetEntry, ItemsetsEvent, RulesEvent
from .suggestions import ViewLists

if TYPE_CHECKING:
    from asyncio import Task

    from ..writing.answers import Recommender

log = logging.getLogger(__name__)

MOST_BYTES = 2**30
GROUP_BYTES, ITEMSET_BYTES, RULE_BYTES, TREND_BYTES, CHANGE_BYTES = 3000, 350, 700, 1200, 700
KEPT_CHANGES = 200
TREND_ITEMSETS = 200
TREND_REPORTS = 30
RULES_SECONDS = 2.0
"""A report's rules come on another topic. Those of an earlier report stand in for so long."""

_Place = tuple[str, str | None]
"""A view and a group."""


def combinations(report: ItemsetsEvent, most: int) -> list[ItemsetEntry]:
    """The leading itemsets of two or more items."""
    return list(islice((each for each in report.itemsets if len(each.items) > 1), most))


@dataclass
class Answers:
    """What one view last said of one group. No field is changed in place, so a copy stays true."""

    report: ItemsetsEvent | None = None
    sent: float = 0.0
    """When the report was sent, in seconds since the Unix epoch."""
    seeks_changes: bool | None = None
    query: str = ""
    """The view's records and thresholds, as its last report told them."""
    rules: tuple[RulesEvent, ...] = ()
    """One report's: an event for each target, or one without."""
    changes: tuple[tuple[float, ChangeEvent], ...] = ()
    """Newest first, each with when it was sent."""
    ends: dict[str, EndedEvent] = field(default_factory=dict)
    """By incident, for those among the changes that have ended."""
    recommender: "Task[Recommender | None] | None" = None
    """Built from the report and its rules when it is first asked for, and dropped with either."""
    _rules_sent: float = 0.0
    _history: dict[tuple[str, ...], tuple[float, ...]] = field(default_factory=dict)

    @property
    def memory(self) -> int:
        """Bytes, reckoned for itemsets of a few short names."""
        itemsets = ITEMSET_BYTES * len(self.report.itemsets) if self.report else 0
        rules = RULE_BYTES * sum(len(each.rules) for each in self.rules)
        recent = TREND_BYTES * len(self._history) + CHANGE_BYTES * len(self.changes)
        return GROUP_BYTES + itemsets + rules + recent

    @property
    def has_old_rules(self) -> bool:
        if not (self.report and self.rules):
            return False
        return self.rules[0].id != self.report.id and self._rules_sent < self.sent

    def add(self, published: Published) -> None:
        match event := published.event:
            case ChangeEvent():
                self.changes = (published.sent, event), *self.changes[: KEPT_CHANGES - 1]
            case EndedEvent():
                ends = self.ends | {event.incident: event}
                held = ends.keys() & {change.incident for _, change in self.changes}
                self.ends = {incident: ends[incident] for incident in held}
            case RulesEvent():
                together = all(_are_of_one_report(each, event) for each in self.rules)
                self.rules = (*self.rules, event) if together else (event,)
                self._rules_sent, self.recommender = published.sent, None
            case ItemsetsEvent():
                self.report, self.sent, self.recommender = event, published.sent, None
                self.seeks_changes, self.query = published.seeks_changes, published.query
                if event.final:
                    top = [*event.itemsets[:TREND_ITEMSETS], *combinations(event, TREND_ITEMSETS)]
                    self._history = {tuple(each.items): self._continued(each) for each in top}

    def outcome(self, change: ChangeEvent) -> str | None:
        """How its incident ended, or None while that lasts."""
        return ended.outcome if (ended := self.ends.get(change.incident)) else None

    def trend(self, itemset: ItemsetEntry) -> tuple[float, ...]:
        """The supports of one of the report's itemsets, since it came among the leaders."""
        if self.report and self.report.final:
            return self._history.get(tuple(itemset.items), (itemset.support,))
        return self._continued(itemset)

    def _continued(self, itemset: ItemsetEntry) -> tuple[float, ...]:
        return (*self._history.get(tuple(itemset.items), ()), itemset.support)[-TREND_REPORTS:]


def _are_of_one_report(one: RulesEvent, other: RulesEvent) -> bool:
    same_moment = (one.seq, one.final, one.time) == (other.seq, other.final, other.time)
    return same_moment and one.target != other.target


def newest_changes(answers: Iterable[Answers]) -> list[ChangeEvent]:
    merged = sorted((each for of in answers for each in of.changes), key=lambda each: -each[0])
    return [event for _, event in merged[:KEPT_CHANGES]]


class Latest:
    """Past `MOST_BYTES`, the groups that have been silent longest are forgotten."""

    def __init__(self) -> None:
        self.version = 0
        """Grows with every change to what is held."""
        self.suggestions: dict[str, ViewLists] = {}
        """Of the views that have a topic of them, if it is being followed."""
        self._views: dict[str, dict[str | None, Answers]] = {}
        self._by_silence: OrderedDict[_Place, Answers] = OrderedDict()
        self._rules_due: dict[_Place, float] = {}
        self._memory = 0
        self._has_forgotten = False

    @property
    def views(self) -> list[str]:
        """`window` and `fading`, and then the others by name."""
        unnamed = [view for view in MINERS if view in self._views]
        return [*unnamed, *sorted(self._views.keys() - set(MINERS))]

    def note_views(self, views: Iterable[str]) -> None:
        """Know of them before their first report."""
        for view in set(views) - self._views.keys():
            self._views[view] = {}
            self.version += 1

    def groups(self, view: str) -> dict[str | None, Answers]:
        """In the order of their first events."""
        return self._views.get(view, {})

    def answers(self, view: str, group: str | None) -> Answers:
        return self.groups(view).get(group) or Answers()

    def default_group(self, view: str) -> str | None:
        groups = self.groups(view)
        return None if None in groups else next(iter(groups), None)

    def is_grouped(self, view: str) -> bool:
        return any(group is not None for group in self.groups(view))

    def miner_of(self, view: str) -> str | None:
        """None until it has answered."""
        for answers in self.groups(view).values():
            for event in filter(None, (answers.report, *answers.rules)):
                return event.miner
        return None

    def add(self, events: Iterable[Published], is_old: bool = False) -> None:
        """Call it often, even with none: that is when rules that are out of date go."""
        for published in events:
            place = view, group = published.event.view, published.event.group
            is_new = place not in self._by_silence
            answers = self._by_silence.setdefault(place, Answers())
            self._memory -= 0 if is_new else answers.memory
            answers.add(published)
            self._memory += answers.memory
            self._views.setdefault(view, {})[group] = answers
            if is_new or not is_old:
                self._by_silence.move_to_end(place, last=not is_old)
            if isinstance(published.event, RulesEvent):
                self._rules_due.pop(place, None)
            if answers.has_old_rules:
                self._rules_due.setdefault(place, 0 if is_old else time.monotonic() + RULES_SECONDS)
            self._make_room()
            self.version += 1
        self._drop_old_rules()

    def _drop_old_rules(self) -> None:
        for place in [place for place, due in self._rules_due.items() if due <= time.monotonic()]:
            del self._rules_due[place]
            if (answers := self.answers(*place)).has_old_rules:
                self._memory -= answers.memory
                answers.rules, answers.recommender = (), None
                self._memory += answers.memory
                self.version += 1

    def _make_room(self) -> None:
        while self._memory > MOST_BYTES and len(self._by_silence) > 1:
            (view, group), answers = self._by_silence.popitem(last=False)
            del self._views[view][group]
            self._memory -= answers.memory
            if not self._has_forgotten:
                log.warning(
                    "Not all groups' reports fit in memory. Give run --top to shorten them."
                )
                self._has_forgotten = True
