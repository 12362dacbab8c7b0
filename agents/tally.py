"""Mishaps that may come by the million: each is counted, and the log gets a line now and then."""

import logging

from prometheus_client import Counter

log = logging.getLogger(__name__)

LOG_EVERY = 10_000


class Tally:
    def __init__(self, metric: Counter, what: str) -> None:
        self._metric = metric
        self._what = what
        self._unlogged = self._logged_at = 0
        self._example = ""

    def add(self, count: int, example: str = "") -> None:
        self._metric.inc(count)
        self._unlogged += count
        self._example = f". The last: {example}" if example else ""

    def log(self, now: int) -> None:
        if self._unlogged and abs(now - self._logged_at) >= LOG_EVERY:
            log.warning("%s: %d%s", self._what, self._unlogged, self._example)
            self._unlogged, self._logged_at = 0, now
