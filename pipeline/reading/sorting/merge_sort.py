"""External merge sort of transactions, for inputs that are larger than the memory budget.

Rows that fit in `room` bytes, or that came as one batch, never go to disk and stay one batch.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from ....gpu_kernels.arrays import Int32s, Int64s
from ....models.data.transactions import Transactions
from ....models.store.spill import Disk, Spilled, bundles

_RUNS = 32  # So many are merged at once, and one block of each takes half of the room in all.
_ROW_BYTES, _NAME_BYTES = 32, 100


class Placed(NamedTuple):
    rows: Transactions
    places: Int64s
    """Where each stood in the input, which decides ties."""

    def take(self, chosen: Int64s) -> "Placed":
        return Placed(self.rows.take(chosen), self.places[chosen])


SortKey = Callable[[Placed], Int64s]


class _Block(NamedTuple):
    first: tuple[int, int]
    """The key and the place of its first row."""
    rows: Spilled[Placed]


def bytes_of(rows: Transactions) -> int:
    """An estimate. A slice shares all of its batch's names, and is charged only for a few."""
    names = len(rows.names) + len(rows.id_names) + len(rows.group_names)
    return rows.items.nbytes + _ROW_BYTES * len(rows) + _NAME_BYTES * min(names, 3 * len(rows))


def rebatched(batches: Iterable[Transactions], room: float) -> Iterator[Transactions]:
    """The same rows, in batches of up to so many bytes."""
    return map(_concatenated, bundles(batches, bytes_of, room))


def placed(batches: Iterable[Transactions]) -> Iterator[Placed]:
    seen = 0
    for rows in batches:
        yield Placed(rows, np.arange(seen, seen := seen + len(rows)))


def sorted_by(key: SortKey, parts: Iterable[Placed], room: float) -> Iterator[Placed]:
    """A stable sort."""
    first, others = _in_bundles(parts, room)
    if others is None:
        return (_sorted(key, each) for each in first)
    return _sorted_on_disk(key, others, room)


def in_place(parts: Iterable[Placed], room: float) -> Iterator[Placed]:
    """Back in the order of the input."""
    return sorted_by(lambda part: part.places, parts, room)


def folded_by(
    key: SortKey, fold: Callable[[Placed], Placed], parts: Iterable[Placed], room: float
) -> Iterator[Placed]:
    """Reduce the rows of each key with `fold`, and give the results in no order.

    `fold` gets many keys at once, and each key's rows in the order of the input. A key's first row
    may be its own result for the earlier ones.
    """
    first, others = _in_bundles(parts, room)
    yield from map(fold, first)
    unfinished: list[Placed] = []
    for part in _sorted_on_disk(key, others, room) if others else ():
        whole = fold(_together([*unfinished, part]))
        is_last = key(whole) == key(part.take(np.array([len(part.places) - 1])))
        unfinished = [_compact(whole.take(np.flatnonzero(is_last)))]
        yield whole.take(np.flatnonzero(~is_last))
    yield from unfinished


def _in_bundles(
    parts: Iterable[Placed], room: float
) -> tuple[list[Placed], Iterator[Placed] | None]:
    """All the rows as one part if they fit, and else an iterator of parts that each do."""
    made = map(_together, bundles(parts, lambda each: bytes_of(each.rows), room))
    start = deque(islice(made, 2))  # It lets go of each part as that is taken.
    if len(start) < 2:
        return list(start), None
    return [], chain((start.popleft() for _ in range(2)), made)


def _sorted_on_disk(key: SortKey, parts: Iterable[Placed], room: float) -> Iterator[Placed]:
    disk = Disk()

    def run_of(ordered: Iterable[Placed]) -> list[_Block]:
        blocks = (_compact(each) for part in ordered for each in _cut(part, room / (2 * _RUNS)))
        return [_Block(_first(key, each), disk.put(each)) for each in blocks]

    runs = deque(run_of([_sorted(key, each)]) for each in parts)
    while len(runs) > _RUNS:
        runs.append(run_of(_merged(key, [runs.popleft() for _ in range(_RUNS)])))
    return _merged(key, list(runs))


def _merged(key: SortKey, runs: list[list[_Block]]) -> Iterator[Placed]:
    """Blocks are read in the order of their first rows, so any row before the next one's is due."""
    waiting = deque(sorted(chain.from_iterable(runs), key=lambda block: block.first))
    runs.clear()
    later: list[Placed] = []
    while waiting:
        read = [waiting.popleft().rows.load() for _ in range(min(_RUNS, len(waiting)))]
        part = _together([*later, *read])
        keys, (next_key, next_place) = key(part), waiting[0].first if waiting else (2**63, 0)
        order = np.lexsort((part.places, keys))
        due = np.count_nonzero(
            (keys < next_key) | ((keys == next_key) & (part.places < next_place))
        )
        later = [_compact(part.take(order[due:]))]
        yield part.take(order[:due])


def _sorted(key: SortKey, part: Placed) -> Placed:
    return part.take(np.lexsort((part.places, key(part))))


def _first(key: SortKey, part: Placed) -> tuple[int, int]:
    return int(key(_compact(part.take(np.arange(1))))[0]), int(part.places[0])


def _cut(part: Placed, size: float) -> Iterator[Placed]:
    rows, places = part
    if len(rows):
        blocks = int(bytes_of(rows) // size) + 1
        for each in np.array_split(np.arange(len(rows)), min(blocks, len(rows))):
            yield Placed(rows[each[0] : each[-1] + 1], places[each])


def _concatenated(batches: Sequence[Transactions]) -> Transactions:
    return batches[0] if len(batches) == 1 else Transactions.concatenate(batches)


def _together(parts: Sequence[Placed]) -> Placed:
    rows, places = zip(*parts, strict=True)
    return Placed(_concatenated(rows), np.concatenate(places))


def _compact(part: Placed) -> Placed:
    return part._replace(rows=with_own_names(part.rows))


def with_own_names(rows: Transactions) -> Transactions:
    """Without the names that no row has."""
    columns: dict[str, Any] = {}
    for column, label in ("items", "names"), ("groups", "group_names"), ("ids", "id_names"):
        if (codes := getattr(rows, column)) is not None:
            columns[column], columns[label] = in_use(codes, getattr(rows, label))
    return replace(rows, **columns)


def in_use(codes: Int32s, names: Sequence[str]) -> tuple[Int32s, list[str]]:
    """The same column, coded with only the names that it has."""
    used = np.zeros(len(names), np.bool_)
    used[codes] = True
    kept, numbers = np.flatnonzero(used), np.empty(len(names), np.int32)
    numbers[kept] = np.arange(len(kept))
    return numbers[codes], [*map(names.__getitem__, kept.tolist())]
