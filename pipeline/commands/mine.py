"""`ebbmine mine`: the miners over a file, without Kafka."""

import logging
import sys
from collections.abc import Callable, Iterator
from functools import partial

from ...models.errors import MemoryBudgetError, SettingsError
from ...models.report import Report
from ..compiling import announce_compiling
from ..one_pass import one_pass, origins_for
from ..reading.assembly import Portion
from ..reading.files.reader import may_have_times, read_files
from ..settings import Settings, dashed
from ..views import Views, views_of
from ..writing.outputs import write_reports
from ..writing.table import least_size

log = logging.getLogger(__name__)


def main(files: list[str], settings: Settings) -> None:
    refuse_parquet_in_a_terminal(settings)
    views = views_of_files(files, settings)
    if "-" in files and settings.format == "table" and sys.stderr.isatty():
        log.info("The table comes when the input ends. To follow it live: --window, --format jsonl")
    origins = origins_for(views.questions)
    portions = _flushing(read_files(files, views.reading, views.conditions, origins))
    answer(views, partial(one_pass, views.questions, portions, origins))


def views_of_files(files: list[str], settings: Settings) -> Views[Settings]:
    views = views_of(settings)
    for question in views.questions.values():
        if question.needs_times and not may_have_times(files, settings):
            _refuse_without_times(question)
    return views


def refuse_parquet_in_a_terminal(settings: Settings) -> None:
    if settings.format == "parquet" and sys.stdout.isatty():
        raise SettingsError("--format parquet is not for a terminal: add > FILE.parquet")


def answer(views: Views[Settings], reports: Callable[[], Iterator[Report]]) -> None:
    """Write the reports to standard output. `reports` is called once the views are final."""
    for view, question in views.questions.items():
        if question.format == "table" and question.top:
            views.questions[view] = question.but(min_size=least_size(question))
    announce_compiling()
    failures: list[MemoryBudgetError] = []
    write_reports(_within_budget(reports(), failures), views, sys.stdout.buffer)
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


def _refuse_without_times(question: Settings) -> None:
    for name in ("window", "half_life", "last", "from_", "to"):
        if (value := getattr(question, name)) and getattr(value, "timed", True):
            raise SettingsError(f"--{dashed(name)} {value} is a time, so --time-field is needed")


def _flushing(portions: Iterator[Portion]) -> Iterator[Portion]:
    for portion in portions:
        yield portion
        sys.stdout.flush()  # A pipe's next batch may be long in coming.
