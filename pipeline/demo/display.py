"""The demo's screen: the planted habits beside what the views make of them, and the answers."""

from collections.abc import Iterable

from rich.console import Console, Group, RenderableType
from rich.constrain import Constrain
from rich.table import Column, Table
from rich.text import Text

from ..kafka.reader import Published
from ..live.latest import Latest
from ..live.panels import (
    COLOURS,
    causes_table,
    changes_table,
    half_of,
    itemsets_panel,
    names,
    rules_table,
    share,
    side_by_side,
    sparkline,
    table,
    titled,
)
from ..writing.schema import ItemsetsEvent, RuleEntry
from .engines import VIEWS
from .shop import APPEARING, DAYS, FADING, PROMPTS, REFUND, Habit, chapter

TALLEST_SHARE = 0.16
FIXED_LINES = 17
CHANGES = 2
CHARTED = ("window", "fading")


class DemoDisplay:
    def __init__(self, description: str) -> None:
        self.description = description
        self.latest = Latest()
        self.latest.note_views(VIEWS)
        self._days = dict.fromkeys(VIEWS, 0)
        self._supports = {
            (view, habit): [0.0] * DAYS for view in VIEWS for habit in (APPEARING, FADING)
        }

    @property
    def days_mined(self) -> int:
        """By every view."""
        return min(self._days.values())

    @property
    def story(self) -> str:
        return chapter(max(self.days_mined - 1, 0))

    @property
    def prompts(self) -> tuple[tuple[str, str], ...]:
        return tuple(prompt for days, prompt in PROMPTS.items() if days <= self.days_mined)

    def add(self, events: list[Published]) -> None:
        self.latest.add(events)
        for event in (each.event for each in events):
            if isinstance(event, ItemsetsEvent) and event.final:
                for habit in (APPEARING, FADING) if event.seq <= DAYS else ():
                    holding = (each for each in event.itemsets if {*habit.items} <= {*each.items})
                    support = max((each.support for each in holding), default=0)
                    self._supports[event.view, habit][event.seq - 1] = support
                self._days[event.view] = event.seq

    def draw(self, console: Console) -> RenderableType:
        days = self.days_mined
        title = Text.assemble(("ebbmine demo", "bold"), (f"  {self.description}", "dim"))
        top = table([(title, Text(f"day {min(days, DAYS)} of {DAYS}"))], "")
        if not days:
            return Group(top, Text("The miners are starting. A first run compiles them.", "yellow"))

        spare = console.height - FIXED_LINES if console.is_interactive else 9
        rows, answers = min(max(spare - spare // 2, 1), 10), min(max(spare // 2, 1), 6)
        views = {view: self.latest.answers(view, None) for view in VIEWS}
        causes = next(iter(views["refunds"].rules), None)
        together = _one_for_each_itemset(r for each in views["window"].rules for r in each.rules)
        half = half_of(console.width)
        return Group(
            top,
            Text(self.story, "yellow", no_wrap=True, overflow="ellipsis"),
            "",
            side_by_side(*(self._chart(habit, console.width) for habit in (APPEARING, FADING))),
            "",
            side_by_side(*(itemsets_panel(view, views[view], rows, half) for view in CHARTED)),
            "",
            side_by_side(
                titled("What is bought together?", rules_table(together, answers)),
                titled(f"What do the {REFUND}s share?", causes_table(causes, answers)),
            ),
            "",
            titled("What just changed?", Constrain(changes_table(views["window"], CHANGES), 65)),
        )

    def _chart(self, habit: Habit, screen_width: int) -> RenderableType:
        """A bar for each day, or on a narrow screen for some of them, over the whole story."""
        days, width = min(self.days_mined, DAYS), max(half_of(screen_width) - 15, 1)
        columns = [(column + 1) * DAYS // width - 1 for column in range(width)]
        lines = {"planted": [habit.share(day) for day in range(days)]}
        lines |= {view: self._supports[view, habit][:days] for view in CHARTED}
        grid = Table.grid(Column(width=8), Column(width=width), Column(width=6, justify="right"))
        for label, values in lines.items():
            bars = sparkline([values[max(day, 0)] for day in columns if day < days], TALLEST_SHARE)
            figure = share(values[-1]) if values[-1] else "-"
            grid.add_row(label, bars, figure, style=COLOURS.get(label, "dim"))
        return titled(Text.assemble(names(habit.items), style="bold"), grid)


def _one_for_each_itemset(rules: Iterable[RuleEntry]) -> Iterable[RuleEntry]:
    """With room for so few, a rule's mirror image is a waste."""
    shown: list[set[str]] = []
    for rule in rules:
        items = {*rule.antecedent, *rule.consequent}
        if all(len(items & other) < 2 for other in shown):
            shown.append(items)
            yield rule
