"""The genetic search of one finished sub-window."""

from functools import partial

import numpy as np

from ...gpu_kernels.arrays import Int32s, Int64s, Words
from ...gpu_kernels.bitmap import NO_ITEM, WORD, blank_columns, words_for
from ...gpu_kernels.genetic.effort import Purpose, Wishes, plan_search
from ...gpu_kernels.genetic.state import Finds, Plan
from ...gpu_kernels.jit import kernel
from ...gpu_kernels.threads import share_out
from ..rows import DROPPED, Census, Rows, take_census
from ..settings import MiningSettings
from ..vocabulary import Vocabulary
from .device import Device

LEAST_TELLING_COUNT = 5  # What is rarer in a sub-window says little about the window.
WORK_OF_AN_ITEM = 8  # Marking one takes as long as counting over so many words.
NO_FINDS = Finds(np.zeros((0, 1), np.int32), np.zeros(0, np.int64))


def search_sub_window(
    rows: Rows, vocabulary: Vocabulary, settings: MiningSettings, number: int, device: Device
) -> Finds:
    """Itemsets that are frequent in these unweighted rows, as ids in no order, with their counts.

    The finds depend on the rows' names, the settings and the sub-window's `number` alone.
    """
    min_count = _threshold(settings, rows.size)
    if settings.search == "exact" or not settings.include:
        return _search(rows, vocabulary, settings, number, device, min_count)

    # Itemsets without the `include` items must not use up the budget.
    required = np.array([vocabulary.id_of(name) for name in sorted({*settings.include})], np.int32)
    rows = rows.holding_all(required)
    if rows.size < min_count:
        return NO_FINDS
    others = np.arange(vocabulary.universe, dtype=np.int32)
    others[required] = DROPPED
    if settings.max_size:
        settings = settings.model_copy(
            update={"max_size": max(settings.max_size - len(required), 1)}
        )
    finds = _search(rows.renumbered(others), vocabulary, settings, number, device, min_count)
    itemsets = np.pad(finds.itemsets, ((1, 0), (len(required), 0)), constant_values=NO_ITEM)
    itemsets[:, : len(required)] = required
    return Finds(itemsets, np.append(rows.size, finds.counts))


def _search(
    rows: Rows,
    vocabulary: Vocabulary,
    settings: MiningSettings,
    number: int,
    device: Device,
    min_count: int,
) -> Finds:
    census = take_census(rows, vocabulary.universe)
    most = min(len(census.counts), len(rows.items) // min_count)
    frequent, counts, hashes = _frequent(
        census.counts, census.ids, vocabulary.hashes, min_count, most
    )
    if not len(frequent):
        return NO_FINDS
    plan = _plan(settings, rows.size, counts, min_count, number)
    order = np.lexsort((hashes, -counts))[: plan.items]
    frequent = frequent[order]
    columns = _columns(census, frequent)
    finds = device.search(columns, counts[order], plan)
    _rename(finds.itemsets, census.ids_of(frequent))
    return finds


def _threshold(settings: MiningSettings, transactions: int) -> int:
    """What is frequent in a window reaches its part of the threshold in some sub-window."""
    window, step = settings.window, settings.window_step
    parts = window.length // step.length if window and step else 1
    count = -(-settings.threshold(transactions * parts) // parts)
    return count if settings.search == "genetic" else max(count, LEAST_TELLING_COUNT)


def _plan(settings: MiningSettings, rows: int, counts: Int64s, min_count: int, number: int) -> Plan:
    purpose: Purpose = "surprises" if settings.changes else "seeds"
    if settings.search == "genetic":
        purpose = "everything"
    seed = (settings.seed * 1_000_003 + number) % 2**63
    wishes = Wishes(
        settings.population,
        settings.generations,
        settings.crossover,
        settings.mutation,
        settings.max_size,
    )
    return plan_search(purpose, rows, counts, min_count, settings.max_itemsets, seed, wishes)


def _columns(census: Census, items: Int64s) -> Words:
    offsets, held, _ = census.rows
    words = words_for(len(offsets) - 1)
    columns = blank_columns(len(items) + 1, words)
    mark = partial(_mark, offsets, held, items, len(census.counts), columns)
    share_out(mark, words, WORK_OF_AN_ITEM * len(held) // words)
    return columns[1:]


@kernel
def _frequent(
    counts: Int64s, ids: Int32s | None, hashes: Words, min_count: int, most: int
) -> tuple[Int64s, Int64s, Words]:
    """The frequent items' numbers in a census, their counts, and their names' hashes."""
    numbers, kept, keys = (
        np.empty(most, np.int64),
        np.empty(most, np.int64),
        np.empty(most, np.uint64),
    )
    size = 0
    for number in range(len(counts)):
        if counts[number] >= min_count:
            numbers[size], kept[size] = number, counts[number]
            keys[size] = hashes[number if ids is None else ids[number]]
            size += 1
    return numbers[:size], kept[:size], keys[:size]


@kernel
def _mark(
    offsets: Int64s,
    held: Int32s,
    items: Int64s,
    universe: int,
    columns: Words,
    first: int,
    end: int,
) -> None:
    """Fill these words of each item's column. All other items go to column zero, with no branch."""
    starts = np.zeros(universe, np.int64)
    for each, item in enumerate(items):
        starts[item] = (each + 1) * columns.shape[1]
    cells = columns.ravel()
    for row in range(first * WORD, min(end * WORD, len(offsets) - 1)):
        word, bit = row // WORD, np.uint64(1) << np.uint64(row % WORD)
        for place in range(offsets[row], offsets[row + 1]):
            cells[np.uint64(starts[np.uint32(held[np.uint64(place)])] + word)] |= bit


@kernel
def _rename(itemsets: Int32s, ids: Int32s) -> None:
    for row in range(len(itemsets)):
        for place in range(itemsets.shape[1]):
            if itemsets[row, place] != NO_ITEM:
                itemsets[row, place] = ids[itemsets[row, place]]
