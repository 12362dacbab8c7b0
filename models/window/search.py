"""The genetic search of one finished sub-window."""

import numpy as np

from ...gpu_kernels.bitmap import NO_ITEM
from ...gpu_kernels.genetic.effort import Purpose, Wishes, plan_search
from ...gpu_kernels.genetic.state import Finds, Plan
from ..lattice.marking import bitmap_of
from ..rows import Rows, numbering, take_census
from ..settings import MiningSettings
from ..vocabulary import Vocabulary
from .device import Device

LEAST_TELLING_COUNT = 5  # What is rarer in a sub-window says little about the window.
NO_FINDS = Finds(np.zeros((0, 1), np.int32), np.zeros(0, np.int64))


def search_sub_window(
    rows: Rows, vocabulary: Vocabulary, settings: MiningSettings, number: int, device: Device
) -> Finds:
    """Itemsets that are frequent in these unweighted rows, as ids, the single items first.

    The finds depend on the rows' names, the settings and the sub-window's `number` alone.
    """
    min_count = _threshold(settings, rows.size)
    census = take_census(rows, vocabulary.universe)
    frequent = (census.counts >= min_count).nonzero()[0]
    if not len(frequent):
        return NO_FINDS
    counts = census.counts[frequent]
    order = np.lexsort((vocabulary.hashes[census.ids_of(frequent)], -counts))
    frequent = frequent[order]
    bitmap = bitmap_of(census.rows, numbering(frequent, len(census.counts)), len(frequent))
    plan = _plan(settings, rows.size, len(frequent), min_count, number)
    finds = device.search(bitmap.columns, counts[order], plan)
    ids = np.append(census.ids_of(frequent), np.int32(NO_ITEM))
    return Finds(ids[finds.itemsets], finds.counts)


def _threshold(settings: MiningSettings, transactions: int) -> int:
    """What is frequent in a window reaches its part of the threshold in some sub-window."""
    window, step = settings.window, settings.window_step
    parts = window.length // step.length if window and step else 1
    count = settings.threshold(transactions, unit=1 / parts)
    return count if settings.search == "genetic" else max(count, LEAST_TELLING_COUNT)


def _plan(settings: MiningSettings, rows: int, items: int, min_count: int, number: int) -> Plan:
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
    return plan_search(purpose, rows, items, min_count, settings.max_itemsets, seed, wishes)
