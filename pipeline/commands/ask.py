"""`ebbmine ask`: the questions of `mine`, about a pipeline's history."""

from ..history.asking import read_history
from ..kafka.connection import silence_client_logs
from ..settings import Settings
from .mine import answer, refuse_parquet_in_a_terminal


def main(settings: Settings) -> None:
    refuse_parquet_in_a_terminal(settings)
    silence_client_logs()
    answer(*read_history(settings), settings)
