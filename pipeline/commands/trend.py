"""`ebbmine trend`: how often items or conditions are met, over time."""

import sys

from ..compiling import announce_compiling
from ..history.files import history_of
from ..history.loading import load_history
from ..history.trends import trend_of
from ..kafka.connection import silence_client_logs
from ..reading.files.reader import read_files
from ..settings import Settings
from ..writing.trends import write_trend
from .mine import refuse_parquet_in_a_terminal, views_of_files


def main(files: list[str], settings: Settings) -> None:
    refuse_parquet_in_a_terminal(settings)
    silence_client_logs()
    announce_compiling()
    if files:
        views = views_of_files(files, settings)
        history = history_of(read_files(files, views.reading, views.conditions), views.reading)
    else:
        history, views = load_history(settings)
    write_trend(trend_of(history, views).buckets, settings, sys.stdout.buffer)
