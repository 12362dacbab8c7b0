"""One search of a whole list of baskets."""

import random
from dataclasses import replace
from itertools import chain

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from miners import ListingMiner
from streams import drifting, fimi, transactions

import ebbmine
from ebbmine.models.index import projected_counts, projections
from ebbmine.models.itemsets import batch, dense, descent, eclat, fp_growth, ordering
from ebbmine.models.question import Question

KINDS = ["all", "closed", "maximal"]
baskets = st.lists(st.lists(st.sampled_from("abcdefgh"), max_size=8), max_size=40)


def mine(rows, **settings):
    miner = ListingMiner("window", Question(**settings))
    miner.feed(transactions(rows))
    return miner.report()


@pytest.fixture(
    params=[
        "one table",
        "projections",
        "tallied projections",
        "large projections",
        "a table given up",
        "small steps",
        "wide nodes",
        "descent",
        "merged items",
        "sorted patterns",
        "fp-growth",
    ]
)
def strategy(request, monkeypatch):
    monkeypatch.setattr(dense, "_DEEP", 0 if request.param == "fp-growth" else 999)
    monkeypatch.setattr(fp_growth, "_SKIPPED_SHARE", 1)
    monkeypatch.setattr(dense, "_MOST_ROWS", 0)
    if request.param.endswith("projections"):
        monkeypatch.setattr(batch, "is_sparse", lambda *_: True)
        monkeypatch.setattr(projections, "_WORDS", 4)
    if request.param == "tallied projections":
        monkeypatch.setattr(projected_counts, "_CANDIDATE", 10**6)
    if request.param == "a table given up":
        monkeypatch.setattr(eclat, "_projections_pay", lambda *_: True)
    if request.param == "large projections":
        monkeypatch.setattr(projections, "_MOST_WORDS", 3)
    if request.param == "small steps":
        monkeypatch.setattr(eclat, "_ROOM", 0)
        monkeypatch.setattr(ordering, "_LOW_MULTIPLICITY", 0)
    if request.param == "merged items":
        monkeypatch.setattr(batch, "_MANY_ITEMS", 0)
        monkeypatch.setattr(batch, "_LONG_ROW", 0)
    if request.param == "descent":
        monkeypatch.setattr(eclat, "_ROOM", 0)
        monkeypatch.setattr(eclat, "_ITEMS", 8)
        monkeypatch.setattr(descent, "_FIRST_STEPS", 0)
        monkeypatch.setattr(descent, "_PROBE_STEPS", 4)
    if request.param == "sorted patterns":
        monkeypatch.setattr(ordering, "_LOW_MULTIPLICITY", 10**9)
    if request.param == "wide nodes":
        monkeypatch.setattr(eclat, "_WIDE", 0)
        monkeypatch.setattr(eclat, "_TRIED", 2)


@pytest.mark.parametrize("kind", KINDS)
@given(
    rows=baskets,
    least=st.integers(1, 4),
    budget=st.sampled_from([1, 3, 10, 40, 10**6]),
    max_size=st.sampled_from([1, 2, 3, 99]),
    min_size=st.integers(1, 2),
    include=st.lists(st.sampled_from("abz"), max_size=2),
    top=st.none() | st.integers(1, 9),
)
def test_filters_and_budget_give_the_oracles_list(strategy, kind, rows, least, budget, **filters):
    filters["min_size"] = min(filters["min_size"], filters["max_size"])
    report = mine(rows, min_count=least, kind=kind, max_itemsets=budget, **filters)
    itemsets, threshold = naive.filtered(rows, least, kind, budget=budget, **filters)
    assert naive.pairs(report) == itemsets
    assert report.complete == (threshold == least)
    assert report.min_support == (min(threshold / len(rows), 1) if rows else 0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("items", [12, 300])
def test_dense_and_sparse_streams_give_the_oracles_list(strategy, kind, items):
    rows = drifting(items, 700, items=items, length=4)
    assert naive.pairs(mine(rows, min_count=14, kind=kind)) == naive.itemsets(rows, 14, kind)


@pytest.mark.parametrize("longest", [4, 12])
def test_weighted_rows_of_many_items_count_as_often_as_they_weigh(longest):
    rng = random.Random(0)
    rows = [rng.sample(range(300), rng.randint(0, longest)) for _ in range(1500)]
    rows = [row + [-1, -2, -3][: rng.randint(0, 3)] for row in rows]
    weights = np.arange(len(rows)) % 3 + 1
    report = ebbmine.mine(
        replace(transactions(rows), weights=weights), min_count=longest, weight_field="n"
    )
    repeated = [row for row, weight in zip(rows, weights, strict=True) for _ in range(weight)]
    assert naive.pairs(report) == naive.itemsets(repeated, longest)


@pytest.mark.parametrize("max_size", [3, 99])
def test_hundreds_of_equal_counts_are_expanded_in_order(max_size):
    rng = random.Random(0)
    rows = [rng.sample(range(900), rng.randint(2, 7)) for _ in range(300)] * 2
    report = mine(rows, min_count=2, kind="all", max_size=max_size)
    assert naive.pairs(report) == naive.filtered(rows, 2, "all", max_size=max_size)[0]


@pytest.mark.parametrize("size", [60, 10_000])
@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_a_long_basket_seen_twice_is_one_itemset(size, kind):
    basket = tuple(sorted(map(str, range(size))))
    assert naive.pairs(mine([basket, basket, ["x"]], min_count=2, kind=kind)) == [(basket, 2)]


@pytest.mark.parametrize("size", [60, 10_000])
def test_all_subsets_of_a_long_basket_raise_the_threshold_and_do_not_explode(size):
    basket = list(range(size))
    report = mine([basket, basket, [0], [0, 1]], min_count=2, kind="all")
    assert naive.pairs(report) == [(("0",), 4), (("0", "1"), 3), (("1",), 3)]
    assert (report.complete, report.min_support) == (False, 0.75)


@pytest.mark.parametrize("names", ["abcd", "abcc", ["a", "", "c", "d"]])
@pytest.mark.parametrize(
    "rows", [[[0, 1, 2], [0, 3], [], [0, 1]], [[2, 2], [3, 0, 0], [0], [1, 3]]]
)
def test_a_name_counts_once_in_a_row_under_any_of_its_codes(names, rows):
    offsets, codes = np.cumsum([0, *map(len, rows)]), np.array([*chain(*rows)], np.int32)
    report = ebbmine.mine(ebbmine.Transactions(list(names), offsets, codes), min_count=2)
    baskets = [{names[code] for code in row} - {""} for row in rows]
    assert (naive.pairs(report), report.total) == (naive.itemsets(baskets, 2), 4)


def test_long_runs_of_items_that_always_come_together_do_not_multiply_the_work():
    runs = [[f"{run}.{item}" for item in range(900)] for run in range(10)]
    rows = [[*chain(*runs[:lacking], *runs[lacking + 1 :])] for lacking in range(10)]
    report = mine(rows, min_count=7)
    wanted = [(900, 9)] * 10 + [(1800, 8)] * 45 + [(2700, 7)] * 120
    assert [(len(items), count) for items, count in naive.pairs(report)] == wanted


def test_excluded_items_are_gone_before_closedness_is_judged():
    rows = [["a", "id=1"], ["a", "id=1"], ["a", "b"], ["id=2"]]
    report = mine(rows, min_count=1, exclude="id=*")
    assert (naive.pairs(report), report.total) == ([(("a",), 3), (("a", "b"), 1)], 4)


@pytest.mark.parametrize(
    ("name", "least", "sizes"),
    [
        ("retail", 882, (159, 159, 78)),
        ("retail", 89, (7_589, 7_572, 3_452)),
        ("T10I4D100K", 100, (27_532, 26_806, 4_054)),
        ("chess", 2_238, (48_731, 23_892, 891)),
        ("mushroom", 1_625, (53_583, 1_197, 158)),
        ("mushroom", 407, (3_755_511, 12_843, 1_442)),
        ("connect", 60_802, (27_127, 3_486, 222)),
        ("connect", 54_046, (533_975, 15_107, 673)),
    ],
)
def test_public_data_sets_give_their_known_counts(data, name, least, sizes):
    rows = fimi(data, name)
    found = [mine(rows, min_count=least, kind=kind, max_itemsets=4_000_000) for kind in KINDS]
    assert tuple(len(report.itemsets) for report in found) == sizes


@pytest.mark.parametrize(
    ("name", "support"), [("mushroom", "30%"), ("chess", "80%"), ("retail", "1%")]
)
def test_the_genetic_search_alone_finds_95_percent_with_exact_counts(data, name, support):
    rows = fimi(data, name)
    exact = naive.pairs(mine(rows, min_support=support, kind="all"))
    report = mine(rows, min_support=support, kind="all", search="genetic")
    assert set(naive.pairs(report)) <= set(exact)
    assert len(report.itemsets) >= 0.95 * len(exact)
    assert not report.complete


@pytest.mark.parametrize("jitter", [1, 5, 2**40])
def test_counts_that_differ_only_in_their_last_bits_are_still_put_in_order(jitter):
    rng = np.random.default_rng(0)
    counts = (rng.integers(4, size=500) << 60) + rng.integers(jitter, size=500)
    assert ordering.by_falling_count(counts).tolist() == np.argsort(-counts, stable=True).tolist()
