"""`ebbmine mine`: the miners over a file, without Kafka."""

import logging
import sys
from collections.abc import Iterator

from ...models.errors import MemoryBudgetError, SettingsError
from ...models.miner import Miner, sharing_views
from ...models.report import Report
from ..compiling import announce_compiling
from ..reading.files import read_files
from ..settings import Settings
from ..views import views_of
from ..writing.outputs import write_reports
from ..writing.table import least_size

log = logging.getLogger(__name__)


def main(files: list[str], settings: Settings) -> None:
    _check(settings)
    if settings.format == "table" and settings.top:
        settings = settings.model_copy(update={"min_size": least_size(settings)})
    announce_compiling()
    if "-" in files and settings.format == "table" and sys.stderr.isatty():
        log.info("The table comes when the input ends. To follow it live: --window, --format jsonl")
    failures: list[MemoryBudgetError] = []
    write_reports(_within_budget(_reports(files, settings), failures), settings, sys.stdout.buffer)
    if failures:
        sys.stdout.flush()
        raise failures[0]


def _within_budget(
    reports: Iterator[Report], failures: list[MemoryBudgetError]
) -> Iterator[Report]:
    """A failure ends the reports in good order, since the table and Parquet wait for their end."""
    try:
        yield from reports
    except MemoryBudgetError as error:
        failures.append(error)


def _check(settings: Settings) -> None:
    if settings.format == "parquet" and sys.stdout.isatty():
        raise SettingsError("--format parquet is not for a terminal: add > FILE.parquet")
    if settings.every and not settings.fades:
        raise SettingsError("--every needs --half-life or --decay")
    if settings.slide and not settings.window:
        raise SettingsError("--slide needs --window")
    if settings.changes and not settings.window:
        raise SettingsError("--changes needs --window")
    if settings.changes and settings.gives_rules and settings.format in ("csv", "parquet"):
        raise SettingsError(f"--format {settings.format} holds rules or changes: jsonl holds both")
    for flag, span in (("--window", settings.window), ("--half-life", settings.half_life)):
        if span and span.timed and not settings.time_field:
            raise SettingsError(f"{flag} {span} is a time, so --time-field is needed")


def _reports(files: list[str], settings: Settings) -> Iterator[Report]:
    views = views_of(settings)
    miners = list(map(Miner, sharing_views(views.questions)))
    for batch in read_files(files, views.reading, views.conditions):
        for miner in miners:
            yield from miner.feed(batch)
        sys.stdout.flush()  # A pipe's next batch may be long in coming.
    for miner in miners:
        yield from miner.finish()
        if miner.too_early:
            log.warning("%s set aside: far ahead of all other events", f"{miner.too_early:,}")
        if miner.too_late:
            log.warning(
                "%s transactions came too late for any window, and are not counted. "
                "Give --sort to put the file in time order first",
                f"{miner.too_late:,}",
            )
