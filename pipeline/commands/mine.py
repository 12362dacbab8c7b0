"""`ebbmine mine`: the miners over a file, without Kafka."""

import logging
import sys
from collections.abc import Iterator
from typing import Any

from ...models.errors import MemoryBudgetError, SettingsError
from ...models.miner import Miner
from ...models.report import Report
from ..compiling import announce_compiling
from ..reading.files import read_files
from ..settings import Settings
from ..writing.outputs import write_reports
from ..writing.table import least_size

log = logging.getLogger(__name__)

# Rows are fed a few slides at a time, so that reports are written before they pile up.
SLIDES_AT_ONCE = 16
TIMED_ROWS_AT_ONCE = 4096


class _CausesAlone(Settings):
    """For a miner whose itemsets nobody will see. On a wide log they cost more than the causes."""

    asked_size: int | None

    @classmethod
    def of(cls, settings: Settings) -> "_CausesAlone":
        single_items: dict[str, Any] = {
            "kind": "all",
            "max_size": 1,
            "asked_size": settings.max_size,
        }
        return cls.model_construct(**dict(settings) | single_items)

    @property
    def max_rule_size(self) -> int | None:
        return self.asked_size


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
        yield from error.reports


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
    if settings.target and settings.format != "jsonl" and not settings.changes:
        settings = _CausesAlone.of(settings)
    miners = [Miner("window", settings)] if settings.window or not settings.fades else []
    miners += [Miner("fading", settings)] if settings.fades else []
    steps = filter(None, [settings.window_step, settings.fading_step])
    sizes = [TIMED_ROWS_AT_ONCE if step.timed else SLIDES_AT_ONCE * step.length for step in steps]
    size = max(min(sizes, default=sys.maxsize), 1024)

    empty = True
    for batch in read_files(files, settings):
        empty = empty and not len(batch)
        for start in range(0, len(batch), size):
            for miner in miners:
                yield from miner.feed(batch[start : start + size])
        sys.stdout.flush()  # A pipe's next batch may be long in coming.
    for miner in miners:
        yield from [miner.report()] if empty else miner.finish()
        if miner.too_late:
            log.warning(
                "%s transactions came too late for any window, and are not counted. "
                "Give --sort to put the file in time order first",
                f"{miner.too_late:,}",
            )
