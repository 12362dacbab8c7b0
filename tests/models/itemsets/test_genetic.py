"""The genetic search as the window miner calls it, from rows to ids."""

import naive
import numpy as np
import pytest
from matrices import listed
from streams import drifting, fimi, transactions

from ebbmine.models.data.vocabulary import Vocabulary
from ebbmine.models.index.device import Device
from ebbmine.models.itemsets.genetic import search_sub_window
from ebbmine.models.question import Question


def found_in(baskets, known=(), number=0, **settings):
    """(names, count) pairs in the order found. The `known` names take the first ids."""
    vocabulary = Vocabulary()
    vocabulary.learn(known)
    rows = vocabulary.encode(transactions(baskets))
    found = search_sub_window(rows, vocabulary, Question(**settings), number, Device("cpu"))
    return [(tuple(sorted(vocabulary.names[x] for x in ids)), n) for ids, n in listed(found)]


@pytest.mark.parametrize("baskets", [[], [[]] * 9, [["a", "b"]] * 4])
def test_an_exact_search_ignores_counts_below_five(baskets):
    assert found_in(baskets, min_count=1) == []


@pytest.mark.parametrize("min_count", [21, 30])
def test_a_sub_window_must_reach_its_part_of_the_windows_count(min_count):
    baskets = drifting(0, 100, items=10, length=3)
    found = found_in(baskets, search="genetic", min_count=min_count, window=1000, slide=100)
    assert sorted(found) == sorted(naive.itemsets(baskets, 3, "all"))


@pytest.mark.parametrize("mode", [{}, {"changes": True}, {"search": "genetic"}])
def test_finds_are_true_and_differ_from_one_sub_window_to_the_next(mode):
    baskets = drifting(1, 300)
    found = found_in(baskets, min_count=12, **mode)
    assert found != found_in(baskets, number=1, min_count=12, **mode)
    assert set(found) <= set(naive.itemsets(baskets, 12, "all"))
    assert any(len(items) > 1 for items, _ in found)


@pytest.mark.parametrize("mode", [{"changes": True}, {"search": "genetic"}])
def test_finds_that_reach_a_report_do_not_depend_on_ids(mode):
    baskets = drifting(1, 300)
    others = [f"i{number}" for number in range(40_000, -1, -1)]
    found = found_in(baskets, min_count=12, **mode)
    assert found == found_in(baskets, others, min_count=12, **mode)
    assert found == found_in([basket[::-1] for basket in baskets], min_count=12, **mode)


def test_the_users_limits_hold():
    baskets, mode = [list("abcdefgh")] * 5, {"search": "genetic"}
    assert len(found_in(baskets, max_size=2, **mode)) == 8 + 28
    assert len(found_in(baskets, max_itemsets=3, **mode)) == 3
    assert 8 < len(found_in(baskets, population=2, generations=3, **mode)) <= 8 + 6
    assert len(found_in(baskets, crossover=0, mutation=0, **mode)) == 8


def test_only_itemsets_with_the_included_items_use_the_budget():
    baskets = [list("abcdefghijklmnopqrst")] * 9 + [list("xyab")] * 6 + [list("xc")] * 9
    found = found_in(baskets, search="genetic", include=["y", "x"], max_itemsets=10)
    assert sorted(found) == [(tuple(items), 6) for items in ("abxy", "axy", "bxy", "xy")]
    assert found_in(baskets, search="genetic", include=["x", "unknown"]) == []


def seeds_that_find_the_planted(baskets_for, trio):
    hits = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        baskets = baskets_for(rng)
        for row in rng.choice(1000, 40, replace=False):
            baskets[row] = [*baskets[row], *trio]
        hits += trio in dict(found_in(baskets, changes=True, seed=seed))
    return hits


@pytest.mark.parametrize(
    ("shares", "least"), [([0.1] * 30, 29), (0.5 / np.arange(1, 301) ** 0.7, 29), ([0.2] * 50, 24)]
)
def test_three_common_items_planted_together_are_found(shares, least):
    def baskets_for(rng):
        return [np.flatnonzero(row).tolist() for row in rng.random((1000, len(shares))) < shares]

    assert seeds_that_find_the_planted(baskets_for, ("3", "6", "9")) >= least


@pytest.mark.parametrize("trio", [("32", "38", "41"), ("225", "65", "89")])
def test_three_common_items_planted_in_retail_are_found(data, trio):
    retail = fimi(data, "retail")
    assert (
        seeds_that_find_the_planted(lambda rng: retail[rng.integers(80_000) :][:1000], trio) >= 29
    )


@pytest.mark.parametrize(
    ("name", "support", "frequent"),
    [
        ("mushroom", "30%", 2735),
        ("chess", "80%", 8227),
        ("retail", "1%", 159),
        ("retail", "0.1%", 7589),
    ],
)
def test_the_search_alone_finds_nearly_all_on_public_data(data, name, support, frequent):
    found = dict(found_in(fimi(data, name), search="genetic", min_support=support))
    assert 0.99 * frequent <= len(found) <= frequent
