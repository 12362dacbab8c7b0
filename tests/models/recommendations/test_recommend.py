"""Recommendations, from a report and from its events."""

import json
import pickle
import random
from collections import Counter

import msgspec
import pytest
from naive_suggestions import as_lists, suggestions
from orders import envelope, history, standing
from streams import drifting

from ebbmine import FadingMiner, InputError, MemoryBudgetError, SettingsError, WindowMiner, mine
from ebbmine.models.recommendations import analysis
from ebbmine.models.report import recommend_once
from ebbmine.models.windows import window
from ebbmine.pipeline.writing.answers import recommender_of
from ebbmine.pipeline.writing.events import encode_events
from ebbmine.pipeline.writing.recommendations import recommendation_events
from ebbmine.pipeline.writing.schema import AnyEvent

BASKETS = drifting(4, 400, items=150, length=6)


def lists_of(report):
    return as_lists(map(json.loads, recommendation_events(report)))


@pytest.fixture
def updates(monkeypatch):
    """Whether each table was updated, which even the smallest window then tries."""
    done, update = [], analysis._update
    monkeypatch.setattr(window, "_WORTH_TRACKING", 0)
    monkeypatch.setattr(analysis, "_update", lambda *it: done.append(update(*it)) or done[-1])
    return done


@pytest.mark.parametrize("settings", [{}, {"min_support": 0.5, "top": 2}, {"target": "i3"}])
def test_every_item_has_its_best_suggestions_whatever_the_threshold(settings):
    assert lists_of(mine(BASKETS, **settings)) == suggestions(BASKETS)


def test_a_basket_gets_the_highest_sums_each_with_its_most_confident_rule():
    report, lists, rng = mine(BASKETS), suggestions(BASKETS), random.Random(0)
    for basket in BASKETS[:80]:
        sums, rules, n = Counter(), {}, rng.choice([0, 1, 3, 500])
        for source in sorted(lists.keys() & set(basket)):
            for item, score, count in (each for each in lists[source][1] if each[0] not in basket):
                sums[item] += score
                if (confidence := count / lists[source][0]) > rules.get(item, [0])[0]:
                    lift = pytest.approx(confidence * len(BASKETS) / lists[item][0])
                    rules[item] = confidence, (source,), (item,), count, lift
        offers = report.recommend([*basket, "unknown"], n)
        best = sorted(sums.values(), reverse=True)[:n]
        assert [each.score for each in offers] == pytest.approx(best, abs=1e-7)
        assert offers == sorted(offers, key=lambda each: (-each.score, each.item))
        assert [sums[item] for item, _ in offers] == pytest.approx(best, abs=1e-7)
        for item, rule in offers:
            assert (rule.confidence, *rule[:3], rule.lift) == rules[item]


def test_a_report_that_is_asked_once_gives_the_same():
    report = mine(BASKETS)
    for basket in [], ["unknown"], *BASKETS[:8]:
        once, usual = recommend_once(report, basket, 20), report.recommend(basket, 20)
        assert [(it, it.score) for it in once] == [(it, it.score) for it in usual]


@pytest.mark.parametrize("seed", range(3))
def test_updated_lists_equal_new_ones_in_any_order_of_asking(seed, updates):
    rng = random.Random(seed)
    stream = drifting(seed, 420, items=200, length=9, drift=40)
    stream = [[*basket, f"new {place // 9}"] for place, basket in enumerate(stream)]
    reports = WindowMiner(window=200, slide=5, min_support=0.5).update(stream)[36:]
    for report in sorted(reports, key=lambda each: each.end + seed * rng.uniform(0, 8)):
        assert lists_of(report) == suggestions(stream[report.start : report.end])
    assert sum(each is not None for each in updates) > 20


def test_reports_answer_after_their_names_were_forgotten(updates):
    stream = [[f"a{place // 2}", f"b{place // 3}", "c"] for place in range(9000)]
    miner, reports = WindowMiner(window=300, slide=30), []
    for start in range(0, len(stream), 30):
        reports += miner.update(stream[start : start + 30])
        reports[-1].recommend([])
    del reports[0]._results[type(reports[0].recommendations)]
    for report in reports[::13]:
        assert lists_of(report) == suggestions(stream[report.start : report.end])


def test_a_fading_table_counts_densities_and_is_the_same_when_updated(updates):
    settings = {"half_life": 500, "every": 10, "min_support": 0.5}
    asked = [lists_of(each) for each in FadingMiner(**settings).update(BASKETS)]
    assert any(each is not None for each in updates)
    assert asked[-1] == lists_of(FadingMiner(**settings).update(BASKETS)[-1])
    count, ((other, _, together), *_) = asked[-1]["i1"]
    faded = [(2 ** (-age / 500), basket) for age, basket in enumerate(reversed(BASKETS))]
    assert count == pytest.approx(sum(weight for weight, it in faded if "i1" in it))
    assert together == pytest.approx(sum(weight for weight, it in faded if {"i1", other} <= {*it}))


def test_a_weight_stands_for_so_many_baskets():
    records = [{"items": each, "n": place % 3 + 1} for place, each in enumerate(BASKETS) if each]
    written_out = [each["items"] for each in records for _ in range(each["n"])]
    assert lists_of(mine(records, items_field="items", weight_field="n")) == suggestions(
        written_out
    )


def test_the_lists_follow_the_orders_as_they_now_stand(updates):
    events, reading = history(2, 900), {"items_field": "lines.sku", "time_field": "at"}
    miner = WindowMiner(
        **reading, key_field="id", where="status!=cancelled", window="1h", slide="5s"
    )
    for end in range(9, len(events), 9):
        miner.update([envelope(*event) for event in events[end - 9 : end]])
        orders = [each for each in standing(events[:end]) if each["status"] != "cancelled"]
        baskets = [[line["sku"] for line in each["lines"]] for each in orders]
        assert lists_of(miner.report()) == suggestions(baskets)
    assert any(each is not None for each in updates)


def test_the_heaviest_weights_do_not_overflow():
    records = [{"items": ["a", "b"], "n": 10**9}] * 30_000
    ((item, rule),) = mine(records, items_field="items", weight_field="n").recommend(["a"])
    assert (item, rule.count) == ("b", 3 * 10**13)


def test_a_huge_basket_is_left_out_and_a_table_past_the_budget_is_refused():
    assert lists_of(mine([*BASKETS, range(10_000)])) == suggestions(BASKETS)
    with pytest.raises(MemoryBudgetError, match="suggestions for 2,000 items need 3MiB"):
        mine([range(2000)], max_memory="1MiB").recommend([1])


def test_a_basket_is_read_like_any_other():
    report = mine([[1, 2]] * 5 + [[3]])
    (offer,) = report.recommend(iter([1.0]))
    assert offer.item == "2"
    assert pickle.loads(pickle.dumps(offer)).score == offer.score
    assert report.recommend([]) == report.recommend([3]) == mine([]).recommend(["a"]) == []
    with pytest.raises(InputError, match="must be a list of items"):
        report.recommend("bread")
    with pytest.raises(SettingsError, match="n must be"):
        report.recommend([1], n=-1)


@pytest.mark.parametrize("kind", ["closed", "maximal"])
@pytest.mark.parametrize("clock", [{"window": 400}, {"half_life": 300}])
def test_without_a_table_events_give_the_frequent_pairs_by_confidence(kind, clock):
    made = WindowMiner if "window" in clock else FadingMiner
    miner = made(min_count=8, kind=kind, rules=True, min_confidence=0, **clock)
    report = miner.update(BASKETS)[-1]
    events = encode_events(report, report.settings)
    itemsets, listed = (msgspec.json.decode(each.payload, type=AnyEvent) for each in events)
    assert (recommender_of(itemsets, None) is None) == (kind == "maximal")
    wanted = {rule[1][0]: rule[2:7] for rule in report.rules() if rule.antecedent == ("i2",)}
    got = recommender_of(itemsets, listed).recommend(["i2", "unknown"], 500)
    assert len(wanted) > 3
    assert {item: pytest.approx(rule[2:7]) for item, rule in got} == wanted
