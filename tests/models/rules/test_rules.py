"""Association rules, against an oracle, mlxtend and scipy."""

import gc
import math
import random
import weakref

import numpy as np
import pytest
from naive_rules import rules, summary
from scipy import stats
from streams import drifting, fimi

from ebbmine import FadingMiner, SettingsError, WindowMiner, mine
from ebbmine.models.rules import derivation
from ebbmine.models.rules.significance import log_fisher
from ebbmine.models.windows import window


def repeated(*runs):
    return [list(basket) for times, basket in runs for _ in range(times)]


def confidences(found):
    return {f"{''.join(each.antecedent)}>{each.consequent[0]}": each.confidence for each in found}


def tangled(seed):
    """Few items, some of them twins or in every basket, so that many confidences tie."""
    rng = random.Random(seed)
    share = rng.choice([0.3, 0.5, 0.8])
    baskets = [
        [item for item in "abcdef" if rng.random() < share] for _ in range(rng.randint(1, 40))
    ]
    return [each + ["A"] * ("a" in each) + ["u"] * (seed % 2) for each in baskets]


def test_an_antecedent_need_not_be_closed():
    found = mine(repeated((2, "xy"), (1, "x"), (1, "z")), min_count=2).rules(min_confidence=0.6)
    assert confidences(found) == {"y>x": 1, "x>y": 2 / 3}
    assert found[0].conviction == math.inf


def test_no_rule_passing_is_no_error():
    baskets = repeated((2, "xyz"), (1, "xy"), (1, "xz"), (1, "yz"))
    assert mine(baskets, min_count=2).rules(min_confidence=0.9) == []
    assert mine([]).rules() == FadingMiner(half_life=5).report().rules() == []


def test_a_rule_that_a_shorter_one_matches_is_dropped():
    found = mine(repeated((2, "xyz"), (1, "xz"), (1, "w")), min_count=2).rules(min_confidence=1)
    assert confidences(found) == {"x>z": 1, "z>x": 1, "y>x": 1, "y>z": 1}


@pytest.mark.parametrize(
    "settings", [{}, {"kind": "all"}, {"kind": "maximal"}, {"search": "genetic"}], ids=str
)
def test_rules_equal_the_oracle_whatever_the_list_holds(settings):
    for seed in range(40):
        baskets, least = tangled(seed), seed % 4 + 1
        limits = {
            "min_confidence": [0, 0.1, 0.6][seed % 3],
            "min_lift": [0, 1, 1, 1.2, 0][seed % 5],
        }
        found = mine(baskets, min_count=least, **settings).rules(**limits)
        assert summary(found) == rules(baskets, least, **limits)
        assert found.complete


@pytest.mark.parametrize("kind", ["closed", "all", "maximal"])
def test_filters_choose_among_the_rules_and_change_none(kind):
    baskets = tangled(3) + tangled(4)
    everything = list(mine(baskets, min_count=2).rules())

    def chosen(**filters):
        return mine(baskets, min_count=2, kind=kind, **filters).rules()

    assert chosen(top=7) == everything[:7]
    assert chosen(max_size=3) == [each for each in everything if len(each.antecedent) < 3]
    assert chosen(min_size=4) == [each for each in everything if len(each.antecedent) > 2] != []
    assert chosen(include="c") == [r for r in everything if "c" in r.antecedent + r.consequent]
    assert chosen(include="absent") == []


def test_past_the_budget_the_threshold_is_the_lowest_at_which_the_rules_fit():
    baskets = drifting(1, 300, items=8)
    everything = rules(baskets, 30, 0.1, 0)
    assert len(mine(baskets, min_count=30).itemsets) < 100 < len(everything)
    found = mine(baskets, min_count=30, max_itemsets=100).rules(min_lift=0)
    least = round(found.min_support * 300)
    assert not found.complete
    assert summary(found) == rules(baskets, least, 0.1, 0)
    assert len(found) <= 100 < len(rules(baskets, least - 1, 0.1, 0))


def test_a_few_long_itemsets_get_no_room_for_many_times_the_budget(monkeypatch):
    monkeypatch.setattr(derivation, "DEFAULT_ITEMSETS", 2**12)
    rooms, empty = [], derivation._empty
    monkeypatch.setattr(derivation, "_empty", lambda *it: rooms.append(it[0]) or empty(*it))
    found = mine([range(200)] * 5, min_count=2, max_itemsets=2**12).rules()
    assert (len(found), found.complete) == (0, False)
    assert max(rooms) < 3 * 2**12


def test_twin_items_cannot_explode_the_search():
    rng = random.Random(0)
    baskets = [
        [f"{group}.{twin}" for group in range(8) if rng.random() < 0.7 for twin in range(12)]
        for _ in range(500)
    ]
    report = mine(baskets, min_count=5, max_itemsets=5000)
    assert report.complete
    assert not report.rules().complete
    assert len(mine([range(60)] * 2, min_count=2).rules()) == 60 * 59


@pytest.mark.parametrize("settings", [{}, {"kind": "maximal"}, {"kind": "maximal", "rules": True}])
def test_a_report_gives_its_own_rules_after_the_miner_has_moved_on(monkeypatch, settings):
    monkeypatch.setattr(window, "_WORTH_TRACKING", 1)
    baskets = [
        [f"{row // 200}{item}" for item in each] for row, each in enumerate(drifting(2, 900))
    ]
    miner, reports = WindowMiner(window=200, slide=100, min_count=12, **settings), []
    for start in range(0, 900, 100):
        reports += miner.update(baskets[start : start + 100])
    miner.update([[f"new{row}.{each}" for each in range(30)] for row in range(600)])
    miner.update([[f"newer{row}"] for row in range(600)])
    for report in reports:
        assert summary(report.rules()) == rules(baskets[report.start : report.end], 12, 0.1, 1)


@pytest.mark.parametrize("made", [WindowMiner, FadingMiner])
def test_a_report_keeps_no_miner_alive(made):
    clock = {"window": 100} if made is WindowMiner else {"half_life": 50}
    miner = made(kind="maximal", target="i1", **clock)
    reports = miner.update(drifting(0, 200))
    vocabulary = weakref.ref(miner._miner.scheduler.store.vocabulary)
    del miner
    gc.collect()
    assert vocabulary() is None
    assert reports[-1].recommend(["i0"])


@pytest.mark.parametrize("settings", [{}, {"kind": "maximal", "rules": True}, {"target": "i1"}])
def test_fading_rules_follow_the_densities(monkeypatch, settings):
    monkeypatch.setattr(window, "_WORTH_TRACKING", 1)
    baskets = drifting(5, 240, items=7, length=3)
    report = FadingMiner(half_life=100, every=80, min_count=9, **settings).update(baskets)[-1]
    weights = [2 ** ((row - 239) / 100) for row in range(240)]
    default = 0 if "target" in settings else 0.1
    wanted = rules(baskets, 9, default, 1, settings.get("target"), weights)
    assert summary(report.rules()) == {key: pytest.approx(each) for key, each in wanted.items()}
    assert len(wanted) > 3


def test_fading_significance_does_not_fade_in_a_silence():
    rng = random.Random(0)
    baskets = [["a", "b"] if rng.random() < 0.3 else [rng.choice("abcdefg")] for _ in range(500)]
    miner = FadingMiner(half_life="1h", min_support=0.01)
    miner.update(baskets, times=[1.7e9] * 500)
    list(miner._miner.advance(int(1.7e12) + 3 * 3_600_000))
    assert miner.report().total == pytest.approx(500 / 8)
    assert miner.report().rules()[0].p_value == pytest.approx(
        mine(baskets).rules()[0].p_value, 1e-9, 0
    )


@pytest.mark.parametrize("limit", [{"min_confidence": 60}, {"min_lift": -1}, {"min_lift": "x"}])
def test_a_bad_limit_is_named(limit):
    with pytest.raises(SettingsError, match=next(iter(limit))):
        mine([["a"]]).rules(**limit)


def test_fishers_test_agrees_with_scipy_on_either_side_of_chance():
    rng = np.random.default_rng(0)
    total = (10 ** rng.uniform(0, 6, 400)).astype(int)
    one, other = rng.integers(0, total + 1, (2, 400))
    spread = rng.normal(size=400) * np.sqrt(np.minimum(one, other)) * rng.choice([0.3, 2], 400)
    both = np.rint(one * other / total + spread).clip(one + other - total, np.minimum(one, other))
    both = both.clip(0)
    wanted = stats.hypergeom.sf(both - 1, total, one, other)
    assert np.exp(log_fisher(both, one, other, total)) == pytest.approx(wanted, 1e-7, abs=1e-300)


def test_measures_agree_with_mlxtend_and_scipy_on_groceries(data):
    from mlxtend.frequent_patterns import association_rules
    from scipy.stats.contingency import relative_risk

    everything = mine(data / "groceries.csv.gz", min_support=0.01, kind="all")
    theirs = association_rules(everything.to_pandas(), everything.total, min_threshold=0.1)
    ours = mine(data / "groceries.csv.gz", min_support=0.01).rules().to_pandas()
    both = ours.merge(theirs, on=["antecedents", "consequents"], suffixes=("", " theirs"))
    assert len(both) == len(ours) > 400
    assert ours["p_value"].is_monotonic_increasing
    for measure in "support", "confidence", "lift", "leverage", "conviction", "kulczynski":
        assert both[measure].to_numpy() == pytest.approx(both[f"{measure} theirs"].to_numpy())
    total = everything.total
    for _, rule in both.iterrows():
        count = rule["count"]
        held, wanted = (round(rule[f"{s} support"] * total) for s in ("antecedent", "consequent"))
        table = [[count, held - count], [wanted - count, total - held - wanted + count]]
        assert rule["p_value"] == pytest.approx(stats.fisher_exact(table, "greater")[1], 1e-9, 0)
        risk = relative_risk(count, held, wanted - count, total - held).relative_risk
        assert rule["risk_ratio"] == pytest.approx(risk)


def test_dense_data_gives_the_same_rules_from_closed_itemsets_as_from_all(data):
    baskets = fimi(data, "mushroom")
    closed, everything = (mine(baskets, min_support=0.2, kind=k) for k in ("closed", "all"))
    assert closed.rules() == everything.rules() != []
