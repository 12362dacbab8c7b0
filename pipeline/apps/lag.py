"""How much waits for an agent: all that it has not finished, whether fetched or not."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import NoReturn

from aiokafka.errors import KafkaError

from ...agents import metrics
from ...agents.exchange import Fetch, Partition
from .faust_internals import PollingApp

ASK_EVERY_SECONDS = 2


class Lag:
    def __init__(self) -> None:
        self.kafka_answers = True
        self._positions: dict[Partition, int] = {}
        self._ends: dict[Partition, int] = {}

    def assign(self, positions: Mapping[Partition, int]) -> None:
        self._positions, self._ends = dict(positions), {}

    def note_fetched(self, fetches: Iterable[Fetch]) -> None:
        self._note_ends({fetch.source: fetch.end + fetch.waiting for fetch in fetches})

    def note_handled(self, fetches: Iterable[Fetch]) -> None:
        self._positions |= {fetch.source: fetch.end for fetch in fetches}
        self._note_ends({})

    async def watch(self, app: PollingApp) -> NoReturn:
        """Nothing is fetched for an agent that is held up, so the ends have to be asked for."""
        while True:
            await asyncio.sleep(ASK_EVERY_SECONDS)
            if positions := self._positions:
                try:
                    self._note_ends(await app.consumer.end_offsets(list(positions)))
                except (KafkaError, TimeoutError):
                    self.kafka_answers = False
                    continue
            self.kafka_answers = True

    def _note_ends(self, ends: Mapping[Partition, int]) -> None:
        for source, position in self._positions.items():
            self._ends[source] = max(position, self._ends.get(source, 0), ends.get(source, 0))
            metrics.LAG.labels(*source).set(self._ends[source] - position)
