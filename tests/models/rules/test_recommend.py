"""Recommendations, from a report and from its events."""

import gzip
import random

import msgspec
import pytest
from naive_rules import rules
from streams import drifting

from ebbmine import FadingMiner, InputError, SettingsError, WindowMiner, mine
from ebbmine.pipeline.writing.answers import recommender_of
from ebbmine.pipeline.writing.events import encode_events
from ebbmine.pipeline.writing.schema import AnyEvent

BASKETS = drifting(4, 400, items=14, length=3)


@pytest.mark.parametrize("settings", [{}, {"kind": "maximal", "top": 2}, {"target": "i3"}])
def test_each_missing_item_comes_once_by_its_most_confident_rule(settings):
    report, rng = mine(BASKETS, min_count=8, **settings), random.Random(0)
    everything = rules(BASKETS, 8, 0, 1)
    for basket in BASKETS[:80]:
        best, n = {}, rng.choice([0, 1, 3, 50])
        for (antecedent, item), (_, confidence) in everything.items():
            if item not in basket and set(antecedent) <= set(basket):
                best[item] = max(best.get(item, 0), confidence)
        offers = report.recommend([*basket, "unknown"], n)
        assert [each.rule.confidence for each in offers] == sorted(best.values())[::-1][:n]
        assert len({each.item for each in offers}) == len(offers)
        for item, rule in offers:
            assert (rule.consequent, rule.confidence) == ((item,), best[item])
            assert set(rule.antecedent) <= set(basket)


def test_a_basket_is_read_like_any_other():
    report = mine([[1, 2]] * 5 + [[3]])
    assert [each.item for each in report.recommend(iter([1.0]))] == ["2"]
    assert report.recommend([]) == mine([]).recommend(["a"]) == []
    with pytest.raises(InputError, match="must be a list of items"):
        report.recommend("bread")
    with pytest.raises(SettingsError, match="n must be"):
        report.recommend([1], n=-1)


def test_nine_in_ten_grocery_baskets_get_an_answer(data):
    report = mine(data / "groceries.csv.gz")
    with gzip.open(data / "groceries.csv.gz", "rt") as lines:
        answered = [bool(report.recommend(line.split(","))) for line in lines]
    assert sum(answered) >= 0.9 * len(answered)


@pytest.mark.parametrize("kind", ["closed", "maximal"])
@pytest.mark.parametrize("clock", [{"window": 400}, {"half_life": 300}])
def test_events_alone_give_the_reports_recommendations(kind, clock):
    made = WindowMiner if "window" in clock else FadingMiner
    miner = made(min_count=8, kind=kind, rules=True, min_confidence=0, **clock)
    report = miner.update(BASKETS)[-1]
    events = encode_events(report, miner.settings)
    itemsets, listed = (msgspec.json.decode(each.payload, type=AnyEvent) for each in events)
    assert (recommender_of(itemsets, None) is None) == (kind == "maximal")
    recommender = recommender_of(itemsets, listed)
    for basket in BASKETS[:20]:
        got, wanted = recommender.recommend(basket, 50), report.recommend(basket, 50)
        assert {item: rule[2:7] for item, rule in got} == {
            item: pytest.approx(rule[2:7]) for item, rule in wanted
        }
