"""The fading miner against the whole history."""

import random
from collections import Counter
from datetime import datetime

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from miners import ListingMiner
from streams import cuts, drifting, fimi, transactions

from ebbmine.models.data.vocabulary import Vocabulary
from ebbmine.models.question import Question
from ebbmine.models.store.pattern_tree import TreePane, grow_tree
from ebbmine.models.windows import window

CLOSE = 1e-9


def fading_miner(**settings):
    return ListingMiner("fading", Question(**settings))


def check_promise(report, baskets, weights):
    """Supports lie within the error, and what is clearly frequent has a listed superset."""
    assert report.total == pytest.approx(sum(weights), rel=CLOSE)
    slack = report.error + CLOSE
    truth = naive.supports(baskets, weights, report.min_support - slack)
    listed = {each.items: each.support for each in report.itemsets}
    for items, support in listed.items():
        assert abs(truth[items] - support) <= slack
    for items, support in truth.items():
        if support >= report.min_support + slack and items not in listed:
            assert report.kind != "all"
            best = max(each for others, each in listed.items() if set(items) <= set(others))
            assert report.kind == "maximal" or abs(best - support) <= 2 * slack


@given(st.lists(st.lists(st.sampled_from("abcde"), max_size=5), max_size=30))
def test_a_tree_holds_each_distinct_basket_once_with_its_density(baskets):
    vocabulary = Vocabulary()
    rows = vocabulary.encode(transactions(baskets))
    part = TreePane(0, 0, 0, *grow_tree(rows, np.ones(rows.size), vocabulary), 0.0, 0)
    offsets, items, _ = part.paths()
    names = [[vocabulary.names[each] for each in path] for path in np.split(items, offsets[1:])]
    held = dict(zip(map(frozenset, names[:-1]), part.densities, strict=True))
    assert held == Counter(map(frozenset, baskets))
    assert len(part.nodes) == len({tuple(p[: n + 1]) for p in names for n in range(len(p))})


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize("tracked_from", [1, 10**9])
def test_every_support_lies_within_the_error_of_the_whole_history(monkeypatch, kind, tracked_from):
    monkeypatch.setattr(window, "_WORTH_TRACKING", tracked_from)
    baskets = drifting(4, 2000, length=3, drift=200)
    miner, whole = fading_miner(half_life=60, min_support=0.05, kind=kind), transactions(baskets)
    reports = [report for cut in cuts(2, len(whole), 150) for report in miner.feed(whole[cut])]
    assert [report.end for report in reports] == list(range(38, 2001, 38))
    assert 0 < max(report.error for report in reports) <= 0.0005
    for report in [*reports[::3], miner.report()]:
        weights = [0.5 ** ((report.end - 1 - row) / 60) for row in range(report.end)]
        check_promise(report, baskets[: report.end], weights)


def test_rows_that_differ_only_in_rare_items_are_counted_as_well_merged(monkeypatch):
    monkeypatch.setattr(window, "_WORTH_TRACKING", 1)
    baskets = [
        [*basket, f"new {row // 900}", f"rare {row % 97}"]
        for row, basket in enumerate(drifting(1, 3000, items=4))
    ]
    for report in fading_miner(half_life=300, min_support=0.05).feed(transactions(baskets)):
        weights = [0.5 ** (age / 300) for age in reversed(range(report.end))]
        check_promise(report, baskets[: report.end], weights)


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_before_any_pruning_the_kind_is_exactly_the_oracles(kind):
    baskets, miner = (
        drifting(6, 300, length=3),
        fading_miner(decay=0.99, min_support=0.02, kind=kind),
    )
    report = miner.feed(transactions(baskets))[-1]
    weights = [0.99 ** (report.end - 1 - row) for row in range(report.end)]
    truth = naive.supports(baskets[: report.end], weights, 0.02, kind)
    assert {each.items: each.support for each in report.itemsets} == pytest.approx(truth, rel=CLOSE)


def test_retail_lies_within_the_error_at_the_papers_gap(data):
    baskets = fimi(data, "retail")[:30_000]
    assert fading_miner(decay=0.9999).feed(transactions(baskets))[0].end == 4308
    report = fading_miner(decay=0.999).feed(transactions(baskets))[-1]
    assert 0 < report.error <= 0.0001
    weights = [0.999 ** (report.end - 1 - row) for row in range(report.end)]
    check_promise(report, baskets[: report.end], weights)


def test_a_late_event_is_added_with_the_weight_that_it_has_by_now():
    baskets, rng = drifting(8, 900, length=2), random.Random(0)
    times = [10**12 + 100 * row - rng.choice([0, 0, 0, 7000]) for row in range(len(baskets))]
    miner, checked = fading_miner(half_life="4s", every="5s", grace=0, min_support=0.05), 0
    for row, time in enumerate(times):
        for report in miner.feed(transactions([baskets[row]], [time])):
            end = round(datetime.fromisoformat(report.end).timestamp() * 1000)
            check_promise(report, baskets[:row], [0.5 ** ((end - t) / 4000) for t in times[:row]])
            checked += 1
    assert checked >= 17


def test_an_itemset_exactly_on_the_threshold_is_kept():
    miner = fading_miner(half_life="1h", min_support=0.07)
    miner.feed(transactions([["x"]] * 7 + [["z"]] * 93, [1234] * 100))
    assert [each.items for each in miner.report().itemsets] == [("z",), ("x",)]


def test_a_silence_of_a_year_takes_few_reports_and_densities_stay_finite():
    miner, year = fading_miner(half_life="1s", every="1s", grace=0, min_count=1), 365 * 86_400_000
    reports = miner.feed(transactions([["old"]] * 100 + [["new"]] * 3, [0] * 100 + [year] * 3))
    *reports, report = reports + miner.advance(year + 1000)
    assert [report.total for report in reports] == pytest.approx([100 / 2**n for n in range(1, 8)])
    assert (naive.pairs(report), report.total) == ([(("new",), 1.5)], 1.5)


def test_a_group_that_has_faded_away_is_dropped():
    miner = fading_miner(half_life="1s", every="1s", grace=0)
    miner.feed(transactions([["a"]], [0], ["shop"]))
    miner.advance(60_000)
    assert miner.save().keys() == miner.stored.keys() == {"miner"}
    assert miner.feed(transactions([["a"]] * 2, [70_000, 71_000], ["shop"] * 2))[0].seq == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_thinned_tree_holds_its_budget_and_its_larger_error(seed):
    baskets = drifting(seed, 40_000, items=60, length=3, drift=5000)
    miner = fading_miner(half_life=20_000, min_support=0.1, max_memory="400KiB", seed=seed)
    whole, most = transactions(baskets), 0
    for cut in cuts(seed, len(whole), 2000):
        miner.feed(whole[cut])
        most = max(most, miner.memory)
    report = miner.report()
    assert most <= 400 * 1024
    assert not report.complete
    assert 0.001 < report.error < 0.09
    check_promise(report, baskets, [0.5 ** (age / 20_000) for age in range(39_999, -1, -1)])


def test_few_distinct_baskets_are_merged_and_never_thinned():
    miner = fading_miner(half_life=10**6, every=100, max_memory="256KiB")
    reports = miner.feed(transactions(drifting(0, 500, items=5) * 80))
    assert (reports[-1].complete, reports[-1].error) == (True, 0)
