"""Lists that are cut by their length, by their data, or by `top`, and say truly which."""

import random
from itertools import combinations
from math import comb

import naive
import naive_rules
import pytest
from streams import drifting, fimi

from ebbmine import FadingMiner, WindowMiner, mine
from ebbmine.models.causes import search
from ebbmine.models.itemsets import eclat, list_budget
from ebbmine.models.rules import derivation
from ebbmine.pipeline.settings import Settings
from ebbmine.pipeline.views import views_of
from ebbmine.pipeline.writing.events import encode_events


def near_equal(shared, others):
    """Each basket has the shared items, and lacks another one of the others."""
    same = [f"s{item}" for item in range(shared)]
    return [
        same + [f"x{item}" for item in kept] for kept in combinations(range(others), others - 1)
    ]


def wide(records, name="field"):
    rng = random.Random(0)
    return [[f"{name}{field}={rng.randrange(2)}" for field in range(40)] for _ in range(records)]


def cap_items(monkeypatch, items):
    monkeypatch.setattr(list_budget, "_MOST_ITEMS", items)


@pytest.mark.parametrize("miner", [WindowMiner, FadingMiner])
def test_near_equal_long_baskets_are_cut_where_their_items_pass_the_cap(miner):
    """128 MiB allows 2,097,152 items: those of up to three of the 22, and not of four."""
    clock = (
        {"window": 22, "slide": 22} if miner is WindowMiner else {"half_life": 10**12, "every": 22}
    )
    [report] = miner(**clock, max_memory="128MiB").update(near_equal(500, 22))
    assert (report.counts > 18.5).sum() == sum(comb(22, size) for size in range(4))
    assert report.itemsets.sizes.sum() <= 2**21
    assert not report.complete
    assert 18 / 22 - 1e-6 < report.min_support <= 19 / 22


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize("max_size", [3, 99])
def test_the_threshold_is_the_lowest_at_which_the_items_fit(monkeypatch, kind, max_size):
    cap_items(monkeypatch, 150)
    baskets = [[item * (1 + 9 * (item < "i3")) for item in each] for each in drifting(0, 99, 12)]
    report = mine(baskets, min_count=2, kind=kind, max_size=max_size)
    itemsets, least = naive.filtered(baskets, 2, kind, most_items=150, max_size=max_size)
    assert (naive.pairs(report), report.min_support, report.complete) == (
        itemsets,
        least / 99,
        False,
    )


@pytest.mark.parametrize("target", [None, "i1"])
@pytest.mark.parametrize("limit", ["items", "work"])
def test_rules_past_a_limit_are_whole_down_to_a_higher_threshold(monkeypatch, target, limit):
    baskets = drifting(1, 200, items=9)
    if limit == "items":
        cap_items(monkeypatch, 60 if target else 600)
    else:
        monkeypatch.setattr(derivation, "_STEPS_PER_RULE", 0.004)
        monkeypatch.setattr(search, "_JOINS_PER_RULE", 0.00003)
    found = mine(baskets, min_count=3, target=target, min_confidence=0, min_lift=0).rules()
    least = round(found.min_support * sum(target is None or target in each for each in baskets))
    assert least > 3
    assert len(found)
    assert not found.complete
    assert naive_rules.summary(found) == naive_rules.rules(baskets, least, 0, 0, target)


def test_rules_that_are_all_cut_make_an_event():
    settings = {"rules": True, "max_itemsets": 10}
    report = mine([range(300)] * 5, **settings)
    *_, event = encode_events(report, Settings(**settings))
    assert event.payload.endswith(b'"min_support":1.0,"complete":false,"rules":[]}')


@pytest.mark.parametrize("name", ["f", "a field with a very long name, as surveys have them "])
def test_a_minute_of_run_on_sixty_wide_records_is_under_two_megabytes(name):
    settings, size = views_of(Settings(rules=True), live=True).questions["window"], 0
    given = {"rules": True, "proportional": settings.proportional}
    for miner in WindowMiner(window=60, **given), FadingMiner(half_life=6000, **given):
        miner.update(wide(60, name))
        report = miner.report()
        assert len(report.itemsets)
        assert not report.complete
        assert not report.rules().complete
        size += sum(len(event.payload) for event in encode_events(report, settings))
    assert 2 * size < 2_000_000  # A provisional report, and a final one.


def test_only_run_without_a_given_budget_keeps_lists_in_proportion():
    assert (
        not views_of(Settings(max_itemsets=1_000_000), live=True).questions["window"].proportional
    )
    assert not views_of(Settings(proportional=False), live=True).questions["window"].proportional
    assert mine(wide(20)).complete


@pytest.mark.parametrize(
    ("name", "support", "kind"),
    [("retail", "1%", "all"), ("mushroom", "5%", "closed"), ("chess", "90%", "all")],
)
def test_ordinary_windows_are_complete_in_proportion(data, name, support, kind):
    report = mine(fimi(data, name)[:1000], min_support=support, kind=kind, proportional=True)
    assert report.complete
    assert report.rules().complete


def test_top_visits_few_of_the_frequent_itemsets(monkeypatch):
    visited, find_patterns = [], eclat.find_patterns

    def counted(nodes, *others):
        visited.append(len(nodes.counts))
        return find_patterns(nodes, *others)

    monkeypatch.setattr(eclat, "find_patterns", counted)
    baskets = wide(60)
    report = mine(baskets, top=20, min_size=2)
    assert naive.pairs(report) == naive.filtered(baskets, 20, "closed", min_size=2, top=20)[0]
    assert (report.complete, report.min_support) == (True, 5 / 60)
    assert sum(visited) < 100_000  # Of 484,713 that are closed, and more that are not.
