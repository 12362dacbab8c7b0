"""The rules that explain a target."""

import math
import random
from functools import partial

import numpy as np
import pandas as pd
import pytest
from naive_rules import rules, summary
from scipy import stats
from streams import drifting

from ebbmine import FadingMiner, SettingsError, Transactions, WindowMiner, mine
from ebbmine.models.causes import kept_counts
from ebbmine.models.causes import search as causes
from ebbmine.models.windows import window

FIELDS = {"os": 3, "region": 6, "version": 8, "path": 20, "host": 40, "tls": 2}


def request_log(seed, size, rate, *faults):
    """Skewed fields. A request fails at `rate`, or with a fault's values at its own."""
    rng = np.random.default_rng(seed)
    fields = {}
    for field, values in FIELDS.items():
        odds = 1 / np.arange(1, values + 1) ** (4 if field == "tls" else 1)
        fields[field] = rng.choice(values, size, p=odds / odds.sum())
    rates = np.full(size, rate)
    for values, own_rate in faults:
        rates[np.all([fields[field] == value for field, value in values.items()], 0)] = own_rate
    fields["status"] = (rng.random(size) < rates).astype(int)
    names = [f"{field}={value}" for field in fields for value in range(40)]
    items = np.column_stack([40 * place + each for place, each in enumerate(fields.values())])
    return Transactions(names, np.arange(size + 1) * len(fields), items.astype(np.int32).ravel())


def explanations(transactions, **settings):
    found = mine(transactions, target="status=1", **settings).rules()
    return [each.antecedent for each in found[: found.leading]]


def test_a_target_is_the_only_consequent():
    baskets = [["x", "t"], ["x", "t"], ["x", "y"], ["y"]]
    assert summary(mine(baskets, min_count=1, target="t").rules()) == {(("x",), "t"): (2, 2 / 3)}


@pytest.mark.parametrize("at_once", [7, 2**19])
def test_a_targets_rules_equal_the_oracle(monkeypatch, at_once):
    monkeypatch.setattr(causes, "_AT_ONCE", at_once)
    for seed in range(25):
        baskets = [each + ["u"] * (seed % 2) for each in drifting(seed, 60, items=8, length=4)]
        least, lift = seed % 3 + 1, seed % 4 // 2
        found = mine(baskets, min_count=least, target="i2", min_lift=lift).rules()
        assert summary(found) == rules(baskets, least, 0, lift, "i2")
        leverages = [each.leverage for each in found[found.leading :]]
        assert leverages == sorted(leverages, reverse=True)


def test_the_threshold_and_the_support_are_within_the_targets_transactions():
    baskets = [["t", "a"]] * 6 + [["t", "b"]] * 4 + [["a"], ["b"], ["c"]] * 1000
    (rule,) = mine(baskets, min_support=0.5, target="t").rules()
    assert (rule.antecedent, rule.count, rule.support) == (("a",), 6, 0.6)
    assert rule.risk_ratio == pytest.approx((6 / 1006) / (4 / 2004))
    # Four items could have reached the threshold, and single items get half of the error rate.
    assert rule.p_value == pytest.approx(4 * 2 * stats.hypergeom.sf(5, 3010, 10, 1006))


def test_records_that_lack_the_targets_field_are_left_out():
    baskets = [["os=a", "ok=no"]] * 5 + [["os=a", "ok=yes"]] * 5 + [["os=b", "ok=yes"]] * 10
    found = mine(baskets + [["os=a", "okay=1"]] * 80, target="ok=no").rules()
    assert (found.total, found[0].confidence, found[0].lift) == (20, 0.5, 2)


def test_a_target_that_never_occurs_has_no_rules():
    assert mine([["a=1"]] * 9, target="a=2").rules() == mine([], target="t").rules() == []
    with pytest.raises(SettingsError, match="removed by exclude"):
        mine([["a"]], target="a=1", exclude="a=*")


def test_every_slide_has_its_own_causes(monkeypatch):
    monkeypatch.setattr(window, "_WORTH_TRACKING", 1)
    baskets = drifting(3, 900, items=12, length=3, drift=100)
    baskets = [
        [*each, f"k={len(each) % 3}"] if row % 7 else each for row, each in enumerate(baskets)
    ]
    for report in WindowMiner(window=300, slide=100, min_count=6, target="k=1").update(baskets):
        pool = [each for each in baskets[report.start : report.end] if each and "=" in each[-1]]
        assert summary(report.rules()) == rules(pool, 6, 0, 1, "k=1")


@pytest.mark.parametrize(
    "miner",
    [
        partial(WindowMiner, window=500, slide=50, min_count=6),
        partial(FadingMiner, half_life=40, every=50, min_support=0.05),
    ],
)
@pytest.mark.parametrize("at_once", [20, 2**19])
def test_counts_that_are_kept_from_report_to_report_change_no_rule(monkeypatch, miner, at_once):
    """The stream is long enough for panes to leave, and for densities to change their scale."""
    monkeypatch.setattr(window, "_WORTH_TRACKING", 1)
    monkeypatch.setattr(causes, "_AT_ONCE", at_once)
    baskets = drifting(4, 1100, items=12, length=3, drift=100)
    found, counted = [], []
    counter = kept_counts._counter_of
    monkeypatch.setattr(
        kept_counts, "_counter_of", lambda *given: counted.extend(given[0]) or counter(*given)
    )
    for least_rows in math.inf, 0:
        monkeypatch.setattr(kept_counts, "_LEAST_ROWS", least_rows)
        found.append([list(each.rules()) for each in miner(target="i1").update(baskets)])
    assert found[0] == found[1]
    assert len(counted) > len(set(counted)) > 10


def test_past_the_budget_the_rules_are_whole_down_to_a_higher_threshold():
    baskets = drifting(1, 200, items=9)
    found = mine(baskets, min_count=3, target="i1", max_itemsets=20).rules()
    least = round(found.min_support * sum("i1" in each for each in baskets))
    assert not found.complete
    assert summary(found) == rules(baskets, least, 0, 1, "i1")
    assert len(found) <= 20 < len(rules(baskets, least - 1, 0, 1, "i1"))


def test_a_planted_pair_is_the_one_explanation_of_a_rare_error():
    for seed in range(30):
        rng = random.Random(seed)
        cause = {field: rng.randrange(3) for field in rng.sample(list(FIELDS)[:5], 2)}
        share = np.prod(
            [1 / (v + 1) / sum(1 / np.arange(1, FIELDS[f] + 1)) for f, v in cause.items()]
        )
        log = request_log(seed, 100_000, 0.0005, (cause, 0.0008 / share))
        assert explanations(log) == [tuple(sorted(f"{f}={v}" for f, v in cause.items()))]


def test_two_faults_that_share_an_item_are_both_explanations():
    faults = ({"os": 2, "region": 4}, 0.2), ({"os": 2, "version": 7}, 0.2), ({"host": 30}, 0.1)
    assert set(explanations(request_log(0, 100_000, 0.001, *faults))) == {
        ("os=2", "region=4"),
        ("os=2", "version=7"),
        ("host=30",),
    }


def test_a_pair_is_found_though_neither_item_says_anything_alone():
    rng = random.Random(0)
    sides = [(rng.random() < 0.5, rng.random() < 0.5) for _ in range(4000)]
    baskets = [
        [f"a={a}", f"b={b}", f"status={int(a == b and rng.random() < 0.1)}"] for a, b in sides
    ]
    assert set(explanations(baskets)) == {("a=True", "b=True"), ("a=False", "b=False")}


def test_errors_without_a_cause_seldom_get_a_significant_rule():
    found = [mine(request_log(seed, 20_000, 0.01), target="status=1").rules() for seed in range(20)]
    assert min(map(len, found)) > 50
    assert sum(min(rule.p_value for rule in each) < 0.05 for each in found) <= 1


def test_a_few_short_explanations_cover_the_poisonous_mushrooms(data):
    path = data / "mushrooms_table.csv.gz"
    table, found = pd.read_csv(path), mine(path, fields="*", target="type=p").rules()
    leaders = [dict(item.split("=") for item in each.antecedent) for each in found[: found.leading]]
    covered = np.any([(table[[*it]] == pd.Series(it)).all(axis=1) for it in leaders], axis=0)
    assert len(leaders) <= 3
    assert max(map(len, leaders)) <= 3
    assert (covered == (table["type"] == "p")).mean() > 0.9
