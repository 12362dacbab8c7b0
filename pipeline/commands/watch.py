"""`ebbmine watch`: a pipeline's output in the terminal."""

import sys

from rich.console import Console, Group, RenderableType
from rich.text import Text

from ...models.errors import SettingsError
from ..kafka.reader import EventReader, open_reader
from ..live.latest import Latest
from ..live.panels import (
    causes_table,
    changes_table,
    miners_panel,
    rules_table,
    side_by_side,
    titled,
)
from ..live.screen import open_screen
from ..live.stopping import run_until_stopped
from ..settings import Settings
from ..terminal import printable
from ..writing.json_text import json_lines
from ..writing.schema import RulesEvent

PLAIN_ROWS = 10
PLAIN_SECONDS = 1


def main(settings: Settings) -> None:
    if settings.format not in ("table", "jsonl"):
        raise SettingsError("--format: watch gives table or jsonl")
    run_until_stopped(_watch(settings), settings.duration)


async def _watch(settings: Settings) -> None:
    async with open_reader(settings, settings.backlog) as reader:
        await reader.require_topics()
        await (_print_events if settings.format == "jsonl" else _show_tables)(reader, settings)


async def _print_events(reader: EventReader, settings: Settings) -> None:
    while True:
        events = await reader.poll()
        sys.stdout.buffer.write(
            json_lines([e for e in events if settings.group in (None, e.group)])
        )
        sys.stdout.buffer.flush()


async def _show_tables(reader: EventReader, settings: Settings) -> None:
    latest = Latest()

    def draw(console: Console) -> RenderableType:
        fitting = max((console.height - 6) * 2 // 3, 3) if console.is_interactive else PLAIN_ROWS
        rows = settings.top or fitting
        group = latest.view(settings.group)
        rules = group.miners["window"].rules or group.miners["fading"].rules
        answers = side_by_side(
            _rules_panel(rules, max(rows // 2, 1)),
            titled("Changes", changes_table(group.changes, max(rows // 2, 1))),
        )
        miners = miners_panel(group, rows, console.width)
        return Group(_heading(latest, reader, settings), "", miners, "", answers)

    with open_screen(draw, PLAIN_SECONDS) as screen:
        try:
            while True:
                latest.add(await reader.poll())
                screen.show((latest.events, reader.connected))
        finally:
            screen.show((latest.events, reader.connected), last=True)


def _rules_panel(event: RulesEvent | None, rows: int) -> RenderableType:
    if event and event.target:
        return titled(f"Causes of {printable(event.target)}", causes_table(event, rows))
    return titled("Rules", rules_table(event.rules if event else [], rows))


def _heading(latest: Latest, reader: EventReader, settings: Settings) -> Text:
    heading = Text.assemble((settings.name, "bold"), (f" on {settings.broker}", "dim"))
    if (group := latest.choose(settings.group)) is not None:
        heading.append(f"  {printable(group)}", "bold")
        known = "one" if group in latest.groups else "not one"
        heading.append(f" is {known} of {len(latest.groups):,} groups (--group)", "dim")
    if not reader.connected:
        heading.append("  disconnected", "bold red")
    return heading
