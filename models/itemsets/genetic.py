"""The genetic search of one finished sub-window."""

import numpy as np

from ...gpu_kernels.arrays import Bools, Int32s, Int64s
from ...gpu_kernels.bitmap import NO_ITEM, combinations
from ...gpu_kernels.genetic.effort import Overrides, Purpose, plan_search
from ...gpu_kernels.genetic.state import EvolvedItemsets, Plan
from ..data.rows import DROPPED, ItemCounts, Rows, count_items
from ..data.vocabulary import Vocabulary
from ..index.device import Device
from ..index.index import Index
from ..index.vertical import columns_of
from ..question import Question
from ..store.panes import SubWindow, by_slide, of_slides
from ..store.samples import sample_of

LEAST_TELLING_COUNT = 5  # What is rarer in a sub-window says little about the window.
NO_ITEMSETS = EvolvedItemsets(np.zeros((0, 1), np.int32), np.zeros(0, np.int64))
_WORTH_EVOLVING = 2**12  # Items in a sub-window, for changes alone to call for a search.
_MOST_CANDIDATES = 256
_MOST_WRITTEN_OUT = 2**18


class SubWindowSearches(dict[tuple[SubWindow, ...], EvolvedItemsets]):
    """Each sub-window's itemsets, kept while it is in the window."""

    @property
    def memory(self) -> int:
        return sum(each.itemsets.nbytes + each.counts.nbytes for each in self.values())

    def mark_used(self, used: Bools) -> None:
        """It has no ids but those of its panes."""

    def of(self, panes: tuple[SubWindow, ...], index: Index, settings: Question) -> Int32s:
        if panes not in self:
            rows, slide = sample_of(panes, index.budget), panes[0].slide
            self[panes] = search_sub_window(rows, index.vocabulary, settings, slide, index.device)
        return self[panes].itemsets

    def of_all(self, index: Index, settings: Question) -> list[Int32s]:
        slides = list(map(tuple, by_slide(index.panes)))
        for gone in self.keys() - slides:
            del self[gone]
        return [self.of(panes, index, settings) for panes in slides]


def surprising_itemsets(index: Index, settings: Question, slide: int) -> Int32s:
    """Candidates for changes. Whether the slide is searched must not depend on any cache."""
    panes = of_slides(slide, slide, index.panes)
    rows = written_out(sample_of(panes, index.budget))
    if len(rows.items) < _WORTH_EVOLVING:
        return NO_ITEMSETS.itemsets
    if settings.search == "genetic":
        searches = index.cached("genetic", SubWindowSearches, always=True)
        found = searches.of(tuple(panes), index, settings)
    else:  # The last quarter shows what is new as well as the whole does.
        tail = rows.between(max(rows.size - max(rows.size // 4, 1024), 0), rows.size)
        found = search_sub_window(tail, index.vocabulary, settings, slide, index.device).itemsets
    return combinations(found)[:_MOST_CANDIDATES]


def search_sub_window(
    rows: Rows, vocabulary: Vocabulary, settings: Question, number: int, device: Device
) -> EvolvedItemsets:
    """Itemsets that are frequent in these rows, as ids in no order, with their counts.

    Itemsets that a report can show depend on the rows' names, the settings and `number` alone.
    """
    rows = written_out(rows)
    min_count = _threshold(settings, rows.size)
    if settings.search == "exact" or not settings.include:
        return _search(rows, vocabulary, settings, number, device, min_count)

    # Itemsets without the `include` items must not use up the budget.
    required = np.array([vocabulary.id_of(name) for name in sorted({*settings.include})], np.int32)
    rows = rows.holding_all(required)
    if rows.size < min_count:
        return NO_ITEMSETS
    others = np.arange(vocabulary.universe, dtype=np.int32)
    others[required] = DROPPED
    if settings.max_size:
        settings = settings.model_copy(
            update={"max_size": max(settings.max_size - len(required), 1)}
        )
    evolved = _search(rows.renumbered(others), vocabulary, settings, number, device, min_count)
    itemsets = np.pad(evolved.itemsets, ((1, 0), (len(required), 0)), constant_values=NO_ITEM)
    itemsets[:, : len(required)] = required
    return EvolvedItemsets(itemsets, np.append(rows.size, evolved.counts))


def written_out(rows: Rows) -> Rows:
    """Each row as often as its weight says, or where those are too many, an even sample of them."""
    if rows.weights is None:
        return rows
    size = min(rows.total, max(_MOST_WRITTEN_OUT, rows.size))
    places = ((np.arange(size) + 0.5) * (rows.total / max(size, 1))).astype(np.int64)
    return Rows(rows.offsets, rows.items).take(
        np.cumsum(rows.weights).searchsorted(places, "right")
    )


def _search(
    rows: Rows,
    vocabulary: Vocabulary,
    settings: Question,
    number: int,
    device: Device,
    min_count: int,
) -> EvolvedItemsets:
    counted = count_items(rows, vocabulary.universe)
    frequent = (counted.counts >= min_count).nonzero()[0]
    if not len(frequent):
        return NO_ITEMSETS
    counts = counted.counts[frequent]
    plan = _plan(settings, rows.size, counts, min_count, number)
    searched = frequent[(-counts).argsort()]
    tied_in = counted.counts[searched] >= counted.counts[searched[plan.items - 1]]
    searched = _commonest(counted, searched[tied_in], vocabulary)[: plan.items]
    genes, supports = device.search(columns_of(counted, searched), counted.counts[searched], plan)
    by_gene = np.full(len(searched) + 1, NO_ITEM, np.int32)  # Padding is index -1.
    by_gene[:-1] = counted.ids_of(searched)
    return EvolvedItemsets(by_gene[genes], supports)


def _commonest(counted: ItemCounts, items: Int64s, vocabulary: Vocabulary) -> Int64s:
    """By falling count and then by name, since ids must decide nothing."""
    names = map(vocabulary.names.__getitem__, counted.ids_of(items).tolist())
    ranked = sorted(zip((-counted.counts[items]).tolist(), names, items.tolist(), strict=True))
    return np.array([item for _, _, item in ranked])


def _threshold(settings: Question, transactions: int) -> int:
    """What is frequent in a window reaches its part of the threshold in some sub-window."""
    count = -(-settings.threshold(transactions * settings.slides) // settings.slides)
    return count if settings.search == "genetic" else max(count, LEAST_TELLING_COUNT)


def _plan(settings: Question, rows: int, counts: Int64s, min_count: int, number: int) -> Plan:
    purpose: Purpose = "everything" if settings.search == "genetic" else "surprises"
    seed = (settings.seed * 1_000_003 + number) % 2**63
    overrides = Overrides(
        settings.population,
        settings.generations,
        settings.crossover,
        settings.mutation,
        settings.max_size,
    )
    return plan_search(purpose, rows, counts, min_count, settings.max_itemsets, seed, overrides)
