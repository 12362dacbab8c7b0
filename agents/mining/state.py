"""One partition of the batches topic, and all the state that mining it builds up."""

from collections.abc import Callable, Iterator, Mapping

import msgspec

from ...models.errors import MemoryBudgetError, SettingsError
from ...models.miner import Miner
from ...models.report import Report
from ...models.snapshot import restore, snapshot
from ..batches import WAY_OUT, decode_batch
from .sources import Sources


class PartitionState:
    """Its final reports are a function of the batches and the settings, and of nothing else."""

    def __init__(
        self, make: Callable[[], Miner], accept_loss: bool, parts: Mapping[str, bytes] | None = None
    ) -> None:
        self.rows = 0
        """How many it has taken since it was made or restored."""
        self.miner, self._sources, self._accept_loss = make(), Sources(), accept_loss
        if parts is not None:
            self._sources = msgspec.msgpack.decode(parts["sources"], type=Sources)
            try:
                restore(self.miner, parts)
            except SettingsError as error:
                raise SettingsError(f"{error}. {WAY_OUT}") from None

    def take(self, record: bytes | None) -> Iterator[Report]:
        rows, stream_times = self._sources.admit(decode_batch(record), self._accept_loss)
        self.rows += len(rows)
        yield from self.miner.feed(rows, stream_times)
        sessions = self.miner.sessions
        if sessions is not None and sessions.memory > self.miner.settings.max_memory:
            raise MemoryBudgetError(
                f"{len(sessions):,} open baskets take {sessions.memory:,} bytes: "
                "raise --max-memory or shorten --session-gap. Nothing is lost"
            )
        yield from self.miner.advance(self._sources.stream_time)

    def snapshot(self) -> tuple[dict[str, bytes], list[str]]:
        """The parts that are new since the last snapshot, and the names of all that are needed."""
        parts, needed = snapshot(self.miner)
        return parts | {"sources": msgspec.msgpack.encode(self._sources)}, needed
