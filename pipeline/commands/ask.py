"""`ebbmine ask`: the questions of `mine`, about a pipeline's history."""

from functools import partial

from ..history.asking import reports_on
from ..history.loading import load_history
from ..kafka.connection import silence_client_logs
from ..settings import Settings
from .mine import answer, refuse_parquet_in_a_terminal


def main(settings: Settings) -> None:
    refuse_parquet_in_a_terminal(settings)
    silence_client_logs()
    history, views = load_history(settings)
    answer(views, partial(reports_on, history, views))
