"""Itemsets that are kept while panes of transactions come and go in any order."""

from typing import NamedTuple

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import drifting, transactions

from ebbmine.gpu_kernels.cpu import columns, threads
from ebbmine.models.data.vocabulary import Vocabulary
from ebbmine.models.index import projected_counts, tracker
from ebbmine.models.index.table import Shape
from ebbmine.models.itemsets import dense, eclat
from ebbmine.models.itemsets.incremental import extraction, strategy, tree
from ebbmine.models.itemsets.list_budget import ListBudget
from ebbmine.models.itemsets.query import Query

KINDS = ["all", "closed", "maximal"]
basket = st.integers(0, 255).map(
    lambda bits: [x for n, x in enumerate([*"hgfedba", "c" * 33]) if bits >> n & 1]
)
weighted_pane = st.lists(st.tuples(basket, st.integers(1, 3)), min_size=1, max_size=4)


class FakePane(NamedTuple):
    number: int
    baskets: tuple
    weights: tuple | None = None


class TrackedWindow:
    def __init__(self, include=()):
        vocabulary = self.vocabulary = Vocabulary()
        self.tracker = tracker.Tracker(self.read, vocabulary, required=vocabulary.learn(include))

    def read(self, pane):
        rows = self.vocabulary.encode(transactions(pane.baskets))
        return rows._replace(weights=pane.weights and np.array(pane.weights))

    def search(self, panes, query):
        for pane in panes:
            self.read(pane)
        self.tracker.set_window(panes)
        listing = self.tracker.search(query)
        return [(each.items, each.count) for each in listing.itemsets(1)], listing.threshold


def pane_of(number, baskets, weights=None):
    return FakePane(number, tuple(map(tuple, baskets)), weights)


def only_for_top(table, space, total, collector):
    """Where the tree is never given up, no other list may come from batch mining."""
    assert collector.query.top_k
    return dense.found_by_fp_growth(table, space, total, collector)


@pytest.fixture(params=["pairs by row", "pairs from the bitmap", "soon given up", "never kept"])
def variant(request, monkeypatch):
    monkeypatch.setattr(tracker, "_SPARE_WORDS", 9)
    by_row = request.param == "pairs by row"
    monkeypatch.setattr(Shape, "by_row", lambda shape, *_: by_row and not shape.merged)
    monkeypatch.setattr(dense, "_DEEP", 0 if request.param == "soon given up" else 999)
    if request.param == "soon given up":
        monkeypatch.setattr(eclat, "_projections_pay", lambda table, *_: len(table.items) % 2)
        monkeypatch.setattr(strategy, "is_sparse", lambda _, space, total, limits: total % 3 == 0)
        monkeypatch.setattr(projected_counts, "_CANDIDATE", 10**6)
        monkeypatch.setattr(tree, "_FEW", 0)
        monkeypatch.setattr(tree, "_MOST_DUPLICATES", 2)
    else:
        monkeypatch.setattr(strategy, "found_by_fp_growth", only_for_top)
    if request.param == "never kept":
        monkeypatch.setattr(extraction, "_SHORT_LIST", -(10**9))


@pytest.mark.parametrize("kind", KINDS)
@given(
    steps=st.lists(st.tuples(weighted_pane, st.integers(0, 5), st.integers(1, 6)), max_size=12),
    weighted=st.booleans(),
    budget=st.sampled_from([3, 40, 10**6]),
    most_items=st.sampled_from([9, 90, 10**6]),
    max_size=st.sampled_from([1, 2, 3, 99, 99]),
    min_size=st.integers(1, 2),
    include=st.sampled_from([[], [], ["a"], ["b", "h"]]),
    top=st.none() | st.integers(1, 9),
)
def test_any_panes_and_thresholds_give_the_oracles_list(
    variant, kind, steps, weighted, include, budget, most_items, **filters
):
    stream, panes = TrackedWindow(include), []
    for number, (rows, leaving, least) in enumerate(steps):
        baskets, weights = zip(*rows, strict=True)
        del panes[leaving : leaving + 1]
        panes.append(pane_of(number, baskets, weights if weighted else None))
        window = [
            basket
            for pane in panes
            for place, basket in enumerate(pane.baskets)
            for _ in range(pane.weights[place] if weighted else 1)
        ]
        wanted = naive.filtered(
            window, least, kind, include=include, budget=budget, most_items=most_items, **filters
        )
        assert (
            stream.search(
                panes, Query(least, kind, budget=ListBudget(budget, most_items), **filters)
            )
            == wanted
        )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("items", "length"), [(12, 5), (60, 3), (400, 14)])
def test_a_drifting_stream_gives_the_oracles_list_at_a_wavering_threshold(
    variant, kind, items, length
):
    stream, baskets = TrackedWindow(), drifting(items, 1000, items=items, length=length, drift=90)
    panes = [pane_of(start, baskets[start : start + 50]) for start in range(0, 1000, 50)]
    for first in range(15):
        least, window = 14 + 3 * (first % 3), baskets[50 * first : 50 * first + 300]
        found = stream.search(panes[first : first + 6], Query(least, kind))
        assert found == (naive.itemsets(window, least, kind), least)


@pytest.mark.parametrize("weighted", [False, True])
def test_work_that_is_shared_among_cores_gives_the_oracles_list(variant, monkeypatch, weighted):
    monkeypatch.setattr(threads, "CORES", 3)
    monkeypatch.setattr(threads, "WORK_OF_A_THREAD", 1)
    monkeypatch.setattr(columns, "WORK_OF_A_THREAD", 0)
    stream, baskets, weights = (
        TrackedWindow(),
        drifting(0, 2000, items=20),
        (2,) * 400 if weighted else None,
    )
    panes = [pane_of(n, baskets[n : n + 400], weights) for n in range(0, 2000, 400)]
    for first in range(3):
        window = baskets[400 * first : 400 * first + 1200] * (1 + weighted)
        found, _ = stream.search(panes[first : first + 3], Query(90, "closed"))
        assert found == naive.itemsets(window, 90)


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_items_that_always_come_together_do_not_multiply_the_work(kind):
    """Ten kinds of eight items each have 1,022 closed itemsets, and 9 ** 10 paths to them."""
    kinds = [[f"{kind}{copy}" for copy in "abcdefgh"] for kind in range(10)]
    baskets = [[x for other in kinds if other is not own for x in other] for own in kinds]
    stream, panes = TrackedWindow(), [pane_of(number, baskets) for number in range(5)]
    for first in range(3):
        found, _ = stream.search(panes[first : first + 3], Query(1, kind, budget=ListBudget(5000)))
        assert len(found) == (2**10 - 2 if kind == "closed" else 10)
