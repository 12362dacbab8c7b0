"""One partition of the batches topic, and all the state that mining it builds up."""

from collections.abc import Mapping
from datetime import timedelta
from typing import NamedTuple

import msgspec

from ...models.errors import MemoryBudgetError, SettingsError
from ...models.miner import Miner
from ...models.report import MinerName, Report
from ...models.settings import MiningSettings
from ...models.windows.sessions import Sessions
from ..batches import WAY_OUT, decode_batch
from .sources import Sources


class StreamPlan(NamedTuple):
    miner: MinerName
    settings: MiningSettings
    session_gap: timedelta
    max_basket: int
    accept_loss: bool


class Stream:
    """Its final reports are a function of the batches and the settings, and of nothing else."""

    def __init__(self, plan: StreamPlan, parts: Mapping[str, bytes] | None = None) -> None:
        self.rows = 0
        """How many it has taken since it was made or restored."""
        self._plan = plan
        self.sessions = Sessions(plan.session_gap, plan.settings.grace, plan.max_basket)
        if parts is None:
            self._sources = Sources()
            self.miner = Miner(plan.miner, plan.settings)
        else:
            self._sources = msgspec.msgpack.decode(parts["sources"], type=Sources)
            self.sessions.restore(*_head_and_rest("sessions", parts))
            try:
                self.miner = Miner.restore(
                    plan.miner, plan.settings, *_head_and_rest("miner", parts)
                )
            except SettingsError as error:
                raise SettingsError(f"{error}. {WAY_OUT}") from None

    def take(self, record: bytes | None) -> list[Report]:
        rows, stream_times = self._sources.admit(decode_batch(record), self._plan.accept_loss)
        now = self._sources.stream_time
        self.rows += len(rows)
        reports = []
        if rows.ids is not None:
            reports += self.miner.feed(self.sessions.feed(rows, stream_times))
            self._check_sessions_fit()
        elif len(rows):
            reports += self.miner.feed(rows, stream_times)
        if self.sessions.memory and len(ended := self.sessions.advance(now)):
            reports += self.miner.feed(ended)
        return reports + self.miner.advance(now)

    @property
    def memory(self) -> int:
        return self.miner.memory + self.sessions.memory

    def snapshot(self) -> tuple[dict[str, bytes], list[str]]:
        """The parts that are new since the last snapshot, and the names of all that are needed."""
        parts = {"sources": msgspec.msgpack.encode(self._sources)}
        needed: list[str] = []
        snapshots = {"sessions": self.sessions.snapshot(), "miner": self.miner.snapshot()}
        for name, (head, fresh, live) in snapshots.items():
            parts |= {name: head} | {f"{name}.{number}": data for number, data in fresh.items()}
            needed += (f"{name}.{number}" for number in live)
        return parts, needed

    def _check_sessions_fit(self) -> None:
        if self.sessions.memory > self._plan.settings.max_memory:
            raise MemoryBudgetError(
                f"{len(self.sessions):,} open baskets take {self.sessions.memory:,} bytes: "
                "raise --max-memory or shorten --session-gap. Nothing is lost"
            )


def _head_and_rest(name: str, parts: Mapping[str, bytes]) -> tuple[bytes, dict[int, bytes]]:
    start = f"{name}."
    numbered = (each for each in parts if each.startswith(start))
    return parts[name], {int(each.removeprefix(start)): parts[each] for each in numbered}
