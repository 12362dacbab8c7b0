"""`ebbmine watch`: a pipeline's output in the terminal."""

import sys
from collections.abc import Iterator
from functools import partial

from rich.console import Console, Group, RenderableType
from rich.text import Text

from ...models.errors import SettingsError
from ..kafka.reader import EventReader, open_reader
from ..live.following import Follower, follow
from ..live.latest import Answers
from ..live.panels import (
    causes_table,
    changes_table,
    half_of,
    in_pairs,
    itemsets_panel,
    rules_table,
    titled,
)
from ..live.screen import open_screen
from ..live.stopping import run_until_stopped
from ..settings import Settings
from ..terminal import printable
from ..writing.json_text import json_lines

PLAIN_ROWS = 10
PLAIN_SECONDS = 1


def main(settings: Settings) -> None:
    if settings.format not in ("table", "jsonl"):
        raise SettingsError("--format: watch gives table or jsonl")
    work = _print_events if settings.format == "jsonl" else _show_tables
    run_until_stopped(work(settings), settings.duration)


async def _require_views(reader: EventReader, settings: Settings) -> None:
    await reader.require_topics()
    if unknown := set(settings.only_view).difference(reader.topics.views):
        raise SettingsError(
            f"--only-view: {settings.name} has no view {printable(min(unknown))}. "
            f"Its views: {', '.join(reader.topics.views)}"
        )


def _is_shown(view: str, settings: Settings) -> bool:
    return not settings.only_view or view in settings.only_view


async def _print_events(settings: Settings) -> None:
    async with open_reader(settings, settings.backlog) as reader:
        await _require_views(reader, settings)
        while True:
            events = (each.event for each in await reader.poll())
            of_group = (each for each in events if settings.group in (None, each.group))
            sys.stdout.buffer.write(
                json_lines([e for e in of_group if _is_shown(e.view, settings)])
            )
            sys.stdout.buffer.flush()


async def _show_tables(settings: Settings) -> None:
    async with follow(settings, settings.backlog) as follower:
        await _require_views(follower.reader, settings)
        with open_screen(partial(_draw, follower, settings), PLAIN_SECONDS) as screen:
            try:
                while True:
                    await follower.poll()
                    screen.show((follower.latest.version, follower.status()))
            finally:
                screen.show((follower.latest.version, follower.status()), last=True)


def _draw(follower: Follower, settings: Settings, console: Console) -> RenderableType:
    shown = dict(_labelled_answers(follower, settings))
    # Lines of two panels each. Those of rules and changes are half as high.
    tall = (len(shown) + 1) // 2
    short = sum(len(each.rules) + bool(each.changes) for each in shown.values()) // 2 + 1
    fitting = max((console.height - 2 * (tall + short + 1)) * 2 // (2 * tall + short), 3)
    rows = settings.top or (fitting if console.is_interactive else PLAIN_ROWS)
    width = half_of(console.width)
    itemsets = (itemsets_panel(label, each, rows, width) for label, each in shown.items())
    answers = _answer_panels(shown, max(rows // 2, 1))
    return Group(_heading(follower, settings), "", in_pairs(itemsets), "", in_pairs(answers))


def _labelled_answers(follower: Follower, settings: Settings) -> Iterator[tuple[str, Answers]]:
    """Views may be grouped by different fields or by none, so each says which group it shows."""
    latest, chosen = follower.latest, settings.group
    for view in (view for view in latest.views if _is_shown(view, settings)):
        group = None
        if latest.is_grouped(view):
            if settings.group is None and chosen not in latest.groups(view):
                chosen = latest.default_group(view)
            group = chosen
        label = view if group is None else f"{view}: {group}"
        yield label, latest.answers(view, group)


def _answer_panels(shown: dict[str, Answers], rows: int) -> Iterator[RenderableType]:
    for label, answers in shown.items():
        for event in answers.rules:
            if event.target:
                title = f"Causes of {event.target} in {label}"
                yield titled(printable(title), causes_table(event, rows))
            else:
                yield titled(printable(f"Rules of {label}"), rules_table(event.rules, rows))
        if answers.changes:
            yield titled(printable(f"Changes in {label}"), changes_table(answers, rows))


def _heading(follower: Follower, settings: Settings) -> Text:
    latest, status = follower.latest, follower.status()
    heading = Text.assemble((settings.name, "bold"), (f" on {settings.broker}", "dim"))
    groups = set().union(*map(latest.groups, latest.views)) - {None}
    if settings.group is not None and settings.group not in groups:
        heading.append(f"  {printable(settings.group)}", "bold")
        heading.append(f" is not one of {len(groups):,} groups (--group)", "dim")
    elif len(groups) > 1:
        heading.append(f"  {len(groups):,} groups (--group)", "dim")
    if not status.connected:
        heading.append("  disconnected", "bold red")
    elif status.stalled:
        heading.append(f"  stalled: {printable(', '.join(status.stalled_views))}", "bold red")
    return heading
