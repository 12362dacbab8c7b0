"""What is known of each common item from period to period: its level, its overdispersion, and
Page's CUSUM run, in which the evidence of a weak change builds up.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from math import inf, log, sqrt
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from ...gpu_kernels.arrays import Bools, Floats, Int32s, Int64s, Words
from ...gpu_kernels.jit import helper, kernel
from ..data.vocabulary import Vocabulary
from .change import Measure
from .contrast import LEAST_ODDS_RATIO, divergence, has_moved
from .periods import LEAST_COUNT, Period
from .shift import Sides

# A series' level leaves out its run: the newest periods, for as long as they lean one way. The
# run's tail is the newest of those, for as long as they lean far. Each has three cells.
_COUNT, _SIZE, _RUN_COUNT, _RUN_SIZE, _RUN, _TAIL_COUNT, _TAIL_SIZE, _TAIL = range(8)
_DISPERSION, _PRESENCE, _COLUMNS = range(8, 11)
_MOST_SERIES = 512
_NEARLY_FREQUENT = 0.7  # Of the threshold, for an item to be followed.
_LEAST_FOLLOWED = 3.0
_LEVEL_MEMORY = 32  # Periods. A run is no longer either.
_HABIT_MEMORY = 64  # Periods, for overdispersion, presence and churn.
_RUN_RATIO, _TAIL_RATIO = 1.5, 3.0  # The odds ratios that they are tuned to.
_MOST_SURPRISE = 0.5  # The part by which one period can raise the overdispersion.
_ESTABLISHED = 0.75  # The share of periods in which a value is present.
_CHURNING = 5  # Values of a field that have lately burst in from nothing, two at most at a time.
RATE_KEY = 1  # Of the series of the target.
NOTABLE = 6.0  # The least evidence of a run that is listed.

_Cells = NDArray[np.float32]


class Trends(Struct, array_like=True):
    """The table as it is stored. A series goes by the hash of its items' names."""

    periods: int = 0
    keys: bytes = b""
    cells: bytes = b""
    bursts: dict[str, float] = {}
    """By field, a fading count of the values that burst in."""


class Run(NamedTuple):
    key: int
    span: int
    sides: Sides
    evidence: float
    """Negative for a fall."""
    strength: float
    """The size of the evidence, allowing for the series' overdispersion."""


@lru_cache(4096)
def key_of(items: tuple[str, ...], measure: Measure = "support") -> int:
    """Of one item's support, this is its hash in the vocabulary."""
    hashes = (xxh3_64_intdigest(each.encode(errors="surrogatepass")) for each in items)
    return (sum(hashes) + RATE_KEY * (measure == "rate")) % 2**64


class TrendTable:
    """One period's work on the stored table. Its methods read it as it was before the period."""

    def __init__(self, trends: Trends, vocabulary: Vocabulary) -> None:
        self._trends, self._vocabulary = trends, vocabulary
        self._set_keys(np.frombuffer(trends.keys, np.uint64).copy())
        self._cells = np.frombuffer(trends.cells, np.float32).reshape(-1, _COLUMNS)
        self._before = self._cells
        memory = min(trends.periods + 1, _HABIT_MEMORY)
        self._by_chance = 1 + 2 * sqrt(2 / memory)  # What the estimate reaches in a steady stream.

    def __len__(self) -> int:
        return len(self._keys)

    @property
    def has_churn(self) -> bool:
        """Whether some field's values come and go in bursts, as visitors do."""
        return any(bursts >= _CHURNING for bursts in self._trends.bursts.values())

    def update(
        self,
        periods: Sequence[Period],
        others: Mapping[int, Int64s],
        frozen: Iterable[int],
        least_share: float,
    ) -> list[Run]:
        """Count in the first period, and give the notable runs that it backs.

        `others` has, by key, the counts by period of series that are no single items. The
        `frozen` keys are in an incident, which must not become their normal.
        """
        trends, newest = self._trends, periods[0]
        trends.periods += 1
        for field, bursts in [*trends.bursts.items()]:
            trends.bursts[field] = bursts * (1 - 1 / _HABIT_MEMORY)
            if bursts < 0.1:
                del trends.bursts[field]
        least = max(_NEARLY_FREQUENT * least_share * newest.size, _LEAST_FOLLOWED)
        counts, fresh = _match(
            self._keys, self._vocabulary.hashes, newest.ids, newest.counts, least
        )
        unknown = {key: each for key, each in others.items() if key not in self._places}
        if len(fresh) or unknown:
            counts = self._admit(periods, counts, fresh, unknown, least / newest.size)
        for key, each in others.items():
            if (row := self._places.get(key)) is not None:
                counts[row] = each[0]
        resting = np.zeros(len(self), np.bool_)
        resting[self._rows(frozen)] = True

        self._before, self._cells = self._cells, self._cells.copy()
        self._newest = counts, newest.size
        memory = min(trends.periods + 1, _HABIT_MEMORY)
        found = _advance(self._cells, counts, newest.size, resting, memory, least_share)
        runs = []
        for row, span, evidence, *sides in found.tolist():
            key = int(self._keys[int(row)])
            strength = abs(evidence) / self.dispersion(key)
            runs.append(Run(key, int(span), Sides(*sides), evidence, strength))
        return runs

    def restart(self, key: int) -> None:
        """Take a run that has been reviewed as the new level, so that it is reviewed once.

        The more a series wanders, the more of its old level it keeps.
        """
        if (row := self._places.get(key)) is not None and self._cells[row, _RUN]:
            cells, kept = self._cells[row], 1 - 1 / self.dispersion(key)
            cells[:_RUN_COUNT] = kept * cells[:_RUN_COUNT] + cells[_RUN_COUNT:_RUN]
            cells[_RUN_COUNT:_DISPERSION] = 0

    def start_again(self, frozen: Iterable[int]) -> None:
        """After `update`, take the newest period as the level of each series that is not frozen."""
        (counts, size), rows = self._newest, np.delete(np.arange(len(self)), self._rows(frozen))
        self._cells[rows, :_DISPERSION] = 0
        self._cells[rows, _COUNT], self._cells[rows, _SIZE] = counts[rows], size

    def level(self, key: int) -> float:
        """The usual share of a series that the table has."""
        count, size, *_ = self._before[self._places[key]].tolist()
        return float((count + 0.5) / (size + 1))

    def usual(self, key: int) -> tuple[float, float] | None:
        """The count of a series' level, and out of how many."""
        row = self._places.get(key)
        count, size = (0, 0) if row is None else self._before[row, :_RUN_COUNT].tolist()
        return (count, size) if size else None

    def forget_levels(self, keys: Iterable[int]) -> None:
        """So that they are learnt anew from this period on."""
        self._cells = self._cells.copy()
        self._cells[self._rows(keys), :_DISPERSION] = 0

    def forget_surprise(self, keys: Iterable[int]) -> None:
        """What this period has added to their overdispersion was the rhythm."""
        rows = self._rows(keys)
        self._cells[rows, _DISPERSION] = self._before[rows, _DISPERSION]

    def ids_among(self, ids: Int32s, keys: Iterable[int]) -> list[int]:
        """Which of these items, repeats allowed, have the keys."""
        found, _ = _match(self._keys, self._vocabulary.hashes, ids, ids + 1, inf)
        return [int(each) - 1 for each in found[self._rows(keys)] if each]

    def dispersion(self, key: int) -> float:
        """How many times more than chance the series usually varies, and at least once."""
        row = self._places.get(key)
        usual = 1.0 if row is None else float(self._before[row, _DISPERSION])
        return max(usual / self._by_chance, 1.0)

    def is_short_lived(self, item: str) -> bool:
        """Whether it is a value of a churning field that has been absent from many periods."""
        field, equals, _ = item.partition("=")
        if not equals or self._trends.bursts.get(field, 0) < _CHURNING:
            return False
        row = self._places.get(key_of((item,)))
        return row is None or bool(self._before[row, _PRESENCE] < _ESTABLISHED)

    def store(self) -> None:
        self._trends.keys, self._trends.cells = self._keys.tobytes(), self._cells.tobytes()

    def _rows(self, keys: Iterable[int]) -> list[int]:
        return [self._places[key] for key in keys if key in self._places]

    def _set_keys(self, keys: Words) -> None:
        self._keys, self._places = keys, dict(zip(keys.tolist(), range(len(keys)), strict=True))

    def _admit(
        self,
        periods: Sequence[Period],
        counts: Floats,
        fresh: Int64s,
        others: Mapping[int, Int64s],
        least_share: float,
    ) -> Floats:
        """Add series, at their level in the earlier periods, and drop those that have faded."""
        ids = periods[0].ids[fresh]
        history = np.zeros((len(periods), len(ids) + len(others)))
        for age, period in enumerate(periods):
            if len(period.ids):
                places = period.ids.searchsorted(ids) % len(period.ids)
                history[age, : len(ids)] = period.counts[places] * (period.ids[places] == ids)
        for place, each in enumerate(others.values(), len(ids)):
            history[:, place] = each
        cells = np.zeros((history.shape[1], _COLUMNS), np.float32)
        cells[:, _COUNT] = history[1:].sum(axis=0)
        # A newcomer is taken to wander as much as the others do.
        cells[:, _DISPERSION] = self._cells[:, _DISPERSION].mean() if len(self) else 1
        cells[:, _SIZE] = sum(period.size for period in periods[1:])
        cells[:, _PRESENCE] = (history[1:] > 0).sum(axis=0)
        cells[:, _PRESENCE] /= min(self._trends.periods, _HABIT_MEMORY)
        if len(periods) > 2:
            bursting = (history[0] >= LEAST_COUNT) & (cells[:, _COUNT] == 0)
            self._note_bursts(ids[bursting[: len(ids)]])

        new_keys = self._vocabulary.hashes[ids], np.array([*others], np.uint64)
        keys = np.concatenate((self._keys, *new_keys))
        cells, counts = np.concatenate((self._cells, cells)), np.concatenate((counts, history[0]))
        shares = (cells[:, _COUNT] + cells[:, _RUN_COUNT] + counts) / (
            cells[:, _SIZE] + cells[:, _RUN_SIZE] + periods[0].size
        )
        kept = np.flatnonzero(shares >= least_share / _LEVEL_MEMORY)
        if len(kept) > _MOST_SERIES:
            kept = np.lexsort((keys, -shares))[:_MOST_SERIES]
        kept = kept[keys[kept].argsort()]
        self._set_keys(keys[kept])
        self._cells = cells[kept]
        kept_counts: Floats = counts[kept]
        return kept_counts

    def _note_bursts(self, ids: Int32s) -> None:
        names = (self._vocabulary.names[each].partition("=") for each in ids.tolist())
        for field, values in sorted(Counter(name for name, equals, _ in names if equals).items()):
            self._trends.bursts[field] = self._trends.bursts.get(field, 0) + min(values, 2)


@kernel
def _match(
    keys: Words, hashes: Words, ids: Int32s, counts: Int32s, least: float
) -> tuple[Floats, Int64s]:
    """The count of each series, and the places of the other items that reach `least`."""
    mask = 8 * _MOST_SERIES - 1
    rows = np.zeros(mask + 1, np.int16)  # Open addressing. Each is one more than its row.
    for row in range(len(keys)):
        slot = np.int64(keys[row]) & mask
        while rows[slot]:
            slot = (slot + 1) & mask
        rows[slot] = row + 1
    found, fresh, size = np.zeros(len(keys)), np.empty(len(ids), np.int64), 0
    for place in range(len(ids)):
        key = hashes[ids[place]]
        slot = np.int64(key) & mask
        while rows[slot] and keys[rows[slot] - 1] != key:
            slot = (slot + 1) & mask
        if rows[slot]:
            found[rows[slot] - 1] = counts[place]
        elif counts[place] >= least:
            fresh[size] = place
            size += 1
    return found, fresh[:size]


@kernel
def _advance(
    table: _Cells, counts: Floats, size: int, resting: Bools, memory: int, least_share: float
) -> Floats:
    """Add a period to each series. Each notable run gets a row: its series, its span, its evidence
    and its two sides.
    """
    found, notable, newest = np.empty((len(table), 7)), 0, float(size)
    for row in range(len(table)):
        cells, count = table[row], counts[row]
        cells[_PRESENCE] += ((count > 0) - cells[_PRESENCE]) / memory
        if resting[row]:
            _clear(cells, _RUN_COUNT)
            continue
        if not cells[_SIZE]:
            cells[_COUNT], cells[_SIZE] = count, newest
            continue
        # A run is measured against itself, so that one lasting change is one surprise.
        last = _RUN_COUNT if cells[_RUN] else _COUNT
        deviance = 2 * abs(divergence(count, newest, _read(cells, last), _read(cells, last + 1)))
        step = (deviance - cells[_DISPERSION]) / memory
        cells[_DISPERSION] += min(step, _MOST_SURPRISE * max(cells[_DISPERSION], 1.0))

        rising, best = _extend_run(cells, count, newest), NOTABLE
        for part in _RUN_COUNT, _TAIL_COUNT:
            new, new_size = _read(cells, part), _read(cells, part + 1)
            old = _read(cells, _COUNT) + cells[_RUN_COUNT] - new
            old_size = _read(cells, _SIZE) + cells[_RUN_SIZE] - new_size
            if not has_moved(new, new_size, old, old_size, rising, LEAST_ODDS_RATIO):
                continue
            share, level = new / new_size, old / old_size
            backed = (count / newest - level) / (share - level) >= 0.5
            if backed and max(share, level, count / newest) >= least_share:
                evidence = divergence(new, new_size, old, old_size)
                if abs(evidence) > best:
                    run = float(row), _read(cells, part + 2), evidence, new, new_size, old, old_size
                    for place in range(len(run)):
                        found[notable, place] = run[place]
                    best = abs(evidence)
        notable += best > NOTABLE
    return found[:notable]


@helper
def _extend_run(cells: _Cells, count: float, size: float) -> bool:
    """Or end it, and see whether the period starts another. Gives whether the run is a rise."""
    for _ in range(2):
        level = (cells[_COUNT] + 0.5) / (cells[_SIZE] + 1)
        rising: bool = cells[_RUN_COUNT] + count > level * (cells[_RUN_SIZE] + size)
        turned = cells[_RUN] > 0 and rising != (cells[_RUN_COUNT] > level * cells[_RUN_SIZE])
        lasting = not turned and cells[_RUN] < _LEVEL_MEMORY
        if lasting and _extend(cells, _RUN_COUNT, count, size, level, rising, _RUN_RATIO):
            if not _extend(cells, _TAIL_COUNT, count, size, level, rising, _TAIL_RATIO):
                _clear(cells, _TAIL_COUNT)
            return rising
        if not cells[_RUN]:
            break
        _add_to_level(cells, cells[_RUN_COUNT], cells[_RUN_SIZE], cells[_RUN])
        _clear(cells, _RUN_COUNT)
    _add_to_level(cells, count, size, 1.0)
    return False


@helper
def _extend(
    cells: _Cells, part: int, count: float, size: float, level: float, rising: bool, ratio: float
) -> bool:
    """Add a period to a run or a tail, if it is then likelier at that odds ratio than at none."""
    new, new_size, ratio = (
        cells[part] + count,
        cells[part + 1] + size,
        ratio if rising else 1 / ratio,
    )
    if new * log(ratio) <= new_size * log(1 + level * (ratio - 1)):
        return False
    cells[part], cells[part + 1] = new, new_size
    cells[part + 2] += 1
    return True


@helper
def _clear(cells: _Cells, part: int) -> None:
    """The run with its tail, or the tail alone."""
    for place in range(part, _DISPERSION):
        cells[place] = 0


@helper
def _add_to_level(cells: _Cells, count: float, size: float, periods: float) -> None:
    kept = _LEVEL_MEMORY / (_LEVEL_MEMORY + periods)
    cells[_COUNT], cells[_SIZE] = kept * cells[_COUNT] + count, kept * cells[_SIZE] + size


@helper
def _read(cells: _Cells, place: int) -> float:
    """In double precision, which the logarithms of large counts need."""
    return np.float64(cells[place])
