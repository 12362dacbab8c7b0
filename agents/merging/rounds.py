"""A view's rounds that wait for their slowest shard, as the offsets of their chunks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ...models.data.quantities import NO_TIME
from ...models.shards.merger import MergeProgress
from ..partials import FINAL, Chunk, ChunkRecord, Round, ShardMark

Placed = tuple[int, Chunk]
"""With its offset in the partials topic."""


class Rounds(Struct):
    """All that the merge stores of a view. It is a function of the partials topic."""

    closed: list[int]
    previewed: list[Round]
    shown: list[Round]
    """By shard: its part in the last provisional reports."""
    waiting: dict[Round, list[Placed]] = {}
    merged: int = NO_TIME
    """The end of the last slide that needs nothing more."""
    progress: dict[str | None, MergeProgress] = {}

    @classmethod
    def of(cls, shards: int) -> "Rounds":
        return cls([NO_TIME] * shards, [Round(NO_TIME)] * shards, [Round(NO_TIME)] * shards)

    def add(self, offset: int, record: ChunkRecord | ShardMark) -> None:
        """A shard that has restarted, or a frozen one that wakes, says again what it has said."""
        if isinstance(record, ChunkRecord):
            if record.round.end > self.merged:
                self.waiting.setdefault(record.round, []).append((offset, record.chunk))
            return
        shard = record.shard
        self.closed[shard] = max(self.closed[shard], record.closed)
        self.previewed[shard] = latest = max(self.previewed[shard], record.previewed)
        for outdated in [each for each in self.waiting if each.read != FINAL and each < latest]:
            self.waiting[outdated] = [it for it in self.waiting[outdated] if it[1].shard != shard]
            if not self.waiting[outdated]:
                del self.waiting[outdated]

    def due(self) -> Iterator[tuple[bool, dict[str | None, list[list[int]]]]]:
        """Takes out each round that all shards have sent. Gives whether it is final, and by group
        the offsets of each shard's chunks.
        """
        closed = min(self.closed)
        for round_ in sorted(each for each in self.waiting if each.end <= closed):
            chunks = self.waiting.pop(round_)
            if round_.read == FINAL:
                self.merged = round_.end
                yield True, _by_group(chunks)
        self.merged = max(self.merged, closed)

        # Each shard has its own timer. The last word is that of shards which have read the same.
        rounds, is_new = self.previewed, list(map(tuple.__ne__, self.previewed, self.shown))
        agreed = len({each.end for each in rounds}) == 1 and rounds[0].end > self.merged
        if agreed and (all(is_new) or (any(is_new) and len(set(rounds)) == 1)):
            self.shown = rounds.copy()
            placed = ((it, own) for own in set(rounds) for it in self.waiting.get(own, ()))
            yield False, _by_group(it for it, own in placed if rounds[it[1].shard] == own)

    def offsets(self) -> Iterator[int]:
        return (offset for chunks in self.waiting.values() for offset, _ in chunks)


def _by_group(chunks: Iterable[Placed]) -> dict[str | None, list[list[int]]]:
    """Of a shard's repeats it takes the first that is whole."""
    copies: defaultdict[tuple[str | None, int, int, int], dict[int, int]] = defaultdict(dict)
    whole: defaultdict[str | None, dict[int, list[int]]] = defaultdict(dict)
    for offset, chunk in chunks:
        copy = copies[chunk.group, chunk.shard, chunk.checksum, chunk.chunks]
        copy[chunk.number] = offset
        if len(copy) == chunk.chunks:
            whole[chunk.group].setdefault(chunk.shard, [copy[each] for each in sorted(copy)])
    return {
        group: [whole[group][shard] for shard in sorted(whole[group])]
        for group in sorted(whole, key=lambda group: group or "")
    }
